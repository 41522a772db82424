"""What `duplicates` finds, and what it leaves alone."""

import numpy as np
import pytest

import regx
from regx.result import records

from support import correlated_data, mixed_columns, run_on, write_arrays, write_csv


def redundancies(result):
    return [
        (group["kind"], group["features"], group["equations"]) for group in result.summary["groups"]
    ]


def test_each_kind_of_redundancy_is_named_and_written_out(tmp_path):
    x, y = correlated_data(200, 7, seed=0, rho=0)
    a, b, c, d, e, f, g = x.T
    columns = {
        "a": a,
        "same": a,
        "celsius": b,
        "fahrenheit": 1.8 * b + 32,
        "c": c,
        "near": c + 0.2 * d,
    }
    columns |= {"total": e + 2 * f + g, "e": e, "f": f, "g": g}
    assert redundancies(run_on("duplicates", write_csv(tmp_path / "t.csv", **columns, y=y))) == [
        ("identical", ["a", "same"], ["same = a"]),
        ("rescaled", ["celsius", "fahrenheit"], ["fahrenheit = 1.8 celsius + 32"]),
        ("near_copy", ["c", "near"], []),
        ("identity", ["total", "e", "f", "g"], ["total = e + 2 f + g"]),
    ]


def test_near_copies_are_linked_completely_not_in_a_chain(tmp_path):
    x, y = correlated_data(2000, 12, seed=0, rho=0.94)
    groups = redundancies(run_on("duplicates", write_arrays(tmp_path / "t.csv", x, y)))
    assert len(groups) > 3
    for _, features, _ in groups:
        assert np.corrcoef(x[:, [int(name[1:]) for name in features]].T).min() >= 0.9


def test_a_categorys_own_sums_are_not_reported(tmp_path):
    table = write_csv(tmp_path / "t.csv", **mixed_columns())
    result = run_on("duplicates", table, features__interactions=[["town", "pool"]])
    assert [kind for kind, _, _ in redundancies(result) if kind == "identity"] == []


def test_a_column_that_is_a_sum_of_levels_is_written_with_the_fewest(tmp_path):
    rng = np.random.default_rng(0)
    day = rng.choice(["mon", "sat", "sun", "tue", "wed"], 300)
    table = write_csv(
        tmp_path / "t.csv", day=day, weekend=np.isin(day, ["sat", "sun"]) * 1, y=rng.random(300)
    )
    assert redundancies(run_on("duplicates", table))[0][2] == ["weekend = [day=sat] + [day=sun]"]


def test_in_wide_data_only_real_identities_are_reported(tmp_path):
    x, y = correlated_data(50, 400, seed=0, rho=0)
    result = run_on("duplicates", write_arrays(tmp_path / "plain.csv", x, y))
    assert redundancies(result) == []
    assert "--inject" in result.summary["conclusions"][-1]
    x[:, 300] = x[:, 200] + x[:, 399]
    result = run_on("duplicates", write_arrays(tmp_path / "sum.csv", x, y), models=["lasso"])
    assert redundancies(result) == [("identity", ["x200", "x300", "x399"], ["x300 = x200 + x399"])]


def test_members_move_more_than_their_group():
    rows = records(regx.run("duplicates", "retail").tables["resamples"])
    assert {row["model"] for row in rows} == {"lasso", "elastic_net"}
    assert all(row["spread"] > 1.5 * row["group_spread"] for row in rows)


def test_an_injected_copy_splits_the_elastic_net_and_not_the_lasso():
    result = regx.run("duplicates", "retail", {"duplicates.inject": "discount"})
    fits = {(fit["model"], fit["stage"]): fit for fit in result.summary["injection"]["fits"]}
    before, after = fits["lasso", "before"], fits["lasso", "after"]
    assert (after["column"], after["cv_rmse"]) == pytest.approx(
        (before["column"], before["cv_rmse"])
    )
    assert (after["copy"], after["column_frequency"], after["copy_frequency"]) == (0, 1, 0)
    shared = fits["elastic_net", "after"]
    assert shared["column"] == pytest.approx(shared["copy"])
    assert result.summary["models"]["lasso"]["moved_by_order"] == ["discount", "discount_copy"]
    assert result.summary["models"]["ridge"]["moved_by_order"] == []


def test_the_noise_of_an_injected_copy_is_in_deviations_of_the_column():
    result = regx.run(
        "duplicates", "retail", {"duplicates.inject": "discount", "duplicates.noise": 0.3}
    )
    (group,) = (g for g in result.summary["groups"] if "discount_copy" in g["features"])
    assert group["correlation"] == pytest.approx(1 / np.sqrt(1.09), abs=0.01)


@pytest.mark.parametrize("inject", [None, "x0"])
def test_sums_of_rare_flags_that_match_by_luck_are_not_reported(tmp_path, inject):
    rng = np.random.default_rng(0)
    table = write_arrays(tmp_path / "t.csv", 1.0 * (rng.random((50, 300)) < 0.05), rng.random(50))
    result = run_on("duplicates", table, models=["lasso"], duplicates__inject=inject)
    assert "identity" not in [kind for kind, _, _ in redundancies(result)]


def test_a_few_blank_cells_do_not_hide_an_identity(tmp_path):
    x, y = correlated_data(200, 5, seed=0, rho=0)
    x[:, 3] = x[:, :3].sum(axis=1)
    x[::40, 0] = x[5::50, 3] = x[::3, 4] = x[1::3, 4] = np.nan
    assert redundancies(run_on("duplicates", write_arrays(tmp_path / "t.csv", x, y)))[0][2] == [
        "x3 = x0 + x1 + x2"
    ]
