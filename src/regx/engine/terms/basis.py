"""All of a model's terms, and the fixed columns that each row expands into."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.blocks import BLOCK_CELLS, Block
from regx.engine.rows.compressed import CompressedRows, compressed
from regx.engine.rows.scatter import GRAM_WIDTH
from regx.engine.rows.sparse import SparseRows
from regx.engine.terms import TERM_KINDS
from regx.engine.terms.levels import Levels
from regx.engine.terms.number import Number
from regx.engine.terms.product import Product
from regx.engine.terms.term import MAX_FEATURES, Term, Variable, check_feature_limit

MAX_TALL_FEATURES = 8_000
MAX_WIDE_CELLS = 400_000_000
# Straight lines stay dense up to this width, up to this many cells, or with fewer zeros than this.
NARROW, DENSE_CELLS, ZEROS_PER_ENTRY = 300, 4_000_000, 4
# An additive model keeps a whole Gram matrix up to this many levels.
MOST_DENSE_LEVELS = 1_200


class Basis:
    """A model's terms, with their basis columns and their features numbered from end to end.

    Term j is variable j's main effect. The proposed terms, such as powers, follow, and then the
    declared interactions. Every feature that a term could have gets an ID, which is the same in
    every fit, though a fit uses only the features that its rows support.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        degree: int = 1,
        interactions: Sequence[tuple[int, int]] = (),
        tables: Sequence[Term] | None = None,
        rows: int = 0,
        compressed: bool = False,
    ) -> None:
        """An additive model has `tables`: one in place of each number's line, and any pairs.

        The rows are `compressed` if they come so, or if that many `rows` would be mostly zeros.
        """
        self.variables, self.additive = tuple(variables), tables is not None
        self._mains = {t.columns[0]: t for t in tables or () if len(t.columns) == 1}
        pairs = dict.fromkeys(tuple(sorted(pair)) for pair in interactions)
        declared = [self._term_of(pair) for pair in pairs]
        # A declared product belongs to every degree, and must not appear twice.
        taken = {(term.kind, term.columns) for term in declared}
        proposed = (t for kind in TERM_KINDS.values() for t in kind.propose(self.variables, degree))
        self._further = [t for t in proposed if (t.kind, t.columns) not in taken] + declared
        self._further += (term for term in tables or () if len(term.columns) > 1)
        gapless = [v.levels is None and v.filler is None and not self.additive for v in variables]
        self._complete = np.flatnonzero(gapless)
        self._lay_out()
        self.compressed = compressed or self._is_worth_compressing(rows)
        # Whether its rows come from `sparse_rows`.
        self.sparse = self.additive or self.compressed

    def _lay_out(self) -> None:
        """Number the terms' basis columns and features."""
        # With only gapless numbers, the table is its own basis. That spares a wide table the cost
        # of a `Term` for each column.
        self.plain = not self._further and len(self._complete) == len(self.variables)
        widths = counts = [1] * len(self.variables)
        if not self.plain:
            widths = [term.width for term in self.terms]
            counts = [term.feature_count for term in self.terms]
        self.width = sum(widths)
        check_feature_limit(MAX_FEATURES, self.width)
        # Each term's first basis column and first feature ID, and each ID's term.
        self.starts: Index = np.cumsum([0, *widths])
        self.first_ids: Index = np.cumsum([0, *counts])
        self.term_of_id: Index = np.repeat(np.arange(len(counts)), counts)

    def with_terms(self, terms: Sequence[Term]) -> "Basis":
        """The same, with further terms at its end."""
        basis = copy(self)
        for cached in ("terms", "feature_names", "_entries_per_row"):
            vars(basis).pop(cached, None)
        basis._further = [*self._further, *terms]
        basis._lay_out()
        return basis

    def as_compressed(self) -> "Basis":
        basis = copy(self)
        basis.compressed = basis.sparse = True
        return basis

    def _is_worth_compressing(self, rows: int) -> bool:
        if self.additive:
            return sum(term.width for term in self.terms if term.has_levels) > MOST_DENSE_LEVELS
        large = self.width > NARROW and rows * self.width > DENSE_CELLS
        return large and not self.plain and self.width > ZEROS_PER_ENTRY * self._entries_per_row

    @cached_property
    def _entries_per_row(self) -> int:
        return len(self._slots(np.zeros((1, len(self.variables)))).columns)

    @property
    def is_past_gram(self) -> bool:
        """Whether its moments stay sparse."""
        return self.compressed and self.width >= GRAM_WIDTH

    def check_size(self, rows: int) -> None:
        """Refuse, before allocating, a problem whose moments could not be held."""
        if self.compressed:
            return
        if rows >= self.width or self.additive:
            check_feature_limit(MAX_TALL_FEATURES, self.width, " where the rows outnumber them")
        else:
            check_feature_limit(MAX_WIDE_CELLS // rows, self.width, f" for {rows:,} rows")

    @cached_property
    def terms(self) -> list[Term]:
        mains = (self._mains.get(j) or self._term_of([j]) for j in range(len(self.variables)))
        return [*mains, *self._further]

    @property
    def cells_per_row(self) -> int:
        """How many numbers it takes to hold a row."""
        if self.compressed and self.plain:
            # They came compressed, and are held already.
            return 1
        return 2 * self._entries_per_row if self.sparse else self.width

    @cached_property
    def feature_names(self) -> list[str]:
        """By ID. A column may itself be called `x^2` or `a=b`, so later namesakes get a number."""
        if self.plain:
            return [variable.name for variable in self.variables]
        taken: dict[str, None] = {}
        for name in (name for term in self.terms for name in term.feature_names()):
            unique, number = name, 1
            while unique in taken:
                number += 1
                unique = f"{name} ({number})"
            taken[unique] = None
        return list(taken)

    def ids_of(self, term: int) -> slice:
        return slice(self.first_ids[term], self.first_ids[term + 1])

    def columns_of(self, term: int) -> slice:
        return slice(self.starts[term], self.starts[term + 1])

    def expand(self, x: Matrix) -> Matrix:
        """Rows by variables to rows by basis columns."""
        if self.plain:
            return np.ascontiguousarray(x)
        z, rows = np.zeros((len(x), self.width)), np.arange(len(x))
        # Numbers without gaps are their own basis columns, and are copied in one step.
        z[:, self.starts[self._complete]] = x[:, self._complete]
        # An overflow is reported when the moments are taken.
        with np.errstate(over="ignore", invalid="ignore"):
            for j in np.setdiff1d(np.arange(len(self.terms)), self._complete):
                for columns, values in self.terms[j].entries(x):
                    z[rows, self.starts[j] + columns] = values
        return z

    def sparse_rows(self, x: Matrix, origin: Vector | None = None) -> SparseRows | CompressedRows:
        """Less the `origin` of their moments, which only compressed rows have."""
        if not self.compressed:
            return self._slots(x)
        rows = CompressedRows(compressed(x) if self.plain else self._slots(x).compressed())
        return rows if origin is None else rows.less(origin)

    def _slots(self, x: Matrix) -> SparseRows:
        x = np.asfortranarray(x)
        entries = [
            (start + columns, values)
            for start, term in zip(self.starts, self.terms, strict=False)
            for columns, values in term.entries(x)
        ]
        shape = len(entries), len(x)
        rows = SparseRows(np.empty(shape, np.int32), np.empty(shape), self.width)
        for slot, entry in enumerate(entries):
            rows.columns[slot], rows.values[slot] = entry
        return rows

    def times(self, x: Matrix, centre: Vector, slopes: Matrix, fits: Index) -> Vector:
        """For each row, (its basis columns - centre) . slopes[its fit]."""
        found, step = np.empty(len(x)), max(BLOCK_CELLS // 4 // self.cells_per_row, 16)
        for cut in (slice(start, start + step) for start in range(0, len(x), step)):
            if self.sparse:
                columns, values, _ = self._slots(x[cut])
                effects = np.einsum("ij,ij->j", values, slopes[fits[cut], columns])
                found[cut] = effects - (slopes @ centre)[fits[cut]]
            else:
                found[cut] = np.einsum("ij,ij->i", self.expand(x[cut]) - centre, slopes[fits[cut]])
        return found

    def expand_in_chunks(self, block: Block) -> Iterator[tuple[slice, Block]]:
        """The block on the basis, in pieces small enough to hold."""
        count = len(block.y)
        step = max(count if self.plain else BLOCK_CELLS // self.width, 16)
        for start in range(0, count, step):
            cut = slice(start, start + step)
            chunk = block.take(cut)
            yield cut, chunk._replace(x=self.expand(chunk.x))

    def _term_of(self, columns: Sequence[int]) -> Term:
        """The effect of one column, or the interaction of two."""
        if any(self.variables[j].levels is not None for j in columns):
            return Levels(self.variables, columns)
        return (Number if len(columns) == 1 else Product)(self.variables, columns)
