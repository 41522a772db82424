"""What a page is made of. `templates/blocks.html` has a macro for each kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from regx.output.charts.chart import Panel
from regx.output.charts.marks import Mark
from regx.output.views.base import View
from regx.result import Finding

# A longer table is cut here, and names the file that has the rest.
MOST_ROWS = 5_000


class Figure(NamedTuple):
    """One panel of a chart, under a title and sentences that take the place of the panel's own."""

    title: str
    # What it shows of this table.
    sentences: list[str]
    panel: Panel
    # How to read it.
    note: str = ""


class Multiples(NamedTuple):
    """Small panels, each under its own title, with one legend."""

    title: str
    sentences: list[str]
    y_title: str
    panels: list[Panel]
    note: str

    @property
    def marks(self) -> list[Mark]:
        return [mark for panel in self.panels for mark in panel.marks]


class Picture(NamedTuple):
    """A PNG, in base 64."""

    title: str
    data: str


class FindingCard(NamedTuple):
    finding: Finding
    command: str | None


class WhatIf(NamedTuple):
    """The panel in which a reader changes a row. `data` is gzipped JSON, in base 64."""

    data: str


class Definitions(NamedTuple):
    terms: dict[str, str]


@dataclass(frozen=True)
class Grid:
    """Figures or small tables side by side, where there is room."""

    blocks: Sequence[Figure | View]


@dataclass(frozen=True)
class Folded:
    """Blocks that are hidden, in print too, until the reader opens their title."""

    title: str
    blocks: list["Block"]


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: list["Block"]


Block: TypeAlias = (
    str | View | Figure | Multiples | Picture | FindingCard | WhatIf | Definitions | Grid | Folded
)


def folded(table: View, *before: str) -> list[Block]:
    """A collapsed block of the paragraphs `before` and then the table; none for an empty table."""
    return [Folded(table.title, [*before, replace(table, title="")])] if table.rows else []
