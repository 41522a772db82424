"""Views of the rows and columns that went in."""

from collections import defaultdict
from typing import Any

from regx.outcome import Outcome, RowCounts
from regx.output.views.base import View, as_text, cell, view
from regx.phrases import count, listing
from regx.result import records


def columns_view(outcome: Outcome, most: int) -> View:
    """Tabulate what was done to each column. Over `most` columns, like ones share a row."""
    rows = records(outcome.tables["columns"])
    if len(rows) > most:
        rows = _merge_alike(rows)
    columns = {
        **as_text("column", "role", "treatment"),
        "missing": cell("missing", lambda amount: f"{amount:,.0f}" if amount else ""),
    }
    return view("Columns", rows, columns, left=3, most=max(most, 100), rest="report/columns.csv")


def _merge_alike(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Merge the rows of columns that have the same role and treatment, listing their names."""
    alike: dict[tuple[str, str, str], list[dict[str, Any]]] = defaultdict(list)
    for row in rows:
        # A column with missing values keeps a row of its own, to show how many.
        apart = row["column"] if row["missing"] else ""
        alike[row["role"], row["treatment"], apart].append(row)
    return [
        same[0] | {"column": listing([row["column"] for row in same], 12)}
        for same in alike.values()
    ]


def rows_sentence(rows: RowCounts) -> str:
    text = f"{count(rows.read, 'row')}: {rows.train:,} to train, {rows.test:,} held out"
    left_out = rows.read - rows.train - rows.test
    return f"{text}, {left_out:,} left out" if left_out else text
