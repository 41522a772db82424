"""New rows are read as the training rows were, however they are written."""

import json
from datetime import date, time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx

from support import kinds, run_on, write_csv

ROWS = np.arange(120)
X = ROWS % 7 + 1.5
DAYS = [date(2024, 1, 2), date(2024, 2, 1), date(2024, 3, 25)]


@pytest.fixture
def train(tmp_path):
    """Fit y = 2 x + `effect` exactly, by least squares, with `cells` as the column c."""

    def fit(cells, effect, delimiter=",", encoding="utf-8", **settings):
        frame = pd.DataFrame({"x": X, "c": cells, "y": 2 * X + effect})
        mark = settings.pop("mark", ".")
        frame.to_csv(
            tmp_path / "t.csv", sep=delimiter, decimal=mark, encoding=encoding, index=False
        )
        exact = {"models": ["ols"], "data__allow_exact_fit": True, "cv__detect_time": False}
        result = run_on("cv", tmp_path / "t.csv", **exact, **settings)
        (tmp_path / "model.json").write_text(json.dumps(result.model.to_dict()))
        return regx.load_model(tmp_path / "model.json")

    return fit


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "new.csv").write_text(text, encoding)
        return tmp_path / "new.csv"

    return write


@pytest.fixture
def plain(train):
    """y = 2 x + c."""
    return train(ROWS % 5, ROWS % 5)


def effects(model, cells, **options):
    """The part of each prediction that is due to c, and the flags."""
    scored = model.predict({"x": [2] * len(cells), "c": cells}, **options).tables["predictions"]
    return (scored["prediction"] - 4).round(6).tolist(), scored["flags"].tolist()


def predictions(model, table, **options):
    return model.predict(table, **options).tables["predictions"]["prediction"]


def test_there_is_one_row_out_for_each_row_in(cli, plain, file):
    new = file("x,c\n,\n2,1\n\n# a remark\n3,4\n,\n")
    assert cli("predict", "model.json", new, "-o", "out.csv").code == 0
    out = pd.read_csv("out.csv", keep_default_na=False)
    assert_allclose(out["prediction"], [2 * X.mean() + 2, 5, 10, 2 * X.mean() + 2])
    assert out["line"].tolist() == [2, 3, 6, 7]
    assert out["flags"].tolist() == ["imputed: x; imputed: c", "", "", "imputed: x; imputed: c"]


def test_the_row_with_the_models_columns_is_the_header(plain, file):
    assert_allclose(predictions(plain, file("Sales,North\nx,c\n2,1\n")), [5])


@pytest.mark.parametrize("cells", [ROWS % 5, np.where(ROWS % 9, ROWS % 2, np.nan), ROWS % 2])
def test_one_row_with_a_gap_is_scored_as_in_a_longer_file(train, file, cells):
    model = train(cells, np.nan_to_num(cells))
    alone = model.predict(file("x,c\n2,\n"))
    longer = model.predict(file("x,c\n2,\n3,1\n")).tables["predictions"]
    assert alone.tables["predictions"]["prediction"][0] == longer["prediction"][0]
    assert alone.tables["predictions"]["flags"].tolist() == ["imputed: c"]
    assert "empty_column" in kinds(alone)


def test_one_row_with_a_blank_level_gets_that_levels_effect(train):
    model = train(np.array(["a", "b", ""])[ROWS % 3], ROWS % 3)
    assert effects(model, [None]) == ([2], [""])


BOOLEANS = [("False", "True"), ("0", "1"), ("no", "yes"), ("N", "Y"), ("0.0", "1.0")]


@pytest.mark.parametrize("settings", [{}, {"data__categorical": "c"}])
@pytest.mark.parametrize("trained", BOOLEANS)
def test_true_and_false_match_in_any_spelling(train, trained, settings):
    model = train(np.array(trained)[ROWS % 2], 5 * (ROWS % 2), **settings)
    for cells in [*BOOLEANS, (False, True), (0, 1), ("FALSE", "yes")]:
        assert effects(model, list(cells)) == ([0, 5], ["", ""]), cells


def test_codes_are_not_taken_for_booleans(train):
    model = train(np.array(["no", "yes"])[ROWS % 2], ROWS % 2)
    assert effects(model, [1, 2])[1] == ["unseen level: c"] * 2
    model = train(np.array(["no", "yes", "maybe"])[ROWS % 3], ROWS % 3)
    assert effects(model, [0, 1])[1] == ["unseen level: c"] * 2


def test_a_binary_number_takes_other_numbers_and_gaps_but_no_other_words(train):
    model = train(ROWS % 2, 4 * (ROWS % 2))
    assert effects(model, [0.25, 1]) == ([1, 4], ["", ""])
    assert effects(model, ["yes", "NA", None]) == ([4, 2, 2], ["", "imputed: c", "imputed: c"])
    with pytest.raises(regx.RegxError, match='"maybe" is not a number'):
        effects(model, ["1", "maybe"])


