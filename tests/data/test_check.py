"""The data check, and the roles that it gives to columns."""

import numpy as np
import pandas as pd
import pytest

import regx
from regx import RegxError

from support import correlated_data, kinds, run_on, write_arrays, write_csv

RNG = np.random.default_rng(0)
A, B, C, D = np.round(RNG.uniform(1, 50, (4, 120)), 2)
NOISY = A + RNG.normal(0, 5, 120)
DAYS = np.datetime_as_string(np.datetime64("2024-01-01") + np.arange(120) // 2)


def check(tmp_path, columns, **settings):
    return run_on("check", write_csv(tmp_path / "t.csv", **columns), **settings)


def roles(result):
    return dict(zip(*(result.tables["columns"][key] for key in ("column", "role")), strict=True))


@pytest.mark.parametrize(
    ("y", "equation"),
    [
        (1.8 * A + 32, "y = 1.8 a + 32"),
        (A - B, "y = a - b"),
        (A + B + 2 * D, "y = a + b + 2 d"),
        (A * C, "y = a * c"),
        (np.round(A * B * C / 100, 2), "y = 0.01 * a * b * c"),
        (B / D**2, "y = b / d^2"),
        (A * B * (1 - C / 100), "y = a * b - 0.01 a * b * c"),
        (A * (B - C), "y = a * b - a * c"),
        (A * B + 10 * D, "y = 10 d + a * b"),
        (np.log(C), "y = log(c)"),
        (np.exp(B / 10), "log(y) = 0.1 b"),
    ],
)
@pytest.mark.parametrize("others", [0, 300])
def test_a_target_that_three_columns_give_away_stops_the_run(tmp_path, y, equation, others):
    noise = {f"n{j}": column for j, column in enumerate(RNG.uniform(1, 50, (others, 120)))}
    columns = noise | {"a": np.where(np.arange(120) % 9, A, np.nan), "b": B, "c": C, "d": D, "y": y}
    with pytest.raises(RegxError) as raised:
        check(tmp_path, columns)
    assert raised.value.message.endswith(equation)
    assert "--drop" in raised.value.hint
    assert "exact_fit" in kinds(check(tmp_path, columns, data__allow_exact_fit=True))


def test_a_nearly_exact_fit_is_a_finding_and_a_good_one_is_not(tmp_path):
    noise = np.random.default_rng(1).standard_normal(120)
    nearly = kinds(check(tmp_path, {"a": A, "b": B, "c": C, "y": A + B + 0.1 * noise}))
    assert nearly["nearly_exact_fit"]["columns"] == ["a", "b"]
    assert kinds(check(tmp_path, {"a": A, "b": B, "c": C, "y": A + B + 2 * noise})) == {}


def test_identifiers_are_set_aside_and_doubtful_columns_are_kept(tmp_path):
    shuffled = np.random.default_rng(0).permutation(120)
    columns = {
        "": shuffled,
        "name": [f"item {k}" for k in np.minimum(shuffled, 110)],
        "ticket": [f"{k:05}" for k in shuffled],
        "customerID": 7 * shuffled,
        "zip": [f"{k % 4:03}" for k in shuffled],
        "year": 1900 + np.arange(120),
        "paid": 1000 * shuffled + 17,
        "y": NOISY,
    }
    result = check(tmp_path, columns)
    assert list(roles(result).values()) == ["id"] * 4 + ["category", "number", "number", "target"]
    assert kinds(result)["time_order"]["columns"] == ["year"]
    overridden = roles(check(tmp_path, columns, data__ids=["year"]))
    assert (overridden["year"], overridden["customerID"]) == ("id", "number")


@pytest.mark.parametrize("step", [1, -1])
def test_rows_in_date_order_are_validated_forward(tmp_path, step):
    days = np.where(np.arange(120) == 31, "", DAYS)
    table = write_csv(tmp_path / "t.csv", day=days[::step], a=A[::step], y=NOISY[::step])
    result = run_on("cv", table, holdout__size=0.2)
    assert sorted(result.tables["predictions"]["actual"]) == sorted(NOISY[96:])
    assert kinds(result)["time_order"]["fix"] == "--set cv.detect_time=false"
    assert run_on("cv", table, cv__detect_time=False).summary["validation"]["kind"] == "rows"


def test_dates_out_of_order_do_not_govern_and_can_be_named_as_time(tmp_path):
    order = np.random.default_rng(0).permutation(120)
    table = write_csv(tmp_path / "t.csv", day=DAYS[order], a=A[order], y=NOISY[order])
    assert kinds(run_on("cv", table))["date"]["fix"] == "--time day"
    result = run_on("cv", table, cv__time="day", holdout__size=0.2)
    assert sorted(result.tables["predictions"]["actual"]) == sorted(NOISY[96:])


def test_extremes_and_skew_are_findings(tmp_path):
    findings = kinds(check(tmp_path, {"a": np.append(A[:-1], 8765.0), "y": np.exp(NOISY / 10)}))
    assert "a is 8,765 on line 121" in findings["extreme_values"]["message"]
    assert findings["skewed_target"]["fix"] == "--set data.transform=log"


def test_a_row_with_no_target_is_left_out_with_its_weight_and_group(tmp_path):
    x, y = correlated_data(60, 3, seed=0)
    more = {"w": 1.0 + np.arange(60) % 3, "g": np.arange(60.0) // 4}
    settings = {"data__weights": "w", "cv__group": "g"}
    clean = run_on("cv", write_arrays(tmp_path / "a.csv", x, y, **more), **settings).summary
    gap = {name: np.insert(values, 5, np.nan) for name, values in more.items()}
    table = write_arrays(
        tmp_path / "b.csv", np.insert(x, 5, 1.0, axis=0), np.insert(y, 5, np.nan), **gap
    )
    gappy = run_on("cv", table, **settings).summary
    assert gappy["selected"] == clean["selected"]
    assert (gappy["rows"]["read"], gappy["rows"]["missing_target"]) == (61, 1)


@pytest.mark.parametrize(
    ("cell", "settings", "words"),
    [
        (-1.0, {"data__weights": "k"}, 'line 9, column "k": the weight is negative'),
        (np.nan, {"data__weights": "k"}, 'line 9, column "k": the weight is missing'),
        (np.nan, {"cv__group": "k"}, 'line 9, column "k": the group is missing'),
        (np.nan, {"cv__time": "k"}, 'line 9, column "k": the time is missing'),
        (2.0, {"holdout__train_column": "k"}, 'line 9, column "k": "2" does not say'),
        (
            0.0,
            {"data__target": "k", "data__transform": "log"},
            'line 9, column "k": data.transform is log',
        ),
        (1e200, {}, 'line 9, column "k": its largest value'),
        (1.0, {"data__target": "k"}, "is the same in every row"),
        (1.0, {"data__drop": ["a", "k"]}, "no column left"),
        (1.0, {"data__drop": "y"}, "is the target"),
        (1.0, {"cv__group": "y"}, "is already data.target"),
        (1.0, {"features__keep": "aa"}, 'did you mean "a"'),
    ],
)
def test_bad_input_is_refused_with_its_place(tmp_path, cell, settings, words):
    with pytest.raises(RegxError, match=words):
        check(
            tmp_path,
            {"a": A, "k": np.where(np.arange(120) == 7, cell, 1.0), "y": NOISY},
            **settings,
        )


def test_weights_that_are_all_zero_are_refused(tmp_path):
    with pytest.raises(RegxError, match='column "w": the weight is zero on every row'):
        check(tmp_path, {"a": A, "w": 0 * A, "y": NOISY}, data__weights="w")


def test_names_match_in_spite_of_case_and_spaces_unless_that_is_ambiguous(tmp_path):
    columns = {"Cost": A, "COST": B, "Sale Price": NOISY}
    assert check(tmp_path, columns, data__target=" sale price ").summary["target"] == "Sale Price"
    assert check(tmp_path, columns, data__target="COST").summary["target"] == "COST"
    with pytest.raises(RegxError, match='matches "Cost" and "COST"'):
        check(tmp_path, columns, data__target="cost")


def test_a_mistyped_column_is_reported_at_its_line_in_the_config(tmp_path):
    write_csv(tmp_path / "t.csv", price=A, b=B, y=NOISY)
    (tmp_path / "c.yaml").write_text("data:\n  path: t.csv\n  target: y\n  drop: [prise]\n")
    with pytest.raises(
        RegxError, match=r'c.yaml, line 4, data.drop: .*\nhint: did you mean "price"'
    ):
        regx.run("cv", tmp_path / "c.yaml")


def test_a_train_column_that_parts_a_group_is_a_finding(tmp_path):
    columns = {"a": A, "g": np.arange(120) // 7, "train": np.arange(120) < 100, "y": NOISY}
    result = check(tmp_path, columns, cv__group="g", holdout__train_column="train")
    assert "5 rows share a group" in kinds(result)["holdout_overlap"]["message"]


def test_a_word_typed_in_several_ways_is_one_level_and_a_code_is_not(tmp_path):
    town = np.array(["New York", "south", "m", "M"], dtype=object)[np.arange(120) % 4]
    columns = {"a": A, "town": town, "y": NOISY + 9 * (town == "south")}
    clean = run_on("cv", write_csv(tmp_path / "clean.csv", **columns))
    town[[0, 4, 1, 5, 9]] = "new  york", "NEW YORK", "South", "south.", "\uff53outh"
    table = write_csv(tmp_path / "typed.csv", **columns)
    typed = run_on("cv", table)
    assert typed.summary["selected"] == clean.summary["selected"]
    assert '"M" / "m" in town' in kinds(typed)["similar_levels"]["message"]
    assert '"south" / "South"' in kinds(typed)["merged_spellings"]["message"]
    by_town = run_on("cv", table, cv__group="town", cv__folds="loo")
    assert by_town.summary["validation"]["folds"] == 4
    unmerged = run_on("cv", table, data__merge_spellings=False)
    assert "town=NEW YORK" in unmerged.summary["selected"]["coefficients"]


@pytest.mark.parametrize("first", [45292, 20240101, 1.7e9, 1.7e12])
def test_listed_models_leave_out_dates_that_were_saved_as_numbers(tmp_path, first):
    days = first + np.arange(120) // 2
    more = {"a": A, "sales to date": 40_000 + B, "y": NOISY}
    clean = run_on("cv", write_csv(tmp_path / "clean.csv", order_date=DAYS, **more), models="ols")
    numbered = run_on(
        "cv", write_csv(tmp_path / "numbered.csv", order_date=days, **more), models="ols"
    )
    assert numbered.summary["selected"] == clean.summary["selected"]
    assert list(clean.summary["selected"]["coefficients"]) == ["a", "sales to date"]


def test_a_sheet_of_notes_is_not_taken_for_a_second_table(tmp_path):
    book = tmp_path / "t.xlsx"
    notes = pd.DataFrame({"Read me": ["Exported in 2024", "See the next sheet"]})
    with pd.ExcelWriter(book) as writer:
        notes.to_excel(writer, sheet_name="Notes", index=False)
        pd.DataFrame({"a": A, "y": NOISY}).to_excel(writer, sheet_name="Data", index=False)
    assert 'read sheet "Data"' in kinds(run_on("check", book))["reading"]["message"]


def test_blanks_that_mean_zero_and_a_few_typing_errors_do_not_hide_a_formula(tmp_path):
    bonus = np.where(np.arange(120) % 6, np.nan, B)
    with pytest.raises(RegxError, match=r"y = a \+ bonus"):
        check(tmp_path, {"a": A, "bonus": bonus, "c": C, "y": A + np.nan_to_num(bonus)})
    mistyped = np.where(np.arange(120) % 60 == 7, 100, 1) * (A + B)
    with pytest.raises(RegxError, match=r"exactly on 98% of the rows by .*: y = a \+ b"):
        check(tmp_path, {"a": A, "b": B, "c": C, "y": mistyped})


@pytest.mark.parametrize("spelling", ["{y}-Q{q}", "Q{q} {y}", "{y}-W{w:02}", "{m}-{short}"])
def test_quarters_weeks_and_months_are_dates(tmp_path, spelling):
    steps = [(2001 + k // 12, k % 12 // 3) for k in range(120)]
    months = ["Jan", "Apr", "Jul", "Oct"]
    periods = [
        spelling.format(y=y, q=q + 1, w=13 * q + 1, m=months[q], short=str(y)[2:]) for y, q in steps
    ]
    result = run_on(
        "cv", write_csv(tmp_path / "t.csv", when=periods, a=A, y=NOISY), holdout__size=0.2
    )
    assert sorted(result.tables["predictions"]["actual"]) == sorted(NOISY[96:])


def test_time_that_cannot_be_followed_is_a_finding_and_never_a_dead_end(tmp_path):
    def run(times, **settings):
        columns = {
            "day": DAYS[2 * (np.arange(120) * times // 120)],
            "a": A,
            "g": np.arange(120) % 9,
            "y": NOISY,
        }
        return run_on("cv", write_csv(tmp_path / "t.csv", **columns), holdout__size=0.2, **settings)

    assert "time_mixed" in kinds(run(3))
    assert "time_mixed" in kinds(run(30, cv__group="g"))
    assert run(5).summary["validation"]["description"] == "3 folds forward in day"


def test_an_amount_is_no_identifier_and_one_repeat_does_not_make_an_identifier_an_amount(tmp_path):
    unique = 1000 + 7 * np.random.default_rng(0).permutation(120)
    columns = {
        "Visitors (#)": unique,
        "key_account_revenue": unique[::-1],
        "order_id": np.append(unique[0], unique[:-1]),
    }
    result = check(tmp_path, columns | {"y": NOISY})
    assert list(roles(result).values()) == ["number", "number", "id", "target"]


def test_a_number_column_that_is_mostly_dashes_does_not_become_categories(tmp_path):
    counts = [str(k % 7) if k % 3 == 0 else "-" for k in range(120)]
    with pytest.raises(RegxError, match='"-" is not a number'):
        check(tmp_path, {"count": counts, "y": NOISY})


def test_a_blank_discount_is_no_discount(tmp_path):
    discount = np.where(np.arange(120) % 5, np.nan, C / 100)
    columns = {"a": A, "b": B, "discount": discount, "y": A * B * (1 - np.nan_to_num(discount))}
    with pytest.raises(RegxError, match=r"y = a \* b - a \* b \* discount"):
        check(tmp_path, columns)


def test_a_sum_of_products_that_is_mistyped_once_stops_the_run(tmp_path):
    y = A * B * (1 - C / 100) * (1 + 9 * (np.arange(120) == 7))
    with pytest.raises(RegxError, match=r"on 99% of the rows .*\n.*--drop a,b,c"):
        check(tmp_path, {"a": A, "b": B, "c": C, "d": D, "y": y})


def test_a_sum_of_products_that_is_rounded_on_the_way_is_a_finding(tmp_path):
    y = A * np.round(B * (1 - C / 100), 2)
    finding = kinds(check(tmp_path, {"a": A, "b": B, "c": C, "d": D, "y": y}))["nearly_exact_fit"]
    assert finding["columns"] == ["a", "b", "c"]


@pytest.mark.parametrize("index", ["__index_level_0__", "__null_dask_index__"])
@pytest.mark.parametrize("first_has_one", [True, False])
def test_a_saved_index_is_never_a_feature(tmp_path, index, first_has_one):
    folder = tmp_path / "parts"
    folder.mkdir()
    pd.DataFrame().to_parquet(folder / "0.parquet")
    for k in (1, 2, 3):
        part = pd.DataFrame({"a": A, "y": NOISY + k}).sort_values("y")
        if k > 1 or first_has_one:
            part[index] = np.arange(120)
        part.to_parquet(folder / f"{k}.parquet", index=False)
    result = run_on("check", folder)
    index_role = {index: "id"} if first_has_one else {}
    assert roles(result) == {"a": "number", "y": "target"} | index_role
    assert result.summary["rows"]["read"] == 360
