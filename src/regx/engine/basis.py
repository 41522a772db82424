"""The fixed columns that each row expands into, before anything is learned from other rows.

A term is a column, a product of powers of numbers, or a declared interaction. Its basis columns
span whatever imputation and pooling could make of it: a number with gaps gives two factors (its
value, with a fixed filler in the gaps, and its missing flag), and a category one for each level.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix
from regx.engine.rows import BLOCK_CELLS, Block
from regx.errors import RegxError

MAX_FEATURES = 200_000
MAX_TALL_FEATURES = 8_000
MAX_WIDE_CELLS = 400_000_000


class Variable(NamedTuple):
    """A column. The level "" is the missing one; the level None pools the rarest ones."""

    name: str
    levels: tuple[str | None, ...] | None = None
    # A typical value, for a number with gaps. It cancels out of every fit, and only saves digits.
    filler: float | None = None


class Term(NamedTuple):
    """Numbers as (variable, power), times one cell of the categories' cross-table."""

    numbers: tuple[tuple[int, int], ...] = ()
    categories: tuple[int, ...] = ()
    degree: int = 1

    @property
    def variables(self) -> tuple[int, ...]:
        return (*(variable for variable, _ in self.numbers), *self.categories)


class Basis:
    """Term j is variable j for each variable; higher degrees and then interactions follow.

    A term has *slots* for the features that it can become: a number has its value and its
    missing flag; a category term has each of its cells, and the pool of the rare ones.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        degree: int = 1,
        interactions: Sequence[tuple[int, int]] = (),
    ) -> None:
        self.variables = tuple(variables)
        self.degree = degree
        self.interactions = tuple(interactions)
        self.plain = (
            degree == 1
            and not interactions
            and all(v.levels is None and v.filler is None for v in self.variables)
        )
        widths = slots = np.ones(len(self.variables), dtype=np.int64)
        if not self.plain:
            numbers = sum(v.levels is None for v in self.variables)
            _refuse_past(MAX_FEATURES, math.comb(numbers + degree, degree) - 1)
            sizes = [self._size(j, term) for j, term in enumerate(self.terms)]
            _refuse_past(MAX_FEATURES, sum(width for width, _ in sizes))
            widths, slots = np.array(sizes, dtype=np.int64).T
        self.starts: Index = np.concatenate([[0], np.cumsum(widths)])
        self.slot_starts: Index = np.concatenate([[0], np.cumsum(slots)])
        self.slot_terms: Index = np.repeat(np.arange(len(slots)), slots)
        self.width = int(self.starts[-1])
        _refuse_past(MAX_FEATURES, self.width)

    def check_size(self, rows: int) -> None:
        """Refuse, before allocating, a problem whose moments could not be held."""
        if rows >= self.width:
            _refuse_past(MAX_TALL_FEATURES, self.width, " where the rows outnumber them")
        else:
            _refuse_past(MAX_WIDE_CELLS // rows, self.width, f" for {rows:,} rows")

    @cached_property
    def terms(self) -> list[Term]:
        numbers = [j for j, v in enumerate(self.variables) if v.levels is None]
        terms = [
            Term(((j, 1),)) if v.levels is None else Term((), (j,))
            for j, v in enumerate(self.variables)
        ]
        for degree in range(2, self.degree + 1):
            terms += (self._term(c, degree) for c in combinations_with_replacement(numbers, degree))
        # A declared product belongs to every degree, and must not appear twice.
        declared = dict.fromkeys(self._term(sorted(pair)) for pair in self.interactions)
        return [t for t in terms if t.degree != 2 or t._replace(degree=1) not in declared] + list(
            declared
        )

    def cells(self, term: Term) -> list[tuple[str | None, ...]]:
        """The level combinations of a term, in the order of its columns."""
        return list(product(*(self.variables[j].levels or () for j in term.categories)))

    def expand(self, x: Matrix) -> Matrix:
        """Rows by variables to rows by basis columns."""
        if self.plain:
            return np.ascontiguousarray(x)
        z = np.zeros((len(x), self.width))
        rows = np.arange(len(x))
        z[:, self.starts[self._copied]] = x[:, self._copied]
        for j in np.setdiff1d(np.arange(len(self.terms)), self._copied):
            term = self.terms[j]
            cell, cells = np.zeros(len(x), dtype=np.int64), 1
            for variable in term.categories:
                count = len(self.variables[variable].levels or ())
                cell, cells = cell * count + x[:, variable].astype(np.int64), cells * count
            parts = [np.ones(len(x))]
            for variable, power in term.numbers:
                values, filler = x[:, variable], self.variables[variable].filler
                gaps = np.isnan(values)
                # An overflow is reported when the moments are taken.
                with np.errstate(over="ignore", invalid="ignore"):
                    factors = (
                        [values**power]
                        if filler is None
                        else [np.where(gaps, filler, values) ** power, gaps]
                    )
                    parts = [part * factor for part in parts for factor in factors]
            for k, part in enumerate(parts):
                z[rows, self.starts[j] + k * cells + cell] = part
        return z

    def expand_in_chunks(self, block: Block) -> Iterator[tuple[slice, Block]]:
        """The block on the basis, in pieces small enough to hold."""
        count = len(block.y)
        step = max(count if self.plain else BLOCK_CELLS // self.width, 16)
        for start in range(0, count, step):
            cut = slice(start, start + step)
            chunk = block.take(cut)
            yield cut, chunk._replace(x=self.expand(chunk.x))

    def term_name(self, term: Term, cell: Sequence[str] = ()) -> str:
        """`x`, `x^2*z`, `colour`, or with a cell `x*colour=red`."""
        names = [self.variables[j].name + (f"^{k}" if k > 1 else "") for j, k in term.numbers]
        for position, j in enumerate(term.categories):
            names.append(self.variables[j].name + (f"={cell[position]}" if cell else ""))
        return "*".join(names)

    @cached_property
    def slot_names(self) -> list[str]:
        if self.plain:
            return [variable.name for variable in self.variables]
        names: list[str] = []
        for j, term in enumerate(self.terms):
            name = self.term_name(term)
            if term.categories:
                names += (
                    self.term_name(term, [level or "(missing)" for level in cell])
                    for cell in self.cells(term)
                )
                names.append(f"{name}=(other)")
            else:
                names += [name, f"{name} (missing)"][: self._size(j, term)[1]]
        return _distinct(names)

    @cached_property
    def _copied(self) -> Index:
        return np.flatnonzero([v.levels is None and v.filler is None for v in self.variables])

    def _term(self, variables: Sequence[int], degree: int = 1) -> Term:
        numbers = Counter(j for j in variables if self.variables[j].levels is None)
        return Term(tuple(numbers.items()), tuple(j for j in variables if j not in numbers), degree)

    def _size(self, position: int, term: Term) -> tuple[int, int]:
        """How many basis columns and how many slots a term has."""
        parts = 1 << sum(self.variables[j].filler is not None for j, _ in term.numbers)
        if term.categories:
            cells = math.prod(len(self.variables[j].levels or ()) for j in term.categories)
            return parts * cells, cells + 1
        return parts, parts if position < len(self.variables) else 1


def _distinct(names: list[str]) -> list[str]:
    """A column may itself be called `x^2` or `a=b`; later namesakes get a number."""
    taken: dict[str, None] = {}
    for name in names:
        unique, copy = name, 1
        while unique in taken:
            copy += 1
            unique = f"{name} ({copy})"
        taken[unique] = None
    return list(taken)


def _refuse_past(limit: int, features: int, where: str = "") -> None:
    if features > limit:
        raise RegxError(
            f"the columns expand to {features:,} features, and the limit is {limit:,}{where}.",
            "lower features.polynomial or features.max_levels, or use fewer interactions.",
        )
