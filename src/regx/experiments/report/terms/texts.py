"""What each column of free text adds to the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from string import punctuation
from typing import Any

from regx.engine.selection.parsimony import LEAST_GAIN
from regx.engine.terms.corpus import Corpus
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.study import Study
from regx.experiments.tables import take_rows
from regx.phrases import count, listing, number, percentage
from regx.result import records
from regx.selection.contest import Contest

SHOWN_WORDS = 12
NAMED_WORDS = 3
NAMED_CLASSES = 4
FEWEST_ROWS = 8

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
        if most := study.config.features.max_columns:
            sentence = (
                f"The model, which may use {count(most, 'column')}, leaves out {name}'s words."
            )
        return TextUse(name, None, [sentence] if study.contest.additive else [], [])
    strongest = []
    for outcome in dict.fromkeys(word.get("class", "") for word in of_column):
        falling = [word for word in of_column if word.get("class", "") == outcome]
        falling = list(filter(_is_worth_showing, falling))
        raising = [word for word in falling[:SHOWN_WORDS] if word["effect"] > 0]
        lowering = [word for word in falling[::-1][:SHOWN_WORDS] if word["effect"] < 0]
        strongest.append(Strongest(outcome, raising, lowering))
    without = _error_without(study, name)
    sentences = [_gain_sentence(study, name, without), *_strongest_sentences(strongest)]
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
    label = study.target.headline.label
    # A Cox deviance is mostly a constant that no model can cut.
    largest = study.target.largest_chance_loss
    gain = (without - error) / min(without, largest)
    figures = f"{number(error)}, against {number(without)} without them"
    if gain < LEAST_GAIN:
        return f"The words of {name} add little: the cross-validated {label} is {figures}."
    cut = percentage(gain) + (f" of a coin toss's {label}" if without > largest else "")
    return f"The words of {name} cut the cross-validated {label} by {cut}: to {figures}."


def _strongest_sentences(strongest: list[Strongest]) -> Iterator[str]:
    first = strongest[0]
    if first.outcome:
        ways = [f"{of.outcome} with {_quoted(of.raising)}" for of in strongest if of.raising]
        if ways:
            yield f"The chance rises most for {'; for '.join(ways[:NAMED_CLASSES])}."
        return
    sides = {"rises": first.raising, "falls": first.lowering}
    if ways := [f"{verb} most with {_quoted(words)}" for verb, words in sides.items() if words]:
        yield f"The prediction {', and '.join(ways)}."


def _quoted(words: list[Word]) -> str:
    """List the first few words, but none that is far weaker than the first."""
    strong = [word for word in words if word["effect"] / words[0]["effect"] > 1 / 3]
    return listing([f'"{word["word"]}"' for word in strong[:NAMED_WORDS]])
