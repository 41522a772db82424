"""The report: what it says, and how it behaves in a browser."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regx
from regx.engine.rows.samples import Partition
from regx.experiments.report import parts as report_parts
from regx.result import records

from support import correlated_data, kinds, mixed_columns, run_on, write_arrays, write_csv

QUICK = {"models": ["ridge", "lasso"], "stability.pairs": 5}


def test_the_answer_gives_a_verdict_the_error_and_the_effects_without_claiming_cause():
    summary = regx.run("report", "retail").summary
    answer, cv = " ".join(summary["answer"]), summary["cv"]
    assert (summary["verdict"], summary["answer"][0]) == ("usable", "This model can be used.")
    assert f"A typical value of orders is {summary['typical']:.0f}." in answer
    assert f"off by {cv['selected']['test_mae']:.1f}" in answer
    assert f"against {cv['baselines']['mean']['test_mae']:.1f}" in answer
    assert re.search(r"visits, with impressions .* discount .* dispatch_hours .* lower", answer)
    assert "cause" not in answer


@pytest.mark.parametrize(("strength", "verdict"), [(0, "no_signal"), (0.3, "rough"), (3, "usable")])
def test_the_verdict_follows_the_signal(tmp_path, strength, verdict):
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    table = write_csv(tmp_path / "t.csv", x=x, y=strength * x + noise)
    assert run_on("report", table, holdout__size=0.2, **QUICK).summary["verdict"] == verdict


def test_a_tiny_table_of_noise_is_never_called_usable(tmp_path):
    for seed in (3, 18, 19):
        values = np.random.default_rng(seed).normal(size=(15, 6))
        table = write_arrays(tmp_path / "t.csv", values[:, :5], values[:, 5])
        assert run_on("report", table, holdout__size=None, **QUICK).summary["verdict"] != "usable"


def test_the_levels_of_a_long_table_count_every_held_out_row(tmp_path, monkeypatch):
    monkeypatch.setattr("regx.data.survey.SAMPLE_ROWS", 500)
    table = write_csv(tmp_path / "t.csv", **mixed_columns(1500))
    levels = pd.DataFrame(
        run_on("report", table, holdout__size=0.2, **QUICK).tables["errors_by_level"]
    )
    assert levels.groupby("column").rows.sum().tolist() == [300, 300]


def test_the_parts_of_a_report_are_what_the_commands_give_alone():
    report = regx.run("report", "retail")
    assert list(report.parts) == ["paths", "cv", "duplicates", "stability", "effects"]
    for command, part in report.parts.items():
        assert part.summary == regx.run(command, "retail").summary
    assert "lasso dropped impressions. impressions is much like visits" in report._repr_html_()
    assert "elastic net (" not in report._repr_html_()


def test_a_report_takes_the_folds_moments_once(monkeypatch):
    passes, gather = [], Partition.gather
    monkeypatch.setattr(
        Partition,
        "gather",
        lambda *args, **kwargs: passes.append(args[2].max()) or gather(*args, **kwargs),
    )
    regx.run("report", "retail")
    assert passes.count(4) == 1


def test_near_copies_have_one_effect_and_each_its_own_frequency(tmp_path):
    x, y = correlated_data(400, 4, seed=0, rho=0, informative=4)
    x[:, 1] = x[:, 0] + 0.1 * x[:, 1]
    y = 3 * x[:, 0] + x[:, 2] + np.random.default_rng(1).normal(0, 1, 400)
    result = run_on("report", write_arrays(tmp_path / "t.csv", x, y), models=["lasso"])
    group, *others = records(result.tables["group_drivers"])
    assert (group["name"], group["frequency"]) == ("x0 / x1", 1)
    assert sorted(row["name"] for row in others) == ["x2", "x3"]
    assert group["low"] < 3 * float(group["comparison"].removesuffix(" more")) < group["high"]
    assert group["moves_typical_rows"] == pytest.approx(3 * np.abs(x[:, 0]).mean(), rel=0.1)
    alone = {row["name"]: row["frequency"] for row in records(result.tables["drivers"])}
    assert alone["x1"] < 0.9 < alone["x0"]


def test_a_plan_and_the_use_of_it_have_one_effect(tmp_path):
    rng = np.random.default_rng(0)
    plan = rng.random(600) < 0.3
    calls = plan * rng.normal(30, 5, 600)
    y = -10 * plan + 0.3 * calls + rng.normal(0, 1, 600)
    table = write_csv(tmp_path / "t.csv", calls=calls, plan=np.where(plan, "yes", "no"), y=y)
    (driver,) = records(run_on("report", table, **QUICK).tables["group_drivers"])
    assert driver["comparison"] == "yes against no"
    assert driver["estimate"] == pytest.approx(-10 + 0.3 * np.median(calls[plan]), abs=0.3)


def test_a_column_that_moves_a_few_rows_far_is_ranked_below_one_that_moves_all(tmp_path):
    rng = np.random.default_rng(0)
    rare, usual = np.where(np.arange(1000) % 200 == 0, 1000.0, 0), rng.normal(size=1000)
    rare[::200] += np.arange(5)
    table = write_csv(
        tmp_path / "t.csv", rare=rare, usual=usual, y=rare + usual + rng.normal(size=1000)
    )
    assert run_on("report", table, **QUICK).tables["drivers"]["name"].tolist() == ["usual", "rare"]


def test_a_curve_that_is_flat_between_its_quartiles_is_summed_up_where_it_is_not(tmp_path):
    rng = np.random.default_rng(0)
    calls = rng.uniform(0, 3.5, 1500)
    table = write_csv(
        tmp_path / "t.csv", calls=calls, y=20 * np.maximum(calls - 3, 0) + rng.normal(size=1500)
    )
    (driver,) = records(run_on("report", table, stability__pairs=3).tables["drivers"])
    assert re.fullmatch(r"3\.\d+ against the average", driver["comparison"])
    above = float(driver["comparison"].split()[0]) - 3
    assert driver["estimate"] == pytest.approx(
        20 * (above - np.maximum(calls - 3, 0).mean()), abs=0.7
    )


def test_errors_are_found_by_size_by_level_and_over_time(tmp_path):
    rng = np.random.default_rng(0)
    x, shop = rng.uniform(1, 10, 1500), rng.choice(["a", "b", "c", "d"], 1500)
    day = (np.datetime64("2020-01-01") + np.arange(1500)).astype(str)
    y = 10 * x + x * rng.normal(size=1500) + 25 * (shop == "c") * (np.arange(1500) >= 1200)
    table = write_csv(tmp_path / "t.csv", day=day, x=x, shop=shop, y=y)
    result = run_on("report", table, holdout__size=0.2, **QUICK)
    answer, periods = " ".join(result.summary["answer"]), result.tables["errors_by_time"]
    assert "predicts too low on average" in kinds(result)["biased_predictions"]["message"]
    assert "too low for shop = c" in answer
    first = periods["held_out_share"].argmax()
    assert (periods["from"][first], periods["to"][-1]) == (day[1200], day[-1])
    assert periods["rows"][first:].sum() == 300
    misses = periods["actual"] - periods["predicted"]
    assert misses[:first].max() < 3 < misses[first:].min()
    (level,) = (row for row in records(result.tables["errors_by_level"]) if row["level"] == "c")
    assert level["actual"] == pytest.approx(y[1200:][shop[1200:] == "c"].mean())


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
    assert "How often each column" not in page


def test_a_wide_table_has_every_column_on_a_small_page_in_a_small_folder(tmp_path, monkeypatch):
    table = write_arrays(tmp_path / "t.csv", *correlated_data(40, 1200, seed=0))
    settings = {
        "data.target": "y",
        "stability.pairs": 3,
        "stability.shuffles": 1,
        "cv.nested": False,
    }
    settings["models"] = {"ridge": {}, "lasso": {"alphas": {"count": 50, "ratio": 0.1}}}
    result = regx.run("report", table, settings, out=tmp_path / "o")
    page = (tmp_path / "o/report.html").read_text()
    assert [j for j in range(1200) if f">x{j}<" not in page] == []
    assert len(page) < 600_000
    assert len((tmp_path / "o/report.md").read_text().splitlines()) < 45
    short = pd.DataFrame(result.parts["paths"].tables["coefficients"])
    whole = regx.run("paths", table, settings | {"paths.full_table": True}).tables["coefficients"]
    whole = pd.DataFrame(whole).query("coefficient != 0")
    assert len(short) < 30_000
    assert len(short.merge(whole)) == len(short)
    assert (short.model == "lasso").sum() == (whole.model == "lasso").sum()

    monkeypatch.setattr(report_parts, "MOST_EFFECTS", 1000)
    some = regx.run("report", table, settings).parts["effects"].tables["tests"]
    every = (
        pd.DataFrame(result.parts["effects"].tables["tests"]).set_index("name").loc[some["name"]]
    )
    assert len(some["name"]) < 200
    np.testing.assert_allclose(some["p_value"], every.p_value, rtol=1e-6)
    assert np.all(some["p_adjusted"] >= every.p_adjusted * (1 - 1e-6))


def test_an_effect_within_a_product_is_called_an_average(tmp_path):
    rng = np.random.default_rng(0)
    x, z = rng.standard_normal(300), rng.uniform(5, 10, 300)
    table = write_csv(tmp_path / "t.csv", x=x, z=z, y=x * z - 3 * x + rng.normal(0, 0.5, 300))
    result = run_on("report", table, features={"interactions": [["x", "z"]]}, **QUICK)
    driver = records(result.tables["drivers"])[0]
    step = float(driver["comparison"].removesuffix(" more"))
    assert (driver["name"], driver["estimate"]) == (
        "x",
        pytest.approx(step * (z.mean() - 3), rel=0.02),
    )
    assert "This is an average: the effect also depends on z." in result._repr_html_()


def test_a_picture_of_many_equally_common_levels_shows_their_baseline(tmp_path):
    rng, shop = np.random.default_rng(0), np.arange(400) % 40
    y = 3 * rng.normal(size=40)[shop] + rng.normal(size=400)
    table = write_csv(tmp_path / "t.csv", shop=[f"s{k}" for k in shop], y=y)
    page = run_on("report", table, **QUICK)._repr_html_()
    assert "The table of levels has 10 more." in page
    assert '<span class="n">baseline</span>' in page
