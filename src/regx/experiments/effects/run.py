"""One run of `regx effects`."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regx.engine.inference.contrasts import Contrasts
from regx.engine.terms.levels import MANY_LEVELS
from regx.errors import NotApplicable
from regx.experiments.additive import on_all_rows
from regx.experiments.automatic import hold_contest
from regx.experiments.comparisons import inferences
from regx.experiments.contest import Contest
from regx.experiments.effects.outcome import ColumnSet, EffectsOutcome
from regx.experiments.effects.tables import column_sets, effects_tables, joined
from regx.experiments.inference import Inference, overlap_of
from regx.experiments.overview import overview
from regx.experiments.study import Study
from regx.phrases import count, listing, percentage
from regx.result import ResultTable

_METHODS = {
    "unpenalised": "as straight lines with no penalty",
    "additive": "with the curves that cross-validation selects",
    "debiased_lasso": "by the debiased lasso, since they are too few to fit every feature",
}


def run_effects(study: Study) -> EffectsOutcome:
    return effects_outcome(hold_contest(study))


def effects_outcome(contest: Contest, only: Collection[int] | None = None) -> EffectsOutcome:
    """Of all the columns, or of `only` some. The adjusted p-values allow for all, either way."""
    study, curves = contest.study, None
    overlap = overlap_of(study)
    if contest.with_curves and contest.selected.path.penalty.own_basis:
        curves = on_all_rows(study, contest.selected.path.preparation.basis, overlap.stand_ins)
    every = np.zeros(study.dataset.rows.count, np.int8)
    parts = {name: _estimate(own, only) for name, own in inferences(study, curves, every, overlap)}
    first, untested = next(iter(parts.values())), sum(own.untested for own in parts.values())
    tables, sets = joined({name: (own.tables, own.sets) for name, own in parts.items()}, untested)
    methods = list(dict.fromkeys(own.inference.method for own in parts.values()))
    return EffectsOutcome(
        overview=overview(study, [], max(own.kkt for own in parts.values())),
        tables=tables,
        results=list(_findings(study, tables)),
        methods=list(_method(first.inference, methods)),
        column_sets=sets,
        untested=first.untested,
        method=" and ".join(methods),
        errors=[units.kind for units in first.inference.units],
        level=study.config.effects.level,
    )


class _Part(NamedTuple):
    inference: Inference
    tables: dict[str, ResultTable]
    sets: list[ColumnSet]
    untested: int
    kkt: float


def _estimate(inference: Inference, only: Collection[int] | None) -> _Part:
    maker = Contrasts(inference.preparation, inference.study.dataset.survey.sample()[1])
    if not (every := inference.contrasts(maker)):
        raise NotApplicable("no column varies, so none has an effect.")
    wanted = [own for own in every if only is None or any(j in only for j in own.columns)] or every[
        :1
    ]
    untested = len({own.columns for own in every} - {own.columns for own in wanted})
    found = inference.estimates(maker.on_features(wanted))
    tables = effects_tables(inference, wanted, found)
    return _Part(inference, tables, column_sets(inference, wanted), untested, found.kkt)


def _findings(study: Study, tables: dict[str, ResultTable]) -> Iterator[str]:
    tests, rate = tables["tests"], 1 - study.config.effects.level
    order = np.argsort(tests["p_value"], kind="stable")
    clear = tests["name"][order][tests["p_adjusted"][order] <= rate].tolist()
    tested = count(len(order), "column") + " and groups" * (
        len(order) > len(study.dataset.variables)
    )
    tested = f"{len(order):,} pairs of a column and a class" if "class" in tests else tested
    rule = f"at a false discovery rate of {percentage(rate)}"
    if clear:
        verb = "has" if len(clear) == 1 else "have"
        yield f"Of {tested}, {len(clear):,} {verb} a clear effect, {rule}: {listing(clear)}."
    else:
        yield f"Of {tested}, none has a clear effect, {rule}."
    if unstated := int(np.count_nonzero(tables["effects"]["note"])):
        yield f"The rows give no number for {count(unstated, 'effect')}; each note says why."


def _method(inference: Inference, methods: Sequence[str]) -> Iterator[str]:
    study, special = inference.study, inference.study.dataset.declared.special
    rows = count(study.dataset.rows.count, "row")
    how = " or, for some classes, ".join(_METHODS[method] for method in methods)
    if (classes := study.dataset.reading.classes) and classes.positive is None:
        rows = f"the rows of each class and of {classes.names[classes.reference]}"
    yield f"Effects are estimated on all {rows}, {how}."
    if large := _large_categories(inference):
        yield (
            f"Of the levels of {listing(large)}, only the {MANY_LEVELS} commonest are compared. "
            "regx cv gives the model's shrunken effect for every level."
        )
    if "debiased_lasso" in methods and inference.preparation.in_large_categories.any():
        yield (
            "Small levels are shrunk, and so only partly held fixed: a column that goes with them "
            "can show some of their effect."
        )
    allowed = {
        "groups": f"errors that are shared within each {special.get('group', 'set of copies')}",
        "times": f"errors that are shared between neighbours in {special.get('time')}",
    }
    allowances = ["uneven noise", *(allowed[u.kind] for u in inference.units if u.kind in allowed)]
    yield f"The intervals allow for {listing(allowances)}."
    if weights := study.config.data.weights:
        yield (
            f"The weights in {weights} say how much each row counts, as sampling weights do. A "
            "weight of 10 is still one row of evidence, not ten."
        )
    yield "Each holds the other columns fixed, and is an association, not a cause."


def _large_categories(inference: Inference) -> list[str]:
    preparation = inference.preparation
    terms = np.unique(
        preparation.terms[preparation.in_large_categories & preparation.basis.is_past_gram]
    )
    return [preparation.basis.terms[term].name for term in terms]
