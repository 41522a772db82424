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
        if part.model is not None:
            own["model.json"] = json_text(part.model).encode()
        files |= {f"{part.command}/{name}": content for name, content in own.items()}
    if result.command == "report":
        from regx.output.report import html_page, markdown_page

        command = shlex.join(["regx", "report", str(out / "report/config.yaml"), "--out", str(out)])
        files["report.html"] = html_page(result.outcome, files, command).encode()
        files["report.md"] = markdown_page(result.outcome, command).encode()
    return files
