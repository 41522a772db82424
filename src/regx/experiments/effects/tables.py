"""Estimated contrasts as tables, in the columns' names and the target's units."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from regx.engine.arrays import Mask
from regx.engine.inference.contrasts import Contrast
from regx.engine.inference.estimates import adjusted
from regx.engine.terms.term import level_name
from regx.experiments.effects.dates import DatedWords, dated_words, step_of
from regx.experiments.effects.estimation import Effects
from regx.experiments.effects.outcome import ColumnSet
from regx.experiments.inference import Inference
from regx.experiments.tables import by_output, take_rows
from regx.phrases import group_name, listing
from regx.recipe.calendars import calendars_of
from regx.result import ResultTable, records, table

_UNIT_NOUNS = {"rows": "rows", "groups": "groups", "times": "stretches of time"}


def effects_tables(
    by_outcome: Mapping[str, Effects],
) -> tuple[dict[str, ResultTable], list[ColumnSet]]:
    """Return the tables of all the outcomes together, and the rows that each column has in them.

    The p-values are adjusted over all the outcomes, and over any columns that were not tested.
    """
    column_sets: list[ColumnSet] = []
    parts = defaultdict[str, dict[str, ResultTable]](dict)
    first_test = 0
    for outcome, effects in by_outcome.items():
        of_outcome = _tables_of_outcome(effects, outcome)
        column_sets += _column_sets(effects, outcome, of_outcome, first_test)
        first_test += len(of_outcome["tests"]["name"])
        for name, part in of_outcome.items():
            parts[name][outcome] = part
    tables = {name: by_output(parts[name]) for name in parts}
    untested = sum(effects.untested for effects in by_outcome.values())
    for name in ("effects", "tests"):
        tables[name]["p_adjusted"] = adjusted(tables[name]["p_value"], untested)
    return tables, column_sets


def only_by_gaps(tests: ResultTable, rate: float) -> Mask:
    """Mark the tests that pass at this rate only because of missing or special values."""
    adjustment = tests["p_adjusted"] / np.maximum(tests["p_value"], 1e-300)
    passes_without = np.maximum(adjustment, 1.0) * tests["p_without_gaps"] <= rate * (1 + 1e-9)
    return np.asarray((tests["p_adjusted"] <= rate) & ~passes_without)


def wandering(column_sets: list[ColumnSet], tests: ResultTable, rate: float) -> list[int]:
    """Return the tests of a trend that fail at this rate, though the level is far from flat.

    Only time has both a slope and a band. A point of it must lie twice its margin from zero.
    """
    return [
        column_set.test
        for column_set in column_sets
        if column_set.effects[0]["kind"] == "slope"
        and tests["p_adjusted"][column_set.test] > rate
        and any(
            abs(row["estimate"]) > row["high"] - row["low"]
            for row in column_set.bands
            if row["estimate"] is not None
        )
    ]


def _tables_of_outcome(effects: Effects, outcome: str) -> dict[str, ResultTable]:
    """Return the tables `effects`, `tests` and any `bands`, with p-values still to be adjusted."""
    inference = effects.inference
    contrasts = effects.contrasts
    estimates = effects.estimates
    target = inference.study.target
    overlap = inference.overlap
    never_alone = {(j,) for j in (*overlap.totals, *overlap.copies, *overlap.coarser)}
    stated = estimates.known & [contrast.columns not in never_alone for contrast in contrasts]
    interval = np.array(estimates.interval(inference.study.config.effects.level))
    calendars = calendars_of(inference.study.dataset.reading.recipe.steps)
    firsts = (inference.basis.variables[contrast.columns[0]] for contrast in contrasts)
    of_dates = [calendars.get(variable.name, "") for variable in firsts]
    dated = list(map(dated_words, contrasts, of_dates))
    steps = np.array(list(map(step_of, (words.reference for words in dated), of_dates)))
    estimate, low, high = np.where(stated, interval * steps, np.nan)
    p_values = np.where(stated, estimates.p_values, np.nan)

    suffix = f" (for {outcome})" if outcome else ""
    columns = [_name_of_set(inference, contrast.columns) + suffix for contrast in contrasts]
    names = map(partial(_names, inference), contrasts, dated)
    features, levels, references = zip(*names, strict=True)
    kinds = np.array([contrast.kind for contrast in contrasts], dtype=object)
    start, end = np.array([contrast.ends for contrast in contrasts], dtype=float).T
    as_effects = table(
        feature=features,
        column=columns,
        kind=kinds,
        level=levels,
        reference=references,
        **{"from": np.where(kinds == "curve", start, np.nan)},
        to=np.where(kinds == "curve", end, np.nan),
        estimate=estimate,
        low=low,
        high=high,
        **target.factors(estimate),
        **target.factors(low, "_low"),
        **target.factors(high, "_high"),
        standard_error=np.where(stated, estimates.error * steps, np.nan),
        p_value=p_values,
        p_adjusted=np.nan,
        quartile_gap=np.where(np.isin(kinds, ("slope", "curve")), (end - start) / steps, np.nan),
        share_of_rows=[contrast.share for contrast in contrasts],
        note=["" if stated[k] else _why_no_number(effects, k) for k in range(len(contrasts))],
    )
    is_band = kinds == "band"
    tables = {
        "effects": take_rows(as_effects, ~is_band),
        "tests": _tests(effects, stated, suffix),
    }
    if is_band.any():
        shared = {key: as_effects[key] for key in ("estimate", "low", "high", "share_of_rows")}
        if calendars:
            shared["date"] = as_effects["level"]
        tables["bands"] = take_rows(table(column=columns, at=start, **shared), is_band)
    return tables


def _column_sets(
    effects: Effects, outcome: str, tables: dict[str, ResultTable], first_test: int
) -> Iterator[ColumnSet]:
    """Yield each column or set of columns with its rows of one outcome's tables."""
    rows = {name: iter(records(tables.get(name, {}))) for name in ("effects", "bands")}
    rows_by_set = defaultdict[tuple[int, ...], dict[str, Any]](lambda: defaultdict(list))
    for contrast in effects.contrasts:
        name = "bands" if contrast.kind == "band" else "effects"
        rows_by_set[contrast.columns][name].append(next(rows[name]))
    preparation = effects.inference.preparation
    overlap = effects.inference.overlap
    large = {(j,) for j in preparation.terms[preparation.in_large_categories].tolist()}
    for test, (columns, of_set) in enumerate(rows_by_set.items(), first_test):
        sums = [j for j, parts in overlap.totals.items() if np.isin(columns, parts).any()]
        unlisted = 0.0
        if columns in large:
            listed = sum(row["share_of_rows"] for row in of_set["effects"])
            unlisted = 1 - listed - preparation.training.shares(columns[0]).max()
        carries_others = bool(sums) or columns[0] in overlap.coarser.values()
        yield ColumnSet(
            columns,
            sums,
            of_set["effects"],
            of_set["bands"],
            test,
            outcome,
            unlisted,
            carries_others,
        )


