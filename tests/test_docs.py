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
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def blocks(page):
    """`console` is a command after a dollar sign, and what it prints. `...` stands for a gap."""
    pattern = r"^```(sh|console|yaml|python)\n(.*?)^```"
    return re.findall(pattern, page.read_text(), re.DOTALL | re.MULTILINE)


def run(cli, line):
    program, *arguments = shlex.split(line)
    outcome = cli(*arguments)
    assert (program, outcome.code) == ("regx", 0), outcome
    return " ".join(outcome.out.split())


@pytest.mark.usefixtures("empty_pictures")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_examples_on_a_page_run_in_order_and_print_what_it_shows(cli, page):
    for table in DOCS.glob("*.csv"):
        shutil.copy(table, ".")
    for language, text in blocks(page):
        if language == "yaml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "console":
            command, _, shown = text.removeprefix("$ ").partition("\n")
            printed = run(cli, command)
            for piece in shown.split("..."):
                assert " ".join(piece.split()) in printed
        else:
            for line in text.splitlines():
                run(cli, line)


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
