"""Matching a new table's levels to those of training, however each of the two spells them."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa

from regx.data.columns.cells import MISSING_MARKERS, DistinctTexts
from regx.data.columns.dates import parse_dates
from regx.data.columns.numbers import number_form
from regx.data.columns.scanning import scan
from regx.data.formats.memory import table_in_memory
from regx.data.spellings import BOOLEANS, folded, one_word
from regx.data.table import Floats, ReadOptions, Text
from regx.errors import RegxError
from regx.model.schema import CategoryColumn


def describe_levels(
    levels: Iterable[str], date_format: str | None
) -> tuple[dict[str, str], str | None]:
    """What training's levels mean as booleans or dates, and the dates' order of day and month."""
    filled = _not_missing(levels)
    if all_booleans(filled):
        return {level: BOOLEANS[level.casefold()] for level in filled}, None
    readings = _date_readings(filled, date_format)
    dates = [level for level in filled if any(level in own for own in readings.values())]
    if 2 * len(dates) < len(filled):
        return {}, None
    if readings["dmy"] == readings["mdy"] == readings["ymd"]:
        return readings["dmy"], None
    try:
        table = table_in_memory("levels", {"level": dates}, ReadOptions())
        order = scan(table, {"level": "date"}).columns["level"].date_order
    except RegxError:
        # Their order cannot be told, so these levels match only as they are written.
        return {}, None
    return readings[order], order


def all_booleans(levels: Iterable[str]) -> bool:
    """Whether the levels that are not missing all say true or false, and there are any."""
    filled = _not_missing(levels)
    return bool(filled) and all(level.casefold() in BOOLEANS for level in filled)


def as_binary(text: Text) -> Floats:
    """True as 1 and false as 0, for a column that passes `all_booleans`."""
    numbers = {"true": 1.0, "false": 0.0, None: np.nan}
    values = [numbers[BOOLEANS.get(level.casefold())] for level in text.levels]
    return np.array([*values, np.nan])[text.codes]


def respell(
    column: CategoryColumn,
    levels: Iterable[str],
    where: str,
    given_format: str | None,
    training_format: str | None,
) -> dict[str, str]:
    """Map a new column's levels to the training levels that mean the same, where they differ."""
    if not column.meanings:
        return {}
    filled = _not_missing(levels)
    if set(column.meanings.values()) <= {"true", "false"}:
        meanings = {level: BOOLEANS.get(level.casefold()) for level in filled}
        # Beside a 2, a 1 is a code, and could stand for either.
        coded = any(number_form(level) for level, meaning in meanings.items() if meaning is None)
        kept = {k: v for k, v in meanings.items() if v and not (coded and number_form(k))}
        return _levels_by_meaning(column, kept)
    return _levels_by_meaning(
        column, _new_dates(column, filled, where, given_format, training_format)
    )


def as_training_levels(text: Text, column: CategoryColumn, respelt: dict[str, str]) -> Text:
    """Spell a part's levels as training did, with lost leading zeros back and "" for missing."""
    alike = defaultdict(list)
    for level in column.shares:
        alike[_loose_spelling(level)].append(level)
    # The scan puts true and false in capitals, and decoding as in training may not.
    in_any_case = {level.casefold(): known for level, known in respelt.items()}

    def known(level: str) -> str:
        if level in respelt or (level not in column.shares and level.casefold() in in_any_case):
            return in_any_case[level.casefold()]
        same = [] if level in column.shares else alike[_loose_spelling(level)]
        return (
            same[0] if len(same) == 1 and (level.isdigit() or one_word([*same, level])) else level
        )

    levels = [*map(known, text.levels), ""]
    return Text(np.where(text.codes < 0, len(levels) - 1, text.codes), levels)


def _loose_spelling(level: str) -> str:
    return level.lstrip("0") or "0" if level.isdigit() else folded(level)


def _not_missing(levels: Iterable[str]) -> list[str]:
    return [level for level in levels if level and level not in MISSING_MARKERS]


def _levels_by_meaning(column: CategoryColumn, meanings: dict[str, str]) -> dict[str, str]:
    """The commonest training level with each meaning. One that training lacks is its own level."""
    rarest_first = sorted(column.meanings, key=lambda level: column.shares.get(level, 0.0))
    levels = {column.meanings[level]: level for level in rarest_first}
    return {
        level: levels.get(meaning, meaning)
        for level, meaning in meanings.items()
        if column.meanings.get(level) != meaning
    }


def _new_dates(
    column: CategoryColumn,
    levels: list[str],
    where: str,
    given_format: str | None,
    training_format: str | None,
) -> dict[str, str]:
    """The new levels as ISO dates, in the order of day and month that reads most of them.

    A tie goes to the order of training, or else to the one that gives most dates of training.
    """
    if given_format:
        return _date_readings(levels, given_format)["dmy"]
    by_order = _date_readings(levels, None)
    as_trained = by_order[column.date_order] if column.date_order else {}
    if training_format:
        as_trained = _date_readings(levels, training_format)["dmy"]
    if len(as_trained) >= max(map(len, by_order.values())):
        return as_trained
    trained = set(column.meanings.values())

    def score(reading: dict[str, str]) -> tuple[int, int]:
        return len(reading), sum(date in trained for date in reading.values())

    best, *others = sorted(by_order.values(), key=score, reverse=True)
    for other in (reading for reading in others if score(reading) == score(best)):
        for level, date in best.items():
            if other.get(level) != date and trained & {date, other.get(level)}:
                raise RegxError(
                    f'{where}: "{level}" reads as a date in more than one order.',
                    'set data.date_format, such as "%d/%m/%Y" or "%m/%d/%Y".',
                )
    return best


def _date_readings(levels: Collection[str], date_format: str | None) -> dict[str, dict[str, str]]:
    """For each order of day, month and year: the levels that are dates in it, as ISO dates."""
    cells = DistinctTexts.of(pa.array(levels, pa.string()))
    texts = cells.texts.to_pylist()
    return {
        order: {text: _iso(s) for text, s in zip(texts, seconds, strict=True) if not np.isnan(s)}
        for order, seconds in parse_dates(cells, date_format).items()
    }


def _iso(seconds: float) -> str:
    moment = str(np.datetime64(round(seconds * 1e6), "us"))
    return moment.removesuffix(".000000").removesuffix("T00:00:00")
