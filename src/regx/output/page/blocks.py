"""What a page is made of. `templates/blocks.html` has a macro for each kind."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from regx.output.charts.chart import Panel
from regx.output.charts.marks import Mark
from regx.output.views.base import View
from regx.result import Finding

# A longer table is cut here, and names the file that has the rest.
MOST_ROWS = 5_000
PRINTED_ROWS = 100


class Figure(NamedTuple):
    """One panel of a chart, under a title and sentences that take the place of the panel's own."""

    title: str
    # What it shows of this table.
    sentences: list[str]
    panel: Panel
    # How to read it.
    note: str = ""
    # Whether it takes a whole row of its grid.
    is_wide: bool = False


class Multiples(NamedTuple):
    """Small panels, each under its own title, with one legend."""

    title: str
    sentences: list[str]
    y_title: str
    panels: list[Panel]
    note: str
    # Whether each panel needs the width of a figure.
    is_wide: bool = False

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


class Definitions(NamedTuple):
    terms: dict[str, str]


@dataclass(frozen=True)
class Grid:
    """Figures side by side, where there is room."""

    blocks: list[Figure]


@dataclass(frozen=True)
class Folded:
    """Blocks that are hidden until the reader opens their title."""

    title: str
    blocks: list["Block"]

    @property
    def is_long(self) -> bool:
        """Whether it stays folded in print, unless the reader has opened it."""
        return any(
            isinstance(block, View) and len(block.rows) > PRINTED_ROWS for block in self.blocks
        )


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: list["Block"]


Block: TypeAlias = (
    str | View | Figure | Multiples | Picture | FindingCard | Definitions | Grid | Folded
)


def folded(table: View, *before: str) -> list[Block]:
    """A collapsed block of the paragraphs `before` and then the table; none for an empty table."""
    return [Folded(table.title, [*before, replace(table, title="")])] if table.rows else []
