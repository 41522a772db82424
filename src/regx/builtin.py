"""The built-in data sets. The order of each generator's draws is part of its definition."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from regx.errors import RegxError, did_you_mean

MAX_ROWS = 20_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000
MAX_SIZE = 1e12  # of a coefficient, or of the noise

Coefficients = tuple[float, ...] | None  # None draws them at random


@dataclass(frozen=True)
class Builtin:
    """A built-in data set, with its true coefficients if it was generated from some."""

    names: tuple[str, ...]
    x: NDArray[np.float64]  # rows x columns
    y: NDArray[np.float64]
    truth: dict[str, float] | None = None  # in the columns' own units, on the family's scale
    # The words for 0 and for 1, if the target is a class.
    classes: tuple[str, str] | None = None
    # The `data.family` that `truth` holds for.
    family: str = "gaussian"
    # The name of y, which `generate` fills in.
    target: str = ""
    # Columns of dates or words, which come before those of x.
    labels: dict[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """The set as a table, with the target last."""
        y = self.y if self.classes is None else np.array(self.classes)[self.y.astype(int)]
        return self.labels | dict(zip(self.names, self.x.T, strict=True)) | {self.target: y}


def generate(name: str, options: Mapping[str, Any]) -> Builtin:
    """Make a built-in set; `options` may hold text, as a config gives it, or native values."""
    if name not in _SETS:
        hint = did_you_mean(name, _SETS) or f"choose from {', '.join(_SETS)}."
        raise RegxError(f'"{name}" is not a built-in data set.', hint)
    target, draw = _SETS[name]
    known = list(inspect.signature(draw).parameters)
    for key in options:
        if key not in known:
            hint = did_you_mean(key, known) or f"it takes {', '.join(known) or 'none'}."
            raise RegxError(f"data.options.{key}: {name} has no such option.", hint)
    drawn = draw(**{key: _parse_option(key, value) for key, value in options.items()})
    return replace(drawn, x=np.ascontiguousarray(drawn.x, float), target=target)


def _retail(rows: int = 720, seed: int = 12, noise: float = 14) -> Builtin:
    rng = np.random.default_rng(seed)
    visits = rng.normal(12000, 2000, rows)
    impressions = 1.9 * visits + rng.normal(0, 600, rows)
    clicks = 0.075 * visits + rng.normal(0, 65, rows)
    discount = rng.uniform(0, 20, rows)
    dispatch_hours = rng.uniform(0, 7, rows)
    unrelated = rng.normal(0, 1, rows)
    y = 40 + 0.008 * visits + 2.2 * discount - 3 * dispatch_hours + rng.normal(0, noise, rows)
    names = ("visits", "impressions", "clicks", "discount", "dispatch_hours", "noise_column")
    x = np.column_stack([visits, impressions, clicks, discount, dispatch_hours, unrelated])
    return _with_truth(names, x, y, [0.008, 0, 0, 2.2, -3, 0])


def _retail_daily(
    days: int = 1096, seed: int = 5, noise: float = 0.08, promotions: bool = False
) -> Builtin:
    """Sales that are a product of effects. `noise` is the deviation of their logarithm."""
    rng = np.random.default_rng(seed)
    stores = {"centre": 400, "harbour": 250, "station": 150}
    day = np.repeat(np.arange(days), len(stores))
    dates = np.datetime64("2021-12-16") + day
    years = day / 365.2425
    # The season peaks as the table begins, in mid-December, and the first day is a Thursday.
    season = 1 + 0.2 * np.cos(2 * np.pi * years)
    weekday = np.array([0.85, 0.85, 0.9, 1.0, 1.2, 1.4, 0.8])[(day + 3) % 7]
    holiday = np.where(np.char.endswith(dates.astype(str), "-12-24"), 1.8, 1.0)
    sales = np.tile(list(stores.values()), days) * 1.08**years * season * weekday * holiday
    # A very large deviation would overflow.
    sales *= np.exp(np.clip(rng.normal(0, noise, len(day)), -10, 10))
    x: NDArray[Any] = np.zeros((len(day), 0))
    if promotions:
        x = rng.random((len(day), 1)) < 0.15
        sales *= 1.25 ** x[:, 0]
    labels = {"date": dates.astype(str), "store": np.tile(list(stores), days)}
    return Builtin(("promotion",) if promotions else (), x, sales.round(2), labels=labels)


def _subscribers(rows: int = 2000, seed: int = 3) -> Builtin:
    rng = np.random.default_rng(seed)
    columns: dict[str, NDArray[Any]] = {
        "months": rng.integers(1, 61, rows),
        "monthly_fee": rng.uniform(10, 50, rows).round(2),
        "logins": rng.poisson(rng.gamma(4, 3, rows)),
    }
    columns["minutes"] = (11 * columns["logins"] + rng.normal(0, 20, rows)).clip(0).round()
    columns["support_calls"] = rng.poisson(1.2, rows)
    columns["annual_plan"] = rng.random(rows) < 0.3
    columns["noise_column"] = rng.normal(0, 1, rows)
    x = np.column_stack(list(columns.values()))
    effects = [-0.03, 0.04, -0.12, 0, 0.6, -1.2, 0]
    cancelled = rng.logistic(size=rows) < x @ effects - 1.2
    subscribers = _with_truth(columns, x, cancelled, effects)
    return replace(subscribers, classes=("no", "yes"), family="binomial")


def _orthogonal(rows: int = 320, seed: int = 7, noise: float = 8) -> Builtin:
    units = {
        "site_visits": 5000,
        "email_clicks": 200,
        "basket_value": 60,
        "dispatch_delay": 3,
        "social_views": 10000,
        "noise_feature": 1,
    }
    if rows <= len(units):
        message = f"data.options.rows: {rows} rows cannot hold 6 centred, orthogonal columns."
        raise RegxError(message, "ask for 7 or more.")
    rng = np.random.default_rng(seed)
    raw = rng.standard_normal((rows, len(units)))
    z = np.linalg.qr(raw - raw.mean(axis=0))[0] * np.sqrt(rows)
    effects = np.array([24.0, -17, 11, -8, 0, 0])
    y = 120 + z @ effects + rng.normal(0, noise, rows)
    scales = np.array(list(units.values()))
    return _with_truth(units, z * scales, y, effects / scales)


def _twins(rows: int = 250, seed: int = 4, noise: float = 2, reverse: bool = False) -> Builtin:
    rng = np.random.default_rng(seed)
    signal = rng.normal(0, 1, rows)
    y = 40 + 12 * signal + rng.normal(0, noise, rows)
    names = ("organic_visits", "referral_visits")
    if reverse:
        names = (names[1], names[0])
    # Only the sum is determined; the even split is the one that no column order favours.
    return _with_truth(names, np.column_stack([signal, signal]), y, [6, 6])


def _sparse_linear(
    rows: int = 80,
    columns: int = 30,
    coefficients: Coefficients = (3.0, -2.0),
    seed: int = 0,
    noise: float = 0.5,
) -> Builtin:
    names = _column_names(rows, columns)
    if coefficients is not None and len(coefficients) > columns:
        raise RegxError(
            f"data.options.coefficients: {len(coefficients)} values for {columns} columns.",
            "give fewer, or raise data.options.columns.",
        )
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, columns))
    if coefficients is None:
        w = rng.standard_normal(columns)
    else:
        w = np.pad(coefficients, (0, columns - len(coefficients)))
    return _with_truth(names, x, x @ w + rng.normal(0, noise, rows), w)


def _quadratic(rows: int = 100, seed: int = 42, noise: float = 2) -> Builtin:
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, rows)
    y = 2 * x**2 - 3 * x + 10 + rng.normal(0, noise, rows)
    return Builtin(("x",), x[:, None], y, {"x": -3.0, "x^2": 2.0})


def _make_regression(
    rows: int = 200, columns: int = 20, informative: int = 5, seed: int = 42, noise: float = 10
) -> Builtin:
    names = _column_names(rows, columns)
    if informative > columns:
        raise RegxError(
            f"data.options.informative: {informative} is more than the {columns} columns.",
            "lower it, or raise data.options.columns.",
        )
    from sklearn.datasets import make_regression

    x, y, w = make_regression(
        rows, columns, n_informative=informative, noise=noise, coef=True, random_state=seed
    )
    # A single coefficient comes back with no axis.
    return _with_truth(names, x, y, np.atleast_1d(w))


def _diabetes() -> Builtin:
    from sklearn.datasets import load_diabetes

    table = load_diabetes()
    return Builtin(tuple(table.feature_names), table.data, table.target)


def _california() -> Builtin:
    from sklearn.datasets import fetch_california_housing

    try:
        with warnings.catch_warnings(action="ignore"):  # each retry warns
            table = fetch_california_housing(n_retries=1)
    except Exception as error:  # the network, the archive and the cache each fail in their own way
        raise RegxError(
            f"the California housing data could not be downloaded: {error}",
            f"pass --data FILE, a local copy whose target column is {TARGETS['california']}.",
        ) from error
    return Builtin(tuple(table.feature_names), table.data, table.target)


# Each set's target and generator.
_SETS: dict[str, tuple[str, Callable[..., Builtin]]] = {
    "retail": ("orders", _retail),
    "retail-orthogonal": ("target", _orthogonal),
    "retail-twins": ("target", _twins),
    "retail-daily": ("sales", _retail_daily),
    "subscribers": ("cancelled", _subscribers),
    "sparse-linear": ("y", _sparse_linear),
    "quadratic": ("y", _quadratic),
    "make-regression": ("y", _make_regression),
    "diabetes": ("target", _diabetes),
    "california": ("MedHouseVal", _california),
}
TARGETS: dict[str, str] = {name: target for name, (target, _) in _SETS.items()}


def _column_names(rows: int, columns: int) -> tuple[str, ...]:
    """Return x0, x1 and so on, after checking that a table of this size may be made."""
    if rows * columns > MAX_CELLS:
        raise RegxError(
            f"data.options: {rows:,} rows by {columns:,} columns is over {MAX_CELLS:,} cells.",
            "ask for fewer rows or columns.",
        )
    return tuple(f"x{j}" for j in range(columns))


def _with_truth(
    names: Iterable[str], x: NDArray[Any], y: NDArray[Any], truth: Iterable[Any]
) -> Builtin:
    """A set whose target was made from the columns with these true coefficients."""
    coefficients = dict(zip(names, map(float, truth), strict=True))
    return Builtin(tuple(coefficients), x, y.astype(float), coefficients)


def _list_or_random(written: Any) -> Any:
    """Parse the `coefficients` option: "random" becomes None, and a lone number a list."""
    if isinstance(written, str | int | float):
        return None if written == "random" else [written]
    return written


def _integer_option(low: int, high: int) -> tuple[Any, str]:
    """Return the type of an integer option in this range, and its description for errors."""
    return Annotated[int, Field(ge=low, le=high)], f"a whole number from {low} to {high:,}"


_Values = Annotated[
    tuple[Annotated[float, Field(ge=-MAX_SIZE, le=MAX_SIZE)], ...], Field(min_length=1)
]
# Each option's type, and how an error describes it.
_OPTIONS: dict[str, tuple[Any, str]] = {
    "rows": _integer_option(2, MAX_ROWS),
    "columns": _integer_option(1, MAX_COLUMNS),
    "days": _integer_option(2, 36_500),
    "informative": _integer_option(0, MAX_COLUMNS),
    "seed": _integer_option(0, 2**32 - 1),
    "noise": (Annotated[float, Field(ge=0, le=MAX_SIZE)], f"a deviation from 0 to {MAX_SIZE:g}"),
    "reverse": (bool, "true or false"),
    "promotions": (bool, "true or false"),
    "coefficients": (
        Annotated[_Values | None, BeforeValidator(_list_or_random)],
        f"random, or a list of numbers no larger than {MAX_SIZE:g}",
    ),
}


def _parse_option(key: str, value: Any) -> Any:
    kind, wanted = _OPTIONS[key]
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError:
        written = str(value)
        hint = did_you_mean(written, ["random"]) if key == "coefficients" else None
        message = f'data.options.{key}: expected {wanted}, but got "{written[:60]}".'
        raise RegxError(message, hint) from None
