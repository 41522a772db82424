"""The paragraphs that open the report, alike on the page, in report.md and on the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass

from regx.engine.penalties.ridge import OLS
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.report.drivers import Driver
from regx.experiments.report.outcome import Answer, Grade
from regx.experiments.study import Study
from regx.phrases import count, listing
from regx.result import Finding
from regx.targets.performance import AccuracyInWords
from regx.targets.units import TargetUnits

NAMED_DRIVERS = 3


@dataclass(frozen=True)
class Facts:
    """What the answer is made from."""

    study: Study
    cv: CVOutcome
    accuracy: AccuracyInWords
    units: TargetUnits
    # None if no effects could be estimated.
    drivers: list[Driver] | None
    # Sentences on columns that set a class wholly apart.
    set_apart: list[str]
    findings: list[Finding]
    warnings: list[str]


def answer(facts: Facts) -> Answer:
    grade = _grade(facts)
    return Answer(
        grade=grade,
        verdict=_verdict(facts, grade),
        accuracy=facts.accuracy.sentences,
        key_figures=facts.accuracy.key_figures,
        scope=list(_scope(facts)) if grade != "no_signal" else [],
        look_first=_look_first(facts.findings),
        drivers=list(_drivers(facts)),
        method=list(_method(facts)),
    )


def _grade(facts: Facts) -> Grade:
    # A model that is no better than guessing will often lose to it, too.
    expected = ("no_signal", "fails_test") if facts.cv.mean.tied else ()
    if any(own.severity == "serious" and own.kind not in expected for own in facts.findings):
        return "check_first"
    if facts.cv.mean.tied and not facts.accuracy.is_clearly_better:
        return "no_signal"
    if _why_unproven(facts):
        return "unproven"
    return "rough" if facts.accuracy.is_rough else "usable"


def _why_unproven(facts: Facts) -> str | None:
    """A sentence on how the tests of the model disagree, if they do."""
    cv, accuracy = facts.cv, facts.accuracy
    guessing, headline = f"guessing {cv.overview.modelled.baseline}", cv.overview.headline
    if cv.mean.tied:
        return (
            f"It beats {guessing} by {accuracy.measure} on the {cv.scored_rows} rows, but not "
            f"clearly by its {headline.label} in cross-validation."
        )
    guess = cv.mean.cv[headline.name].value
    if cv.nested and cv.nested.error.value + 2 * cv.nested.error.standard_error >= guess:
        return f"The rows are too few to show that it beats {guessing}."
    if not accuracy.is_better:
        return (
            f"It beats {guessing} by its {headline.label} in cross-validation, but not by "
            f"{accuracy.measure} on the {cv.scored_rows} rows."
        )
    return None


def _verdict(facts: Facts, grade: Grade) -> list[str]:
    subject, guessing = facts.units.subject, f"guessing {facts.cv.overview.modelled.baseline}"
    if grade == "check_first":
        return ["Do not use this model yet.", "A serious finding puts every figure here in doubt."]
    if grade == "no_signal":
        tie = f"It does not predict {subject} clearly better than {guessing}."
        return ["Do not use this model.", tie]
    if why := _why_unproven(facts):
        return ["This model is unproven.", why]
    if grade == "rough":
        return [
            "This model is only a rough guide.",
            f"It beats {guessing} by {facts.accuracy.measure}, but leaves much unexplained.",
            "Use it to compare groups of rows, and not to judge a single one.",
        ]
    better = f"It predicts {subject} clearly better than {guessing}"
    if facts.accuracy.error and not facts.cv.nested:
        better += f", and will serve where an error of about {facts.accuracy.error} is acceptable"
    return ["This model can be used.", f"{better}."]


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
    said_first = _look_first(facts.findings)
    for finding in facts.findings:
        if finding.kind in ("unseen_levels", "biased_levels") and finding.message not in said_first:
            yield finding.message


def _look_first(findings: list[Finding]) -> list[str]:
    urgent = [finding for finding in findings if finding.severity != "note"]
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
    yield from facts.set_apart[:NAMED_DRIVERS]
    with_effect = [driver for driver in clear if driver.lead and driver.lead.effect.excludes_zero]
    named = with_effect[:NAMED_DRIVERS]
    for driver in named:
        yield " ".join(
            [driver.sentence(level), *driver.gap_sentences(level, 0.25), *driver.caveats()]
        )
    if not clear and not facts.set_apart:
        yield "No column has an effect that these rows make clear."
    if loose := [driver.name for driver in named if driver.is_replaceable and driver.in_model]:
        yield f"A strict model on half of the rows does not always keep {listing(loose)}."
    for picked in [own.picked for own in stable if own.picked][
        : max(NAMED_DRIVERS - len(clear), 0)
    ]:
        subject = picked.name
        if len(picked.members) > 1:
            subject = f"At least one of the near-copies {listing(picked.members, 12)}"
        yield f"{subject} is picked in {picked.frequency:.0%} of random halves of the rows."
    hidden = [] if facts.set_apart else _leaned_on_but_unclear(facts.drivers)
    if hidden and not facts.cv.mean.tied:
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
    chosen, words = cv.selected.candidate, cv.overview.modelled.wording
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
        what = "Constant in the training rows" if cv.model.refitted else "Left out as constant"
        yield f"{what}: {listing(constant, 3)}."
    unused = ("missing_target", "zero_weight", "out_of_range", "unused_rows", "coerced")
    yield from (own.message for own in facts.findings if own.kind in unused)
