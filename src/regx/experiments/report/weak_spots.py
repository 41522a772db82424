"""What the tables of errors show, in sentences."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scipy.special import ndtri

from regx.experiments.report.errors import ErrorTables
from regx.phrases import count, listing, percentage
from regx.result import Finding, ResultTable, records
from regx.targets.performance import Performance
from regx.targets.units import TargetUnits

# A group is singled out only if it has this many rows.
FEWEST_ROWS = 10
# The chance that a table with no biased group still has one singled out.
FALSE_ALARMS = 0.02
# An error counts as larger than another from this ratio on.
LARGER = 1.5
MOST_NAMED = 3
# A level dominates if its misses are this share of all errors, and this many times its due.
DOMINANT_SHARE = 1 / 3
DOMINANT_RATIO = 5


# A row of a table of errors.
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
    overall_miss = sum(map(_bias, _biased(errors.overall)))
    biased_levels = _dominant(errors)
    biased_levels += (
        of for of in _biased(errors.by_level, overall_miss) if of not in biased_levels
    )
    noisy_levels = _noisy(errors.by_level, performance)
    standing_out: dict[str, list[str]] = {}
    for level in biased_levels or noisy_levels:
        standing_out.setdefault(level["column"], []).append(level["level"])
    overall = list(_overall_bias(errors.overall, performance, units))
    overall = overall or list(_overall_drift(errors, performance, units))
    growth = list(_error_trend(errors.by_size, performance, units))
    highest = list(_highest_rows(performance, units))
    # The highest values are part luck, so any model falls somewhat short of them.
    top = performance.highest
    falls_far_short = top is not None and top.actual - top.predicted > 2 * performance.error
    return WeakSpots(
        by_size=[*overall, _size_bias(errors, performance, units), *growth],
        by_level=list(_by_level(errors, biased_levels, noisy_levels, units)),
        by_time=[_time_bias(errors, units)] if errors.by_time else [],
        highest=highest,
        levels=standing_out,
        findings=list(_findings(errors, biased_levels, performance, units)),
        warnings=[*growth, *highest] if falls_far_short else growth,
    )


def _findings(
    errors: ErrorTables, biased_levels: list[Group], performance: Performance, units: TargetUnits
) -> Iterator[Finding]:
    """Yield the biases that are large beside the typical error, and any interval that fails."""
    (all_rows,) = records(errors.overall)
    for bias in _overall_bias(errors.overall, performance, units):
        if units.miss_is_bias and abs(_bias(all_rows)) > 0.3 * performance.error:
            yield Finding("biased_predictions", [], f"{bias} {_cause_of_bias(errors)}")
    if performance.coverage is not None:
        promised, held = performance.coverage
        standard_error = math.sqrt(promised * (1 - promised) / performance.rows)
        # One forecast's rows leave their intervals together.
        if held < promised - max(3 * standard_error, 0.3 if errors.drifts else 0.1):
            advice = "Take the intervals from predict as too narrow."
            if errors.drifts:
                advice = "The series strayed further than it had before, and may do so again."
            message = (
                f"The {percentage(promised)} prediction interval holds only {held:.0%} of the "
                f"held-out rows. {advice}"
            )
            yield Finding("narrow_interval", [], message)
    if far_off := [level for level in biased_levels if abs(_bias(level)) > performance.error]:
        columns = list(dict.fromkeys(level["column"] for level in far_off))
        message = f"{_level_bias(far_off, units)} Do not rely on it for such rows."
        yield Finding("biased_levels", columns, message)
    # A forecast's earlier periods come from fits with less history, and say little of the last.
    periods = [] if errors.drifts else _biased(errors.by_time)
    if any(abs(_bias(period)) > performance.error for period in periods):
        bias = _time_bias(errors, units)
        message = f"{bias} Something that changes with time is missing from the model."
        yield Finding("biased_periods", [], message)


def _cause_of_bias(errors: ErrorTables) -> str:
    if errors.drifts:
        return "That is more than its forecasts drifted in earlier periods."
    example = ", such as a count of the days for a trend" if errors.ignores_dates else ""
    return f"The model may lack a column{example}."


def _biased(groups: ResultTable, usual_miss: float = 0.0) -> list[Group]:
    """Return the groups whose bias is beyond chance from both 0 and `usual_miss`, worst first."""
    judged = [
        group
        for group in records(groups)
        if group["rows"] >= FEWEST_ROWS and group["standard_error"]
    ]
    # Two-sided, with Bonferroni's correction.
    least_z = -ndtri(FALSE_ALARMS / 2 / max(len(judged), 1))
    biased = []
    for group in judged:
        distance = min(abs(_bias(group) - usual_miss), abs(_bias(group)))
        if distance > least_z * group["standard_error"]:
            biased.append(group)
    return sorted(biased, key=lambda group: -abs(_bias(group)))


def _dominant(errors: ErrorTables) -> list[Group]:
    """Return the levels whose few rows make much of all the error, as a new store's may."""
    (all_rows,) = records(errors.overall)
    error = all_rows["mean_absolute_error"]
    return [
        level
        for level in records(errors.by_level)
        if level["rows"] >= FEWEST_ROWS / 2
        and abs(_bias(level)) > DOMINANT_RATIO * error
        and abs(_bias(level)) * level["rows"] > DOMINANT_SHARE * error * all_rows["rows"]
    ]


def _noisy(levels: ResultTable, performance: Performance) -> list[Group]:
    """Return the levels whose mean absolute error is well above that of all rows, worst first."""
    if not performance.predicts_single_rows:
        return []
    noisy = [
        level
        for level in records(levels)
        if level["rows"] >= 2 * FEWEST_ROWS
        and level["mean_absolute_error"] > LARGER * performance.error
    ]
    return sorted(noisy, key=lambda level: -level["mean_absolute_error"])