def _name_of_set(inference: Inference, columns: tuple[int, ...]) -> str:
    return group_name([inference.basis.variables[j].name for j in columns])


def _names(inference: Inference, contrast: Contrast, dated: DatedWords) -> tuple[str, str, str]:
    """Return what a contrast is called, and its level and its reference, or "" for none."""
    first, *partners = (inference.basis.variables[j] for j in contrast.columns)
    together = " (together)" if partners else ""
    level, reference = dated
    if contrast.kind == "level":
        levels = first.levels or ()
        reference, level = (level_name(levels[int(k)]) for k in contrast.ends)
    if level:
        members = [f"{first.name}={level}", *(partner.name for partner in partners)]
        return group_name(members) + together, level, reference
    name = _name_of_set(inference, contrast.columns)
    if contrast.kind == "gap":
        typical, tag = contrast.ends
        gap = first.gap_names[int(tag)]
        return f"{name} ({gap})", gap if tag else "", f"{typical:.6g}"
    return name + together, "", reference


def _why_no_number(effects: Effects, position: int) -> str:
    """Return the note that says why the contrast at this position has no estimate."""
    inference = effects.inference
    estimates = effects.estimates
    overlap = inference.overlap
    terms = inference.basis.terms
    columns = effects.contrasts[position].columns
    first = columns[0]
    if first in overlap.totals:
        parts = listing([terms[j].name for j in overlap.totals[first]], 4)
        return f"is made of {parts}, which carry its effect"
    if first in overlap.coarser:
        finer = terms[overlap.coarser[first]].name
        return f"cannot be told apart from {finer}, which carries its effect"
    is_lone_copy = len(columns) == 1 and first in overlap.copies
    tangled = overlap.copies[first] if is_lone_copy else estimates.tangled.get(position)
    if tangled is not None:
        names = [terms[j].name for j in tangled if j not in columns]
        return f"cannot be told apart from {listing(names, 3) or 'its other levels'}"
    if estimates.parting:
        parting = listing([terms[j].name for j in estimates.parting], 4)
        return f"has no finite value: the classes are set wholly apart by {parting}"
    if estimates.unbounded[position]:
        outcome = inference.study.target.wording.set_apart
        return f"has no finite value: it sets apart rows that have {outcome}"
    lacking = [_UNIT_NOUNS[units.kind] for units in inference.units if units.kind in _UNIT_NOUNS]
    return f"rests on too few {' or '.join(lacking)}"


def _tests(effects: Effects, stated: Mask, suffix: str) -> ResultTable:
    """Return a joint test for each column, each set of near-copies and each group in the config."""
    inference = effects.inference
    study = inference.study
    with_trend = {contrast.columns for contrast in effects.contrasts if contrast.is_trend}
    positions_of = defaultdict(list)
    for position, contrast in enumerate(effects.contrasts):
        # A level that only wanders differs from its average too, so just its trend is tested.
        if not (contrast.kind == "band" and contrast.columns in with_trend):
            positions_of[contrast.columns].append(position)
    names = [_name_of_set(inference, columns) for columns in positions_of]
    names += (name for name, members in study.config.features.groups.items() if members)
    tested = []
    for columns in (*positions_of, *map(tuple, study.design.constraints.joined_terms())):
        # A set is tested on its joint contrasts, and on those of each member.
        keys = {columns, *((j,) for j in columns)}
        positions = [k for key in keys for k in positions_of.get(key, ()) if stated[k]]
        tested.append(np.array(positions, np.int64))
    is_gap = np.array([contrast.kind == "gap" for contrast in effects.contrasts])
    contrasts = effects.maker().on_features(effects.contrasts)
    test = partial(inference.joint_test, effects.estimator, contrasts, effects.estimates)
    p_values = list(map(test, tested))
    return table(
        name=[name + suffix for name in names],
        p_value=p_values,
        p_adjusted=np.nan,
        p_without_gaps=[
            test(positions[~is_gap[positions]]) if is_gap[positions].any() else p_value
            for positions, p_value in zip(tested, p_values, strict=True)
        ],
    )
