"""Estimated contrasts as tables, in the columns' names and the target's units."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from regx.engine.arrays import Mask, Vector
from regx.engine.inference.contrasts import Contrast
from regx.engine.inference.estimates import Estimates, adjusted, joint_p_value
from regx.engine.terms.term import level_name
from regx.experiments.coefficients import by_output
from regx.experiments.effects.outcome import ColumnSet
from regx.experiments.inference import Inference
from regx.phrases import group_name, listing
from regx.result import ResultTable, table


def effects_tables(
    inference: Inference, contrasts: list[Contrast], found: Estimates
) -> dict[str, ResultTable]:
    """`joined` adjusts their p-values."""
    study, overlap = inference.study, inference.overlap
    names = [variable.name for variable in study.dataset.variables]
    kinds = np.array([own.kind for own in contrasts], dtype=object)
    start, end = np.array([own.ends for own in contrasts], dtype=float).T
    never_alone = {(j,) for j in (*overlap.totals, *overlap.copies, *overlap.coarser)}
    stated = np.array([own.columns not in never_alone for own in contrasts]) & found.known
    estimate, low, high, error, p_values = np.where(
        stated, [*found.interval(study.config.effects.level), found.error, found.p_values], np.nan
    )
    columns = np.array([group_name([names[j] for j in own.columns]) for own in contrasts], object)
    listed, numbers = kinds != "band", np.isin(kinds, ("slope", "curve"))
    shares = np.array([own.share for own in contrasts])
    features, levels, references = zip(*(_names(inference, own) for own in contrasts), strict=True)
    effects = table(
        feature=list(features),
        column=columns,
        kind=kinds,
        level=list(levels),
        reference=list(references),
        **{"from": np.where(kinds == "curve", start, np.nan)},
        to=np.where(kinds == "curve", end, np.nan),
        estimate=estimate,
        low=low,
        high=high,
        **study.target.factors(estimate),
        **study.target.factors(low, "_low"),
        **study.target.factors(high, "_high"),
        standard_error=error,
        p_value=p_values,
        p_adjusted=np.nan,
        quartile_gap=np.where(numbers, end - start, np.nan),
        share_of_rows=shares,
        note=[
            "" if stated[k] else _why_not(inference, own, found, k)
            for k, own in enumerate(contrasts)
        ],
    )
    bands = table(
        column=columns, at=start, estimate=estimate, low=low, high=high, share_of_rows=shares
    )
    tables = {
        "effects": {key: own[listed] for key, own in effects.items()},
        "tests": _tests(inference, contrasts, p_values),
    }
    return tables | ({} if listed.all() else {"bands": {k: v[~listed] for k, v in bands.items()}})


def joined(
    parts: Mapping[str, tuple[dict[str, ResultTable], list[ColumnSet]]], untested: int
) -> tuple[dict[str, ResultTable], list[ColumnSet]]:
    """The tables of each class as one, with p-values adjusted over all, and over any `untested`."""
    sets, before, by_name = [], Counter[str](), defaultdict[str, dict[str, ResultTable]](dict)
    for outcome, (tables, own_sets) in parts.items():
        for own in own_sets:
            rows = {name: [k + before[name] for k in places] for name, places in own.rows.items()}
            sets.append(own._replace(rows=rows, outcome=outcome))
        for name, own_table in tables.items():
            key = "name" if name == "tests" else "column"
            labels = own_table[key] + (f" (for {outcome})" if outcome else "")
            by_name[name][outcome] = own_table | {key: labels}
            before[name] += len(labels)
    whole = {name: by_output(own) for name, own in by_name.items()}
    for name in ("effects", "tests"):
        whole[name]["p_adjusted"] = adjusted(whole[name]["p_value"], untested)
    return whole, sets


def only_by_gaps(tests: ResultTable, rate: float) -> Mask:
    """Which tests pass at this rate, and would not without their columns' gaps."""
    allowance = tests["p_adjusted"] / np.maximum(tests["p_value"], 1e-300)
    passes_without = np.maximum(allowance, 1.0) * tests["p_without_gaps"] <= rate * (1 + 1e-9)
    return np.asarray((tests["p_adjusted"] <= rate) & ~passes_without)


