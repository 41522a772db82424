"""The kinds of target, by the names that `data.family` gives them."""

from regx.errors import RegxError
from regx.table.columns.numbers import number_form
from regx.table.table import Column
from regx.targets.classes import class_counts
from regx.targets.kinds.amounts import Amount, Cost, Count
from regx.targets.kinds.number import Number
from regx.targets.kinds.quantile import Quantile
from regx.targets.kinds.several_classes import SeveralClasses
from regx.targets.kinds.share import Share
from regx.targets.kinds.time_to_event import TimeToEvent
from regx.targets.kinds.yes_or_no import YesOrNo
from regx.targets.settings import TargetSettings
from regx.targets.target import Target
from regx.targets.transforms import Transform

# A new kind is a subclass of `Target` in a file under `kinds`, and an entry here.
TARGET_KINDS: dict[str, type[Target]] = {
    target.kind: target
    for target in (Number, YesOrNo, Count, Cost, Amount, Quantile, SeveralClasses, TimeToEvent)
}
NUMERIC_KINDS = {name: kind for name, kind in TARGET_KINDS.items() if kind.read_as == "number"}

# A third value is a typo, not a class, if it has fewer rows than this and than a tenth of the
# second class.
FEWEST_IN_A_CLASS = 10


def declared_kind(settings: TargetSettings, transform: Transform) -> type[Target] | None:
    """Return the kind that the config names, or implies by its other keys, which must agree."""
    named = TARGET_KINDS.get(settings.kind or "")
    if settings.has_trials and settings.kind in (None, Share.kind) and not settings.has_event:
        return Share
    if settings.has_quantile and not (named or settings.has_event):
        return Quantile
    takes_an_event = named is not None and "data.event" in named.accepts
    if not settings.has_event:
        if takes_an_event:
            raise RegxError(
                "a Cox model needs to know which times ended in the event.", "pass --event COLUMN."
            )
        return named
    if transform.multiplies:
        raise RegxError(
            f"{settings.where('data.transform')}: this does not apply to a time to an event.",
            "clear it: a Cox model uses only the order of the times.",
        )
    if named and not takes_an_event:
        raise RegxError(
            f"{settings.where('data.event')}: this does not apply to the {named.kind} family.",
            "leave out one of --event and --family.",
        )
    return named or TimeToEvent


def kind_of_classes(count: int) -> type[Target]:
    return YesOrNo if count == 2 else SeveralClasses


def kind_of_cells(column: Column) -> type[Target]:
    """The kind of target that a column's cells suggest: classes for words, or else a number."""
    counts = class_counts(column)
    numeric_rows = sum(rows for level, rows in counts.items() if number_form(level))
    if column.kind != "text" or 2 * numeric_rows >= sum(counts.values()):
        return Number
    sizes = list(counts.values())
    has_third_class = len(sizes) > 2 and sizes[2] >= min(FEWEST_IN_A_CLASS, sizes[1] / 10)
    return SeveralClasses if has_third_class else YesOrNo