def _bias(group: Group) -> float:
    return float(group["predicted"] - group["actual"])


def _level_name(level: Group) -> str:
    return f"{level['column']} = {level['level']}"


def _against_actual(group: Group, units: TargetUnits) -> str:
    return f"{units.amount(group['predicted'])} against an actual {units.amount(group['actual'])}"


def _direction(group: Group, units: TargetUnits) -> str:
    too_high, too_low = units.misses
    return too_high if _bias(group) > 0 else too_low


def _overall_bias(
    overall: ResultTable, performance: Performance, units: TargetUnits
) -> Iterator[str]:
    """Say so if the average of all the predictions is clearly off, by enough to matter."""
    for all_rows in _biased(overall):
        if abs(_bias(all_rows)) > 0.1 * all_rows["mean_absolute_error"]:
            yield f"{_overall_miss(all_rows, performance, units)}."


def _overall_drift(
    errors: ErrorTables, performance: Performance, units: TargetUnits
) -> Iterator[str]:
    """Say so if a forecast's errors are mostly one way, though earlier ones strayed as far."""
    (all_rows,) = records(errors.overall)
    if errors.drifts and abs(_bias(all_rows)) > 0.7 * all_rows["mean_absolute_error"]:
        yield f"{_overall_miss(all_rows, performance, units)}. A forecast's errors go together."


def _overall_miss(all_rows: Group, performance: Performance, units: TargetUnits) -> str:
    return (
        f"On the {performance.rows_kind} rows it predicts {_direction(all_rows, units)} on "
        f"average: {_against_actual(all_rows, units)}"
    )


def _chance(errors: ErrorTables) -> str:
    """Name what a group's average is allowed to be off by."""
    return "a forecast's usual drift" if errors.drifts else "chance"


def _size_bias(errors: ErrorTables, performance: Performance, units: TargetUnits) -> str:
    """Say whether the average is off for small or large predictions."""
    groups = errors.by_size
    if performance.rows < 2 * FEWEST_ROWS:
        return f"{count(performance.rows, 'row')} are too few to show where it is wrong."
    if biased := _biased(groups):
        return (
            f"The average is clearly off in {len(biased)} of the {len(groups['rows'])} groups, "
            f"most where it predicts {_against_actual(biased[0], units)}."
        )
    near = f"as near the actual one as {_chance(errors)} allows"
    return f"At every size, the average prediction is {near}."


def _time_bias(errors: ErrorTables, units: TargetUnits) -> str:
    """Say whether the average is off in some periods."""
    periods = errors.by_time
    biased = _biased(periods)
    if not biased:
        near = f"as near the actual one as {_chance(errors)} allows"
        return f"In every period, the average prediction is {near}."
    worst = biased[0]
    start, end = worst["from"], worst["to"]
    when = f"in {start}" if start == end else f"from {start} to {end}"
    return (
        f"The average is clearly off in {len(biased)} of the {len(periods['rows'])} periods, "
        f"most {when}, where it predicts {_against_actual(worst, units)}."
    )


def _by_level(
    errors: ErrorTables, biased: list[Group], noisy: list[Group], units: TargetUnits
) -> Iterator[str]:
    """Say for which levels the average is off, and for which the typical error is largest."""
    if biased:
        yield _level_bias(biased, units)
    elif errors.by_level:
        yield f"No level's average is further off than {_chance(errors)} would explain."
    if noisy:
        named = [
            f"{_level_name(level)} ({units.difference(level['mean_absolute_error'])})"
            for level in noisy[:MOST_NAMED]
        ]
        yield f"The typical error is largest for {listing(named)}."


def _level_bias(levels: list[Group], units: TargetUnits) -> str:
    named = [
        f"{_direction(level, units)} for {_level_name(level)} ({_against_actual(level, units)})"
        for level in levels[:MOST_NAMED]
    ]
    sentences = f"It predicts {listing(named)}."
    if len(levels) > MOST_NAMED:
        sentences += f" The average is off for {count(len(levels) - MOST_NAMED, 'more level')}."
    return sentences


def _error_trend(
    groups: ResultTable, performance: Performance, units: TargetUnits
) -> Iterator[str]:
    """Say so if the typical error grows, or shrinks, with the prediction.

    That must show both in the two outer groups, and in the outer thirds of the groups.
    """
    errors = groups["mean_absolute_error"]
    third = len(errors) // 3
    if not performance.predicts_single_rows or groups["rows"][:third].sum() < 3 * FEWEST_ROWS:
        return
    for along, start, beyond in ((errors, "lowest", "higher"), (errors[::-1], "highest", "lower")):
        if along[-1] > LARGER * along[0] and along[-third:].mean() > LARGER * along[:third].mean():
            yield (
                "The error depends on the prediction: it is typically "
                f"{units.difference(along[0])} for the {start} predictions, and up to "
                f"{units.difference(errors.max())} for {beyond} ones."
            )


def _highest_rows(performance: Performance, units: TargetUnits) -> Iterator[str]:
    """Say so if most of the rows with the highest targets are predicted too low."""
    top = performance.highest
    if top and top.under_predicted >= 0.75:
        yield (
            f"It falls short on the highest values: of the {top.rows} {performance.rows_kind} rows "
            f"with the highest {performance.target}, {top.under_predicted:.0%} are predicted too "
            f"low, and they average {units.amount(top.actual)} against a predicted "
            f"{units.amount(top.predicted)}."
        )
