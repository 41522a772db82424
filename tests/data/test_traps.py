"""With no flags, regx gives the right answer on tables that fool a careless run."""

import json
import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import regx
from regx.data import survey
from regx.table.formats import delimited

import traps
from support import kinds
from traps import treatments


@dataclass
class Outcome:
    result: regx.Result
    model: regx.Model
    old: pd.DataFrame
    new: pd.DataFrame
    # From a trap's own column names to those in the file.
    name: dict

    @property
    def stated(self):
        return self.result.summary["selected"]["test_rmse"]

    @property
    def errors(self):
        return self.model.predict(self.new).summary["errors"]

    @property
    def split(self):
        validation = self.result.summary["validation"]
        return validation["kind"], validation["column"]


# Wide tables are slow, so they come only as they are, and both renamed and shuffled.
two_seeds = pytest.mark.parametrize("spring", [0, 3], indirect=True)


@pytest.fixture(params=[0, 1, 3, 4], ids=lambda seed: f"seed {seed}")
def spring(request, tmp_path):
    """Run cv on a trap. Odd seeds rename every column, and seeds from 3 on shuffle the rows."""
    seed = request.param

    def run(trap, **settings):
        old, new = trap(np.random.default_rng(seed))
        name = {column: column for column in old}
        if seed % 2:
            name |= {column: f"v{k}" for k, column in enumerate(old) if column != "y"}
        old = old.rename(columns=name)
        new = new.rename(columns=name)
        if seed >= 3:
            old = old.sample(frac=1, random_state=seed)
        old.to_csv(tmp_path / "old.csv", index=False, float_format="%.4f")
        return Outcome(*fitted(tmp_path, settings), old, new, name)

    return run


def fitted(folder, settings):
    """Run cv on old.csv. Return the result, and its model as read back from a file."""
    result = regx.run("cv", folder / "old.csv", {"data.target": "y"} | settings)
    (folder / "model.json").write_text(json.dumps(result.model.to_dict()))
    return result, regx.load_model(folder / "model.json")


@two_seeds
def test_farms_are_validated_by_farm(spring):
    run = spring(traps.farms)
    assert run.split == ("group", run.name["farm"])
    assert 3 < run.stated < 8
    assert 4 < run.errors["rmse"] < 7
    assert run.errors["coverage"] > 0.75


def test_the_number_of_a_sorted_row_is_set_aside(spring):
    run = spring(traps.ranking)
    assert kinds(run.result)["counter"]["columns"] == [run.name["No"]]
    assert (run.stated, run.errors["rmse"]) == pytest.approx((10, 10), abs=1.2)


@two_seeds
def test_copies_stay_on_one_side_of_every_split(spring):
    run = spring(traps.appended)
    assert treatments(run.result)["cv.batch_columns"] == [run.name["load"]]
    held = run.old.iloc[run.result.tables["predictions"]["line"] - 2]
    assert set(held.index.value_counts()) == {3}
    assert "no_signal" in kinds(run.result)
    assert run.errors["rmse"] < 1.15


@pytest.mark.parametrize(("trap", "time"), [(traps.shops, "date"), (traps.years, "year")])
def test_panels_and_years_are_validated_forward(spring, trap, time):
    run = spring(trap)
    assert run.split == ("time", run.name[time])
    times = run.old[run.name[time]].to_numpy()
    held = np.isin(np.arange(len(times)), run.result.tables["predictions"]["line"] - 2)
    assert times[held].min() > times[~held].max()
    assert run.model.saved.rows == len(times)


@pytest.mark.parametrize("trap", [traps.shops, traps.years])
def test_one_row_out_of_order_changes_nothing(tmp_path, trap):
    old = trap(np.random.default_rng(0))[0]
    errors = []
    for rows in (np.arange(len(old)), np.roll(np.arange(len(old)), 1)):
        old.iloc[rows].to_csv(tmp_path / "old.csv", index=False)
        errors.append(fitted(tmp_path, {"models": ["ridge"]})[0].summary["selected"]["test_rmse"])
    assert errors[1] == pytest.approx(errors[0], rel=1e-6)


