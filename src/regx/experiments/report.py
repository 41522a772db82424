"""`regx report`: the four experiments on shared fits, and the answer that they add up to."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from regx.engine.arrays import Index
from regx.engine.redundancy import correlations, sets_of
from regx.errors import NotApplicable
from regx.experiments.cv import run_cv
from regx.experiments.duplicates import run_duplicates
from regx.experiments.paths import run_paths
from regx.experiments.stability import run_stability
from regx.experiments.study import Study
from regx.experiments.treatment import treatment
from regx.phrases import MODEL_NAMES, count, listing, number
from regx.result import Finding, Result, from_records

_DRIVER = ("name", "feature", "effect", "coefficient", "percent", "rows", "frequency", "stable")


def run_report(study: Study) -> Result:
    parts, findings = {"paths": run_paths(study), "cv": run_cv(study)}, []
    for name, run in (("duplicates", run_duplicates), ("stability", run_stability)):
        try:
            parts[name] = run(study)
        except NotApplicable as error:
            findings.append(Finding(f"no_{name}", [], f"regx {name} was not run: {error.message}"))
    known = {finding.message for finding in study.findings}
    for part in reversed(parts.values()):
        for entry in part.summary["findings"]:
            # Each experiment finds the copies among its own features; one list is enough.
            key = entry["kind"] if entry["kind"] == "identical_columns" else entry["message"]
            if key not in known:
                known.add(key)
                findings.append(Finding(**entry))
    by_column, by_group = _drivers(study, parts)
    summaries = {name: part.summary for name, part in parts.items()}
    tables = {
        "drivers": from_records(by_column, _DRIVER),
        "group_drivers": from_records(by_group, _DRIVER),
        "columns": treatment(study, study.degree),
    }
    answer = list(_answer(summaries, by_group, [*findings, *study.findings]))
    kkt = max(summary["max_kkt"] for summary in summaries.values())
    result = study.result("report", {"answer": answer}, tables, findings, kkt)
    return replace(result, summary=result.summary | summaries, parts=parts)


def _drivers(study: Study, parts: dict[str, Result]) -> list[list[dict[str, Any]]]:
    """By column and by redundant group: the deviation of each one's share of the predictions."""
    preparation, problem = study.fitter.prepared(study.degree)
    fitted, terms = parts["cv"].tables["coefficients"], study.design.basis.slot_terms
    names, standardized, family = (
        fitted["feature"],
        fitted["standardized"],
        study.families(preparation),
    )
    groups = parts["stability"].summary["groups"] if "stability" in parts else []
    place = {feature: k for k, group in enumerate(groups) for feature in group["features"]}
    terms = terms[preparation.slots]
    of_group = np.array([place.get(n, len(groups) + t) for n, t in zip(names, terms, strict=True)])

    basis = study.design.basis
    # A column that is also in a power or a product has no one direction.
    uses = Counter(
        v for t in set(terms[standardized != 0].tolist()) for v in basis.terms[t].variables
    )

    def describe(members: Index, grouped: bool) -> dict[str, Any]:
        u = standardized[members]
        # A level of one or two rows can have a huge effect, and still moves next to no row.
        shares = np.where(family[members] >= 0, np.abs(preparation.mean[members]), 1.0)
        tiny = shares * preparation.centre.rows < 2.5
        u = np.where(tiny, 0.0, u) if shares[tiny].sum() < 0.01 and not tiny.all() else u
        top = int(members[np.argmax(np.abs(u))])
        group = groups[of_group[top]] if of_group[top] < len(groups) else {}
        indicator = family[top] >= 0 and not basis.terms[family[top]].numbers
        indicator |= family[top] < 0 and names[top].endswith(" (missing)")
        return {
            "name": group.get("name") if grouped and group else fitted["column"][top],
            "feature": names[top],
            "effect": max(float(u @ correlations(problem, members, members) @ u), 0.0) ** 0.5,
            "coefficient": float(fitted["coefficient"][top]),
            "percent": float(fitted["percent"][top]) if "percent" in fitted else None,
            "rows": round(preparation.mean[top] * preparation.centre.rows) if indicator else None,
            "frequency": group.get("frequency"),
            "alone": all(uses[v] == 1 for v in basis.terms[terms[top]].variables)
            and terms[top] < len(basis.variables),
            "stable": {True: "yes", False: "no", None: ""}[group.get("selected")],
        }

    used = np.flatnonzero(standardized)
    return [
        sorted(
            (describe(used[s], grouped) for s in sets_of(labels[used], fewest=1)),
            key=lambda driver: -driver["effect"],
        )
        for labels, grouped in ((terms, False), (of_group, True))
    ]


