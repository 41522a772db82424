"""From a config and a table's typed columns to the `Target`."""

from regx.config import Config
from regx.config.table import AUTO
from regx.table.table import Column, Table
from regx.targets.settings import TargetSettings
from regx.targets.target import Target
from regx.targets.transforms import TRANSFORMS


def target_settings(config: Config) -> TargetSettings:
    data = config.data
    kind = None if data.family == AUTO else data.family
    return TargetSettings(kind, data.positive, data.reference, data.event is not None, config.where)


def read_target(
    kind: type[Target], config: Config, table: Table, by_role: dict[str, Column]
) -> Target:
    """Make a target of this kind. `by_role` has the columns with roles such as exposure."""
    column = by_role["target"]
    names = {role: by_role[role].name for role in by_role}
    return kind(
        name=column.name,
        unit=column.shown_unit,
        transform=TRANSFORMS[config.data.transform],
        tweedie_power=config.data.tweedie_power,
        classes=kind.find_classes(table, column, target_settings(config)),
        duration=names.get("duration"),
        exposure=names.get("exposure"),
        offset=names.get("offset"),
        has_clock_times=by_role.get("duration", column).notation == "duration",
    )