SPELLINGS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y-%m-%d 00:00:00"]


def spelt(spelling, days=DAYS):
    return [day.strftime(spelling) for day in days]


@pytest.mark.parametrize("trained", SPELLINGS)
def test_dates_as_levels_match_in_any_spelling(train, trained):
    model = train(np.array(spelt(trained))[ROWS % 3], ROWS % 3, data__categorical="c")
    for cells in [*map(spelt, SPELLINGS), DAYS, pd.to_datetime(DAYS)]:
        assert effects(model, cells) == ([0, 1, 2], [""] * 3), cells


@pytest.mark.parametrize(("trained", "effect"), [("%d/%m/%Y", 1), ("%m/%d/%Y", 0)])
def test_a_date_that_reads_both_ways_has_the_order_of_training(train, trained, effect):
    model = train(np.array(spelt(trained))[ROWS % 3], ROWS % 3, data__categorical="c")
    assert effects(model, ["1.2.2024"]) == ([effect], [""])


def test_a_date_format_of_training_is_remembered(train):
    cells = np.array(spelt("%m/%d/%Y", DAYS[:2]))[ROWS % 2]
    model = train(cells, ROWS % 2, data__categorical="c", data__date_format="%m/%d/%Y")
    assert effects(model, ["2024-02-01"]) == effects(model, ["02/01/2024"]) == ([1], [""])


def test_a_date_whose_order_nothing_settles_names_the_key(train):
    model = train(np.array(spelt("%Y-%m-%d"))[ROWS % 3], ROWS % 3, data__categorical="c")
    with pytest.raises(regx.RegxError, match=r"data\.date_format"):
        effects(model, ["01/02/2024"])
    assert effects(model, ["01/02/2024"], date_format="%d/%m/%Y") == ([1], [""])


def test_the_same_text_for_another_day_is_an_unseen_level(train):
    cells = np.array(["01/02/2024", "25/03/2024"])[ROWS % 2]
    model = train(cells, ROWS % 2, data__categorical="c")
    assert effects(model, ["01/02/2024", "03/25/2024"])[1] == ["unseen level: c", ""]


def test_a_percentage_may_be_a_fraction_but_not_a_bare_number(train):
    model = train([f"{10 * (k % 5)}%" for k in ROWS], ROWS % 5)
    assert effects(model, ["20%"]) == effects(model, [0.2]) == ([2], [""])
    with pytest.raises(regx.RegxError, match=r'row 2, column "c": 20 has no % sign.* 0% to 40%'):
        effects(model, [0, 20])


@pytest.mark.parametrize(("cell", "words"), [("2%", "are in %"), ("2h 50m", "lengths of time")])
def test_a_unit_that_rescales_plain_numbers_is_refused(plain, cell, words):
    with pytest.raises(regx.RegxError, match=words):
        effects(plain, [cell])


def test_any_unit_and_any_duration_is_read_in_a_file_of_one_row(train):
    model = train([f"{k % 5 + 1}.5 bhp" for k in ROWS], ROWS % 5)
    assert effects(model, ["3.5 bhp"]) == ([2], [""])
    model = train([f"{k % 5}h 30m" for k in ROWS], ROWS % 5)
    for cell, effect in [("2h 30m", 2), ("45m", 0.25), ("1:30", 1), (pd.Timedelta(hours=1), 0.5)]:
        assert effects(model, [cell]) == ([effect], [""])


def test_a_coerced_column_stays_coerced(train):
    cells = np.where(ROWS % 40 == 2, "call us", ROWS % 5)
    model = train(cells, ROWS % 5, data__coerce=["C", "y"])
    assert effects(model, ["ask", "4"]) == ([2, 4], ["imputed: c", ""])
    assert effects(model, ["ask"]) == ([2], ["imputed: c"])


@pytest.mark.parametrize("delimiter", [";", ","])
def test_the_decimal_mark_of_training_settles_only_what_the_table_does_not(train, file, delimiter):
    model = train(ROWS % 5, ROWS % 5, delimiter, mark=",")

    def table(*cells):
        return file(f"x{delimiter}c\n" + delimiter.join(f'"{cell}"' for cell in cells) + "\n")

    assert_allclose(predictions(model, table("2,125", 1)), [5.25])
    assert_allclose(predictions(model, table("2.125", 1)), [4251])
    assert "as in training" in kinds(model.predict(table("2.125", 1)))["reading"]["message"]
    assert_allclose(predictions(model, table("2.125", "0.5")), [4.75])
    assert_allclose(predictions(model, table("2.125", 1), decimal="."), [5.25])


