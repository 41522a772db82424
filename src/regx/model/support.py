"""The training rows, and their exposure, behind each entry of a saved term."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regx.engine.arrays import Array, Index, Matrix
from regx.engine.gaps import gap_tags
from regx.engine.rows.blocks import Block
from regx.engine.terms.axis import Measure
from regx.engine.terms.term import Variable, find_column

Saved = Mapping[str, Any]


def has_entries(term: Saved) -> bool:
    """Whether a term is a table of effects or a flag, and not one slope or a text's weights."""
    return not term.keys().isdisjoint({"axes", "categories", "missing", "at"})


def with_deciles(term: Saved, variables: Sequence[Variable], x: Matrix) -> dict[str, Any]:
    """Return a term with the values `at` which to count its rows, if it is one number's line."""
    if term["kind"] != "number" or "numbers" not in term:
        return dict(term)
    values = x[:, find_column(variables, *term["numbers"], category=False)]
    if np.isnan(values).all():
        return dict(term)
    deciles = np.nanquantile(values, np.linspace(0, 1, 11), method="inverted_cdf")
    return {**term, "at": np.unique(deciles).tolist()}


def count_support(
    terms: Sequence[Saved], variables: Sequence[Variable], block: Block
) -> list[Matrix]:
    """Return two rows for each term: the block's rows at each entry, and their exposure."""
    counts: list[Array] = []
    for term in terms:
        places, size = _places(term, variables, block.x)
        totals = [np.bincount(places, weights, size + 1) for weights in (None, block.exposure)]
        counts.append(np.array(totals)[:, :size])
    return counts


def _places(term: Saved, variables: Sequence[Variable], x: Matrix) -> tuple[Index, int]:
    """Return each row's entry, and the number of entries, which is the place of a row with none."""
    if "categories" in term:
        return _cells(term, variables, x)
    if "axes" in term:
        by_axis, sizes = zip(*(_nearest(axis, variables, x) for axis in term["axes"]), strict=True)
        return np.asarray(np.ravel_multi_index(by_axis, sizes)), int(np.prod(sizes))
    if "at" in term:
        return _nearest({"column": next(iter(term["numbers"])), "knots": term["at"]}, variables, x)
    if "knots" in term:
        places, size = _nearest(term, variables, x)
        tags = gap_tags(Measure.load(term, variables).of(x)) if "special" in term else 0
        return places + tags, size + len(term.get("special", ()))
    j = find_column(variables, term["missing"], category=False)
    tag = (None, *variables[j].special).index(term.get("special"))
    return np.where(np.isnan(x[:, j]) & (gap_tags(x[:, j]) == tag), 0, 1), 1


def _nearest(axis: Saved, variables: Sequence[Variable], x: Matrix) -> tuple[Index, int]:
    """Return each row's level or nearest knot, or else the place after those; and their number."""
    measure = Measure.load(axis, variables)
    values = measure.of(x)
    if "levels" in axis:
        listed = {level: k for k, level in enumerate(axis["levels"])}
        places = [
            listed.get(level, len(listed)) for level in variables[measure.column].levels or ()
        ]
        return np.array(places)[values.astype(np.int64)], len(listed) + 1
    knots = np.array(axis["knots"])
    nearest = np.searchsorted((knots[:-1] + knots[1:]) / 2, values)
    return np.where(np.isnan(values), len(knots), nearest), len(knots) + 1


def _cells(term: Saved, variables: Sequence[Variable], x: Matrix) -> tuple[Index, int]:
    """Return each row's place among the `effects` of some categories, or the place after those."""
    columns = [find_column(variables, name, category=True) for name in term["categories"]]
    codes = [{level: k for k, level in enumerate(variables[j].levels or ())} for j in columns]
    effects = term["effects"]
    places = np.full(list(map(len, codes)), len(effects))
    for k, effect in enumerate(effects):
        places[tuple(map(dict.__getitem__, codes, effect["levels"]))] = k
    return places[tuple(x[:, columns].astype(np.int64).T)], len(effects) + 1
