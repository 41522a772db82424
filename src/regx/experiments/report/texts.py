"""What each column of free text adds to the model."""

from dataclasses import dataclass
from string import punctuation
from typing import Any

from regx.engine.selection.parsimony import LEAST_GAIN
from regx.engine.terms.corpus import Corpus
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.study import Study
from regx.experiments.tables import take_rows
from regx.phrases import listing, number, percentage
from regx.result import records
from regx.selection.contest import Contest

SHOWN_WORDS = 12
NAMED_WORDS = 3
FEWEST_ROWS = 5

# A row of the table `words`.
Word = dict[str, Any]


@dataclass(frozen=True)
class Strongest:
    """The words that raise a linear predictor most, and those that lower it most."""

    # Of several classes, the one whose predictor it is.
    outcome: str
    raising: list[Word]
    lowering: list[Word]


@dataclass(frozen=True)
class TextUse:
    column: str
    # The cross-validated headline error of the best model without its words, if they are used.
    error_without: float | None
    sentences: list[str]
    # Empty if the model leaves its words out.
    strongest: list[Strongest]


def text_uses(study: Study, cv: CVOutcome) -> list[TextUse]:
    return [_use(study, cv, variable.name) for variable in study.training.texts]


def _use(study: Study, cv: CVOutcome, name: str) -> TextUse:
    words = cv.tables.get("words")
    of_column = records(take_rows(words, words["column"] == name)) if words else []
    if not of_column:
        sentence = f"The words of {name} do not clearly help, so the model leaves them out."
        return TextUse(name, None, [sentence] if study.contest.additive else [], [])
    strongest = []
    for outcome in dict.fromkeys(word.get("class", "") for word in of_column):
        falling = [word for word in of_column if word.get("class", "") == outcome]
        falling = list(filter(_is_worth_showing, falling))
        raising = [word for word in falling[:SHOWN_WORDS] if word["effect"] > 0]
        lowering = [word for word in falling[::-1][:SHOWN_WORDS] if word["effect"] < 0]
        strongest.append(Strongest(outcome, raising, lowering))
    without = _error_without(study, name)
    sentences = [_gain_sentence(study, name, without)]
    if len(study.target.output_names) == 1 and strongest[0].raising and strongest[0].lowering:
        up = _quoted(strongest[0].raising)
        down = _quoted(strongest[0].lowering)
        sentences.append(f"The prediction rises most with {up}, and falls most with {down}.")
    return TextUse(name, without, sentences, strongest)


def _is_worth_showing(word: Word) -> bool:
    """Whether an n-gram is not rare, and is more than punctuation."""
    return bool(word["rows"] >= FEWEST_ROWS and word["word"].strip(f"{punctuation} "))


def _error_without(study: Study, name: str) -> float:
    """Hold the contest again, on the same folds, with no words for one text."""
    no_words = Corpus.without_words(study.dataset.lines)
    texts = study.training.texts
    texts = tuple(text._replace(corpus=no_words) if text.name == name else text for text in texts)
    return _error(study.contest.on(study.training._replace(texts=texts)))


def _error(contest: Contest) -> float:
    return contest.selected.scores.at_best(contest.trainer.target.headline)


def _gain_sentence(study: Study, name: str, without: float) -> str:
    error = _error(study.contest)
    label = f"cross-validated {study.target.headline.label}"
    figures = f"{number(error, 3)}, against {number(without, 3)} without them"
    if error > (1 - LEAST_GAIN) * without:
        return f"The words of {name} add little: the {label} is {figures}."
    return (
        f"The words of {name} cut the {label} by {percentage(1 - error / without)}: to {figures}."
    )


def _quoted(words: list[Word]) -> str:
    return listing([f'"{word["word"]}"' for word in words[:NAMED_WORDS]])
