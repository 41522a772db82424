"""The report in Chromium: users' text stays text, labels can be read, and the panel is right."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import regx

from in_browser import (
    FLAWS,
    assert_shows_what_predict_gives,
    flaws_in,
    opened,
    serious_barriers,
    typed_row,
)
from support import ROOT, correlated_data, real_table, write_csv

pytestmark = pytest.mark.usefixtures("empty_pictures")
NAMES = [
    "no",
    "010",
    "=SUM(A1)",
    "<script>alert(1)</script>",
    "[kg]",
    "_id",
    "cost $ per $",
    "a|b",
    "价格",
    "long" * 40,
]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    x, y = correlated_data(300, len(NAMES), seed=0, informative=10)
    level = np.array(['<img src="x.png">', "plain"])[np.arange(300) % 2]
    columns = dict(zip(NAMES, x.T, strict=True)) | {"<b>kind": level, "twin": x[:, 3]}
    table = write_csv(folder / "t.csv", **columns, **{"</title><i>y": y + 3 * (level == "plain")})
    return folder, regx.run("report", table, {"data.target": "</title><i>y"}, out=folder)


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """A report with a map, marks, an interaction, a number of few values and many levels."""
    rng = np.random.default_rng(0)
    lat, lon, size = rng.uniform([[50], [4], [400]], [[52], [7], [12_000]], (3, 1500)).round(3)
    rooms = rng.integers(1, 6, 1500)
    agent = rng.choice([f"agent {k}" for k in range(12)], 1500)
    has_pool = rng.random(1500) < 0.4
    fit = 2 * np.sin(3 * lat) * np.cos(2 * lon) + has_pool * (size - 6000) / 1200 + (rooms == 2)
    columns = {"lat": lat, "lon": lon, "size": size, "rooms": rooms, "agent": agent}
    sold = rng.random(1500) < expit(fit + 2 * (agent == "agent 3") - 1.5)
    table = pd.DataFrame(columns | {"pool": np.where(has_pool, "yes", "no"), "sold": sold})
    settings = {"data.target": "sold", "models": "additive", "cv.folds": 2, "stability.pairs": 2}
    folder = tmp_path_factory.mktemp("homes")
    return folder, regx.run("report", table, settings | {"stability.shuffles": 0}, out=folder)


def test_names_stay_text_in_markdown(hostile):
    folder, _ = hostile
    markdown = (folder / "report.md").read_text()
    assert r"\</title\>\<i\>y" in markdown
    assert not re.search(r"(?<!\\)<", markdown)


@pytest.mark.parametrize(
    ("width", "media", "scripts"), [(360, "screen", True), (700, "print", False)]
)
def test_the_page_is_inert_offline_and_whole(hostile, browser, width, media, scripts):
    requests, complaints = [], []
    with opened(browser, hostile[0], width, media, java_script_enabled=scripts) as page:
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.reload()
        page.wait_for_selector(".answer p" if scripts else "header")
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        sections = page.eval_on_selector_all("section", "all => all.map(s => '#' + s.id)")
        assert page.eval_on_selector_all("nav a", "all => all.map(a => a.hash)") == sections
        assert (page.locator("script").count(), page.locator("i, img").count()) == (1, 0)
        assert all(name in page.inner_text("body") for name in NAMES)
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert complaints == []


@pytest.mark.parametrize("report", ["hostile", "homes"])
def test_no_label_is_cut_or_overprinted(report, browser, request):
    assert flaws_in(browser, request.getfixturevalue(report)[0]) == []


def test_a_label_that_is_overprinted_would_be_found(homes, browser):
    with opened(browser, homes[0]) as page:
        page.add_style_tag(
            content=".ticks span { left: 50% !important; max-width: 1ch !important }"
        )
        assert {flaw.partition(":")[0] for flaw in page.evaluate(FLAWS)} == {"overlap", "cut"}


def test_axe_finds_no_serious_barrier(homes, browser):
    assert serious_barriers(browser, homes[0]) == []


def test_the_panel_follows_what_is_typed_or_picked_and_keeps_text_as_text(hostile, browser):
    folder, result = hostile
    table = pd.read_csv(folder / "t.csv")
    with opened(browser, folder) as page:
        picker = page.get_by_label("Start from a row")
        picker.select_option(index=3)
        line = int(picker.input_value().split()[1])
        for name, cell in typed_row(page).items():
            expected = table[name][line - 2]
            assert cell == expected if name == "<b>kind" else float(cell) == pytest.approx(expected)
        assert_shows_what_predict_gives(page, result.model)
        before = page.inner_text(".answer")

        page.get_by_role("combobox", name="<b>kind").select_option('<img src="x.png">')
        page.get_by_role("textbox", name="=SUM(A1)").fill("25")
        page.get_by_role("textbox", name="[kg]").fill("")
        assert page.inner_text(".answer") != before
        assert_shows_what_predict_gives(page, result.model)
        assert re.search("beyond the rows.*|blank: taken as missing", page.inner_text(".what-if"))

        page.get_by_role("textbox", name="[kg]").fill("<img src=x onerror=alert(1)>")
        refusal = "[kg] is not a plain number: <img src=x onerror=alert(1)>"
        assert (page.inner_text(".answer"), page.locator("img").count()) == (refusal, 0)


def test_a_long_table_can_be_sorted_and_filtered(hostile, browser):
    with opened(browser, hostile[0]) as page:
        part = page.locator("details", has=page.get_by_text("Every column's effect", exact=True))
        part.get_by_role("button", name="effect", exact=True).click()
        effects = list(map(float, part.locator("td:nth-child(4)").all_inner_texts()))
        assert effects == sorted(effects)
        assert effects[0] < 0 < effects[-1]
        part.get_by_role("searchbox").fill("[KG")
        assert part.locator("tbody tr:visible td:first-child").all_inner_texts() == ["[kg]"]

        part.get_by_role("searchbox").fill("")
        evidence = part.locator("tbody tr:visible td:nth-child(3)")
        evidence.last.evaluate("cell => cell.textContent = 'unclear'")
        part.get_by_role("searchbox").fill("clear")
        assert set(evidence.all_inner_texts()) == {"clear"}


def test_a_filter_takes_two_words_and_keeps_the_baseline(homes, browser):
    with opened(browser, homes[0]) as page:
        part = page.locator("details", has=page.get_by_text("Every level's effect", exact=True))
        part.get_by_role("searchbox").fill("2 rooms")
        rows = part.locator("tbody tr:visible").all_inner_texts()
        assert all(row.startswith("rooms") for row in rows)
        assert sum("baseline" in row for row in rows) == 1
        assert any(row.startswith("rooms\t2\t") for row in rows)


# By name: a real table, and its settings.
REAL = {
    "ames": ("ames.csv", {"target": "SalePrice"}),
    "california": ("california_housing.csv", {"target": "MedHouseVal"}),
    "churn": ("churn.csv", {"target": "churn"}),
    "car_claims": (
        "car_claims.csv",
        {"target": "numclaims", "exposure": "exposure", "drop": ["claimcst0", "clm"]},
    ),
    "glass": ("glass.csv", {"target": "type"}),
    "flchain": ("flchain.csv", {"target": "futime", "event": "death", "drop": ["chapter"]}),
    "txhousing": ("dated/txhousing.csv", {"target": "y"}),
    "app_reviews": ("text/app_reviews.csv", {"target": "positive"}),
}


@pytest.mark.pages
@pytest.mark.parametrize("name", ["retail", *REAL])
def test_a_real_tables_default_page_is_small_legible_accessible_and_right(name, browser, tmp_path):
    source, settings = ROOT / "configs/retail.yaml", {}
    if name in REAL:
        source = real_table(REAL[name][0])
        settings = {f"data.{key}": value for key, value in REAL[name][1].items()}
    model = regx.run("report", source, settings, out=tmp_path).model
    assert (tmp_path / "report.html").stat().st_size < 3_000_000
    assert flaws_in(browser, tmp_path) == []
    assert serious_barriers(browser, tmp_path) == []
    with opened(browser, tmp_path) as page:
        for text in page.locator("textarea").all():
            text.fill("I love it, though it crashed twice: see www.example.com")
        assert_shows_what_predict_gives(page, model)
        for k in range(1, page.locator(".what-if > div > label option").count()):
            page.get_by_label("Start from a row").select_option(index=k)
            assert_shows_what_predict_gives(page, model)
        page.reload()
        page.emulate_media(media="print")
        margin = dict.fromkeys(("top", "bottom", "left", "right"), "1cm")
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4", margin=margin))) <= 10
