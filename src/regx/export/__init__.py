"""A saved model as SQL, as a Python module or as a workbook, all from one `Formula`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from regx.errors import RegxError
from regx.export.formula import model_formula
from regx.export.languages.python import python_text
from regx.export.languages.sql import sql_text
from regx.model.schema import SavedModel
from regx.output.folder import write_new


def export_model(
    model: SavedModel,
    path: Path,
    dialect: str | None,
    table: str | None,
    times: Sequence[Any],
    given: Any,
) -> None:
    """Write the model in the language of the path's extension: whole, or not at all."""
    extension = path.suffix.lower()
    if extension not in (".sql", ".py", ".xlsx"):
        raise RegxError(
            f"{path}: regx cannot export to that.", "end the name in .sql, .py or .xlsx."
        )
    if extension != ".sql" and (dialect is not None or table is not None):
        raise RegxError(f"{path}: a dialect and a table are only for SQL.", "leave them out.")
    formula = model_formula(model, times, given, for_reading=extension == ".xlsx")
    if extension == ".sql":
        content = sql_text(
            formula, dialect or "sqlite", "input" if table is None else table
        ).encode()
    elif extension == ".py":
        content = python_text(formula).encode()
    else:
        # Imported here, since openpyxl is slow to load.
        from regx.export.languages.workbook import workbook_bytes

        content = workbook_bytes(formula)
    write_new(path, [content])
