"""Views of the rows and columns that went in."""

from collections import defaultdict
from typing import Any

from regx.outcome import Outcome, RowCounts
from regx.output.views.base import View, cell, view
from regx.phrases import count, listing
from regx.result import records


def columns_view(outcome: Outcome, most: int) -> View:
    """Columns that were treated alike share a row when there are too many to list."""
    rows = records(outcome.tables["columns"])
    if len(rows) > most:
        alike: dict[tuple[str, str, str], list[dict[str, Any]]] = defaultdict(list)
        for row in rows:
            # A column with gaps keeps a row of its own, for their count.
            alike[row["role"], row["treatment"], row["column"] if row["missing"] else ""].append(
                row
            )
        rows = [
            same[0] | {"column": listing([r["column"] for r in same], 12)}
            if len(same) > 1
            else same[0]
            for same in alike.values()
        ]
    columns = {
        "column": cell("column", str),
        "role": cell("role", str),
        "treatment": cell("treatment", str),
        "missing": cell("missing", lambda amount: f"{amount:,.0f}" if amount else ""),
    }
    return view("Columns", rows, columns, left=3, most=max(most, 100), rest="report/columns.csv")


def rows_sentence(rows: RowCounts) -> str:
    text = f"{count(rows.read, 'row')}: {rows.train:,} to train, {rows.test:,} held out"
    left_out = rows.read - rows.train - rows.test
    return text + (f", {left_out:,} left out" if left_out else "")
