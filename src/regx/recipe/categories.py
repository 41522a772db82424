"""Matching a new table's levels to those of training, however each of the two spells them."""

from collections import defaultdict
from dataclasses import replace
from typing import cast

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Index, Vector
from regx.errors import RegxError
from regx.phrases import listing
from regx.recipe.columns import CategoryColumn, EncodedColumn
from regx.recipe.levels import LevelCodes
from regx.recipe.meanings import Meanings, boolean_meanings, dates_by_order, filled_levels
from regx.recipe.training_format import TrainingFormat
from regx.result import Finding
from regx.table.spellings import folded, one_word
from regx.table.table import Column, Origin, ReadOptions, Table, Text


class LevelMatcher:
    """Finds the level of training that a new one stands for."""

    def __init__(self, trained: CategoryColumn, meanings: Meanings) -> None:
        """`meanings` are those of the new levels that are booleans or dates."""
        self._trained = trained
        rarest_first = sorted(trained.meanings, key=lambda level: trained.shares.get(level, 0.0))
        level_of_meaning = {trained.meanings[level]: level for level in rarest_first}
        # Each new spelling, with training's commonest level of its meaning. A meaning that training
        # lacks becomes a level itself, which is unseen.
        self.respelt = {
            level: level_of_meaning.get(meaning, meaning)
            for level, meaning in meanings.items()
            if trained.meanings.get(level) != meaning
        }
        # The scan puts true and false in capitals, and decoding as in training may not.
        self._respelt_in_any_case = {new.casefold(): old for new, old in self.respelt.items()}

    def training_level(self, level: str) -> str:
        """Return the level as training spelt it, or unchanged if training had none like it."""
        if level in self._trained.shares and level not in self.respelt:
            return level
        if level.casefold() in self._respelt_in_any_case:
            return self._respelt_in_any_case[level.casefold()]
        alike = self._by_loose_spelling.get(_loose_spelling(level), [])
        is_the_same = len(alike) == 1 and (level.isdigit() or one_word([*alike, level]))
        return alike[0] if is_the_same else level

    @cached_property
    def _by_loose_spelling(self) -> dict[str, list[str]]:
        levels = defaultdict(list)
        for level in self._trained.shares:
            levels[_loose_spelling(level)].append(level)
        return levels


class CategoryEncoder:
    """Encodes the column of a new table that stands for one of training's categories."""

    gap_treatment = "the blank level"

    def __init__(
        self, trained: CategoryColumn, new: Column, table: Table, reading: TrainingFormat
    ) -> None:
        self._trained = trained
        self._where = f'{table.origin.name}, column "{new.name}"'
        self._level_codes = LevelCodes.of((*trained.shares, None))
        decimal = new.decimal or table.options.decimal or reading.decimal
        # How to decode the new column, so that its cells become levels as training's did.
        self.column = replace(new, kind="text", spelling=trained.spelling, decimal=decimal)

        meanings = self._meanings(filled_levels(new.levels or ()), table.options, reading)
        self._matcher = LevelMatcher(trained, meanings)

    @property
    def findings(self) -> list[Finding]:
        """A note of the levels that were matched by their meaning, if there are any."""
        matches = [
            f'"{new}" as "{old}"'
            for new, old in self._matcher.respelt.items()
            if old in self._trained.shares
        ]
        if not matches:
            return []
        message = f"{self._where}: read {listing(matches, 3)}."
        return [Finding("levels_matched", [self._trained.name], message, None, "note")]

    def has_level(self, level: str) -> bool:
        return level in self._trained.shares

    def encode(self, cells: Vector | Text, origin: Origin, lines: Index) -> EncodedColumn:
        """Encode some rows as training's level codes. `origin` and `lines` are not used here."""
        text = cast(Text, cells)
        levels = list(map(self._matcher.training_level, text.levels))
        codes = self._level_codes.encode(Text(text.codes, levels))
        unseen = codes == len(self._trained.shares)
        # The unseen levels may be endless, so only the commonest of them is named.
        commonest = {}
        if unseen.any():
            places, counts = np.unique(text.codes[unseen], return_counts=True)
            commonest[[*levels, ""][places[counts.argmax()]]] = int(counts.max())
        return EncodedColumn(codes, {"unseen level": unseen}, commonest)

    def _meanings(
        self, levels: list[str], options: ReadOptions, reading: TrainingFormat
    ) -> Meanings:
        """Return the new levels as booleans or as dates, if training's levels were such."""
        trained_meanings = set(self._trained.meanings.values())
        if not trained_meanings:
            return {}
        if trained_meanings <= {"true", "false"}:
            return boolean_meanings(levels)
        if options.date_format:
            return dates_by_order(levels, options.date_format)["dmy"]
        return self._likeliest_dates(levels, reading.date_format)

    def _likeliest_dates(self, levels: list[str], training_format: str | None) -> Meanings:
        """Return the levels as dates, in the order of day and month that reads most of them.

        A tie goes to the order of training, or else to the one that gives most dates of training.
        """
        by_order = dates_by_order(levels, None)
        as_trained = by_order[self._trained.date_order] if self._trained.date_order else {}
        if training_format:
            as_trained = dates_by_order(levels, training_format)["dmy"]
        if len(as_trained) >= max(map(len, by_order.values())):
            return as_trained
        trained_dates = set(self._trained.meanings.values())

        def score(dates: Meanings) -> tuple[int, int]:
            return len(dates), sum(date in trained_dates for date in dates.values())

        best, *rivals = sorted(by_order.values(), key=score, reverse=True)
        tied = [rival for rival in rivals if score(rival) == score(best)]
        for rival in tied:
            for level, date in best.items():
                if rival.get(level) != date and trained_dates & {date, rival.get(level)}:
                    raise RegxError(
                        f'{self._where}: "{level}" reads as a date in more than one order.',
                        'set data.date_format, such as "%d/%m/%Y" or "%m/%d/%Y".',
                    )
        return best


def _loose_spelling(level: str) -> str:
    """Return a key for matching levels that ignores case, spacing and leading zeros."""
    if level.isdigit():
        return level.lstrip("0") or "0"
    return folded(level)
