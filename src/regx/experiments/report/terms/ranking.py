"""All that matters to the target, ranked by how far it moves a typical row."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from regx.experiments.effects.estimation import Effects
from regx.experiments.effects.outcome import EffectsOutcome
from regx.experiments.report.terms.columns import rank_drivers
from regx.experiments.report.terms.conditions import Splitter
from regx.experiments.report.terms.drivers import Driver, one_for_each_column, preferring_sets
from regx.experiments.report.terms.interactions import Interaction
from regx.experiments.report.terms.marks import Mark, class_marks
from regx.experiments.report.terms.on_rows import ColumnsOnRows, ModelOnRows
from regx.experiments.report.terms.places import Place, find_places
from regx.experiments.report.terms.slicing import Factor
from regx.experiments.report.terms.texts import TextUse
from regx.experiments.report.terms.together import find_interactions
from regx.experiments.stability.outcome import StabilityOutcome
from regx.experiments.study import Study
from regx.experiments.tables import from_rows
from regx.result import ResultTable

# So many of the model's largest columns with no clear effect are measured. They are ranked if they
# move a row this share as far as the largest term.
MOST_UNCLEAR = 8
LEAST_UNCLEAR_SHARE = 0.25


class Ranked(NamedTuple):
    label: str
    # Of several classes, the one whose chance it moves most.
    outcome: str
    # How far it moves a typical row, and that in words.
    movement: float
    movement_text: str
    is_clear: bool
    term: Driver | Place | Interaction | TextUse

    @property
    def is_interaction(self) -> bool:
        return isinstance(self.term, Interaction)


@dataclass(frozen=True)
class Terms:
    """What the report says of the columns. It is empty if no effects could be estimated."""

    # Every column by itself and every set of near-copies, for each class: see `rank_drivers`.
    every_driver: list[Driver] = field(default_factory=list)
    # Each column once for each class, with near-copies joined; and then once over all classes.
    by_class: list[Driver] = field(default_factory=list)
    drivers: list[Driver] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    interactions: list[Interaction] = field(default_factory=list)
    # For each class that has any, and the number of rows that they are counted on.
    marks: list[list[Mark]] = field(default_factory=list)
    sampled_rows: int = 0
    # The largest first.
    ranking: list[Ranked] = field(default_factory=list)
    # What a level has a share of.
    counted: str = "rows"

    def ranking_table(self) -> ResultTable:
        rows = (
            (ranked.label, ranked.outcome, ranked.movement, ranked.is_clear)
            for ranked in self.ranking
        )
        return from_rows(("name", "class", "moves_typical_rows", "clear"), rows)


def rank_terms(
    study: Study,
    by_outcome: Mapping[str, Effects],
    effects: EffectsOutcome,
    stability: StabilityOutcome | None,
    texts: list[TextUse],
    *,
    ties_the_mean: bool,
) -> Terms:
    """Measure and rank the saved model's terms. The `effects` come from `by_outcome`."""
    model = ModelOnRows(study, study.saved_fit)
    every_driver = rank_drivers(study, model, by_outcome, effects, stability)
    by_class = preferring_sets(every_driver)
    drivers = one_for_each_column(by_class)
    places = [place for place in find_places(model, by_outcome) if place.is_clear]
    # A place stands for its columns. Beside its words, a text's length is mostly a stand-in.
    recipe = study.dataset.reading.recipe
    unranked = {name for place in places for name in place.names}
    unranked.update(
        n for text in texts if text.strongest for n in recipe.features_from(text.column)
    )
    rankable = [driver for driver in drivers if not unranked.issuperset(driver.columns)]
    ranking = [
        *map(_of_driver, filter(_is_ranked, rankable)),
        *map(_ranked, places),
        *_of_texts(model, texts, by_outcome),
    ]
    positions = {variable.name: j for j, variable in enumerate(model.variables)}
    if not ties_the_mean:
        ranking += _leaned_on(model, rankable, positions, ranking)

    factors = [Factor(tuple(positions[name] for name in driver.columns)) for driver in drivers]
    in_order = [j for factor in factors for j in factor.columns]
    factors += (Factor(place.columns, is_place=True) for place in places)
    splitter = Splitter(study.dataset, effects.calendars)
    largest = max((ranked.movement for ranked in ranking), default=0.0)
    interactions = find_interactions(model, splitter, by_outcome, factors, largest)
    ranking += (_ranked(interaction) for interaction in interactions if interaction.is_clear)
    ranking.sort(key=lambda ranked: -ranked.movement)
    marks = class_marks(model, splitter, in_order)
    rows = len(model.sample.y)
    counted = "rows" if model.sample.weights is None else "weight"
    counted = "trials" if study.target.trials else counted
    return Terms(
        every_driver, by_class, drivers, places, interactions, marks, rows, ranking, counted
    )


def _is_ranked(driver: Driver) -> bool:
    return driver.has_evidence or driver.wanders


def _leaned_on(
    model: ModelOnRows, drivers: list[Driver], positions: Mapping[str, int], ranking: list[Ranked]
) -> list[Ranked]:
    """Return the columns with no clear effect by which the saved model still moves rows far."""
    totals = {name for driver in drivers for name in driver.sums}
    unclear = [d for d in drivers if d.in_model and not _is_ranked(d) and d.name not in totals]
    measured = []
    for driver in sorted(unclear, key=lambda driver: -driver.size_in_model)[:MOST_UNCLEAR]:
        columns = tuple(positions[name] for name in driver.columns)
        movement = ColumnsOnRows(model, columns, driver.outcome).movement()
        measured.append(_of_driver(replace(driver, movement=movement)))
    largest = max((ranked.movement for ranked in (*ranking, *measured)), default=0.0)
    return [ranked for ranked in measured if ranked.movement >= LEAST_UNCLEAR_SHARE * largest]


def _of_driver(driver: Driver) -> Ranked:
    text = driver.units.movement_text(driver.movement)
    is_clear = driver.evidence == "clear" or driver.wanders
    return Ranked(driver.label, driver.outcome, driver.movement, text, is_clear, driver)


def _ranked(term: Place | Interaction) -> Ranked:
    return Ranked(term.label, term.outcome, term.movement, term.movement_text, True, term)


def _of_texts(
    model: ModelOnRows, texts: list[TextUse], outcomes: Collection[str]
) -> Iterator[Ranked]:
    """Yield each text whose words the model uses, since they helped in cross-validation."""
    for j, text in enumerate(texts, len(model.variables)):
        if not text.strongest:
            continue
        parts = model.part(model.terms_with([j]), model.rows.x)
        parts -= model.shares @ parts
        movement, outcome = max((model.movement(parts, outcome), outcome) for outcome in outcomes)
        words = model.units(outcome).movement_text(movement)
        yield Ranked(f"the words of {text.column}", outcome, movement, words, True, text)
