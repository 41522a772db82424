"""The paragraphs that open the report, alike on the page, in report.md and on the terminal."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from regx.engine.penalties.ridge import OLS
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.report.drivers import Driver
from regx.experiments.report.errors import ErrorTables
from regx.experiments.report.outcome import Answer, Grade
from regx.experiments.report.performance import Performance
from regx.experiments.report.units import TargetUnits
from regx.experiments.study import Study
from regx.phrases import count, listing, number, percentage
from regx.result import Finding

# A model is rough if it explains less than this share of the deviance, or has a lower AUC.
ROUGH_SHARE, ROUGH_AUC = 0.2, 0.7
# Or if its typical error is over this share of that of guessing.
ROUGH_ERROR = 0.9
# With fewer held-out rows, their error is unsure enough to give that of the folds too.
FEW_HELD_OUT = 100
NAMED_DRIVERS = 3


@dataclass(frozen=True)
class Facts:
    """What the answer is made from."""

    study: Study
    cv: CVOutcome
    performance: Performance
    errors: ErrorTables
    units: TargetUnits
    # None if no effects could be estimated.
    drivers: list[Driver] | None
    findings: list[Finding]
    warnings: list[str]


def answer(facts: Facts) -> Answer:
    grade = _grade(facts)
    return Answer(
        grade=grade,
        verdict=_verdict(facts, grade),
        accuracy=list(_accuracy(facts)),
        scope=list(_scope(facts)) if grade != "no_signal" else [],
        look_first=_look_first(facts.findings),
        drivers=list(_drivers(facts)),
        method=list(_method(facts)),
    )


def _grade(facts: Facts) -> Grade:
    performance = facts.performance
    # A model that is no better than guessing will often lose to it, too.
    expected = ("no_signal", "fails_test") if facts.cv.mean.tied else ()
    if any(own.severity == "serious" and own.kind not in expected for own in facts.findings):
        return "check_first"
    if facts.cv.mean.tied:
        return "no_signal"
    if nested := facts.cv.nested:
        guess = facts.cv.mean.cv[facts.cv.overview.headline.name].value
        if nested.error.value + 2 * nested.error.standard_error >= guess:
            return "unproven"
    if performance.auc is not None:
        return "rough" if performance.auc < ROUGH_AUC else "usable"
    guess_error = performance.guess_error if performance.predicts_single_rows else None
    barely = guess_error is not None and performance.error > ROUGH_ERROR * guess_error
    return "rough" if barely or performance.explained < ROUGH_SHARE else "usable"


def _verdict(facts: Facts, grade: Grade) -> list[str]:
    performance, subject = facts.performance, facts.units.subject
    guessing = f"guessing {facts.cv.overview.family.wording.baseline}"
    if grade == "check_first":
        return ["Do not use this model yet.", "A serious finding puts every figure here in doubt."]
    if grade == "no_signal":
        return ["Do not use this model.", f"It predicts {subject} no better than {guessing}."]
    if grade == "unproven":
        return [
            "This model is unproven.",
            f"The rows are too few to show that it beats {guessing}.",
        ]
    if grade == "rough":
        return [
            "This model is only a rough guide.",
            f"It beats {guessing}, but leaves most of the differences between rows unexplained.",
            "Use it to compare groups of rows, and not to judge a single one.",
        ]
    better = f"It predicts {subject} clearly better than {guessing}"
    if performance.predicts_single_rows and not facts.cv.nested:
        errors = [performance.error, performance.fold_error][: 1 + _folds_differ(performance)]
        error = " to ".join(map(facts.units.difference, sorted(errors)))
        better += f", and will serve where an error of about {error} is acceptable"
    return ["This model can be used.", f"{better}."]


def _folds_differ(performance: Performance) -> bool:
    """Whether the held-out rows are few, and their error is unlike that of the folds."""
    unlike = abs(performance.error - performance.fold_error) > 0.1 * performance.fold_error
    return unlike and performance.rows < FEW_HELD_OUT


def _accuracy(facts: Facts) -> Iterator[str]:
    cv, performance, units = facts.cv, facts.performance, facts.units
    typical, words = units.amount(units.typical), cv.overview.family.wording
    rows = performance.rows_text
    if performance.auc is not None:
        yield f"The {units.measure} is {typical} in the whole table."
        yield from _ranking(facts, rows)
        if not math.isnan(performance.auc):
            yield (
                "Given one row with that outcome and one without, it ranks them rightly "
                f"{units.amount(performance.auc)} of the time (the AUC); chance would give 50%."
            )
    elif not performance.predicts_single_rows:
        yield (
            f"{performance.target} is zero in {percentage(performance.zeros)} of the "
            f"{performance.which} rows, so a prediction can only be right on average."
        )
        yield f"The average of {units.subject} is {typical} in the whole table."
        yield from _ranking(facts, rows)
        ratio = performance.overall["predicted"][0] / (performance.overall["actual"][0] or math.nan)
        if not math.isnan(ratio):
            yield f"The model's predictions add up to {ratio:.0%} of the actual total."
    else:
        middle = "A typical value" if units.typical_is_median else "The average"
        yield f"{middle} of {units.subject} is {typical}."
        text = f"On {rows}, the model is typically off by {units.difference(performance.error)}"
        if performance.guess_error is not None:
            text += f", against {units.difference(performance.guess_error)} for guessing "
            text += words.baseline
        yield f"{text}."
        if _folds_differ(performance):
            yield (
                "That is a small test. In cross-validation on the other rows, it is typically "
                f"off by {units.difference(performance.fold_error)}."
            )
    if cv.nested:
        metric, scale = cv.overview.headline, " of the log" * cv.overview.transform.multiplies
        yield (
            f"Choosing the model on those rows flatters it. Counting that, its {metric.label}"
            f"{scale} is {number(cv.nested.error.value, 3)}, against "
            f"{number(cv.mean.cv[metric.name].value, 3)} for guessing."
        )


def _ranking(facts: Facts, rows: str) -> Iterator[str]:
    """What happens among the rows that are predicted highest and lowest."""
    actual, amount = facts.errors.by_size["actual"], facts.units.amount
    if len(actual) > 1 and not facts.cv.mean.tied:
        sizes = facts.errors.by_size["rows"]
        lowest, highest = ("tenth" if len(actual) == 10 else f"{n:,}" for n in sizes[[0, -1]])
        yield (
            f"Among {rows}, it is {amount(actual[-1])} in the {highest} that the model ranks "
            f"highest, and {amount(actual[0])} in the {lowest} that it ranks lowest."
        )


def _scope(facts: Facts) -> Iterator[str]:
    validation, special = facts.cv.validation, facts.study.dataset.declared.special
    later = f"rows whose {validation.column} comes soon after this table's"
    yield "These figures hold for " + {
        "group": f"rows of a new {validation.column} that is like those in the table.",
        "time": f"{later}; further ahead, expect worse.",
        "group_and_time": f"{later}, and whose {special.get('group')} is new.",
    }.get(validation.kind, "new rows that are like those in the table.")
    yield "regx predict flags values and levels that the model has not seen."
    yield from facts.warnings
    yield from (own.message for own in facts.findings if own.kind == "unseen_levels")


def _look_first(findings: list[Finding]) -> list[str]:
    urgent = [own for own in findings if own.severity != "note" and not own.treatment]
    if not urgent:
        return ["The checks found nothing that needs your attention."]
    more = f"The findings have {count(len(urgent) - 1, 'more thing')} to check."
    return [urgent[0].message, more][: len(urgent)]


def _drivers(facts: Facts) -> Iterator[str]:
    if facts.drivers is None:
        yield "No effects could be estimated; a finding says why."
        return
    level = facts.study.config.effects.level
    clear = [own for own in facts.drivers if own.evidence == "clear"]
    stable = [own for own in facts.drivers if own.evidence == "stable"]
    for own in clear[:NAMED_DRIVERS]:
        yield own.sentence(facts.units, level)
    if not clear:
        yield "No column has an effect that these rows make clear."
    if loose := [own.name for own in clear[:NAMED_DRIVERS] if own.is_replaceable]:
        yield f"A strict model on half of the rows does not always keep {listing(loose)}."
    for picked in [own.picked for own in stable if own.picked][
        : max(NAMED_DRIVERS - len(clear), 0)
    ]:
        subject = picked.name
        if len(picked.members) > 1:
            subject = f"At least one of the near-copies {listing(picked.members, 12)}"
        yield f"{subject} is picked in {picked.frequency:.0%} of random halves of the rows."
    if not facts.cv.mean.tied and (hidden := _leaned_on_but_unclear(facts.drivers)):
        yield (
            f"The model leans heavily on {listing(hidden)}, but these rows cannot say how large "
            f"{'its' if len(hidden) == 1 else 'each'} effect is by itself."
        )
    if clear and facts.cv.mean.tied:
        yield "Such effects show on average, but are too small to predict rows by."
    if clear:
        yield "These are associations: they do not show what would happen if you changed a column."


def _leaned_on_but_unclear(drivers: list[Driver]) -> list[str]:
    """A sum of other columns is spoken for by its parts."""
    sums = {name for own in drivers if own.evidence == "clear" for name in own.sums}
    largest = sorted(drivers, key=lambda own: -own.size_in_model)[:NAMED_DRIVERS]
    heavy = (own for own in largest if own.size_in_model > largest[0].size_in_model / 2)
    return [own.name for own in heavy if own.evidence == "unclear" and own.name not in sums]


def _method(facts: Facts) -> Iterator[str]:
    cv, rows = facts.cv, facts.cv.overview.rows
    chosen, words = cv.selected.candidate, cv.overview.family.wording
    model, with_pairs, _ = chosen.model.label.partition(" with pairs")
    if not chosen.model.has_alpha and model != OLS.label:
        model = "plain"
    article = "an" if model[0].lower() in "aeiou" else "a"
    held_out = f", after holding out {rows.test:,} to test it" if rows.test else ""
    yield (
        f"It {'chose' if len(cv.models) > 1 else 'fitted'} {article} {model} "
        f"{words.model}{with_pairs}, with cross-validation on "
        f"{count(rows.train, 'row')} ({cv.validation.description}){held_out}."
    )
    if cv.curves:
        yield cv.curves.message
    dataset = facts.study.dataset
    if gaps := [own.name for own in dataset.variables if dataset.columns[own.name].missing]:
        yield f"Rows with gaps were kept; the gaps are in {listing(gaps, 3)}."
    if offsets := dataset.named("offset"):
        yield f"{offsets[0]} is an offset: it is added to the fit as it is, and to the guess too."
    if weights := dataset.named("weights"):
        yield f"Every figure weighs the rows by {weights[0]}."
    preparation = facts.study.objective.preparation
    varying = set(preparation.terms[preparation.deviation > 0].tolist())
    if constant := [own.name for j, own in enumerate(dataset.variables) if j not in varying]:
        yield f"Left out as constant: {listing(constant, 3)}."
    unused = ("missing_target", "zero_weight", "unused_rows", "coerced")
    yield from (own.message for own in facts.findings if own.kind in unused)