def test_the_decimal_mark_is_not_carried_to_a_file_of_another_style(train, file):
    commas = train(ROWS % 5, ROWS % 5, ";", mark=",")
    assert_allclose(predictions(commas, file("x,c\n2.125,1\n")), [5.25])
    with pytest.raises(regx.RegxError, match=r"data\.decimal"):
        train(ROWS % 5, ROWS % 5).predict(file("x;c\n2,125;1\n"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_encoding_of_training_is_used_only_if_it_is_needed(train, file, encoding):
    cells = np.array(["thé", "café"])[ROWS % 2]
    model = train(cells, 3 * (ROWS % 2), encoding="cp1252", data__encoding="cp1252")
    assert_allclose(predictions(model, file("x,c\n2,café\n", encoding)), [7])


def test_a_frame_may_mix_types_in_a_column(plain):
    frame = pd.DataFrame({"x": [2, 3, 2], "c": [1, "4", pd.NA], "note": [1, "a", {"b": 2}]})
    assert_allclose(predictions(plain, frame), [5, 10, 6])
    with pytest.raises(regx.RegxError, match='row 2, column "c": "four" is not a number'):
        plain.predict(frame.assign(c=[1, "four", 2]))


def test_a_frames_index_is_a_column(plain):
    assert_allclose(predictions(plain, pd.DataFrame({"x": [2], "c": [1]}).set_index("c")), [5])


def test_a_polars_frame_may_hold_objects(plain):
    pl = pytest.importorskip("polars")
    note = pl.Series([object(), 1], dtype=pl.Object)
    assert_allclose(
        predictions(plain, pl.DataFrame({"x": [2, 3], "c": [1, 4], "n": note})), [5, 10]
    )


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (pd.DataFrame([[2, 1, 4]], columns=["x", "c", "c"]), 'two columns named "c"'),
        ({"x": [2, 3], "c": [1]}, "differ in length"),
        ({"x": 2, "c": [1]}, '"x" is not a column of values'),
        ({"x": [], "c": []}, "no data rows"),
        (np.ones((2, 2)), "not usable"),
    ],
)
def test_what_is_no_table_is_refused(plain, table, words):
    with pytest.raises(regx.RegxError, match=words):
        plain.predict(table)


@pytest.mark.parametrize("missing", [[-999], "-999", -999, (-999.0,), np.array([-999])])
def test_a_missing_value_may_be_given_as_a_number_or_alone(plain, tmp_path, missing):
    table = write_csv(tmp_path / "new.csv", x=[2, 2], c=[-999, 9])
    assert_allclose(predictions(plain, table, missing_values=missing), [6, 13])
    assert effects(plain, [-999, 9], missing_values=missing)[0] == [2, 9]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"decimals": ","}, 'did you mean "decimal"'),
        ({"keep_blank_rows": False}, "no option"),
        ({"decimal": ";"}, "expected one of"),
    ],
)
def test_an_unknown_or_wrong_keyword_is_refused(plain, options, words):
    with pytest.raises(regx.RegxError, match=words):
        effects(plain, [1], **options)


@pytest.mark.parametrize(
    "cells",
    [
        pd.period_range("2024-01", periods=3, freq="M")[ROWS % 3],
        pd.cut(ROWS % 3, [-1, 0, 1, 2]),
        pd.Categorical(np.array([10, 20, 30])[ROWS % 3]),
        np.array([time(8), time(9, 30), time(17)])[ROWS % 3],
    ],
    ids=["period", "interval", "category", "time"],
)
def test_a_frame_has_the_levels_of_its_own_csv(train, cells):
    model = train(cells, ROWS % 3, data__categorical="c")
    assert effects(model, pd.Series(cells[:3])) == ([0, 1, 2], [""] * 3)


def test_monthly_levels_are_dated_as_the_reader_dates_them(train):
    months = pd.date_range("2023-10-01", periods=6, freq="MS").strftime("%d.%m.%Y")
    model = train(months[ROWS % 6], ROWS % 6, data__categorical="c")
    assert effects(model, ["2024-02-01"]) == ([4], [""])


def test_a_model_that_was_told_to_look_for_no_totals_looks_for_none(train, file):
    table = file("n,x,c\na,2,1\nb,3,2\nc,4,1\nTotal,9,4\n")
    model = train(ROWS % 5, ROWS % 5, data__detect_totals=False)
    assert_allclose(predictions(model, table), [5, 8, 9, 22])
    with pytest.raises(regx.RegxError, match="sums up"):
        model.predict(table, detect_totals=True)


@pytest.mark.parametrize("text", ["x~c\n2~1\n", "x,c\n2,1\n"])
def test_the_delimiter_of_training_is_used_only_if_it_is_needed(train, file, text):
    model = train(ROWS % 5, ROWS % 5, "~", data__delimiter="~")
    assert_allclose(predictions(model, file(text)), [5])
