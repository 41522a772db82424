"""The section on an additive model's terms of several columns: a few pictures, and a table."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from regx.output.figures.common import fitted_scale
from regx.output.figures.interactions import MOST_HIGHER, Interaction
from regx.output.page.blocks import Block, Figure, Folded, Grid, Multiples, Section, folded
from regx.output.page.drivers import effect_axis
from regx.output.views.base import View, view
from regx.phrases import count, listing, number, percentage

if TYPE_CHECKING:
    from regx.experiments.cv.shapes import Shape
    from regx.experiments.report.outcome import ReportOutcome
    from regx.targets.units import TargetUnits

# Of the terms that take one panel, so many are drawn.
MOST_SINGLE = 6
# So many of each sort of picture are in view, and the others are folded.
OPEN_SINGLE = 2
OPEN_HIGHER = 1


def interactions_section(report: ReportOutcome) -> Iterator[Section]:
    """Yield the section, if the chosen model has a term of several columns."""
    cv = report.cv
    shapes = cv.interactions
    if not shapes:
        return
    single = [shape for shape in shapes if len(shape.axes) <= 2][:MOST_SINGLE]
    higher = [shape for shape in shapes if len(shape.axes) > 2][:MOST_HIGHER]
    on_orders = [
        "The chosen model's fit is a sum of terms.",
        *cv.orders_sentences(),
        "Each share is what tables of fewer of its columns could not reproduce, estimated on the "
        "training rows.",
    ]
    if cv.model.refitted:
        on_orders.append("The saved model is refitted on all the rows, and so may differ.")
    on_pictures = [
        "A term such as a*b is a table of values for a and b, and not their product.",
        "A picture shows what one term adds to all the others, which is not a column's whole "
        "effect. Where columns go together, a term can also hold part of what each does alone. "
        "Nothing is drawn where no training rows lie.",
    ]
    if len(single) + len(higher) < len(shapes):
        on_pictures.append(
            f"Of {count(len(shapes), 'term')} of several columns, {len(single) + len(higher)} are "
            "drawn, the largest of each sort; cv/shapes.csv lists all."
        )
    blocks: list[Block] = [" ".join(on_orders), " ".join(on_pictures)]
    blocks += _pictures(single[:OPEN_SINGLE] + higher[:OPEN_HIGHER], report.units)
    if more := single[OPEN_SINGLE:] + higher[OPEN_HIGHER:]:
        title = f"Pictures of {count(len(more), 'more term')}"
        blocks.append(Folded(title, _pictures(more, report.units)))
    blocks += folded(_terms_view(report))
    yield Section("interactions", "Columns that act together", blocks)


def _pictures(shapes: list[Shape], units: TargetUnits) -> list[Block]:
    """Return a grid of the terms that take one panel, and then small multiples of the others."""
    figures = []
    multiples: list[Block] = []
    for shape in shapes:
        term = Interaction.of(shape)
        odds = f"the odds of {shape.outcome}" if shape.outcome else None
        y_title = f"change in {odds or units.outcome}"
        sentences = _sentences(term, units, odds or "the prediction")
        if len(shape.axes) <= 2:
            (panel,) = term.panels(effect_axis(y_title, units))
            figures.append(Figure(term.name, sentences, panel, _note(term)))
        else:
            panels = term.panels(effect_axis("", units))
            multiples.append(Multiples(term.name, sentences, y_title, panels, _note(term)))
    return [Grid(figures), *multiples] if figures else multiples


def _sentences(term: Interaction, units: TargetUnits, subject: str) -> list[str]:
    places, effect = term.weightiest_point()
    if not effect:
        return []
    verb = "raises" if effect > 0 else "lowers"
    return [
        f"Of the points drawn, it matters most where {listing(places)}: there it {verb} {subject} "
        f"({units.brief(effect)})."
    ]


def _note(term: Interaction) -> str:
    """Say how to read a term's picture, and which of its levels are left out."""
    names = [axis.column for axis in term.axes]
    if len(names) == 1:
        return "The model works this number out from the two columns, and gives it a curve."
    note = f"Each colour is a value of {names[1]}"
    note += f", and each panel one of {listing(names[2:])}." if names[2:] else "."
    cut = term.cut_columns
    return f"{note} Only a few levels of {listing(cut)} are drawn." if cut else note


def _terms_view(report: ReportOutcome) -> View:
    in_percent = report.overview.target.has_percentages
    columns: dict[str, Callable[[Shape], str]] = {
        "term": lambda shape: shape.term,
        "largest for class": lambda shape: shape.outcome,
        "columns": lambda shape: str(len(shape.columns)),
        "size": lambda shape: (
            percentage(math.expm1(shape.spread)) if in_percent else number(shape.spread, 2)
        ),
    }
    unit = "as a percentage change" if in_percent else f"in {fitted_scale(report)}"
    note = (
        f"A size is the standard deviation of the term over the training rows, {unit}. It "
        "includes any part that the term's columns could give singly."
    )
    title = "The terms of several columns, by size"
    return view(title, report.cv.interactions, columns, note, left=2, rest="cv/coefficients.csv")
