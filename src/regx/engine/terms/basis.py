"""All of a model's terms, and the fixed columns that each row expands into."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
import scipy.sparse

from regx.caching import cached_property
from regx.engine import plan
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.rows.blocks import BLOCK_CELLS, Block
from regx.engine.rows.compressed import CompressedRows, compressed
from regx.engine.rows.layouts import layout_of
from regx.engine.terms import TERMS
from regx.engine.terms.levels import Levels
from regx.engine.terms.number import Number
from regx.engine.terms.product import Product
from regx.engine.terms.term import MAX_FEATURES, Term, Variable, check_feature_limit
from regx.engine.terms.words import Words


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
        *,
        rows: int = 0,
        compressed: bool = False,
    ) -> None:
        """Make the variables' terms, number their columns, and choose how rows are stored.

        An additive model has lookup `tables`: main effects in place of the usual ones, and any
        interactions. Rows are stored `compressed` if they come so, or if the table's number of
        `rows` makes that worth while.
        """
        self.variables = tuple(variables)
        self.additive = tables is not None
        self._curves = {term.columns[0]: term for term in tables or () if len(term.columns) == 1}
        joint_tables = [term for term in tables or () if len(term.columns) > 1]
        self._further_terms = [*self._products(degree, interactions), *joint_tables]
        # The numbers that are their own basis columns, as they have no gaps and no curve.
        is_complete = [
            number.is_complete_number and j not in self._curves
            for j, number in enumerate(variables)
        ]
        self._complete = np.flatnonzero(is_complete)
        self._lay_out()
        self.compressed = compressed or self._is_worth_compressing(rows)

    def _products(self, degree: int, interactions: Sequence[tuple[int, int]]) -> list[Term]:
        """Return the terms that are proposed up to this degree, and then the declared ones."""
        pairs = dict.fromkeys(tuple(sorted(pair)) for pair in interactions)
        declared = [self._term_of(pair) for pair in pairs]
        # A declared product belongs to every degree, and must not appear twice.
        taken = {(type(term), term.columns) for term in declared}
        proposed = [
            term
            for kind in TERMS
            for term in kind.propose(self.variables, degree)
            if (type(term), term.columns) not in taken
        ]
        return proposed + declared

    def _term_of(self, columns: Sequence[int]) -> Term:
        """Return the effect of one column, or the interaction of two."""
        if self.variables[columns[0]].corpus:
            return Words(self.variables, columns)
        if any(self.variables[j].levels is not None for j in columns):
            return Levels(self.variables, columns)
        return (Number if len(columns) == 1 else Product)(self.variables, columns)

    def _lay_out(self) -> None:
        """Number the terms' basis columns and features."""
        # With only gapless numbers, the table is its own basis. That spares a wide table the cost
        # of a `Term` for each column.
        self.plain = not self._further_terms and len(self._complete) == len(self.variables)
        if self.plain:
            widths = counts = [1] * len(self.variables)
        else:
            widths = [term.width for term in self.terms]
            counts = [term.feature_count for term in self.terms]
        self.width = sum(widths)
        check_feature_limit(MAX_FEATURES, self.width)
        # Each term's first basis column and first feature ID, and each ID's term.
        self.starts: Index = np.cumsum([0, *widths])
        self.first_ids: Index = np.cumsum([0, *counts])
        self.term_of_id: Index = np.repeat(np.arange(len(counts)), counts)

    def _is_worth_compressing(self, rows: int) -> bool:
        if self.additive:
            return plan.compresses_curves(sum(term.width for term in self.terms if term.has_levels))
        if self.plain:
            return False
        is_large = plan.must_compress(rows, self.width)
        return bool(self._texts) or (is_large and self.is_quicker_compressed(rows))

    def is_quicker_compressed(self, rows: int) -> bool:
        if self.plain:
            return False
        return plan.is_quicker_compressed(rows, self.width, self._entries_per_row)

    def with_terms(self, terms: Sequence[Term]) -> "Basis":
        """Return this basis with further terms at its end."""
        basis = copy(self)
        for cached in ("terms", "feature_names", "_entries_per_row"):
            vars(basis).pop(cached, None)
        basis._further_terms = [*self._further_terms, *terms]
        basis._lay_out()
        return basis

    def as_compressed(self) -> "Basis":
        basis = copy(self)
        basis.compressed = True
        return basis

    def check_size(self, rows: int) -> None:
        """Refuse, before allocating, a problem whose moments could not be held."""
        limit, circumstances = plan.feature_limit(self, rows)
        check_feature_limit(limit, self.width, circumstances)

    @cached_property
    def terms(self) -> list[Term]:
        main = (self._curves.get(j) or self._term_of([j]) for j in range(len(self.variables)))
        return [*main, *self._further_terms]

    @property
    def _texts(self) -> list[Words]:
        """The terms of texts on straight lines, which come last."""
        return [term for term in self.terms if isinstance(term, Words)]

    @property
    def _other_terms(self) -> list[Term]:
        return self.terms[: len(self.terms) - len(self._texts)]

    @cached_property
    def _entries_per_row(self) -> int:
        """How many basis columns one row can have a value in, apart from those of `_texts`."""
        row = np.zeros((1, len(self.variables)))
        return sum(1 for term in self._other_terms for _ in term.entries(row))

    @property
    def cells_per_row(self) -> int:
        """How many numbers it takes to hold a row."""
        if not self.compressed:
            return max(self.width, 1)
        # An entry also names its column. Plain rows came compressed, so theirs are held already.
        return 1 if self.plain else max(2 * self._entries_per_row, 1)

    @cached_property
    def feature_names(self) -> list[str]:
        """The name of each ID. A column may be called `x^2` or `a=b`, so namesakes get a number."""
        if self.plain:
            return [variable.name for variable in self.variables]
        taken: dict[str, None] = {}
        for name in (name for term in self.terms for name in term.feature_names()):
            unique = name
            number = 1
            while unique in taken:
                number += 1
                unique = f"{name} ({number})"
            taken[unique] = None
        return list(taken)

    def terms_that(self, test: Callable[[Term], bool]) -> Mask:
        """Mark the terms that pass a test.

        A plain basis skips it, so it must be false for the line of a number with no gaps.
        """
        if self.plain:
            return np.zeros(self.width, dtype=bool)
        return np.array([test(term) for term in self.terms], dtype=bool)

    def ids_of(self, term: int) -> slice:
        """Return the IDs of a term's features."""
        return slice(self.first_ids[term], self.first_ids[term + 1])

    def columns_of(self, term: int) -> slice:
        """Return a term's basis columns."""
        return slice(self.starts[term], self.starts[term + 1])

    def expand(self, x: Matrix) -> Matrix:
        """Return rows by basis columns, from rows by variables. Any further columns are ignored."""
        if self.plain:
            return np.ascontiguousarray(x[:, : self.width])
        expanded = np.zeros((len(x), self.width))
        expanded[:, self.starts[self._complete]] = x[:, self._complete]
        # An overflow is reported when the moments are taken.
        with np.errstate(over="ignore", invalid="ignore"):
            for j in np.setdiff1d(np.arange(len(self.terms)), self._complete):
                self.terms[j].expand(x, expanded, self.starts[j])
        return expanded

    def expand_in_chunks(self, block: Block) -> Iterator[tuple[slice, Block]]:
        """Yield the block on the basis, in pieces small enough to hold, each with its rows."""
        count = len(block.y)
        step = max(count if self.plain else BLOCK_CELLS // self.width, 16)
        for start in range(0, count, step):
            cut = slice(start, start + step)
            chunk = block.take(cut)
            yield cut, chunk._replace(x=self.expand(chunk.x))

    def compressed_rows(self, x: Matrix, origin: Vector | None = None) -> CompressedRows:
        """Return the rows on the basis in compressed form, less any `origin`."""
        rows = CompressedRows(compressed(x if self.plain else self._as_sparse(x)))
        return rows if origin is None else rows.less(origin)

    def _as_sparse(self, x: Matrix) -> Any:
        """Return the terms' entries as a scipy matrix, without those that are zero."""
        x = np.asfortranarray(x)
        entries = (
            (start + columns, values)
            for start, term in zip(self.starts, self._other_terms, strict=False)
            for columns, values in term.entries(x)
        )
        per_row = self._entries_per_row
        columns = np.empty((per_row, len(x)), np.int32)
        values = np.empty((per_row, len(x)))
        for k, entry in enumerate(entries):
            columns[k], values[k] = entry
        parts = values.T.ravel(), columns.T.ravel(), per_row * np.arange(len(x) + 1)
        matrix = scipy.sparse.csr_array(parts, shape=(len(x), self.starts[len(self._other_terms)]))
        matrix.eliminate_zeros()
        of_texts = [term.matrix(x) for term in self._texts]
        return scipy.sparse.hstack([matrix, *of_texts], "csr") if of_texts else matrix

    def times(self, x: Matrix, centre: Vector, slopes: Matrix, fits: Index) -> Vector:
        """Return each row's linear predictor, less its intercept, under that row's own fit.

        For row i, that is (its basis columns - centre) . slopes[fits[i]].
        """
        layout = layout_of(self)
        products = np.empty(len(fits))
        step = max(BLOCK_CELLS // 4 // self.cells_per_row, 16)
        for start in range(0, len(fits), step):
            cut = slice(start, start + step)
            products[cut] = layout.times(x[cut], centre, slopes, fits[cut])
        return products
