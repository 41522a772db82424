"""One run of `regx effects`."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regx.engine.fitter import Design
from regx.engine.inference.contrasts import Contrasts
from regx.engine.inference.estimates import Estimates
from regx.engine.inference.overlap import Overlap
from regx.engine.terms.levels import MANY_LEVELS
from regx.errors import NotApplicable
from regx.experiments.additive import nearly_straight, on_all_rows
from regx.experiments.comparisons import inferences
from regx.experiments.effects.complete_rows import CompleteRows, on_complete_rows
from regx.experiments.effects.outcome import ColumnSet, EffectsOutcome
from regx.experiments.effects.tables import column_sets, effects_tables, joined, only_by_gaps
from regx.experiments.inference import Inference, overlap_of
from regx.experiments.notices import models_left_out
from regx.experiments.overview import overview
from regx.experiments.study import Study
from regx.phrases import count, listing, percentage
from regx.result import ResultTable
from regx.selection.additive import obstacle_to_curves

_METHODS = {
    "unpenalised": "as straight lines with no penalty",
    "additive": "with a curve wherever the rows show a bend",
    "debiased_lasso": "by the debiased lasso, since they are too few to fit every feature",
}


def run_effects(study: Study) -> EffectsOutcome:
    return effects_outcome(study.after_contest())


def effects_outcome(study: Study, only: Collection[int] | None = None) -> EffectsOutcome:
    """Of all the columns, or of `only` some. The adjusted p-values allow for all, either way."""
    contest = study.contest
    overlap = overlap_of(study)
    as_slopes = not contest.selected.path.penalty.own_basis
    curves = _curves(study, overlap)
    every = np.zeros(study.dataset.rows.count, np.int8)
    parts, too_rare = {}, []
    for name, inference in inferences(study, curves, every, overlap, as_slopes):
        if name and inference.is_too_rare:
            too_rare.append(name)
        else:
            parts[name] = _estimate(inference, only)
    if not parts:
        raise NotApplicable("every class but the commonest is too rare to have effects.")
    first, untested = next(iter(parts.values())), sum(own.untested for own in parts.values())
    tables, sets = joined({name: (own.tables, own.sets) for name, own in parts.items()}, untested)
    methods = list(dict.fromkeys(own.inference.method for own in parts.values()))
    how = list(_method(first, methods))
    if too_rare:
        how.append(f"There are too few rows of {listing(too_rare)} to give effects on that.")
    max_kkt = max(part.estimates.kkt for part in parts.values())
    return EffectsOutcome(
        overview=overview(study, models_left_out(contest), max_kkt),
        tables=tables,
        results=list(_findings(study, tables)),
        set_apart=[text for part in parts.values() for text in _set_apart(part)],
        methods=how,
        column_sets=sets,
        untested=first.untested,
        method=" and ".join(methods),
        errors=[units.kind for units in first.inference.units],
        level=study.config.effects.level,
    )


def _curves(study: Study, overlap: Overlap) -> Design | None:
    """The curves and pairs to hold fixed. One that hardly helps to predict may still confound."""
    contest, selected = study.contest, study.contest.selected.path
    is_curved = selected.penalty.own_basis
    if not is_curved and (not study.config.automatic or obstacle_to_curves(study.trainer)):
        return None
    basis = selected.preparation.basis
    curves, pairs = contest.curves, contest.pairs
    if curves and pairs and contest.gain(pairs, curves) > 0:
        basis = pairs.path.preparation.basis
    return (on_all_rows if is_curved else nearly_straight)(study, basis, overlap.stand_ins)


class _Part(NamedTuple):
    inference: Inference
    tables: dict[str, ResultTable]
    sets: list[ColumnSet]
    untested: int
    estimates: Estimates
    complete: CompleteRows | None


def _estimate(inference: Inference, only: Collection[int] | None) -> _Part:
    sample = inference.study.dataset.survey.sample()[1]
    maker = Contrasts(inference.preparation, sample, inference.as_slopes)
    if not (every := inference.contrasts(maker)):
        raise NotApplicable("no column varies, so none has an effect.")
    wanted = [each for each in every if only is None or any(j in only for j in each.columns)]
    wanted = wanted or every[:1]
    untested = len({each.columns for each in every} - {each.columns for each in wanted})
    on_features = maker.on_features(wanted)
    estimates = inference.estimates(on_features)
    estimates, complete = on_complete_rows(inference, wanted, on_features, estimates)
    tables = effects_tables(inference, wanted, estimates)
    return _Part(inference, tables, column_sets(inference, wanted), untested, estimates, complete)


def _set_apart(part: _Part) -> Iterator[str]:
    """A sentence on the columns that part two classes with no exception, if any do."""
    terms, classes = part.inference.design.basis.terms, part.inference.study.target.classes
    if classes and (names := [terms[j].name for j in part.estimates.parting]):
        subject = f"{names[0]} sets" if len(names) == 1 else f"{listing(names, 4)} together set"
        yield (
            f"{subject} {classes.names[1]} wholly apart from "
            f"{classes.names[0]}, so no effect on that has a finite value."
        )


def _findings(study: Study, tables: dict[str, ResultTable]) -> Iterator[str]:
    tests, rate = tables["tests"], 1 - study.config.effects.level
    order = np.argsort(tests["p_value"], kind="stable")
    names = np.where(
        only_by_gaps(tests, rate),
        tests["name"] + " (only its gaps or special values)",
        tests["name"],
    )
    clear = names[order][tests["p_adjusted"][order] <= rate].tolist()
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


def _method(part: _Part, methods: Sequence[str]) -> Iterator[str]:
    inference = part.inference
    study, special = inference.study, inference.study.dataset.declared.special
    rows = count(study.dataset.rows.count, "row")
    how = " or, for some classes, ".join(_METHODS[method] for method in methods)
    target = study.dataset.target
    if part.complete is None:
        yield f"Effects are estimated on all {target.compared_rows(rows)}, {how}."
    else:
        names = listing([study.dataset.variables[j].name for j in part.complete.columns], 4)
        rows = target.compared_rows(f"the {count(part.complete.rows, 'row')}")
        yield (
            f"Effects are estimated on {rows} with a value for {names}, {how}. On the other rows, "
            "columns that go with those would take up their effects. The effect of a gap comes "
            "from all the rows."
        )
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
        "panel": f"errors that are shared within each {inference.panel and inference.panel.name}",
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
