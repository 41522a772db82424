"""What the penalties did: the paths that were scored, and the columns that the lasso dropped."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regx.engine.penalties.lasso import Lasso
from regx.engine.penalties.ridge import Ridge
from regx.engine.sets import sets_of
from regx.experiments.contest import Contest
from regx.experiments.paths.outcome import ShownPath
from regx.experiments.paths.run import shown_path
from regx.phrases import listing
from regx.result import ResultTable, from_records, records

# A dropped column is said to be like a kept one from this correlation on.
REPEATS = 0.7
MOST_DROPPED = 500


@dataclass(frozen=True)
class Penalties:
    # Each model's path at the settings that scored best, and the point on it that the rule picks.
    paths: dict[str, tuple[ShownPath, int]]
    # The columns that the lasso dropped, those that ridge makes most of first.
    dropped: ResultTable
    sentences: list[str]


def penalties_of(contest: Contest) -> Penalties:
    study, chosen = contest.study, contest.selected
    paths = {
        name: (
            shown_path(study, own.path, own.folds.fitter),
            own.scores.point(study.config.cv.rule),
        )
        for name, own in (contest.models | {chosen.path.penalty.name: chosen}).items()
        if own.path.penalty.has_alpha
    }
    if Lasso.name not in paths:
        return Penalties(paths, {}, list(_why_ridge_keeps(Ridge.name in paths)))
    dropped, total = _dropped(contest)
    pull = "The lasso's penalty pulls equally hard at any size, and so can reach zero."
    sentences = [
        *_what_the_lasso_dropped(dropped, total),
        pull,
        *_why_ridge_keeps(Ridge.name in paths),
    ]
    return Penalties(paths, dropped, sentences)


def _dropped(contest: Contest) -> tuple[ResultTable, int]:
    """A row for each of the first, and their number. A category is judged by its largest level."""
    rule, lasso = contest.study.config.cv.rule, contest.models[Lasso.name]
    fit = lasso.fit(rule)
    objective = lasso.folds.fitter.objective(fit.penalty.degree)
    preparation, kept = objective.preparation, np.flatnonzero(fit.coefficients[0])
    basis, by_id = preparation.basis, np.full(len(preparation.basis.term_of_id), np.nan)
    if Ridge.name in contest.models:
        ridge = contest.models[Ridge.name].fit(rule)
        by_id[ridge.preparation.ids] = ridge.standardized[0]
    in_ridge = by_id[preparation.ids]
    sizes, terms = np.nan_to_num(np.abs(in_ridge)), preparation.terms
    out = np.flatnonzero(~np.isin(terms, terms[kept]) & (preparation.deviation > 0))
    leaders = np.array([out[own][sizes[out[own]].argmax()] for own in sets_of(terms[out], 1)], int)
    listed = leaders[np.argsort(-sizes[leaders], kind="stable")][:MOST_DROPPED]
    names = basis.feature_names if basis.plain else [term.name for term in basis.terms]
    rows = []
    for feature, r in zip(listed, objective.problem.loss.correlations(listed, kept), strict=True):
        nearest = np.abs(r).argmax() if len(kept) else None
        rows.append(
            {
                "column": names[terms[feature]],
                "ridge_standardized": in_ridge[feature],
                "nearest_kept": "" if nearest is None else names[terms[kept[nearest]]],
                "correlation": None if nearest is None else r[nearest],
            }
        )
    return from_records(rows) if rows else {}, len(leaders)


def _what_the_lasso_dropped(dropped: ResultTable, total: int) -> Iterator[str]:
    if not (rows := records(dropped)):
        yield "At its chosen alpha, the lasso dropped no column."
        return
    names = [row["column"] for row in rows]
    which = listing(names) if total <= 6 else f"{total:,} columns, among them {listing(names[:4])}"
    yield f"At its chosen alpha, the lasso dropped {which}."
    repeats = [row for row in rows if abs(row["correlation"] or 0) >= REPEATS]
    if repeats:
        pairs = (
            f"{row['column']} is much like {row['nearest_kept']} (correlation "
            f"{row['correlation']:.2f})"
            for row in repeats[:3]
        )
        yield (
            f"{listing(list(pairs))}. Of two such columns the lasso tends to keep one, so being "
            "dropped does not show that a column is irrelevant."
        )
    if others := [row["column"] for row in rows if abs(row["correlation"] or 0) < REPEATS]:
        subject = listing(others) if total <= 6 else "Others"
        subject = subject if repeats else "It" if total == 1 else "They"
        yield f"{subject} added too little to be worth the penalty."


def _why_ridge_keeps(fitted: bool) -> Iterator[str]:
    if fitted:
        yield (
            "Ridge kept every column. Its penalty pulls on a coefficient in proportion to its "
            "size, so it never reaches zero, and similar columns share their effect."
        )
