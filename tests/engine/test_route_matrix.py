"""Every family, with every penalty, on every layout of rows, judged from the raw rows."""

import pytest

from regx.engine import plan
from regx.engine.plan import Route

import raw_rows
from raw_rows import FAMILIES, MODELS, falling_alphas, fit, make_case, violation, with_options

TALL = {"rows": 150, "numbers": 12}
FEW_LEVELS = {"rows": 150, "numbers": 6, "levels": (4, 15)}
# The arguments of `make_case`, and how its rows are fitted.
LAYOUTS = {
    "tall": (TALL, raw_rows.DENSE),
    "single_precision": (TALL, raw_rows.SINGLE_PRECISION),
    "streamed": (TALL, raw_rows.STREAMED),
    "wide": ({"rows": 40, "numbers": 90}, raw_rows.DENSE),
    "very_wide": ({"rows": 30, "numbers": 330}, raw_rows.VERY_WIDE),
    "sparse_few": ({"rows": 150, "numbers": 30, "density": 0.2}, raw_rows.SPARSE),
    "sparse_many": ({"rows": 100, "numbers": 1020, "density": 0.05}, raw_rows.SPARSE),
    "levels_few": (FEW_LEVELS, raw_rows.SPARSE),
    "levels_streamed": (FEW_LEVELS, raw_rows.SPARSE_STREAMED),
    "levels_huge": ({"rows": 200, "numbers": 6, "levels": (4, 60)}, raw_rows.SPARSE_HUGE),
}


def expected_routes(family, model, layout, options):
    """Return the routes that a case is there to test. It may take others too."""
    _, setup = LAYOUTS[layout]
    rows = Route.COMPRESSED_ROWS if setup.sparse else Route.DENSE_ROWS
    if layout in ("sparse_many", "levels_huge"):
        return {rows, Route.QUASI_NEWTON}
    # The options have bounds, except in a multinomial model.
    is_smooth = model == "ridge" and (options == "plain" or family == "multinomial")
    if family == "gaussian":
        return {rows, *least_squares_routes(model, layout, is_smooth=is_smooth)}
    return {rows, *likelihood_routes(family, model, layout, is_smooth=is_smooth)}


def least_squares_routes(model, layout, *, is_smooth):
    yield Route.FACTOR if "wide" in layout else Route.GRAM
    if model == "group_lasso":
        yield Route.BLOCK_DESCENT
    elif is_smooth:
        yield Route.DECOMPOSITION
    else:
        yield Route.ACTIVE_SET
        if layout == "very_wide":
            yield Route.DUAL if model == "ridge" else Route.CANDIDATES


def likelihood_routes(family, model, layout, *, is_smooth):
    # Risk sets span all the rows, so a Cox model joins the blocks of a stream.
    if family != "cox":
        yield Route.STREAMED_TILES if "streamed" in layout else Route.HELD_TILES
    if is_smooth and "wide" in layout:
        yield Route.ROW_SPACE
    if family == "multinomial":
        yield Route.CLASS_NEWTON
        if "wide" in layout and model in ("lasso", "elastic_net"):
            yield Route.SWEEPS
    elif model == "group_lasso":
        yield Route.GROUP_NEWTON
    else:
        yield Route.SHARED_NEWTON
        if layout == "single_precision":
            yield Route.SINGLE_PRECISION
        if layout == "very_wide" and not is_smooth:
            yield Route.ONE_BY_ONE


@pytest.mark.parametrize("options", ["plain", "options"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_fit_is_optimal_on_the_raw_rows(family, model, layout, options):
    shape, setup = LAYOUTS[layout]
    case = make_case(family, **shape)
    if options == "options":
        case = with_options(case, model)
    alphas = falling_alphas(case, model, 9)
    with plan.recording() as routes:
        coefficients, intercepts = fit(case, model, alphas, setup)
    assert expected_routes(family, model, layout, options) <= routes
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
