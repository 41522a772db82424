"""From a config and a table's typed columns to the `Target`."""

from regx.config import Config
from regx.config.table import AUTO
from regx.data.table import Column, Table
from regx.errors import RegxError
from regx.targets import TARGET_KINDS
from regx.targets.kinds.time_to_event import TimeToEvent
from regx.targets.settings import TargetSettings
from regx.targets.target import Target
from regx.targets.transforms import TRANSFORMS


def target_settings(config: Config) -> TargetSettings:
    data = config.data
    kind = None if data.family == AUTO else data.family
    return TargetSettings(kind, data.positive, data.reference, config.where)


def declared_kind(config: Config) -> type[Target] | None:
    """Return the kind that the config names, or implies by an event. Raise if those differ."""
    data = config.data
    named = TARGET_KINDS.get(data.family)
    takes_an_event = named is not None and "data.event" in named.accepts
    if data.event is None:
        if takes_an_event:
            raise RegxError(
                "a Cox model needs to know which times ended in the event.", "pass --event COLUMN."
            )
        return named
    if TRANSFORMS[data.transform].multiplies:
        raise RegxError(
            f"{config.where('data.transform')}: this does not apply to a time to an event.",
            "clear it: a Cox model uses only the order of the times.",
        )
    if named and not takes_an_event:
        raise RegxError(
            f"{config.where('data.event')}: this does not apply to the {data.family} family.",
            "leave out one of --event and --family.",
        )
    return named or TimeToEvent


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
