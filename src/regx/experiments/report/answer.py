"""The paragraphs that open the report, alike on the page, in report.md and on the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass

from regx.engine.families.metrics import MAE
from regx.engine.penalties.ridge import OLS
from regx.experiments.cv.known_units import ABOUT_GUESSING
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.report.outcome import Answer, Grade
from regx.experiments.report.terms.headlines import what_matters_most
from regx.experiments.report.terms.ranking import Terms
from regx.experiments.report.terms.texts import TextUse
from regx.experiments.study import Study
from regx.phrases import count, listing, number
from regx.result import Finding
from regx.targets.performance import AccuracyInWords
from regx.targets.units import TargetUnits

# The kinds of finding that limit the rows that a model holds for, and those on rows left out.
_ABOUT_SCOPE = ("unseen_levels", "biased_levels")
_ABOUT_UNUSED = ("missing_target", "zero_weight", "out_of_range", "unused_rows", "coerced")


@dataclass(frozen=True)
class Facts:
    """What the answer is made from."""

    study: Study
    cv: CVOutcome
    accuracy: AccuracyInWords
    units: TargetUnits
    # None if no effects could be estimated.
    terms: Terms | None
    texts: list[TextUse]
    # Sentences on columns that set a class wholly apart.
    set_apart: list[str]
    findings: list[Finding]
    warnings: list[str]
    # What boosting would gain or lose, if it was tried.
    black_box: str | None

    @property
    def guessing(self) -> str:
        """What the model must beat: `guessing the mean`."""
        return f"guessing {self.study.target.baseline}"

    @property
    def rivals(self) -> str:
        """All that it must beat: for a forecast, the naive one too."""
        forecast = self.cv.forecast
        return f"{forecast.naive.words} or {self.guessing}" if forecast else self.guessing


def answer(facts: Facts) -> Answer:
    grade = _grade(facts)
    return Answer(
        grade=grade,
        verdict=_for_new_units(_verdict(facts, grade), facts),
        accuracy=[*facts.accuracy.sentences, *_by_kind_of_unit(facts)],
        key_figures=facts.accuracy.key_figures,
        scope=list(_scope(facts)) if grade != "no_signal" else [],
        look_first=_look_first(facts.findings),
        drivers=list(_drivers(facts)),
        method=list(_method(facts)),
    )


def _grade(facts: Facts) -> Grade:
    forecast = facts.cv.forecast
    is_naive = forecast is not None and not forecast.is_better and not forecast.is_steadily_better
    # A model that is no better than guessing will often lose to it, too.
    expected = ABOUT_GUESSING if facts.cv.mean.tied or is_naive else ()
    serious = {finding.kind for finding in facts.findings if finding.severity == "serious"}
    if serious.difference(expected):
        return "check_first"
    if is_naive or _ties_the_mean(facts):
        return "no_signal"
    if _why_unproven(facts):
        return "unproven"
    return "rough" if facts.accuracy.is_rough else "usable"


def _ties_the_mean(facts: Facts) -> bool:
    return facts.cv.mean.tied and not facts.accuracy.is_clearly_better


def _why_unproven(facts: Facts) -> str | None:
    """Say how the tests of the model disagree, or return None if they agree."""
    cv = facts.cv
    accuracy = facts.accuracy
    guessing = facts.guessing
    headline = facts.study.target.headline
    if cv.forecast and not cv.forecast.has_skill:
        naive = cv.forecast.naive.words
        if cv.forecast.is_better:
            return f"It beats {naive} on the {cv.scored_rows} rows, but not steadily over time."
        return f"It beats {naive} in most periods, but not clearly on the {cv.scored_rows} rows."
    if cv.mean.tied:
        return (
            f"It beats {guessing} by {accuracy.measure} on the {cv.scored_rows} rows, but not "
            f"clearly by its {headline.label} in cross-validation."
        )
    guess_error = cv.mean.cv[headline.name].value
    if cv.nested and cv.nested.error.value + 2 * cv.nested.error.standard_error >= guess_error:
        return f"The rows are too few to show that it beats {guessing}."
    if not accuracy.is_better:
        return (
            f"It beats {guessing} by its {headline.label} in cross-validation, but not by "
            f"{accuracy.measure} on the {cv.scored_rows} rows."
        )
    return None


def _verdict(facts: Facts, grade: Grade) -> list[str]:
    """Say whether the model can be used, and why."""
    subject = facts.units.subject
    guessing = facts.guessing
    if grade == "check_first":
        return ["Do not use this model yet.", "A serious finding puts every figure here in doubt."]
    if grade == "no_signal":
        forecast = facts.cv.forecast
        rival = forecast.naive.words if forecast and not _ties_the_mean(facts) else guessing
        tie = f"It does not predict {subject} clearly better than {rival}."
        if forecast and forecast.is_worse and rival != guessing:
            tie = f"It predicts {subject} worse than {rival}."
        return ["Do not use this model.", tie]
    if why := _why_unproven(facts):
        return ["This model is unproven.", why]
    if grade == "rough":
        return [
            "This model is only a rough guide.",
            f"It beats {guessing} by {facts.accuracy.measure}, but leaves much unexplained.",
            "Use it to compare groups of rows, and not to judge a single one.",
        ]
    better = f"It predicts {subject} clearly better than {facts.rivals}"
    if facts.accuracy.error and not facts.cv.nested:
        better += f", and will serve where an error of about {facts.accuracy.error} is acceptable"
    return ["This model can be used.", f"{better}."]


def _for_new_units(verdict: list[str], facts: Facts) -> list[str]:
    """Return the verdict, limited to new units if the table's own have a fit that does better."""
    units = facts.cv.units
    if units is None or any(_doubts_every_fit(finding) for finding in facts.findings):
        return verdict
    opening, *reasons = verdict
    known = f"For each {units.column} in the table, it does better, and beats {facts.guessing}."
    return [f"For a new {units.column}, {opening[0].lower()}{opening[1:]}", *reasons, known]


