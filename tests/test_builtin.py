import subprocess
import sys
import warnings
from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regx.builtin import TARGETS, generate
from regx.errors import RegxError

GENERATED = [name for name in TARGETS if name not in ("diabetes", "california")]


@pytest.mark.parametrize(
    ("name", "shape", "column", "x", "y"),
    [
        ("retail", (720, 6), "visits", 11986.346440, 162.508916),
        ("retail-orthogonal", (320, 6), "site_visits", -157.723757, 140.493025),
        ("retail-twins", (250, 2), "organic_visits", -0.651791, 33.815979),
        ("quadratic", (100, 1), "x", 1.643736, 11.272078),
        ("diabetes", (442, 10), "age", 0.038076, 151),
    ],
)
def test_first_rows_are_the_published_ones(name, shape, column, x, y):
    data = generate(name, {})
    assert (data.x.shape, data.names[0], data.target) == (shape, column, TARGETS[name])
    assert data.x.dtype == data.y.dtype == np.float64
    assert_allclose([data.x[0, 0], data.y[0]], [x, y], atol=5e-7, rtol=0)


@pytest.mark.parametrize("name", sorted({*GENERATED} - {"subscribers", "retail-daily"}))
def test_without_noise_the_truth_explains_the_target_up_to_a_constant(name):
    data = generate(name, {"noise": "0", "rows": "40", "seed": "3"})
    columns = dict(zip(data.names, data.x.T, strict=True)) | {"x^2": data.x[:, 0] ** 2}
    residual = data.y - sum(w * columns[feature] for feature, w in data.truth.items())
    assert len(data.y) == 40
    assert set(data.names) <= set(data.truth)
    assert np.ptp(residual) < 1e-9


def test_daily_sales_have_the_effects_that_the_guide_states():
    table = pd.DataFrame(generate("retail-daily", {"noise": 0, "promotions": True}).columns)
    plain = table.sales / 1.25**table.promotion
    sales = plain[table.store == "centre"].set_axis(pd.to_datetime(table.date.unique()))
    assert sales["2024-01-14"] / sales["2023-01-15"] == pytest.approx(1.08, abs=0.002)
    assert sales["2023-12-24"] / sales["2023-12-17"] == pytest.approx(1.8, abs=0.002)
    assert sales["2023-12-16"] / sales["2023-12-14"] == pytest.approx(1.4, abs=0.002)


@pytest.mark.parametrize("name", GENERATED)
def test_the_seed_decides_the_rows(name):
    assert_array_equal(generate(name, {"seed": 1}).y, generate(name, {"seed": "1"}).y)
    assert np.mean(generate(name, {"seed": 1}).y != generate(name, {"seed": 2}).y) > 0.2


def test_orthogonal_columns_are_uncorrelated():
    assert_allclose(np.corrcoef(generate("retail-orthogonal", {}).x.T), np.eye(6), atol=1e-12)


def test_reversing_the_twins_changes_only_their_order():
    plain = generate("retail-twins", {})
    turned = generate("retail-twins", {"reverse": "true"})
    assert turned.names == plain.names[::-1]
    assert_array_equal(turned.y, plain.y)


def test_random_coefficients_are_drawn_between_the_matrix_and_the_noise():
    data = generate("sparse-linear", {"rows": 200, "columns": 20, "coefficients": "random"})
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 20))
    w = rng.standard_normal(20)
    assert_allclose(data.y, x @ w + rng.normal(0, 0.5, 200))


@pytest.mark.parametrize("listed", ["3", ["3"], [3, 0]])
def test_coefficients_that_are_not_listed_are_zero(listed):
    truth = generate("sparse-linear", {"columns": 3, "coefficients": listed}).truth
    assert truth == {"x0": 3, "x1": 0, "x2": 0}


def test_make_regression_has_the_published_true_features():
    truth = generate("make-regression", {}).truth
    assert [name for name, w in truth.items() if w] == ["x4", "x7", "x8", "x13", "x18"]


def test_make_regression_can_have_one_column():
    assert list(generate("make-regression", {"columns": 1, "informative": 1}).truth) == ["x0"]


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("retial", {}, 'did you mean "retail"'),
        ("retail", {"row": "5"}, 'did you mean "rows"'),
        ("diabetes", {"rows": "5"}, "it takes none"),
        ("retail", {"rows": "many"}, 'data.options.rows: expected a whole number.*"many"'),
        ("retail", {"rows": "10000000000"}, "20,000,000"),
        ("retail", {"seed": "-1"}, "data.options.seed"),
        ("retail", {"noise": "nan"}, "data.options.noise"),
        ("retail-orthogonal", {"rows": "6"}, "7 or more"),
        ("sparse-linear", {"rows": "1000000", "columns": "100000"}, "cells"),
        ("sparse-linear", {"coefficients": "randon"}, 'did you mean "random"'),
        ("sparse-linear", {"coefficients": ["nan"]}, "data.options.coefficients"),
        ("sparse-linear", {"columns": "1"}, "2 values for 1 columns"),
        ("make-regression", {"informative": "21"}, "more than the 20 columns"),
    ],
)
def test_bad_options_are_explained(name, options, said):
    with pytest.raises(RegxError, match=said):
        generate(name, options)


def test_california_without_a_network_says_to_pass_a_file(monkeypatch):
    def offline(**_):
        warnings.warn("Retry downloading", stacklevel=1)
        raise URLError("no route")

    monkeypatch.setattr("sklearn.datasets.fetch_california_housing", offline)
    with pytest.raises(RegxError, match=r"no route.*\nhint: pass --data FILE"):
        generate("california", {})


def test_california_is_the_fetched_table(monkeypatch):
    table = SimpleNamespace(feature_names=["MedInc"], data=np.ones((3, 1)), target=np.arange(3))
    monkeypatch.setattr("sklearn.datasets.fetch_california_housing", lambda **_: table)
    data = generate("california", {})
    assert (data.names, data.target, data.truth) == (("MedInc",), "MedHouseVal", None)
    assert_array_equal(data.y, [0, 1, 2])


def test_generated_sets_do_not_import_scikit_learn():
    script = (
        "import sys; from regx.builtin import generate; generate('retail', {});"
        "sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
