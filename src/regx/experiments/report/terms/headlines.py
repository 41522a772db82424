"""The few sentences on what matters most, with which a report opens."""

from collections.abc import Iterator

from regx.experiments.report.terms.drivers import Driver
from regx.experiments.report.terms.ranking import Ranked, Terms
from regx.experiments.report.terms.texts import TextUse
from regx.experiments.study import Study
from regx.phrases import listing

NAMED = 3
# A driver's gap gets a sentence if it makes this share of the driver's movement.
LEAST_GAP_SHARE = 0.25
# The largest interaction is named if it moves a row this share as far as the largest term.
LEAST_INTERACTION_SHARE = 0.25


def what_matters_most(
    study: Study, terms: Terms, set_apart: list[str], *, ties_the_mean: bool
) -> Iterator[list[str]]:
    """Yield the sentences on each of a few terms or marks, and then on how far to trust them."""
    level = study.config.effects.level
    texts = [ranked.term.column for ranked in terms.ranking if isinstance(ranked.term, TextUse)]
    # Beside its words, a text's length is mostly a stand-in for them.
    lengths = {name for text in texts for name in study.dataset.reading.recipe.features_from(text)}
    drivers = [driver for driver in terms.drivers if driver.name not in lengths]
    clear = list(filter(_is_stated, terms.ranking))

    # Of several classes, a mark of each says more than one column's effect on one.
    strongest = sorted((marks[0] for marks in terms.marks), key=lambda mark: -mark.difference)
    marks = strongest[:NAMED] if len(study.target.marked_classes) > 1 else []
    named = _named(clear, max(NAMED - len(marks), 1))
    yield from ([mark.sentence] for mark in marks)
    if set_apart and not marks:
        yield set_apart[:NAMED]
    yield from (list(_sentences(ranked, level)) for ranked in named)

    remarks = []
    has_effects = any(not isinstance(ranked.term, TextUse) for ranked in named)
    if drivers and not has_effects and not set_apart:
        other = " other" if texts else ""
        remarks.append(f"No{other} column has an effect that these rows make clear.")
    remarks += _stable_picks(drivers, max(NAMED - len(clear), 0))
    loose = [r.label for r in named if isinstance(r.term, Driver) and _is_loose(r.term)]
    if loose:
        remarks.append(f"A strict model on half of the rows does not always keep {listing(loose)}.")
    joint = {name for place in terms.places for name in place.names}
    joint.update(name for term in terms.interactions if term.is_clear for name in term.columns)
    unclear = _leaned_on_but_unclear(drivers, joint)
    if unclear and not (texts or set_apart or ties_the_mean):
        remarks.append(
            f"The model leans heavily on {listing(unclear)}, but these rows cannot say how large "
            f"{'its' if len(unclear) == 1 else 'each'} effect is by itself."
        )
    if has_effects and ties_the_mean:
        remarks.append("Such effects show on average, but are too small to predict rows by.")
    if has_effects and texts:
        remarks.append(f"A column's effect may be partly due to the words in {listing(texts)}.")
    if has_effects:
        remarks.append(
            "These are associations: they do not show what would happen if you changed a column."
        )
    if remarks:
        yield remarks


def _is_stated(ranked: Ranked) -> bool:
    """Whether a term is clear, and has a sentence that shows it."""
    term = ranked.term
    if isinstance(term, Driver) and not term.wanders:
        return ranked.is_clear and term.lead is not None and term.lead.effect.excludes_zero
    return ranked.is_clear


def _named(clear: list[Ranked], most: int) -> list[Ranked]:
    """Return the largest terms. A large interaction takes the last place, if it has none."""
    named = clear[:most]
    together = next((ranked for ranked in clear if ranked.is_interaction), None)
    is_large = together and together.movement >= LEAST_INTERACTION_SHARE * clear[0].movement
    if together and is_large and most > 1 and not any(ranked is together for ranked in named):
        named[-1] = together
    return named


def _sentences(ranked: Ranked, level: float) -> Iterator[str]:
    term = ranked.term
    if isinstance(term, TextUse):
        yield from term.sentences[1:] or term.sentences
    else:
        yield from term.sentences(level)
    if isinstance(term, Driver):
        yield from term.gap_sentences(level, LEAST_GAP_SHARE)


def _is_loose(driver: Driver) -> bool:
    return driver.is_replaceable and driver.in_model


def _stable_picks(drivers: list[Driver], most: int) -> Iterator[str]:
    """Give the selection frequency of a few drivers that only stability selection supports."""
    picks = [driver.picked for driver in drivers if driver.evidence == "stable" and driver.picked]
    for picked in picks[:most]:
        subject = picked.name
        if len(picked.members) > 1:
            subject = f"At least one of the near-copies {listing(picked.members, 12)}"
        yield f"{subject} is picked in {picked.frequency:.0%} of random halves of the rows."


def _leaned_on_but_unclear(drivers: list[Driver], joint: set[str]) -> list[str]:
    """Name the model's largest columns with no clear effect: alone, in parts, or a `joint` one."""
    spoken_for = {name for driver in drivers if driver.evidence == "clear" for name in driver.sums}
    largest = sorted(drivers, key=lambda driver: -driver.size_in_model)[:NAMED]
    return [
        driver.name
        for driver in largest
        if driver.size_in_model > largest[0].size_in_model / 2
        and driver.evidence == "unclear"
        and not driver.wanders
        and driver.name not in spoken_for
        and joint.isdisjoint(driver.columns)
    ]
