"""What the penalties did: the paths that were scored, and the columns that the lasso dropped."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regx.data.evidence.values import largest_first
from regx.engine.penalties.lasso import Lasso
from regx.engine.penalties.ridge import Ridge
from regx.engine.sets import sets_of
from regx.experiments.paths.outcome import ShownPath
from regx.experiments.paths.run import shown_path
from regx.experiments.study import Study
from regx.experiments.tables import from_rows
from regx.phrases import listing
from regx.result import ResultTable, records

# A dropped column is said to be like a kept one from this correlation on.
ALIKE = 0.7
MOST_DROPPED = 500
# Up to this many dropped columns are all named in a sentence.
MOST_NAMED = 6

_WHY_LASSO_DROPS = "The lasso's penalty pulls equally hard at any size, and so can reach zero."
_WHY_RIDGE_KEEPS = (
    "Ridge kept every column. Its penalty pulls on a coefficient in proportion to its "
    "size, so it never reaches zero, and similar columns share their effect."
)


@dataclass(frozen=True)
class Penalties:
    # Each model's path at the settings that scored best, and the point on it that the rule picks.
    paths: dict[str, tuple[ShownPath, int]]
    # The columns that the lasso dropped, in falling order of their size in ridge.
    dropped: ResultTable
    sentences: list[str]


def penalties_of(study: Study) -> Penalties:
    paths = {}
    for name, scored in study.contest.models.items():
        if scored.path.penalty.has_alpha:
            shown = shown_path(study, scored.path, scored.folds.fitter)
            paths[name] = shown, scored.scores.point(study.config.cv.rule)
    dropped: ResultTable = {}
    sentences = []
    if Lasso.name in paths:
        dropped, total = _dropped_by_lasso(study)
        sentences = [*_describe_dropped(dropped, total), _WHY_LASSO_DROPS]
    if Ridge.name in paths:
        sentences.append(_WHY_RIDGE_KEEPS)
    return Penalties(paths, dropped, sentences)


def _dropped_by_lasso(study: Study) -> tuple[ResultTable, int]:
    """Return a table of up to `MOST_DROPPED` columns that the lasso dropped, and how many it did.

    Each has its coefficient in ridge, and the kept column that it correlates with most. A category
    is judged by its largest level in ridge.
    """
    rule = study.config.cv.rule
    models = study.contest.models
    fit = models[Lasso.name].fit(rule)
    objective = models[Lasso.name].folds.fitter.objective(fit.penalty.degree)
    preparation = objective.preparation
    basis = preparation.basis
    terms = preparation.terms

    ridge_by_id = np.full(len(basis.term_of_id), np.nan)
    if Ridge.name in models:
        ridge = models[Ridge.name].fit(rule)
        ridge_by_id[ridge.preparation.ids] = ridge.standardized[0]
    in_ridge = ridge_by_id[preparation.ids]
    sizes = np.nan_to_num(np.abs(in_ridge))

    kept = np.flatnonzero(fit.coefficients[0])
    dropped = np.flatnonzero(~np.isin(terms, terms[kept]) & (preparation.deviation > 0))
    by_term = [dropped[positions] for positions in sets_of(terms[dropped], fewest=1)]
    leaders = np.array([features[sizes[features].argmax()] for features in by_term], dtype=int)
    listed = leaders[largest_first(sizes[leaders])][:MOST_DROPPED]

    names = basis.feature_names if basis.plain else [term.name for term in basis.terms]
    correlations = objective.least_squares.correlations(listed, kept)
    rows = []
    for feature, with_kept in zip(listed, correlations, strict=True):
        likeness: tuple[str, float | None] = ("", None)
        if len(kept):
            nearest = np.abs(with_kept).argmax()
            likeness = names[terms[kept[nearest]]], with_kept[nearest]
        rows.append((names[terms[feature]], in_ridge[feature], *likeness))
    header = ("column", "ridge_standardized", "nearest_kept", "correlation")
    return (from_rows(header, rows) if rows else {}), len(leaders)


def _describe_dropped(dropped: ResultTable, total: int) -> Iterator[str]:
    """Say which columns the lasso dropped, and why."""
    rows = records(dropped)
    if not rows:
        yield "At its chosen alpha, the lasso dropped no column."
        return
    names = [row["column"] for row in rows]
    which = listing(names)
    if total > MOST_NAMED:
        which = f"{total:,} columns, among them {listing(names[:4])}"
    yield f"At its chosen alpha, the lasso dropped {which}."
    redundant = [row for row in rows if abs(row["correlation"] or 0) >= ALIKE]
    if redundant:
        pairs = [
            f"{row['column']} is much like {row['nearest_kept']} (correlation "
            f"{row['correlation']:.2f})"
            for row in redundant[:3]
        ]
        yield (
            f"{listing(pairs)}. Of two such columns the lasso tends to keep one, so being "
            "dropped does not show that a column is irrelevant."
        )
    if weak := [row["column"] for row in rows if abs(row["correlation"] or 0) < ALIKE]:
        if redundant:
            subject = listing(weak) if total <= MOST_NAMED else "Others"
        else:
            subject = "It" if total == 1 else "They"
        yield f"{subject} added too little to be worth the penalty."
