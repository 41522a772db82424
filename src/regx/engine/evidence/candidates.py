"""The parts that a model could take on next, each with the gain in log evidence it must bring."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from regx.engine.evidence.hessian import free_outputs
from regx.engine.evidence.holidays import DAYS, WEEK, Holidays
from regx.engine.evidence.model import Model
from regx.engine.evidence.residuals import Residuals
from regx.engine.parts import column_of
from regx.engine.parts.category import Category
from regx.engine.parts.column import Column
from regx.engine.parts.interactions import (
    interaction,
    monotone_interaction,
    ratios_and_differences,
)
from regx.engine.parts.level import Level
from regx.engine.parts.part import Part, Role
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.parts.season import Season
from regx.engine.terms.axis import Measure
from regx.engine.terms.term import Variable
from regx.errors import RegxError

PAIRS_KEY = "models.additive.pairs"

# One of n candidates must gain LEAST_BAR + BAR log n. A term's next band has no rivals.
LEAST_BAR = 1.4
BAR = 0.4
# A screen underrates gains, so a term passes it with this share of its bar.
SCREENED = 0.25
# The next band is tried, whatever it promises, if a band uses this share of its freedom.
FULL = 0.6
# Each round extends so many of the largest terms, and judges so many new ones.
EXTENDED = 40
SHORTLIST = 40
# Of so many of the largest columns, every three are screened: they may act where no two do.
FEW_COLUMNS = 20
# A model starts with every smooth bend if they have no more features than this.
FIRST_BEND_FEATURES = 700


class Candidate(NamedTuple):
    part: Part
    # If the band before it is full, that band's degrees of freedom; or else 0.
    pressure: float = 0.0


def _bar(candidates: float) -> float:
    return LEAST_BAR + BAR * math.log(candidates)


class Candidates:
    """Proposes parts for one model. It does not propose again one that was `tried`."""

    def __init__(self, rows: HeldRows, variables: Sequence[Variable], rules: TermRules) -> None:
        self._rows = rows
        self._variables = variables
        self._rules = rules
        self._interaction = cache(interaction)
        self._columns: dict[Measure, Column] = {}
        self.table_columns = [self._column(Measure(j)) for j in range(len(variables))]
        self.tried: set[object] = set()
        # The columns that no further part may use.
        self.excluded: set[int] = set()

        further = [part for column in self.table_columns for part in column.further_parts()]
        smooth = [part for part in further if part.role is Role.BEND and part.band == 0]
        self._has_room = sum(part.width for part in smooth) <= FIRST_BEND_FEATURES
        smooth = smooth if self._has_room else []
        # A monotone curve's ramps are so alike that nothing can be told of them before a fit.
        bends = [part for part in further if part.is_bounded or part in smooth]
        # The parts that a model starts with.
        self.first = [
            part for column in self.table_columns for part in column.first_parts()
        ] + bends
        bar = _bar(len(variables))
        self._waiting = [replace(part, bar=bar) for part in further if part not in bends]

    def holidays(self) -> Holidays | None:
        """Return the finder of holidays, if the time has a season of the year and of the week."""
        times = [of for of in self.table_columns if isinstance(of, Level)]
        seasons = {
            of.cycle.length: of
            for of in self.table_columns
            if isinstance(of, Season) and of.cycle.least_span and of.varies
        }
        if not (times and DAYS in seasons and WEEK in seasons):
            return None
        return Holidays(
            self._rows.block.x,
            times[0].measure,
            seasons[DAYS].measure,
            seasons[WEEK].main,
            can_move=self._rules.most_interactions > 0,
        )

    def shocks(self) -> list[Part]:
        return [part for column in self.table_columns for part in column.shocks()]

    def words(self) -> list[Part]:
        return [part for column in self.table_columns for part in column.words()]

    def of_units(self) -> Iterator[list[Part]]:
        """Yield for each category, with the time or one of its cycles, a curve for every level."""
        bar = _bar(len(self.table_columns))
        for category in self.table_columns:
            if isinstance(category, Category) and category.can_have_own_curves:
                of_columns = (column.for_each_level(category.main) for column in self.table_columns)
                yield from ([replace(part, bar=bar) for part in of] for of in of_columns if of)

    def named_pairs(self) -> list[Part]:
        """Return the first band of each pair that the user named. It needs no evidence."""
        return [part for part in map(self._named_pair, self._rules.named_pairs) if part]

    def _named_pair(self, pair: tuple[int, int]) -> Part | None:
        """Return a pair's first band; None if these rows hold a column still. Raises if barred."""
        names = {j: f'"{self._variables[j].name}"' for j in pair}
        fault = f"{PAIRS_KEY}: {' and '.join(names.values())} cannot be a pair, since"
        for j in pair:
            if j in self._rules.bounds:
                raise RegxError(
                    f"{fault} features.bounds keeps {names[j]} to one bounded effect.",
                    "remove the pair or the bounds. features.monotone allows a pair.",
                )
        columns = tuple(self.table_columns[j] for j in pair)
        if not all(column.varies for column in columns):
            return None
        part = self._interaction(columns, 0, is_named=True)
        allowed = part and self.as_allowed(replace(part, bar=-np.inf))
        if allowed is None:
            raise RegxError(
                f"{fault} its table would have too many cells.",
                "remove the pair, or pool rare levels with features.max_levels.",
            )
        return allowed

    def as_allowed(self, part: Part) -> Part | None:
        """Return the part or, for an interaction of a monotone column, one that keeps it so."""
        columns = list(map(self._column, part.measures))
        if part.role is not Role.INTERACTION or not any(column.direction for column in columns):
            return part
        monotone = monotone_interaction(columns)
        return monotone and replace(monotone, bar=part.bar)

    def wait_for_ratios(self) -> None:
        """Add the ratios and differences of correlated numbers to the parts of single axes."""
        columns = [column for column in self.table_columns if column.can_interact]
        measures = list(ratios_and_differences(columns, self._rows.block.x, self._rows.weights))
        parts = (self._interaction((self._column(measure),), 0) for measure in measures)
        bar = _bar(len(self.table_columns) + len(measures))
        self._waiting += (replace(part, bar=bar) for part in parts if part)

    def of_one_axis(self, model: Model) -> list[Candidate]:
        """Return bends, values and ratios. Of many columns, only bent ones get fine bends."""
        bent = {part.measures for part in model.parts if part.role is Role.BEND}
        return [
            Candidate(part)
            for part in self._waiting
            if self._is_open(part.key)
            and (part.band == 0 or self._has_room or part.measures in bent)
        ]

    def finer_bands(self, model: Model) -> Iterator[Candidate]:
        weights_per_feature = free_outputs(self._rows.family.outputs)
        for part, freedom in zip(model.parts, model.freedom.tolist(), strict=True):
            has_next = part.role is Role.INTERACTION and not part.is_bounded
            if not (has_next and self._is_open((part.measures, part.role, part.band + 1))):
                continue
            columns = tuple(map(self._column, part.measures))
            is_named = tuple(sorted(part.columns)) in self._rules.named_pairs
            if finer := self._interaction(columns, part.band + 1, is_named=is_named):
                is_full = freedom > FULL * part.width * weights_per_feature
                yield Candidate(replace(finer, bar=LEAST_BAR), freedom if is_full else 0.0)

    def new_terms(self, model: Model, residuals: Residuals) -> Iterator[Candidate]:
        """Yield the most promising pairs, and terms of the model with one more column."""
        sizes: dict[tuple[Measure, ...], float] = defaultdict(float)
        for part, size in zip(model.parts, model.sizes.tolist(), strict=True):
            sizes[part.measures] += size
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)
        can_grow = (term for term in largest if 1 < len(term) < self._rules.order)
        terms = [list(map(self._column, term)) for term in islice(can_grow, EXTENDED)]
        columns = [
            column
            for measure, column in self._columns.items()
            if column.can_interact
            and self.excluded.isdisjoint(measure.columns)
            and (measure.other is None or (measure,) in sizes)
        ]
        count = len(columns)
        if count < 2:
            return
        bar = _bar(count * (count / 2 + len(terms)))
        screened = residuals.screen(terms, columns, SCREENED * bar)
        yield from islice(self._first_bands(screened, bar), SHORTLIST)
        if count > 2 and self._rules.order > 2:
            largest_first = sorted(columns, key=lambda column: -sizes[(column.measure,)])
            few = largest_first[:FEW_COLUMNS]
            bar = 2 * _bar(math.comb(len(few), 3))
            screened = residuals.screen_triples(list(combinations(few, 2)), few, bar)
            yield from islice(self._first_bands(screened, bar), SHORTLIST // 8)

    def _first_bands(self, terms: Iterable[Sequence[Column]], bar: float) -> Iterator[Candidate]:
        listed = set()
        for columns in terms:
            term = tuple(sorted(columns, key=lambda column: column.measure.columns))
            used = [j for column in term for j in column.measure.columns]
            key = tuple(column.measure for column in term), Role.INTERACTION, 0
            is_new = key not in listed and self._is_open(key)
            if is_new and len(set(used)) == len(used) <= self._rules.order:
                listed.add(key)
                if part := self._interaction(term, 0):
                    yield Candidate(replace(part, bar=bar))

    def forget_rows(self) -> None:
        """Free the values that were kept for each row. They are worked out again if needed."""
        self._rows.forget_locations()
        for column in self._columns.values():
            column.forget_rows()

    def _is_open(self, key: tuple[tuple[Measure, ...], Role, int]) -> bool:
        columns = (j for measure in key[0] for j in measure.columns)
        return key not in self.tried and self.excluded.isdisjoint(columns)

    def _column(self, measure: Measure) -> Column:
        if measure not in self._columns:
            self._columns[measure] = column_of(measure, self._variables, self._rows, self._rules)
        return self._columns[measure]
