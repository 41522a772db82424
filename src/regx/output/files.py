"""Every file that a result becomes, by its path under the output folder."""

import json
import shlex
from pathlib import Path
from typing import Any

from regx.output.csv import csv_bytes
from regx.output.figures import draw
from regx.result import Result


def json_text(document: Any) -> str:
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def files_of(result: Result, out: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for part in (*result.parts.values(), result):
        own = {
            "summary.json": json_text(part.summary).encode(),
            "config.yaml": part.config.encode(),
        }
        own |= {f"{name}.csv": csv_bytes(table) for name, table in part.tables.items()}
        own |= {f"{name}.png": image for name, image in draw(part.outcome).items()}
        if part.command == "cv" and part.model is not None:
            own["model.json"] = json_text(part.model.to_dict()).encode()
        files |= {f"{part.command}/{name}": content for name, content in own.items()}
    if result.command == "report":
        from regx.output.markdown import markdown_page
        from regx.output.page.report import report_page

        command = _reproducing_command(result, out)
        files["report.html"] = report_page(result.outcome, result.rerun, command).encode()
        files["report.md"] = markdown_page(result, command).encode()
    return files


def _reproducing_command(result: Result, out: Path) -> str:
    """A data frame has no path, so the command leaves a place for its file."""
    data = result.outcome.overview.config.data
    words = ["regx", "report", str(out / "report/config.yaml"), "--out", str(out)]
    return shlex.join(words + ([] if data.path or data.builtin else ["--data", "TABLE"]))
