"""What a browser shows of a report: its labels, its accessibility and its "what if" panel."""

import json
import os
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regx.export.panel import panel_model

from support import ROOT

AXE = Path(os.environ.get("REGX_TEST_AXE", ROOT / ".axe/node_modules/axe-core/axe.min.js"))
# The width and the medium of a desktop, a phone and a sheet of A4.
VIEWS = [(1280, "screen"), (360, "screen"), (718, "print")]

# Text that lies outside the window, is under 11 px, is cut short, or is written over other text.
FLAWS = """() => {
    const flaws = [], boxes = [];
    const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        const text = texts.currentNode.data.trim(), parent = texts.currentNode.parentElement;
        if (!text || !parent.checkVisibility() || parent.closest("option")) continue;
        if (parseFloat(getComputedStyle(parent).fontSize) < 11) flaws.push(`small: ${text}`);
        const isCut = getComputedStyle(parent).overflow == "hidden";
        if (isCut && parent.scrollWidth > parent.clientWidth) flaws.push(`cut: ${text}`);
        const range = document.createRange();
        range.selectNodeContents(texts.currentNode);
        for (const box of range.getClientRects()) {
            if (box.left < 0 || box.right > innerWidth) flaws.push(`outside: ${text}`);
            if (parent.closest("figure")) boxes.push({box, text, parent});
        }
    }
    boxes.sort((a, b) => a.box.top - b.box.top);
    boxes.forEach((a, k) => {
        // A line's box has about two pixels to spare above its letters, and two below.
        for (let m = k + 1; m < boxes.length && boxes[m].box.top < a.box.bottom - 4; m++) {
            const b = boxes[m];
            const shared = Math.min(a.box.right, b.box.right) - Math.max(a.box.left, b.box.left);
            if (a.parent != b.parent && shared > 0.5) flaws.push(`overlap: ${a.text} | ${b.text}`);
        }
    });
    for (const axis of document.querySelectorAll(".ticks, .frame")) {
        const labels = [...axis.querySelectorAll(":scope > span")].map(tick => tick.textContent);
        const all = labels.join(" ");
        const mixesCommas = /\\d,\\d/.test(all) && /(^|[^.\\d])\\d{4}/.test(all);
        if (labels.length == 1 || /e\\+\\d/.test(all) || mixesCommas) flaws.push(`axis: ${all}`);
    }
    if (document.documentElement.scrollWidth > innerWidth) flaws.push("the page is too wide");
    return flaws;
}"""


def opened(browser, folder, width=1280, media="screen", **options):
    """Return a tab with the folder's report in it, and every folded part open."""
    page = browser.new_page(viewport={"width": width, "height": 740}, offline=True, **options)
    page.emulate_media(media=media)
    page.goto((folder / "report.html").as_uri())
    if options.get("java_script_enabled", True):
        page.wait_for_selector(".answer p", state="attached")
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    return page


def flaws_in(browser, folder):
    flaws = []
    for width, media in VIEWS:
        with opened(browser, folder, width, media) as page:
            flaws += [f"{width} px: {flaw}" for flaw in page.evaluate(FLAWS)]
    return flaws


def serious_barriers(browser, folder):
    """Return axe-core's serious and critical findings, on a desktop and on a phone."""
    if not AXE.exists():
        pytest.skip("axe-core is not installed: run make test")
    barriers = []
    for width, _ in VIEWS[:2]:
        with opened(browser, folder, width) as page:
            page.evaluate(AXE.read_text())
            violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        serious = (rule for rule in violations if rule["impact"] in ("serious", "critical"))
        barriers += [(width, rule["id"], rule["nodes"][0]["html"]) for rule in serious]
    return barriers


def typed_row(page):
    """Return the cells that the panel's fields hold, by column."""
    labels = "all => all.map(label => [label.firstChild.textContent, label.children[1].value])"
    return dict(page.eval_on_selector_all(".what-if .fields label", labels))


def assert_shows_what_predict_gives(page, model):
    """The panel's numbers and reasons are `predict`'s, for the row that its fields hold."""
    values = "all => all.map(number => [number.dataset.key, number.dataset.value])"
    shown = dict(page.eval_on_selector_all(".answer [data-key]", values))
    times = [key.removeprefix("survival=") for key in shown if key.startswith("survival=")]
    row = pd.DataFrame([typed_row(page)], dtype=object)
    scored = model.predict(row, explain=True, times=times).tables["predictions"]
    assert {"prediction", "low", "high"} & scored.keys() <= shown.keys()
    for key, text in shown.items():
        (expected,) = scored[key]
        is_word = isinstance(expected, str)
        assert text == expected if is_word else float(text) == pytest.approx(expected, rel=1e-9)
    cells = "all => all.map(row => [row.cells[0].textContent, Number(row.cells[1].dataset.value)])"
    _assert_same_reasons(dict(page.eval_on_selector_all(".answer .reason", cells)), scored, 0)


def _assert_same_reasons(reasons, scored, row):
    largest = sorted(filter(None, reasons.values()), key=abs, reverse=True)[:3]
    listed = [rank for rank in (1, 2, 3) if scored[f"reason_{rank}"][row]]
    sizes = [scored[f"contribution_{rank}"][row] for rank in listed]
    noise = 1e-9 * abs(scored["baseline"][row])
    assert np.abs(largest[: len(sizes)]) == pytest.approx(np.abs(sizes), rel=1e-7, abs=noise)
    for rank, size in zip(listed, sizes, strict=True):
        # `predict` adds a date's value, or a text's strongest words, to the name.
        text = scored[f"reason_{rank}"][row]
        name = max((name for name in reasons if text.startswith(name)), key=len)
        assert reasons[name] == pytest.approx(size, rel=1e-7, abs=noise)


def assert_script_scores_as_predict(browser, model, rows, times=()):
    """The page's script gives each row all of `predict`'s numbers, and its reasons."""
    script = (files("regx.output") / "templates/formula.js").read_text()
    cells = rows.astype(object).where(rows.notna(), "").astype(str).to_dict("records")
    score = """([model, rows]) => JSON.parse(rows).map(row => {
        const {outputs, reasons} = scoreRow(JSON.parse(model), new Map(row));
        return [[...outputs], [...reasons]];
    })"""
    arguments = panel_model(model.saved, times), [list(row.items()) for row in cells]
    with browser.new_page() as page:
        page.add_script_tag(content=script)
        by_row = page.evaluate(score, list(map(json.dumps, arguments)))
    scored = model.predict(rows, explain=True, times=times).tables["predictions"]
    outputs = pd.DataFrame([dict(outputs) for outputs, _ in by_row])
    prefixes = ("prediction", "probability", "survival", "decision", "low", "high", "baseline")
    for name in (name for name in scored if name.startswith(prefixes)):
        if scored[name].dtype == object:
            assert outputs[name].fillna("").tolist() == scored[name].tolist()
        else:
            noise = 1e-10 * np.nanmedian(np.abs(scored[name]))
            shown = outputs[name].astype(float)
            np.testing.assert_allclose(shown, scored[name], 1e-9, noise, err_msg=name)
    for row, (_, reasons) in enumerate(by_row):
        _assert_same_reasons(dict(reasons), scored, row)