def _answer(
    summaries: dict[str, dict[str, Any]], drivers: list[dict[str, Any]], findings: list[Finding]
) -> Iterator[str]:
    cv = summaries["cv"]
    selected, mean, rows = cv["selected"], cv["baselines"]["mean"], cv["rows"]
    model, target = MODEL_NAMES[selected["model"]], cv["target"]
    features = f"{selected['nonzero']:,} of {count(len(selected['coefficients']), 'feature')}"
    yield (
        f"{'An' if model[0] in 'aeO' else 'A'} {model} model predicts {target} from {features}; "
        f"it was chosen by cross-validation on {count(rows['train'], 'row')} "
        f"({cv['validation']['description']})."
    )
    if rows["test"]:
        yield (
            f"On {count(rows['test'], 'held-out row')} it is typically off by "
            f"{number(selected['test_mae'], 3)} (mean absolute error), against "
            f"{number(mean['test_mae'], 3)} for guessing the mean."
        )
    else:
        scale = " on the log scale" if cv["transform"] == "log" else ""
        kind, scores = ("nested ", cv["nested"]) if "nested" in cv else ("", selected)
        yield (
            f"No rows were held out; its {kind}cross-validated error (RMSE{scale}) is "
            f"{number(scores['cv_rmse'], 3)}, against {number(mean['cv_rmse'], 3)} for guessing "
            "the mean."
        )
    yield from (f.message for f in findings if f.kind in ("dominant_row", "unseen_levels"))
    main = [driver for driver in drivers[:3] if driver["effect"] >= drivers[0]["effect"] / 10]
    failed = any(finding.kind == "fails_test" for finding in findings)
    if mean["tied"] or not main:
        yield f"Guessing the mean does about as well, so this model shows no driver of {target}."
    else:
        yield f"Here {target} is most associated with {listing(list(map(_mention, main)))}."
        if failed:
            yield "Do not rely on that: by RMSE, guessing the mean beats it on unseen rows."
        elif stability := summaries.get("stability"):
            yield _trust(stability, main)
    if serious := [f for f in findings if f.severity == "serious" and f.kind != "no_signal"]:
        yield f"Before relying on this, read the {count(len(serious), 'serious finding')}."
    else:
        yield "These are associations, and do not show what would change the outcome."


def _mention(driver: dict[str, Any]) -> str:
    if driver["name"] == driver["feature"] and driver["alone"] and driver["rows"] is None:
        return (
            f"{driver['name']} ({'higher' if driver['coefficient'] > 0 else 'lower'} as it rises)"
        )
    return f"the group {driver['name']}" if " / " in driver["name"] else str(driver["name"])


def _trust(stability: dict[str, Any], main: list[dict[str, Any]]) -> str:
    stable = sum(group["selected"] for group in stability["groups"])
    shaky = [driver["name"] for driver in main if driver["stable"] == "no"]
    forced = [driver["name"] for driver in main if not driver["stable"]]
    text = f"Under resampling, {stable:,} of {count(len(stability['groups']), 'feature group')} "
    text += "is stable" if stable == 1 else "are stable"
    if stable and stability["error_bound"] is not None:
        text += f" (at most {stability['error_bound']:.2g} expected by chance)"
    if not stable:
        text += ", so another sample could well name others"
    elif shaky:
        text += f", but not {listing(shaky)}"
    elif not forced:
        text += ", these among them" if len(main) > 1 else ", including this one"
    return text + (f"; the config keeps {listing(forced)} untested." if forced else ".")