def test_placeholders_are_missing_values(spring):
    run = spring(traps.survey)
    expected = {run.name["rating"]: [-99], run.name["temp"]: [-999, -998], "y": [-999]}
    assert treatments(run.result)["data.placeholders"] == expected
    assert run.errors["rmse"] < 1.15
    scored = run.model.predict(run.old).tables["predictions"]
    gaps = run.old[run.name["temp"]].to_numpy() < -900
    assert set(scored["flags"][gaps]) == {f"special value: {run.name['temp']}"}


def test_a_placeholder_need_be_in_no_list(spring):
    run = spring(traps.gas)
    assert (run.stated, run.errors["rmse"]) == pytest.approx((0.3, 0.3), abs=0.06)


def test_small_levels_are_kept_and_a_new_level_has_its_own_error(spring):
    run = spring(traps.products)
    assert (run.stated, run.errors["rmse"]) == pytest.approx((1.06, 1.06), abs=0.13)
    product = run.name["product"]
    assert run.result.summary["unseen_levels"][product]["rmse"] == pytest.approx(10, rel=0.2)
    errors = run.model.predict(run.new.assign(**{product: "new"})).summary["errors"]
    assert errors["coverage"] == pytest.approx(0.9, abs=0.05)


def test_numbered_stores_are_categories(spring):
    run = spring(traps.stores)
    assert (run.stated, run.errors["rmse"]) == pytest.approx((1, 1), abs=0.25)


def test_a_log_models_predictions_add_up_to_the_total(spring):
    run = spring(traps.costs, **{"data.transform": "log"})
    scored = run.model.predict(run.new).tables["predictions"]
    assert scored["prediction"].sum() / run.new.y.sum() == pytest.approx(1, abs=0.05)
    assert np.mean(run.new.y < scored["typical"]) == pytest.approx(0.5, abs=0.03)


TREATED = [traps.farms, traps.ranking, traps.appended, traps.years, traps.survey, traps.stores]


@pytest.mark.parametrize("trap", [*TREATED, traps.shops])
def test_the_resolved_config_records_the_treatment_and_its_flag_undoes_it(cli, tmp_path, trap):
    trap(np.random.default_rng(0))[0].to_csv("old.csv", index=False)
    first = regx.run("cv", "old.csv", {"data.target": "y", "models": ["ridge"]})
    (tmp_path / "resolved.yaml").write_text(first.config)
    again = regx.run("cv", "resolved.yaml")
    assert (again.summary["selected"], treatments(again)) == (first.summary["selected"], {})

    finding = next(f for f in first.summary["findings"] if f["treatment"])
    arguments = ["init", "old.csv", "--target", "y"]
    assert f"To undo: {finding['fix']}" in cli(*arguments).out
    undone = cli(*arguments, "-o", "undone.yaml", *shlex.split(finding["fix"]))
    assert undone.code == 0
    assert finding["fix"] not in undone.out


@pytest.mark.parametrize("trap", [*TREATED, traps.shops])
def test_a_streamed_table_is_treated_alike_from_a_sample_of_its_rows(tmp_path, monkeypatch, trap):
    old = trap(np.random.default_rng(0))[0]
    old.to_csv(tmp_path / "old.csv", index=False)
    held = fitted(tmp_path, {"models": ["ridge"]})[0]
    monkeypatch.setattr("regx.engine.plan.STREAM_CELLS", 0)
    monkeypatch.setattr(
        delimited, "PART_BYTES", max(5_000, (tmp_path / "old.csv").stat().st_size // 12)
    )
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 0)
    streamed = fitted(tmp_path, {"models": ["ridge"]})[0]
    assert treatments(streamed) == treatments(held)
    assert streamed.summary["selected"]["test_rmse"] == pytest.approx(
        held.summary["selected"]["test_rmse"], rel=1e-9
    )
