"""From a config and a table's typed columns to the `Target`."""

from typing import cast

from regx.config import Config
from regx.config.table import AUTO
from regx.data.dataset import Dataset
from regx.recipe.levels import LevelCodes
from regx.table.table import Column, Table
from regx.targets.limits import TargetValues
from regx.targets.settings import TargetSettings
from regx.targets.target import Target
from regx.targets.transforms import TRANSFORMS


def target_settings(config: Config) -> TargetSettings:
    data = config.data
    kind = None if data.family == AUTO else data.family
    return TargetSettings(
        kind,
        data.positive,
        data.reference,
        data.event is not None,
        data.trials is not None,
        data.quantile is not None,
        config.where,
    )


def read_target(
    kind: type[Target], config: Config, table: Table, by_role: dict[str, Column]
) -> Target:
    """Make a target of this kind. `by_role` has the columns with roles such as exposure."""
    column = by_role["target"]
    names = {role: by_role[role].name for role in by_role}
    strata = stratum_codes(config, by_role)
    target = kind(
        name=column.name,
        unit=column.shown_unit,
        transform=TRANSFORMS[config.data.transform],
        tweedie_power=config.data.tweedie_power,
        quantile=config.data.quantile or 0.5,
        logit_limits=config.data.logit_limits,
        classes=kind.find_classes(table, column, target_settings(config)),
        duration=names.get("duration"),
        exposure=names.get("exposure"),
        entry=names.get("entry"),
        strata=names.get("strata"),
        stratum_levels=cast(tuple[str, ...], strata.levels) if strata else (),
        trials=names.get("trials"),
        offset=names.get("offset"),
        has_clock_times=by_role.get("duration", column).notation == "duration",
    )
    return target if config.data.link == AUTO else target.with_link(config.data.link)


def stratum_codes(config: Config, by_role: dict[str, Column]) -> LevelCodes | None:
    column = by_role.get("strata")
    merge = config.data.merge_spellings
    return LevelCodes.learn(column, None, merge_spellings=merge) if column else None


def values_of_target(dataset: Dataset) -> TargetValues:
    """Return what the table shows of the target's range."""
    sample = dataset.training_sample()
    return TargetValues(
        sample.y,
        low=float(dataset.survey.ends.lowest[-1]),
        high=float(dataset.survey.ends.highest[-1]),
        whole=dataset.reading.target.whole,
        has_offsets=sample.offset is not None,
        under_time=dataset.validation.splitter.kind == "time",
    )
