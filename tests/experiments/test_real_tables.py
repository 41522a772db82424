"""Published and independently measured results on other people's tables."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regx

from support import kinds, real_table
from traps import treatments

BIKE = {"data.target": "cnt", "data.drop": ["casual", "registered"]}


@pytest.fixture(scope="module")
def ames():
    settings = {"data.target": "SalePrice", "data.transform": "log", "cv.folds": 2}
    settings |= {"stability.pairs": 10, "stability.shuffles": 1, "duplicates.resamples": 4}
    return regx.run("report", real_table("ames.csv"), settings)


def test_prostate_gives_table_3_3_of_the_elements_of_statistical_learning():
    def selected(models):
        settings = {"data.target": "lpsa", "holdout.train_column": "train", "models": models}
        return regx.run("cv", real_table("prostate.csv"), settings).summary["selected"]

    lasso = selected({"lasso": {"alphas": 0.2092}})
    assert (round(selected(["ols"])["test_mse"], 3), round(lasso["test_mse"], 3)) == (0.521, 0.479)
    kept = [name for name, value in lasso["coefficients"].items() if value]
    assert kept == ["lcavol", "lweight", "lbph", "svi"]


def test_on_riboflavin_the_group_of_yxld_is_first_and_selected():
    summary = regx.run(
        "stability", real_table("riboflavin.csv"), {"data.target": "y", "holdout.size": 0}
    ).summary
    first = summary["groups"][0]
    assert "YXLD_at" in first["features"]
    assert first["selected"]
    assert summary["noise_line"] < 0.6 < 0.9 < first["frequency"]


def test_ames_is_as_accurate_as_a_careful_pipeline_with_drivers_that_many_houses_share(ames):
    assert ames.summary["cv"]["selected"]["test_mae"] < 16_000
    assert kinds(ames)["identifier"]["columns"] == ["PID"]
    frame = pd.read_csv(real_table("ames.csv"), keep_default_na=False)
    drivers = ames.tables["drivers"]["name"].tolist()
    for column in drivers[:10]:
        assert (frame[column] != frame[column].mode()[0]).sum() > 100
    assert set(drivers[:2]) == {"1st Flr SF", "2nd Flr SF"}
    assert drivers.index("Overall Qual") < 6 < 25 < drivers.index("Misc Val")
    dearest = pd.DataFrame(ames.parts["cv"].tables["predictions"]).nlargest(586 // 20, "actual")
    falls_short = (dearest.predicted < dearest.actual).mean() >= 0.75
    assert ("falls short on the highest values" in " ".join(ames.summary["answer"])) == falls_short
    assert "ols_not_unique" not in kinds(ames)
    stable = {group["name"] for group in ames.summary["stability"]["groups"] if group["selected"]}
    assert {"Overall Qual", "Gr Liv Area"} <= stable


def test_the_size_of_a_level_in_ames_is_its_distance_from_the_mean_times_its_deviation(ames):
    cv = ames.parts["cv"]
    frame = pd.read_csv(real_table("ames.csv"), dtype=str, keep_default_na=False)
    train = frame.drop(cv.tables["predictions"]["line"] - 2)
    # One of these levels has a single training house.
    shares = train["Functional"].value_counts(normalize=True)
    house_at_each = train.iloc[[0] * len(shares)].assign(Functional=shares.index)
    effects = np.log(cv.model.predict(house_at_each).tables["predictions"]["prediction"])
    expected = (effects - shares @ effects) * np.sqrt(shares * (1 - shares))
    sizes = [cv.summary["selected"]["standardized"][f"Functional={k}"] for k in shares.index]
    assert sizes == pytest.approx(expected.tolist(), rel=1e-3)


def test_identities_are_found_in_ames_and_the_energy_table(ames):
    energy = regx.run("duplicates", real_table("ENB2012_data.xlsx"), {"data.target": "Y1"}).summary
    assert ["X2 = X3 + 2 X4"] in [group["equations"] for group in energy["groups"]]
    equations = [group["equations"] for group in ames.summary["duplicates"]["groups"]]
    assert ["Gr Liv Area = 1st Flr SF + 2nd Flr SF + Low Qual Fin SF"] in equations


def test_living_area_in_square_metres_is_named_in_the_drift_summary(ames, cli, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(ames.parts["cv"].model.to_dict()))
    frame = pd.read_csv(real_table("ames.csv"), dtype=str, keep_default_na=False).sample(
        300, random_state=0
    )
    frame.to_csv("feet.csv", index=False)
    frame["Gr Liv Area"] = frame["Gr Liv Area"].astype(float) * 0.0929
    frame.to_csv("metres.csv", index=False)
    assert "No column has drifted." in cli("predict", "model.json", "feet.csv", "-o", "a.csv").out
    assert "Drift: Gr Liv Area." in cli("predict", "model.json", "metres.csv", "-o", "b.csv").out


def test_bike_day_stops_on_its_exact_sum():
    with pytest.raises(
        regx.RegxError, match=r"cnt = casual \+ registered\n.*--drop.*allow_exact_fit"
    ):
        regx.run("cv", real_table("bike_day.csv"), {"data.target": "cnt"})


def test_bike_hour_validates_forward():
    codes = ["season", "mnth", "hr", "weekday", "weathersit"]
    settings = {
        "data.categorical": codes,
        "features.interactions": [["hr", "workingday"]],
        "data.transform": "log",
    }
    summary = regx.run("cv", real_table("bike_hour.csv"), BIKE | settings).summary
    assert (summary["validation"]["kind"], summary["validation"]["column"]) == ("time", "dteday")
    assert summary["selected"]["test_rmse"] < 80


def test_parkinsons_is_validated_by_subject_which_shows_that_its_skill_is_not_real():
    table = real_table("parkinsons_updrs.csv")
    settings = {"data.target": "total_UPDRS", "holdout.size": 0, "models": ["ridge"]}
    shuffled = regx.run("cv", table, settings | {"data.drop": ["motor_UPDRS", "subject#"]})
    grouped = regx.run("cv", table, settings | {"data.drop": ["motor_UPDRS"]})
    assert grouped.summary["validation"]["column"] == "subject#"
    assert round(shuffled.summary["selected"]["cv_rmse"], 2) == 9.75
    frame = pd.read_csv(table)
    alpha = grouped.summary["selected"]["alpha"]
    x = frame.drop(columns=["subject#", "motor_UPDRS", "total_UPDRS"])
    y = frame.total_UPDRS
    folds = GroupKFold(5, shuffle=True, random_state=7).split(x, groups=frame["subject#"])
    folded = cross_val_predict(make_pipeline(StandardScaler(), Ridge(alpha)), x, y, cv=folds)
    assert grouped.summary["selected"]["cv_mse"] == pytest.approx(((y - folded) ** 2).mean())
    assert "no_signal" in kinds(grouped)


@pytest.mark.parametrize(
    ("name", "target", "drop", "expected"),
    [
        ("ames.csv", "SalePrice", [], {"data.ids": ["Order", "PID"]}),
        ("wage.csv", "wage", ["logwage"], {}),
        ("churn.csv", "total_day_calls", [], {}),
        ("car_claims.csv", "numclaims", ["clm", "claimcst0"], {}),
        ("car_claims.csv", "claimcst0", ["clm", "numclaims"], {}),
        ("california_housing.csv", "MedHouseVal", [], {}),
        ("prostate.csv", "lpsa", [], {}),
    ],
)
def test_an_ordinary_table_keeps_its_shuffled_folds_and_its_rows(name, target, drop, expected):
    result = regx.run("check", real_table(name), {"data.target": target, "data.drop": drop})
    assert treatments(result) == expected
    assert "time_mixed" not in kinds(result)


@pytest.mark.parametrize(
    ("name", "target", "rows"),
    [
        ("california_housing.csv", "MedHouseVal", 20_640),
        ("riboflavin.csv", "y", 71),
        ("winequality-red.csv", "quality", 1_599),
        ("ENB2012_data.xlsx", "Y1", 768),
        ("communities.data", "column_128", 1_994),
    ],
)
def test_a_table_runs_as_it_comes_and_beats_the_mean(name, target, rows):
    # The score is of held-out rows, so the larger tables need no more than two folds.
    quick = {"cv.folds": 2} if rows > 1_000 else {}
    if name.startswith("communities"):
        quick["models"] = ["lasso", "ridge"]
    result = regx.run("cv", real_table(name), {"data.target": target} | quick)
    assert result.summary["rows"]["read"] == rows
    assert result.summary["selected"]["test_r2"] > 0.3
    if name.startswith("wine"):
        assert kinds(result)["repeated_rows"]["message"].startswith("240 rows")