def column_sets(inference: Inference, contrasts: list[Contrast]) -> list[ColumnSet]:
    """Which rows of the tables belong to which columns."""
    totals, counts = inference.overlap.totals, Counter[str]()
    sets: dict[tuple[int, ...], ColumnSet] = {}
    for own in contrasts:
        if own.columns not in sets:
            sums = [j for j, parts in totals.items() if np.isin(own.columns, parts).any()]
            sets[own.columns] = ColumnSet(
                own.columns, sums, {"effects": [], "bands": [], "tests": [len(sets)]}
            )
        name = "bands" if own.kind == "band" else "effects"
        sets[own.columns].rows[name].append(counts[name])
        counts[name] += 1
    preparation = inference.preparation
    large = set(preparation.terms[preparation.in_large_categories].tolist())
    for (j, *others), found in sets.items():
        if not others and j in large:
            listed = sum(each.share for each in contrasts if each.columns == (j,))
            reference = preparation.training.shares(j).max()
            sets[j,] = found._replace(unlisted=1 - listed - reference)
    return list(sets.values())


def _names(inference: Inference, contrast: Contrast) -> tuple[str, str, str]:
    """Its own name, its level's and its reference's."""
    variables = inference.study.dataset.variables
    names, together = [variables[j].name for j in contrast.columns], " (together)"
    together *= len(names) > 1
    if contrast.kind == "level":
        levels = variables[contrast.columns[0]].levels or ()
        reference, level = (level_name(levels[int(k)]) for k in contrast.ends)
        return group_name([f"{names[0]}={level}", *names[1:]]) + together, level, reference
    if contrast.kind == "gap":
        typical, tag = contrast.ends
        gap = variables[contrast.columns[0]].gap_names[int(tag)]
        return f"{group_name(names)} ({gap})", gap if tag else "", f"{typical:.6g}"
    return group_name(names) + together, "", ""


def _why_not(inference: Inference, contrast: Contrast, found: Estimates, k: int) -> str:
    terms, study = inference.preparation.basis.terms, inference.study
    if (parts := inference.overlap.totals.get(contrast.columns[0])) is not None:
        return f"is made of {listing([terms[j].name for j in parts], 4)}, which carry its effect"
    if (fine := inference.overlap.coarser.get(contrast.columns[0])) is not None:
        return f"cannot be told apart from {terms[fine].name}, which carries its effect"
    copies = (
        inference.overlap.copies.get(contrast.columns[0]) if len(contrast.columns) == 1 else None
    )
    if (tangled := found.tangled.get(k) if copies is None else copies) is not None:
        others = [terms[j].name for j in tangled if j not in contrast.columns]
        return f"cannot be told apart from {listing(others, 3) or 'its other levels'}"
    if found.parting:
        parting = listing([terms[j].name for j in found.parting], 4)
        return f"has no finite value: the classes are set wholly apart by {parting}"
    if found.unbounded[k]:
        outcome = study.target.wording.set_apart
        return f"has no finite value: it sets apart rows that have {outcome}"
    nouns = {"rows": "rows", "groups": "groups", "times": "stretches of time"}
    lacking = [nouns[units.kind] for units in inference.units if units.kind in nouns]
    return f"rests on too few {' or '.join(lacking)}"


def _tests(inference: Inference, contrasts: list[Contrast], p_values: Vector) -> ResultTable:
    """One for each column, for each set of near-copies, and for each of the config's groups."""
    study = inference.study
    names, of_columns = [variable.name for variable in study.dataset.variables], defaultdict(list)
    for k, contrast in enumerate(contrasts):
        of_columns[contrast.columns].append(k)
    sets = [(group_name([names[j] for j in own]), own) for own in of_columns]
    sets += zip(
        (name for name, members in study.config.features.groups.items() if members),
        map(tuple, study.design.constraints.joined_terms()),
        strict=True,
    )
    of_values = np.where([contrast.kind == "gap" for contrast in contrasts], np.nan, p_values)
    members = [
        list({k for key in (columns, *zip(columns, strict=True)) for k in of_columns.get(key, ())})
        for _, columns in sets
    ]
    return table(
        name=[name for name, _ in sets],
        p_value=[joint_p_value(p_values[places]) for places in members],
        p_adjusted=np.nan,
        p_without_gaps=[joint_p_value(of_values[places]) for places in members],
    )
