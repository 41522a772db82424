"""Every family, with every penalty, on every layout of rows, judged from the raw rows."""

import pytest

from regx.engine import plan

from raw_rows import FAMILIES, MODELS, falling_alphas, fit, make_case, violation, with_options

# The arguments of `make_case`, and those of `fit`.
LAYOUTS = {
    "tall": ({"rows": 150, "numbers": 12}, {}),
    "wide": ({"rows": 40, "numbers": 330}, {}),
    "sparse_few": ({"rows": 150, "numbers": 30, "density": 0.2}, {"sparse": True}),
    "sparse_many": ({"rows": 150, "numbers": 1020, "density": 0.05}, {"sparse": True}),
    "levels_few": ({"rows": 150, "numbers": 6, "levels": (4, 15)}, {"sparse": True}),
    "levels_many": ({"rows": 400, "numbers": 6, "levels": (4, 1100)}, {"sparse": True}),
    "streamed": ({"rows": 150, "numbers": 12}, {"block_rows": 60}),
}


@pytest.mark.parametrize("options", ["plain", "options"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_fit_is_optimal_on_the_raw_rows(family, model, layout, options, monkeypatch):
    shape, storage = LAYOUTS[layout]
    if family == "cox" and layout.startswith("sparse"):
        pytest.skip("no estimator fits a Cox model, so its rows never come as a scipy matrix")
    if layout == "streamed":
        monkeypatch.setattr(plan, "HELD_CELLS", 0)
    case = make_case(family, **shape)
    if options == "options":
        case = with_options(case, model)
    alphas = falling_alphas(case, model, 9)
    coefficients, intercepts = fit(case, model, alphas, **storage)
    assert coefficients[-1, 4:].any()
    for point in zip(alphas, coefficients, intercepts, strict=True):
        assert violation(case, model, *point) <= 1e-6


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_fit_that_is_slightly_off_is_not_optimal(family, model):
    case = make_case(family, rows=150, numbers=12)
    alpha = falling_alphas(case, model, 2)[-1]
    (coefficients,), (intercepts,) = fit(case, model, [alpha])
    coefficients[coefficients.nonzero()[0][0]] *= 1.001
    assert violation(case, model, alpha, coefficients, intercepts) > 1e-5
