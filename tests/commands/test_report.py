"""The report: what it says, and how it behaves in a browser."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import regx
from regx.engine.rows.samples import Partition
from regx.output.figures import cv, paths
from regx.result import records

from support import correlated_data, mixed_columns, run_on, write_arrays, write_csv

NAMES = [
    "no",
    "010",
    "=SUM(A1)",
    "<script>alert(1)</script>",
    "[kg]",
    "_id",
    "cost $ per $",
    "a|b",
    "long" * 40,
]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    x, y = correlated_data(300, len(NAMES), seed=0, informative=9)
    level = np.array(['<img src="x.png">', "plain"])[np.arange(300) % 2]
    columns = dict(zip(NAMES, x.T, strict=True)) | {"<b>kind": level, "twin": x[:, 3]}
    table = write_csv(folder / "t.csv", **columns, **{"</title><i>y": y + 3 * (level == "plain")})
    return folder, regx.run("report", table, {"data.target": "</title><i>y"}, out=folder)


def test_the_answer_gives_the_error_the_drivers_and_the_trust_without_claiming_cause():
    result = regx.run("report", "retail")
    answer, cv = " ".join(result.summary["answer"]), result.summary["cv"]
    assert f"off by {cv['selected']['test_mae']:.1f}" in answer
    assert f"against {cv['baselines']['mean']['test_mae']:.1f}" in answer
    assert re.search(
        r"associated with .*visits / impressions, discount .* dispatch_hours \(lower", answer
    )
    assert ("stable" in answer, "cause" in answer, len(result.summary["answer"])) == (
        True,
        False,
        5,
    )


def test_the_parts_of_a_report_are_what_the_commands_give_alone():
    report = regx.run("report", "retail")
    assert list(report.parts) == ["paths", "cv", "duplicates", "stability"]
    for command, part in report.parts.items():
        assert part.summary == regx.run(command, "retail").summary


def test_a_report_takes_the_folds_moments_once(monkeypatch):
    passes, gather = [], Partition.gather
    monkeypatch.setattr(
        Partition,
        "gather",
        lambda *given, **more: passes.append(given[2].max()) or gather(*given, **more),
    )
    regx.run("report", "retail")
    assert passes.count(4) == 1


def test_a_groups_effect_is_the_deviation_of_its_share_of_the_predictions(tmp_path):
    x, y = correlated_data(200, 4, seed=0, rho=0, informative=4)
    x[:, 1] = x[:, 0] + 0.2 * x[:, 1]
    result = run_on("report", write_arrays(tmp_path / "t.csv", x, y), models=["ridge"])
    slopes = np.array(list(result.summary["cv"]["selected"]["coefficients"].values()))
    (group,) = (row for row in records(result.tables["group_drivers"]) if "/" in row["name"])
    assert group["effect"] == pytest.approx(np.std(x[:, :2] @ slopes[:2]))


def test_a_column_with_a_slash_in_its_name_is_not_called_a_group(tmp_path):
    columns = mixed_columns()
    columns["make / model"] = columns.pop("town")
    answer = " ".join(run_on("report", write_csv(tmp_path / "t.csv", **columns)).summary["answer"])
    assert "make / model" in answer
    assert "the group" not in answer


def test_a_report_never_shows_an_earlier_runs_results(cli, tmp_path):
    x, y = correlated_data(100, 3, seed=0)
    write_csv(tmp_path / "t.csv", first=x[:, 0], twin=x[:, 0], y=y)
    cli("report", "t.csv", "--target", "y")
    write_csv(tmp_path / "t.csv", second=x[:, 1], y=y)
    cli("report", "t.csv", "--target", "y", "--set", "features.keep=second")
    page = Path("outputs/t/report.html").read_text()
    assert (">second<" in page, ">twin<" in page, "stability was not run" in page) == (
        True,
        False,
        True,
    )
    assert "How often each group" not in page


def test_the_page_stays_short_with_thousands_of_features(tmp_path):
    table = write_arrays(tmp_path / "t.csv", *correlated_data(40, 4000, seed=0, rho=0.9))
    settings = {
        "data.target": "y",
        "stability.pairs": 3,
        "stability.shuffles": 1,
        "cv.nested": False,
    }
    settings["models"] = {
        "ridge": {"alphas": [10, 100]},
        "lasso": {"alphas": {"count": 5, "ratio": 0.1}},
    }
    regx.run("report", table, settings, out=tmp_path)
    assert (tmp_path / "report.html").read_text().count("<tr>") < 80
    assert len((tmp_path / "report.md").read_text().splitlines()) < 45


def test_names_stay_text_in_markdown_and_figures(hostile):
    folder, result = hostile
    markdown = (folder / "report.md").read_text()
    assert r"\</title\>\<i\>y" in markdown
    assert not re.search(r"(?<!\\)<", markdown)
    drawn = [*paths.figures(result.outcome.paths), *cv.figures(result.outcome.cv)]
    texts = {
        text.get_text()
        for _, figure in drawn
        for axes in figure.axes
        for text in (*axes.texts, *axes.get_yticklabels())
    }
    assert {"_id", "cost $ per $", "[kg]", "010"} <= texts


def test_in_a_browser_the_page_is_inert_offline_and_fits_a_phone(hostile):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    address, requests, complaints = (hostile[0] / "report.html").as_uri(), [], []
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        sections = page.eval_on_selector_all("section", "all => all.map(s => s.id)")
        assert sections == [
            "answer",
            "findings",
            "drivers",
            "accuracy",
            "stability",
            "columns",
            "record",
        ]
        widths = page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth)")
        assert len(widths) == 5
        assert all(widths)
        assert page.locator("script, i").count() == 0
        assert all(name in page.inner_text("body") for name in NAMES)
    assert ([url for url in requests if not url.startswith("data:")], complaints) == ([address], [])


def test_the_answer_gives_no_direction_within_a_product_and_no_stability_to_a_kept_feature(
    tmp_path,
):
    rng = np.random.default_rng(0)
    x, z, a = rng.standard_normal(300), rng.uniform(5, 10, 300), rng.standard_normal(300)
    table = write_csv(
        tmp_path / "t.csv", x=x, z=z, a=a, y=x * z - 3 * x + 2 * a + rng.normal(0, 0.5, 300)
    )
    answer = run_on("report", table, features={"interactions": [["x", "z"]], "keep": "a"}).summary[
        "answer"
    ]
    assert "x (lower" not in answer[2]
    assert "a (higher" in answer[2]
    assert answer[3].endswith("a went untested, as pairs and kept features do.")
