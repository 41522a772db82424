"""A unit's label predicts the units that the table has, and never flatters new ones."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx

import plain_scorer
from support import kinds


def stores(rng, count, rows, prefix="S", spread=30):
    """Each store has a region, an area and a level of its own. The noise is 5."""
    store = rng.integers(count, size=rows)
    table = pd.DataFrame({"x": rng.normal(size=rows), "store": [f"{prefix}{k}" for k in store]})
    table["region"] = rng.choice(list("NSEW"), count)[store]
    table["area"] = rng.uniform(100, 900, count).round(1)[store]
    return table.assign(
        y=200 + spread * rng.normal(size=count)[store] + 10 * table.x + rng.normal(0, 5, rows)
    )


def run(command, table, **settings):
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    return regx.run(command, table, {"data.target": "y"} | settings, jobs=1)


@pytest.fixture(scope="module")
def tables():
    """Training rows, further rows of the same stores, and rows of new stores."""
    rng = np.random.default_rng(0)
    same = stores(rng, 60, 2400)
    return same[:1200], same[1200:], stores(rng, 600, 1200, prefix="N")


@pytest.fixture(scope="module")
def report(tables):
    return run("report", tables[0])


def test_each_kind_of_store_gets_the_error_and_the_interval_stated_for_it(report, tables):
    units = report.summary["cv"]["units"]
    known, new = (report.model.predict(table).summary["errors"] for table in tables[1:])
    assert (units["known"]["rmse"], known["rmse"]) == pytest.approx((5.2, 5.2), abs=0.3)
    assert units["new"]["rmse"] == pytest.approx(report.summary["cv"]["selected"]["cv_rmse"])
    assert (units["new"]["rmse"], new["rmse"]) == pytest.approx((31, 31), rel=0.3)
    assert known["coverage"] == pytest.approx(0.9, abs=0.03)
    assert new["coverage"] == pytest.approx(0.9, abs=0.07)


def test_the_answer_states_both_errors_and_its_verdict_is_for_new_stores(report):
    units = report.summary["cv"]["units"]
    answer = report.summary["answer"]
    figures = f"{units['known']['mae']:.3g}, against {units['new']['mae']:.3g}"
    assert answer[0].startswith("For a new store, ")
    assert figures in " ".join(answer)


def test_all_else_is_as_if_the_user_had_named_the_group(report, tables):
    named = run("report", tables[0], cv__group="store")
    saved = report.model.to_dict()
    del saved["known_units"]
    assert saved == named.model.to_dict()
    for part, table in (("effects", "tests"), ("stability", "groups")):
        ours, theirs = (
            pd.DataFrame(result.parts[part].tables[table]) for result in (report, named)
        )
        pd.testing.assert_frame_equal(ours, theirs)


def test_a_mixed_table_is_scored_row_by_row_as_documented(report, tables, tmp_path):
    mixed = pd.concat([tables[1][:20], tables[2][:20]]).sample(frac=1, random_state=0)
    saved = report.model.to_dict()
    (tmp_path / "model.json").write_text(json.dumps(saved))
    result = regx.load_model(tmp_path / "model.json").predict(mixed, explain=True)
    scored = pd.DataFrame(result.tables["predictions"])
    by_hand = pd.DataFrame(
        plain_scorer.score(saved, row) for row in mixed.astype(str).to_dict("records")
    )
    assert_allclose(scored[by_hand.columns], by_hand, rtol=1e-9)
    is_flagged = scored["flags"].str.contains("unseen level: store")
    assert is_flagged.tolist() == mixed.store.str.startswith("N").tolist()
    cv = report.summary["cv"]
    mean_square = (cv["units"]["known"]["rmse"] ** 2 + cv["selected"]["test_rmse"] ** 2) / 2
    assert result.summary["expected"]["test_rmse"] == pytest.approx(np.sqrt(mean_square))


def test_rows_without_the_label_are_of_new_stores(report, tables):
    unlabelled = report.model.predict(tables[1].drop(columns="store"))
    renamed = report.model.predict(tables[1].assign(store="new"))
    assert "no_known_units" in kinds(unlabelled)
    assert unlabelled.summary["errors"] == renamed.summary["errors"]


def test_a_model_for_known_units_must_have_their_label(report, tmp_path):
    saved = report.model.to_dict()
    saved["known_units"]["column"] = "x"
    (tmp_path / "model.json").write_text(json.dumps(saved))
    with pytest.raises(regx.RegxError, match="damaged"):
        regx.load_model(tmp_path / "model.json")


def test_a_store_that_its_fold_never_saw_does_not_count_as_known():
    rng = np.random.default_rng(1)
    table = pd.concat([stores(rng, 20, 400), stores(rng, 10_000, 200, prefix="once")])
    result = run("cv", table, cv__group="store", cv__known_groups=True, models=["ridge"])
    assert result.summary["units"]["known"]["rmse"] < 8


def test_there_is_no_second_fit_if_the_label_is_useless_or_the_models_are_listed(tables):
    useless = run("cv", stores(np.random.default_rng(2), 30, 600, spread=0))
    listed = run("cv", tables[0], models=["ridge"])
    for result in (useless, listed):
        assert result.summary["validation"]["column"] == "store"
        assert "known_units" not in result.model.to_dict()
