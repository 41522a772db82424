"""What `stability` selects, and what it says of its errors."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Lasso, lasso_path
from sklearn.preprocessing import StandardScaler

import regx
from regx.engine.fitter import Design
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.samples import Partition
from regx.engine.selection.resample import Selector, half_samples
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.term import Variable

from support import LASSO, correlated_data, mixed_columns, run_on, write_arrays, write_csv


def selected(result):
    return [group["features"] for group in result.summary["groups"] if group["selected"]]


@pytest.mark.parametrize("model", ["lasso", "elastic_net", "relaxed_lasso", "adaptive_lasso"])
def test_on_retail_the_real_drivers_are_selected_and_noise_is_not(model):
    chosen = selected(regx.run("stability", "retail", {"stability.model": model}))
    assert all(
        group in chosen for group in (["visits", "impressions"], ["discount"], ["dispatch_hours"])
    )
    assert ["noise_column"] not in chosen


def test_the_bound_does_not_hide_ten_strong_effects_among_twenty_columns(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1000, 20))
    table = write_arrays(
        tmp_path / "t.csv", x, x[:, :10] @ np.linspace(1, 2, 10) + rng.standard_normal(1000)
    )
    result = run_on("stability", table)
    assert sorted(selected(result)) == [[f"x{j}"] for j in range(10)]
    assert result.summary["error_bound"] == 1
    assert "false selections is at most 1" in result.summary["conclusions"][1]


@pytest.mark.parametrize("model", ["relaxed_lasso", "adaptive_lasso"])
def test_the_other_lassos_stop_at_q_with_weights_and_bounds(tmp_path, model):
    x, y = correlated_data(100, 400, seed=0, rho=0, informative=1)
    table = write_arrays(tmp_path / "t.csv", x, y, w=1 + np.arange(100) % 3)
    settings = {"model": model, "q": 5, "pairs": 10, "shuffles": 1}
    result = run_on(
        "stability", table, stability=settings, data__weights="w", features__bounds={"x0": [0, 1]}
    )
    assert selected(result)[0] == [f"x{np.abs(y @ x).argmax()}"]
    lasso = run_on(
        "stability",
        table,
        stability=settings | {"model": "lasso"},
        data__weights="w",
        features__bounds={"x0": [0, 1]},
    )
    frequencies = [
        dict(zip(t["name"], t["frequency"], strict=True))
        for t in (result.tables["groups"], lasso.tables["groups"])
    ]
    # Relaxing changes the coefficients, and not which features are in.
    assert (frequencies[0] == frequencies[1]) == (model == "relaxed_lasso")
    assert 4 <= sum(result.tables["groups"]["frequency"]) <= 5 + 1e-9


def test_four_proxies_are_selected_as_one_group(tmp_path):
    rng = np.random.default_rng(0)
    z = rng.standard_normal(200)
    x = np.column_stack(
        [z[:, None] + rng.normal(0, 0.01, (200, 4)), rng.standard_normal((200, 49))]
    )
    result = run_on(
        "stability", write_arrays(tmp_path / "t.csv", x, 3 * z + rng.standard_normal(200))
    )
    assert selected(result) == [["x0", "x1", "x2", "x3"]]
    assert result.tables["features"]["frequency"][:4].max() < 0.75
    assert (result.summary["q"], result.summary["error_bound"]) == (7, pytest.approx(1.0))
    frequencies = [group["frequency"] for group in result.summary["groups"]]
    assert frequencies == sorted(frequencies, reverse=True)
    assert 6 < sum(frequencies) <= 7 + 1e-9


def test_on_noise_nothing_is_stable(tmp_path):
    rng = np.random.default_rng(1)
    result = run_on(
        "stability",
        write_arrays(tmp_path / "t.csv", rng.standard_normal((60, 400)), rng.standard_normal(60)),
    )
    assert selected(result) == []
    assert result.summary["conclusions"][0].startswith("Nothing is stable")
    assert result.summary["q"] == 15


def test_a_group_below_the_noise_line_is_not_selected(tmp_path):
    table = write_arrays(tmp_path / "t.csv", *correlated_data(200, 20, seed=0))
    summary = run_on("stability", table, stability__alpha=0.02, stability__cutoff=0.6).summary
    between = [g for g in summary["groups"] if 0.6 <= g["frequency"] < summary["noise_line"]]
    assert between
    assert not any(group["selected"] for group in between)


def test_each_half_is_disjoint_from_its_partner_and_scaled_by_itself():
    x, y = correlated_data(41, 5, seed=0)
    basis = Basis([Variable(f"x{j}") for j in range(5)])
    halves = half_samples(
        Partition.gather(Rows.of(Block(x, y), Pool()), basis, np.arange(41)), 6, seed=0
    )
    selector = Selector(Design.of(basis), LASSO, np.array([0.2]))
    members = [[run.start for run in half.runs] for half in halves]
    assert all(len({*members[k], *members[k + 1]}) == 40 for k in (0, 2, 4))
    slopes = selector.resample(halves, Pool(), "").on(np.arange(5))
    for rows, ours in zip(members, slopes, strict=True):
        scaler = StandardScaler().fit(x[rows])
        theirs = Lasso(0.2, tol=1e-14).fit(scaler.transform(x[rows]), y[rows]).coef_ / scaler.scale_
        assert ours == pytest.approx(theirs, abs=1e-9)


@pytest.mark.parametrize("width", [100, 400])
def test_frequencies_count_the_groups_of_each_half_until_it_holds_too_many(width):
    x, y = correlated_data(60, width, seed=1)
    basis = Basis([Variable(f"x{j}") for j in range(width)])
    halves = half_samples(
        Partition.gather(Rows.of(Block(x, y), Pool()), basis, np.arange(60)), 8, 0
    )
    # Neighbours vote in pairs, and the first ten columns do not vote.
    groups = np.maximum(np.arange(width) // 2 - 5, -1)
    q = 15
    alphas = y.std() * np.geomspace(1, 0.003, 200)
    held = np.zeros((len(halves), len(alphas), groups.max() + 1))
    for half, of_half in zip(halves, held, strict=True):
        rows = [run.start for run in half.runs]
        scaled = StandardScaler().fit_transform(x[rows])
        centred = y[rows] - y[rows].mean()
        path = lasso_path(scaled, centred, alphas=alphas, tol=1e-12, max_iter=10**6)[1]
        of_half[:] = (path[10::2] != 0).T | (path[11::2] != 0).T
        over = np.flatnonzero(of_half.sum(axis=1) > q)[0]
        of_half[over:] = of_half[over - 1]
    assert np.diff(held, axis=1).min() == -1, "some group must leave again"
    design = replace(Design.of(basis), constraints=replace(Constraints.none(basis), groups=groups))
    ours = Selector(design, LASSO, alphas, q).resample(halves, Pool(), "").frequencies
    assert np.array_equal(ours, held.mean(axis=0)[: len(ours)])
    assert np.array_equal(ours[-1], held.mean(axis=0)[-1])


def test_a_category_is_one_group_and_a_kept_feature_is_none(tmp_path):
    result = run_on(
        "stability", write_csv(tmp_path / "t.csv", **mixed_columns()), features__keep="size"
    )
    groups = {group["name"]: group for group in result.summary["groups"]}
    assert set(groups) == {"age", "age (missing)", "town", "pool"}
    assert (len(groups["town"]["features"]), groups["town"]["selected"]) == (6, True)
    age = groups["age"]
    assert -0.4 < age["spread_low"] < age["median"] < age["spread_high"] < -0.15
    assert age["sign_agreement"] == 1


def test_a_setting_that_cannot_meet_its_bound_is_explained(tmp_path):
    table = write_arrays(tmp_path / "t.csv", *correlated_data(100, 100, seed=0))
    with pytest.raises(
        regx.RegxError, match=r"(?s)cannot meet the bound of 1.*lower stability.q to 9"
    ):
        run_on("stability", table, stability__q=20, stability__cutoff=0.75)
    summary = run_on("stability", table, stability__q=20, stability__shuffles=0).summary
    assert (summary["cutoff"], summary["error_bound"]) == (0.95, pytest.approx(0.9411765))


def test_columns_that_only_tell_groups_apart_are_not_stable_when_groups_are_resampled(tmp_path):
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(30), 30)
    x = rng.standard_normal((30, 20))[unit]
    y = rng.standard_normal(30)[unit] + rng.normal(0, 0.3, 900)
    table = write_arrays(tmp_path / "t.csv", x, y, unit=unit)
    assert len(selected(run_on("stability", table, data__drop="unit", cv__near_copies=0))) > 10
    assert selected(run_on("stability", table, data__drop="unit")) == []
    assert selected(run_on("stability", table, cv__group="unit")) == []
