"""Decide whether a column whose cells are words, one by one, holds durations or shares a unit."""

from typing import NamedTuple

from regx.data.columns.durations import SECONDS
from regx.data.columns.evidence import Evidence
from regx.data.table import Notation, Want

# With this many different amounts, a few other cells are strays and not further labels.
_MANY_AMOUNTS = 10
_STRAY_SHARE = 0.1


class Rules(NamedTuple):
    """How a column's cells are examined."""

    want: Want
    coerce: bool = False
    notation: Notation = "plain"
    unit: str = ""


def with_notation(rules: Rules, found: Evidence) -> Rules:
    """The rules for a second look at the column, or the same rules if it needs none."""
    filled = found.numbers + found.dates + found.words
    demanded = rules.want == "number" or rules.coerce

    def fits(cells: int, variety: int) -> bool:
        if demanded:
            return 2 * cells >= filled and cells > 0
        few_strays = variety >= _MANY_AMOUNTS and filled - cells <= _STRAY_SHARE * filled
        return cells == filled or few_strays

    if found.clear_durations and fits(found.durations, found.duration_variety):
        return rules._replace(notation="duration", unit=SECONDS)
    suffixes = found.suffixes
    unit, cells = suffixes.commonest_unit()
    shared = cells == suffixes.cells.total() and not suffixes.like_labels(unit)
    if cells and (shared or demanded) and fits(cells, suffixes.variety):
        return rules._replace(notation="suffixed", unit=unit)
    return rules
