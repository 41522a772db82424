"""The docs' examples run, and the docs cover the interface."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main

from regx.cli.app import app
from regx.config import Config, ModelConfig

from support import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page):
    return re.findall(
        r"^```(sh|yaml|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_examples_on_a_page_run_in_order(cli, page):
    for table in DOCS.glob("*.csv"):
        shutil.copy(table, ".")
    for language, text in blocks(page):
        if language == "yaml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        elif language == "python":
            exec(text, {})
        for line in text.splitlines() if language == "sh" else []:
            program, *arguments = shlex.split(line)
            outcome = cli(*arguments)
            assert (program, outcome.code) == ("regx", 0), outcome


def test_the_readme_shows_what_the_demo_prints(cli):
    shown = re.search(r"<!-- demo -->\n```text\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1]
    printed = cli("report", ROOT / "configs/retail.yaml").out
    assert " ".join(shown.split()) in " ".join(printed.split())


def test_every_command_and_flag_is_documented():
    text = (DOCS / "commands.md").read_text()
    for name, command in typer.main.get_command(app).commands.items():
        assert f"`regx {name} " in text
        flags = [flag for option in command.params for flag in option.opts if flag.startswith("-")]
        assert [flag for flag in flags if not re.search(f"`{flag}[` ]", text)] == []


def test_every_config_key_is_documented():
    keys = [f".{key}`" for key in ModelConfig.model_fields]
    for section, field in Config.model_fields.items():
        inner = getattr(field.annotation, "model_fields", ())
        keys += [f"`{section}.{key}`" for key in inner] or [f"`{section}`"]
    assert [key for key in keys if key not in (DOCS / "config.md").read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