def _doubts_every_fit(finding: Finding) -> bool:
    return finding.severity == "serious" and finding.kind not in ABOUT_GUESSING


def _by_kind_of_unit(facts: Facts) -> Iterator[str]:
    """State the error for the table's own units beside that for new ones, if they differ."""
    units = facts.cv.units
    if units is None:
        return
    if facts.accuracy.error and MAE.name in units.known:
        measure = "typical error"
        known, new = (facts.units.difference(of[MAE.name]) for of in (units.known, units.new))
    else:
        headline = facts.study.target.headline
        measure = headline.label
        known, new = (number(of[headline.name], 3) for of in (units.known, units.new))
    yield f"That is for a new {units.column}."
    yield (
        f"For one that the table has, the model also uses its label: in cross-validation, the "
        f"{measure} is then {known}, against {new} for a new one."
    )


def _scope(facts: Facts) -> Iterator[str]:
    """Say for which new rows the figures hold."""
    validation = facts.cv.validation
    group = facts.study.dataset.declared.special.get("group")
    later = f"rows whose {validation.column} comes soon after this table's"
    beyond = "further ahead, expect worse"
    if forecast := facts.cv.forecast:
        later = f"rows up to {forecast.farthest} past the end of training"
        beyond = "further ahead is untested"
    rows_by_split = {
        "group": f"rows of a new {validation.column} that is like those in the table",
        "time": f"{later}; {beyond}",
        "group_and_time": f"{later}, and whose {group} is new",
    }
    rows = rows_by_split.get(validation.kind, "new rows that are like those in the table")
    yield f"These figures hold for {rows}."
    if by_distance := facts.cv.horizon_sentence():
        yield by_distance
    if facts.cv.units and validation.kind == "group":
        yield (
            f"The error for each {group} in the table holds for rows like its own; if it "
            "changes over time, expect worse on later ones."
        )
    yield "regx predict flags values and levels that the model has not seen."
    yield from facts.warnings
    said_first = _look_first(facts.findings)
    for finding in facts.findings:
        if finding.kind in _ABOUT_SCOPE and finding.message not in said_first:
            yield finding.message


def _look_first(findings: list[Finding]) -> list[str]:
    """Give the first finding (they come worst first), and how many others are more than notes."""
    urgent = [finding.message for finding in findings if finding.severity != "note"]
    if len(urgent) <= 1:
        return urgent
    return [urgent[0], f"The findings have {count(len(urgent) - 1, 'more thing')} to check."]


def _drivers(facts: Facts) -> Iterator[list[str]]:
    if facts.terms is None:
        yield from (text.sentences[1:] for text in facts.texts if text.strongest)
        yield ["No effects could be estimated; a finding says why."]
    else:
        yield from what_matters_most(
            facts.study, facts.terms, facts.set_apart, ties_the_mean=_ties_the_mean(facts)
        )


def _method(facts: Facts) -> Iterator[str]:
    """Say which model was fitted, and what was done with the table's rows and columns."""
    cv = facts.cv
    dataset = facts.study.dataset
    yield _model_sentence(facts)
    yield from _limits(facts.study)
    yield from cv.orders_sentences()
    if cv.curves:
        yield cv.curves.message
    yield from (sentence for text in facts.texts for sentence in text.sentences[:1])
    if facts.black_box:
        yield facts.black_box
    names = [variable.name for variable in dataset.variables]
    if with_gaps := [name for name in names if dataset.columns[name].missing]:
        yield f"Rows with gaps were kept; the gaps are in {listing(with_gaps, 3)}."
    for offset in dataset.named("offset"):
        yield f"{offset} is an offset: it is added to the fit as it is, and to the guess too."
    for weights in dataset.named("weights"):
        yield f"Every figure weighs the rows by {weights}."
    preparation = facts.study.objective.preparation
    varying = set(preparation.terms[preparation.deviation > 0].tolist())
    if constant := [name for j, name in enumerate(names) if j not in varying]:
        opening = "Constant in the training rows" if cv.model.refitted else "Left out as constant"
        yield f"{opening}: {listing(constant, 3)}."
    yield from (finding.message for finding in facts.findings if finding.kind in _ABOUT_UNUSED)


def _limits(study: Study) -> Iterator[str]:
    """Say which directions and how many columns the config holds the model to, if any."""
    limits = []
    monotone = study.dataset.declared.monotone
    for direction, verb in ((1, "falls"), (-1, "rises")):
        if names := [name for name in monotone if monotone[name] == direction]:
            which = names[0] if len(names) == 1 else f"any of {listing(names)}"
            limits.append(f"never {verb} as {which} rises")
    if most := study.config.features.max_columns:
        limits.append(f"uses at most {count(most, 'column')}")
    if limits:
        yield f"As asked, the prediction {listing(limits)}."


def _model_sentence(facts: Facts) -> str:
    cv = facts.cv
    rows = cv.overview.rows
    chosen = cv.selected.candidate.model
    penalty, with_interactions, _ = chosen.label.partition(" with interactions")
    if not chosen.has_alpha and penalty != OLS.label:
        penalty = "plain"
    article = "an" if penalty[0].lower() in "aeiou" else "a"
    held_out = f", after holding out {rows.test:,} to test it" if rows.test else ""
    return (
        f"It {'chose' if len(cv.models) > 1 else 'fitted'} {article} {penalty} "
        f"{facts.study.target.wording.model}{with_interactions}, with cross-validation on "
        f"{count(rows.train, 'row')} ({cv.validation.description}){held_out}."
    )
