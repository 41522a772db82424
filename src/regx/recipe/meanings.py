"""What levels mean as booleans or as dates, whichever way they are spelt."""

from collections.abc import Collection, Iterable
from typing import Literal, cast

import numpy as np
import pyarrow as pa

from regx.errors import RegxError
from regx.table.columns.cells import MISSING_MARKERS, DistinctTexts
from regx.table.columns.dates import parse_dates
from regx.table.columns.numbers import number_form
from regx.table.columns.scanning import scan
from regx.table.formats.memory import table_in_memory
from regx.table.spellings import BOOLEANS
from regx.table.table import ReadOptions

DateOrder = Literal["dmy", "mdy", "ymd"]
# From a level to what it stands for: "true", "false" or an ISO date.
Meanings = dict[str, str]


def describe_levels(
    levels: Iterable[str], date_format: str | None
) -> tuple[Meanings, DateOrder | None]:
    """Return what training's levels mean and, if it matters, the dates' order of day and month."""
    filled = filled_levels(levels)
    if all_booleans(filled):
        return boolean_meanings(filled), None
    by_order = dates_by_order(filled, date_format)
    dates = [level for level in filled if any(level in dated for dated in by_order.values())]
    if 2 * len(dates) < len(filled):
        return {}, None
    if by_order["dmy"] == by_order["mdy"] == by_order["ymd"]:
        return by_order["dmy"], None
    try:
        table = table_in_memory("levels", {"level": dates}, ReadOptions())
        order = scan(table, {"level": "date"}).columns["level"].date_order
    except RegxError:
        # Their order cannot be told, so these levels match only as they are written.
        return {}, None
    return by_order[order], cast(DateOrder, order)


def filled_levels(levels: Iterable[str]) -> list[str]:
    """Return the levels that are neither blank nor a marker such as `NA`."""
    return [level for level in levels if level and level not in MISSING_MARKERS]


def all_booleans(levels: Iterable[str]) -> bool:
    """Whether the levels that are not missing all say true or false, and there are any."""
    filled = filled_levels(levels)
    return bool(filled) and all(level.casefold() in BOOLEANS for level in filled)


def boolean_meanings(levels: Collection[str]) -> Meanings:
    """Return the levels that say true or false. Beside a 2, a 1 is a code, and says neither."""
    booleans = [level for level in levels if level.casefold() in BOOLEANS]
    if any(number_form(level) for level in levels if level.casefold() not in BOOLEANS):
        booleans = [level for level in booleans if not number_form(level)]
    return {level: BOOLEANS[level.casefold()] for level in booleans}


def dates_by_order(levels: Collection[str], date_format: str | None) -> dict[str, Meanings]:
    """Return, for each order of day, month and year, the levels that are dates in that order.

    With a `date_format`, all the orders have the same dates.
    """
    cells = DistinctTexts.of(pa.array(levels, pa.string()))
    texts = cells.texts.to_pylist()
    return {
        order: {
            text: _iso_date(moment)
            for text, moment in zip(texts, seconds, strict=True)
            if not np.isnan(moment)
        }
        for order, seconds in parse_dates(cells, date_format).items()
    }


def _iso_date(seconds: float) -> str:
    moment = str(np.datetime64(round(seconds * 1e6), "us"))
    return moment.removesuffix(".000000").removesuffix("T00:00:00")
