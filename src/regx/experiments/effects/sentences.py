"""What `regx effects` has found, and how, in sentences."""

from collections.abc import Iterator, Sequence

import numpy as np

from regx.engine import plan
from regx.engine.terms.levels import MANY_LEVELS
from regx.experiments.effects.estimation import Effects
from regx.experiments.effects.tables import only_by_gaps
from regx.experiments.inference import Inference, Method
from regx.experiments.study import Study
from regx.phrases import count, listing, percentage, readable
from regx.result import ResultTable

_METHODS = {
    "unpenalised": "as straight lines with no penalty",
    "additive": "with a curve wherever the rows show a bend",
    "debiased_lasso": "by the debiased lasso, since they are too few to fit every feature",
}


def results(study: Study, tables: dict[str, ResultTable]) -> Iterator[str]:
    """Say which columns have a clear effect, and how many effects have no number."""
    tests = tables["tests"]
    rate = 1 - study.config.effects.level
    slashed = [variable.name for variable in study.dataset.variables if " / " in variable.name]
    names = np.array([readable(name, slashed) for name in tests["name"]], dtype=object)
    names[only_by_gaps(tests, rate)] += " (only its gaps or special values)"
    order = np.argsort(tests["p_value"], kind="stable")
    clear = names[order][tests["p_adjusted"][order] <= rate].tolist()
    tested = count(len(names), "column")
    if "class" in tests:
        tested = f"{len(names):,} pairs of a column and a class"
    elif len(names) > len(study.dataset.variables):
        tested += " and groups"
    rule = f"at a false discovery rate of {percentage(rate)}"
    if clear:
        verb = "has" if len(clear) == 1 else "have"
        yield f"Of {tested}, {len(clear):,} {verb} a clear effect, {rule}: {listing(clear)}."
    else:
        yield f"Of {tested}, none has a clear effect, {rule}."
    if unstated := int(np.count_nonzero(tables["effects"]["note"])):
        yield f"The rows give no number for {count(unstated, 'effect')}; each note says why."


def wanders(name: str) -> str:
    """Say that time's level moves with no clear trend."""
    return f"{name} rises and falls, but shows no steady trend that chance could not explain."


def set_apart(effects: Effects) -> Iterator[str]:
    """Name the columns that separate two classes perfectly, if any do."""
    target = effects.inference.study.target
    names = [effects.inference.basis.terms[j].name for j in effects.estimates.parting]
    if names:
        subject = f"{names[0]} sets" if len(names) == 1 else f"{listing(names, 4)} together set"
        parted = f"{target.positive} wholly apart from {target.reference}"
        yield f"{subject} {parted}, so no effect on that has a finite value."


def method(effects: Effects, methods: Sequence[Method], too_rare: Sequence[str]) -> Iterator[str]:
    """Say how the effects were estimated, and what they allow for.

    With several classes, `effects` is for the first class, and `methods` lists all that were used.
    """
    inference = effects.inference
    yield _rows_and_methods(effects, methods)
    preparation = inference.preparation
    large = np.unique(preparation.terms[preparation.in_large_categories]).tolist()
    large = [term for term in large if inference.basis.terms[term].columns]
    if len(large) and not plan.lists_every_level(inference.basis):
        names = listing([inference.basis.terms[term].name for term in large])
        yield (
            f"Of the levels of {names}, only the {MANY_LEVELS} commonest are compared. "
            "regx cv gives the model's shrunken effect for every level."
        )
    if len(large) and "debiased_lasso" in methods:
        yield (
            "Small levels are shrunk, and so only partly held fixed: a column that goes with them "
            "can show some of their effect."
        )
    yield from _time_held_fixed(inference)
    yield f"The intervals allow for {listing(['uneven noise', *_shared_errors(inference)])}."
    if weights := inference.study.config.data.weights:
        yield (
            f"The weights in {weights} say how much each row counts, as sampling weights do. A "
            "weight of 10 is still one row of evidence, not ten."
        )
    if link_sentence := inference.study.target.link_sentence:
        yield link_sentence
    yield "Each holds the other columns fixed, and is an association, not a cause."
    if too_rare:
        yield f"There are too few rows of {listing(too_rare)} to give effects on that."


def _rows_and_methods(effects: Effects, methods: Sequence[Method]) -> str:
    dataset = effects.inference.study.dataset
    how = " or, for some classes, ".join(_METHODS[name] for name in methods)
    rows = count(effects.rows, "row")
    if not effects.required:
        return f"Effects are estimated on all {dataset.target.describe_compared_rows(rows)}, {how}."
    names = listing([dataset.variables[j].name for j in effects.required], 4)
    rows = dataset.target.describe_compared_rows(f"the {rows}")
    return (
        f"Effects are estimated on {rows} with a value for {names}, {how}. On the other rows, "
        "columns that go with those would take up their effects. The effect of a gap comes "
        "from all the rows."
    )


def _time_held_fixed(inference: Inference) -> Iterator[str]:
    """Say in what form time is held fixed, if it is."""
    variables = inference.basis.variables
    has_cycles = any(variable.cycle for variable in variables)
    if terms := inference.time_terms:
        held = ["a level that may wander"]
        if has_cycles:
            held.append("the calendar's cycles")
        for term in terms:
            if term.unit is not None:
                drift = "a straight line" if term.has_levels else "a drift"
                held.append(f"{drift} for each {variables[term.unit].name}")
        yield f"Time is held fixed, as {listing(held)}. Its own effect is the level's trend."
    if has_cycles:
        yield "Each of a date's columns is changed alone, with the date's others as they were."


def _shared_errors(inference: Inference) -> Iterator[str]:
    """Yield a phrase for each way in which the intervals let rows share their errors."""
    special = inference.study.dataset.declared.special
    for units in inference.units:
        if units.kind == "groups":
            yield f"errors that are shared within each {special.get('group', 'set of copies')}"
        elif units.kind == "times":
            yield f"errors that are shared between neighbours in {special['time']}"
        elif units.kind == "panel" and inference.panel:
            yield f"errors that are shared within each {inference.panel.name}"
