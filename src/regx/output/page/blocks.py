"""What a page is made of. `templates/blocks.html` has a macro for each kind."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from regx.output.page.charts import BarChart, Plot
from regx.output.views.base import View
from regx.result import Finding

# A longer table is cut here, and names the file that has the rest.
MOST_ROWS = 5_000
PRINTED_ROWS = 100


class Figure(NamedTuple):
    title: str
    # Its point, for this table.
    sentences: list[str]
    chart: Plot | BarChart
    # How to read it.
    note: str = ""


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
    """Side by side, where there is room."""

    blocks: list[Figure]


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: list["Block"]

    @property
    def is_long(self) -> bool:
        """Whether it stays folded in print, unless the reader has opened it."""
        return any(isinstance(own, View) and len(own.rows) > PRINTED_ROWS for own in self.blocks)


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: list["Block"]


Block: TypeAlias = str | View | Figure | Picture | FindingCard | Definitions | Grid | Folded


def folded(table: View, *before: str) -> list[Block]:
    """A table under its title, if it has any rows."""
    return [Folded(table.title, [*before, replace(table, title="")])] if table.rows else []
