"""How good the model is, in words and in a few figures, for each kind of prediction."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from regx.engine.families.metrics import ACCURACY, AUC, CONCORDANCE, LOG_LOSS, RMSE
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.report.errors import ErrorTables
from regx.experiments.report.performance import Performance
from regx.experiments.report.units import TargetUnits
from regx.phrases import cell_value, listing, number, percentage
from regx.result import records

# A model is rough if it explains less than this share of the deviance, if its typical error is
# over this share of that of guessing, or if it ranks fewer pairs of rows rightly than this.
ROUGH_SHARE, ROUGH_ERROR, ROUGH_RANKING = 0.2, 0.9, 0.7
# An error of over this share of another's would read the same.
SAME_ERROR = 0.99
# With fewer held-out rows, their error is unsure enough to give that of the folds too.
FEW_HELD_OUT = 100


@dataclass(frozen=True)
class AccuracyInWords:
    sentences: list[str]
    # By what each is.
    key_figures: dict[str, str]
    # The figure that sets it against guessing, as words that follow "by"; whether the model is
    # better by that at all, and whether clearly so.
    measure: str
    is_better: bool
    is_clearly_better: bool
    is_rough: bool
    # The typical error of one row's prediction, where that means something.
    error: str | None = None


@dataclass(frozen=True)
class _Given:
    cv: CVOutcome
    performance: Performance
    errors: ErrorTables
    units: TargetUnits


def accuracy_in_words(
    cv: CVOutcome, performance: Performance, errors: ErrorTables, units: TargetUnits
) -> AccuracyInWords:
    words = _KINDS[performance.kind](_Given(cv, performance, errors, units))
    if cv.nested is None:
        return words
    metric, scale = cv.overview.headline, " of the log" * cv.overview.transform.multiplies
    nested = (
        f"Choosing the model on those rows flatters it. Counting that, its {metric.label}{scale} "
        f"is {number(cv.nested.error.value, 3)}, against "
        f"{number(cv.mean.cv[metric.name].value, 3)} for guessing."
    )
    return replace(words, sentences=[*words.sentences, nested])


def _of_a_number(given: _Given) -> AccuracyInWords:
    performance, units = given.performance, given.units
    typical, error = units.amount(units.typical), units.difference(performance.error)
    middle = "typical" if units.typical_is_median else "average"
    figures = {f"{middle} {units.subject}": typical, "typical error": error}
    against, ratio = "", 1 - performance.explained
    if (guess := performance.guess_error) is not None:
        figures["error of guessing"] = units.difference(guess)
        against = f", against {units.difference(guess)} for guessing {given.cv.overview.baseline}"
        ratio = performance.error / guess if guess else 1.0
    opening = "A typical value" if units.typical_is_median else "The average"
    sentences = [
        f"{opening} of {units.subject} is {typical}.",
        f"On {performance.rows_text}, the model is typically off by {error}{against}.",
    ]
    both = sorted([performance.error, performance.fold_error])
    if performance.rows < FEW_HELD_OUT and both[1] - both[0] > 0.1 * performance.fold_error:
        error = " to ".join(map(units.difference, both))
        sentences.append(
            "That is a small test. In cross-validation on the other rows, it is typically off by "
            f"{units.difference(performance.fold_error)}."
        )
    # A model that is chosen by its deviance may still be wildly off on a few rows.
    ours, null = given.cv.selected.test[RMSE.name], given.cv.mean.test[RMSE.name]
    is_wild = ours is not None and null is not None and ours >= null
    rough = performance.explained < ROUGH_SHARE or ratio > ROUGH_ERROR or is_wild
    better, clearly = ratio < SAME_ERROR, ratio <= ROUGH_ERROR
    return AccuracyInWords(sentences, figures, "its typical error", better, clearly, rough, error)


def _of_a_rate(given: _Given) -> AccuracyInWords:
    performance, units = given.performance, given.units
    sentences = [
        f"{performance.target} is zero in {percentage(performance.zeros)} of the "
        f"{performance.which} rows, so a prediction can only be right on average.",
        f"The average of {units.subject} is {units.amount(units.typical)} in the whole table.",
        *_ranking(given),
    ]
    if actual := performance.overall["actual"][0]:
        ratio = performance.overall["predicted"][0] / actual
        sentences.append(f"The model's predictions add up to {ratio:.0%} of the actual total.")
    lowest, highest = given.errors.by_size["actual"][[0, -1]]
    better, rough = bool(highest > lowest), performance.explained < ROUGH_SHARE
    figures = _ranking_figures(given)
    return AccuracyInWords(sentences, figures, "how it ranks rows", better, not rough, rough)


def _of_a_chance(given: _Given) -> AccuracyInWords:
    units, auc = given.units, given.performance.scores[AUC.name]
    sentences = [f"The {units.measure} is {units.amount(units.typical)} in the whole table."]
    sentences += _ranking(given)
    if not math.isnan(auc):
        sentences.append(
            "Given one row with that outcome and one without, it ranks them rightly "
            f"{units.amount(auc)} of the time (the AUC); chance would give 50%."
        )
    return _by_ranking(sentences, _ranking_figures(given), auc)


def _by_ranking(sentences: list[str], figures: dict[str, str], share: float) -> AccuracyInWords:
    """`share` is that of the pairs of rows that are ranked rightly, or NaN if there are none."""
    better, clearly = not share < 0.505, share >= ROUGH_RANKING
    return AccuracyInWords(sentences, figures, "how it ranks rows", better, clearly, not clearly)


def _of_a_class(given: _Given) -> AccuracyInWords:
    cv, performance = given.cv, given.performance
    ours = [performance.scores[metric.name] for metric in (ACCURACY, LOG_LOSS)]
    guess = [
        cv.mean.cv[metric.name].value if (own := cv.mean.test[metric.name]) is None else own
        for metric in (ACCURACY, LOG_LOSS)
    ]
    right, guessed = percentage(ours[0]), percentage(guess[0])
    sentences = [
        f"On {performance.rows_text}, the likeliest class is right {right} of the time, against "
        f"{guessed} for always guessing the commonest.",
        f"Its log loss, which judges the probabilities, is {number(ours[1], 3)}, against "
        f"{number(guess[1], 3)} for the base rates; lower is better.",
    ]
    cells = records(cv.tables["confusion"])
    found = {own["actual"] for own in cells if own["rows"] and own["actual"] == own["predicted"]}
    if missed := list({own["actual"]: None for own in cells if own["rows"]}.keys() - found):
        sentences.append(f"It gets every row of {listing(sorted(missed))} wrong.")
    figures = {"classes": str(len(cv.overview.classes)), "predicted rightly": right}
    figures["right by guessing"] = guessed
    rough = performance.explained < ROUGH_SHARE or ours[0] <= guess[0]
    better = ours[1] < SAME_ERROR * guess[1]
    return AccuracyInWords(sentences, figures, "its log loss", better, not rough, rough)


def _of_survival(given: _Given) -> AccuracyInWords:
    cv, performance = given.cv, given.performance
    event, concordance = cv.overview.outcome, performance.scores[CONCORDANCE.name]
    events = round((1 - performance.zeros) * performance.rows)
    sentences = [f"Of {performance.rows_text}, {events:,} ended in {event}."]
    figures = {f"of the rows ended in {event}": percentage(1 - performance.zeros)}
    if not math.isnan(concordance):
        figures["of pairs put in order"] = percentage(concordance)
        sentences.append(
            "Of two rows, the model tells which has the event first "
            f"{percentage(concordance)} of the time (the concordance); chance would give 50%."
        )
    if (ends := _survival_half_way(cv)) and not cv.mean.tied:
        time, lowest, highest = ends
        figures[f"event-free at {time}: low and high risk"] = f"{lowest}, {highest}"
        sentences.append(
            f"At {cv.overview.duration} {time}, {lowest} of the third with the lowest predicted "
            f"risk are still without the event, against {highest} of the third with the highest."
        )
    return _by_ranking(sentences, figures, concordance)


def _survival_half_way(cv: CVOutcome) -> tuple[str, str, str] | None:
    """The middle time of the curves, and the actual survival there in the outer risk groups."""
    rows = records(cv.tables["survival"])
    time = rows[sum(row["risk_group"] == 1 for row in rows) // 2]["time"]
    shares = [row["actual"] for row in rows if row["time"] == time]
    if len(shares) < 3 or None in shares:
        return None
    return cell_value(time), percentage(shares[0]), percentage(shares[-1])


def _ranking(given: _Given) -> Iterator[str]:
    """What happens among the rows that are predicted highest and lowest."""
    actual, amount = given.errors.by_size["actual"], given.units.amount
    if len(actual) > 1 and not given.cv.mean.tied:
        sizes = given.errors.by_size["rows"]
        lowest, highest = ("tenth" if len(actual) == 10 else f"{n:,}" for n in sizes[[0, -1]])
        yield (
            f"Among {given.performance.rows_text}, it is {amount(actual[-1])} in the {highest} "
            f"that the model ranks highest, and {amount(actual[0])} in the {lowest} that it ranks "
            "lowest."
        )


def _ranking_figures(given: _Given) -> dict[str, str]:
    units, actual = given.units, given.errors.by_size["actual"]
    figures = {f"{units.measure}, in all rows": units.amount(units.typical)}
    if len(actual) > 1 and not given.cv.mean.tied:
        part = "tenth" if len(actual) == 10 else "group"
        figures[f"in the {part} ranked highest"] = units.amount(actual[-1])
        figures[f"in the {part} ranked lowest"] = units.amount(actual[0])
    return figures


_KINDS: dict[str, Callable[[_Given], AccuracyInWords]] = {
    "number": _of_a_number,
    "rate": _of_a_rate,
    "chance": _of_a_chance,
    "class": _of_a_class,
    "survival": _of_survival,
}
