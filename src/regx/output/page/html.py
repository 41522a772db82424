"""Rendering the templates. All text is escaped, and the one script is named by its hash."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from regx.output.charts import svg
from regx.output.charts.chart import UNIT, WITHIN_ROW, legend_of
from regx.output.views.base import View
from regx.output.views.findings import fix_label, severity_sentence
from regx.phrases import printable

# On a phone, a table whose rows need more characters than this becomes a card for each row.
NARROW_ROW = 35
SCRIPTS = ("tables.js", "formula.js", "what_if.js")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("regx.output"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates = files("regx.output") / "templates"
    script = "".join((templates / name).read_text(encoding="utf-8") for name in SCRIPTS)
    environment.globals.update(
        kind=lambda block: type(block).__name__,
        fix_label=fix_label,
        severity_sentence=severity_sentence,
        is_wide=_is_wide,
        svg=svg,
        legend_of=legend_of,
        unit=UNIT,
        within_row=WITHIN_ROW,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return environment


def _is_wide(table: View) -> bool:
    """Whether a row is too long for a phone. A header wraps, so only its longest word counts."""
    columns = zip(table.headers, zip(*table.rows, strict=True), strict=True)
    widths = (max(map(len, (*header.split(), *cells))) + 2 for header, cells in columns)
    return len(table.headers) > 2 and sum(widths) > NARROW_ROW
