"""What the tables of errors show, in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from regx.experiments.report.errors import ErrorTables
from regx.phrases import count, listing, percentage
from regx.result import Finding, ResultTable, records
from regx.targets.performance import Performance
from regx.targets.units import TargetUnits

# A group is singled out only if it has so many rows.
FEWEST_ROWS = 10
# Of the tables in which no group is really off, this share would still single one out.
FALSE_ALARMS = 0.02
# An error counts as larger than another from this ratio on.
LARGER = 1.5

Group = dict[str, Any]


@dataclass(frozen=True)
class WeakSpots:
    """A sentence or two for each table of errors."""

    by_size: list[str]
    by_level: list[str]
    by_time: list[str]
    highest: list[str]
    # The levels that stand out, by category; the category that shows most is first.
    levels: dict[str, list[str]]
    findings: list[Finding]
    # Those of the sentences that someone who uses the predictions must know.
    warnings: list[str]


def weak_spots(errors: ErrorTables, performance: Performance, units: TargetUnits) -> WeakSpots:
    # Where all the rows are off, only a level that is off differently tells more.
    levels = _biased(errors.by_level, sum(map(_miss, _biased(performance.overall))))
    shaky = _shaky(errors.by_level, performance)
    drift = list(_overall_bias(performance, units))
    growth = list(_growth(errors.by_size, performance, units))
    top = list(_highest_rows(performance, units))
    by_level = [_level_bias(levels, units)] if levels else []
    if shaky:
        names = [f"{_level(own)} ({units.difference(own['mean_absolute_error'])})" for own in shaky]
        by_level.append(f"The typical error is largest for {listing(names[:3])}.")
    if not levels and errors.by_level:
        by_level.insert(0, "No level's average is further off than chance would explain.")
    large = [own for own in levels if abs(_miss(own)) > performance.error]
    findings = list(_findings(performance, units, drift, bool(errors.by_time)))
    if large:
        columns = list(dict.fromkeys(level["column"] for level in large))
        message = f"{_level_bias(large, units)} Do not rely on it for such rows."
        findings.append(Finding("biased_levels", columns, message))
    by_time = list(_over_time(errors.by_time, units))
    if any(abs(_miss(period)) > performance.error for period in _biased(errors.by_time)):
        message = f"{by_time[0]} Something that changes with time is missing from the model."
        findings.append(Finding("biased_periods", [], message))
    named: dict[str, list[str]] = {}
    for own in levels or shaky:
        named.setdefault(own["column"], []).append(own["level"])
    return WeakSpots(
        by_size=[*drift, *_size_bias(errors.by_size, performance, units), *growth],
        by_level=by_level,
        by_time=by_time,
        highest=top,
        levels=named,
        findings=findings,
        warnings=[*growth, *(top if _far_short(performance) else [])],
    )


def _findings(
    performance: Performance, units: TargetUnits, drift: list[str], in_time: bool
) -> Iterator[Finding]:
    """What shows that the held-out rows are unlike the training rows."""
    advice = (
        "The model may lack a column" + ", such as a count of the days for a trend" * in_time + "."
    )
    if (
        units.miss_is_bias
        and drift
        and abs(_miss(records(performance.overall)[0])) > 0.3 * performance.error
    ):
        yield Finding("biased_predictions", [], f"{drift[0]} {advice}")
    if performance.coverage is not None:
        promised, held = performance.coverage
        chance = 3 * (promised * (1 - promised) / performance.rows) ** 0.5
        if held < promised - max(chance, 0.1):
            message = (
                f"The {percentage(promised)} prediction interval holds only {held:.0%} of the "
                "held-out rows. Take the intervals from predict as too narrow."
            )
            yield Finding("narrow_interval", [], message)


def _biased(groups: ResultTable, usual_miss: float = 0.0) -> list[Group]:
    """The groups whose average is further off than chance explains, the furthest first."""
    large = [own for own in records(groups) if own["rows"] >= FEWEST_ROWS and own["standard_error"]]
    least = -ndtri(FALSE_ALARMS / 2 / max(len(large), 1))
    found = [
        own
        for own in large
        if min(abs(_miss(own) - usual_miss), abs(_miss(own))) > least * own["standard_error"]
    ]
    return sorted(found, key=lambda own: -abs(_miss(own)))


def _shaky(groups: ResultTable, performance: Performance) -> list[Group]:
    """The levels with a larger typical error than the rest, where that means something."""
    least = LARGER * performance.error if performance.predicts_single_rows else np.inf
    found = [
        own
        for own in records(groups)
        if own["rows"] >= 2 * FEWEST_ROWS and own["mean_absolute_error"] > least
    ]
    return sorted(found, key=lambda own: -own["mean_absolute_error"])


def _miss(group: Group) -> float:
    return float(group["predicted"] - group["actual"])


def _level(group: Group) -> str:
    return f"{group['column']} = {group['level']}"


def _against(group: Group, units: TargetUnits) -> str:
    predicted, actual = units.amount(group["predicted"]), units.amount(group["actual"])
    return f"{predicted} against an actual {actual}"


def _way(group: Group, units: TargetUnits) -> str:
    return units.misses[0 if _miss(group) > 0 else 1]


def _overall_bias(performance: Performance, units: TargetUnits) -> Iterator[str]:
    for whole in _biased(performance.overall):
        if abs(_miss(whole)) > 0.1 * whole["mean_absolute_error"]:
            yield (
                f"On the {performance.which} rows it predicts {_way(whole, units)} on average: "
                f"{_against(whole, units)}."
            )


def _size_bias(groups: ResultTable, performance: Performance, units: TargetUnits) -> Iterator[str]:
    if performance.rows < 2 * FEWEST_ROWS:
        yield f"{count(performance.rows, 'row')} are too few to show where it is wrong."
    elif biased := _biased(groups):
        worst = biased[0]
        yield (
            f"The average is clearly off in {len(biased)} of the {len(groups['rows'])} groups, "
            f"most where it predicts {_against(worst, units)}."
        )
    else:
        yield "At every size, the average prediction is as near the actual one as chance allows."


def _growth(groups: ResultTable, performance: Performance, units: TargetUnits) -> Iterator[str]:
    """It must show both in the two outer groups, and in the outer thirds of the groups."""
    errors, third = groups["mean_absolute_error"], len(groups["rows"]) // 3
    if not (performance.predicts_single_rows and third and groups["rows"][:third].sum() >= 30):
        return
    lowest, highest = np.array([[own[0], own[:third].mean()] for own in (errors, errors[::-1])])
    if (grows := np.all(highest > LARGER * lowest)) or np.all(lowest > LARGER * highest):
        least, most = map(units.difference, (errors[0 if grows else -1], errors.max()))
        end, others = ("lowest", "higher") if grows else ("highest", "lower")
        yield (
            f"The error depends on the prediction: it is typically {least} for the {end} "
            f"predictions, and up to {most} for {others} ones."
        )


def _highest_rows(performance: Performance, units: TargetUnits) -> Iterator[str]:
    if (top := performance.highest) and top.under_predicted >= 0.75:
        yield (
            f"It falls short on the highest values: of the {top.rows} {performance.which} rows "
            f"with the highest {performance.target}, {top.under_predicted:.0%} are predicted too "
            f"low, and they average {units.amount(top.actual)} against a predicted "
            f"{units.amount(top.predicted)}."
        )


def _far_short(performance: Performance) -> bool:
    """Part of a high value is chance, so every model falls somewhat short of the highest."""
    top = performance.highest
    return top is not None and top.actual - top.predicted > 2 * performance.error


def _level_bias(levels: list[Group], units: TargetUnits) -> str:
    named = [
        f"{_way(group, units)} for {_level(group)} ({_against(group, units)})"
        for group in levels[:3]
    ]
    more = f" The average is off for {count(len(levels) - 3, 'more level')}." * (len(levels) > 3)
    return f"It predicts {listing(named)}.{more}"


def _over_time(groups: ResultTable, units: TargetUnits) -> Iterator[str]:
    if biased := _biased(groups):
        worst = biased[0]
        when = f"from {worst['from']} to {worst['to']}"
        when = f"in {worst['from']}" if worst["from"] == worst["to"] else when
        yield (
            f"The average is clearly off in {len(biased)} of the {len(groups['rows'])} periods, "
            f"most {when}, where it predicts {_against(worst, units)}."
        )
    elif groups:
        yield "In every period, the average prediction is as near the actual one as chance allows."
