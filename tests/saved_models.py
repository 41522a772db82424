"""A model of each family, link, kind of term and way to write a time, with rows to score."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from support import CLASSES, run_on, write_csv

RIDGE = {"models": {"ridge": {"alphas": [0.01]}}}
CURVES = {"models": {"additive": {"pairs": [["size", "age"], ["size", "town"]]}}}
INTERACTIONS = [["size", "town"], ["town", "member"]]
PRODUCTS = RIDGE | {"features__polynomial": 2, "features__interactions": INTERACTIONS}
YEARS = {"data__exposure": "years"}
# Each model's target, and its settings.
MODELS = {
    "lines": ("amount", RIDGE | {"data__offset": "years"}),
    "products": ("amount", PRODUCTS),
    "curves": ("amount", CURVES),
    "three columns": ("joint", {"models": "additive"}),
    "never negative": ("excess", {"data__family": "gaussian"}),
    "log": ("cost", RIDGE | {"data__transform": "log"}),
    "log link": ("cost", RIDGE | {"data__link": "log"}),
    "logit link": ("rating", RIDGE | {"data__link": "logit", "data__logit_limits": [1, 5]}),
    "binomial": ("bought", CURVES),
    "poisson": ("count", CURVES | YEARS | {"data__family": "poisson"}),
    "gamma": ("cost", RIDGE | YEARS | {"data__family": "gamma"}),
    "tweedie": ("claim", RIDGE | YEARS | {"data__family": "tweedie", "data__tweedie_power": 1.3}),
    "quantile": ("cost", CURVES | {"data__quantile": 0.9}),
    "log quantile": ("cost", RIDGE | {"data__quantile": 0.1, "data__link": "log"}),
    "multinomial": ("grade", RIDGE),
    "cox": ("months", RIDGE | {"data__event": "ended"}),
}


def training_columns(rows=600):
    """The features, and then a target for each family."""
    rng = np.random.default_rng(0)
    size, age = rng.uniform(-2, 2, (2, rows)).round(2)
    town = rng.choice(["north", "south", "NA", ""], rows)
    member, flag = rng.random((2, rows)) < 0.4
    shop = rng.integers(0, 12, rows)
    zone = rng.integers(1, 4, rows)
    years = rng.uniform(0.5, 2, rows).round(2)
    eta = 0.3 * size**2 + 0.3 * age + 0.3 * size * age + 0.5 * member + 0.4 * flag + 0.2 * zone
    eta += (town == "south") * (0.5 + 0.5 * size) + rng.normal(0, 0.7, 12)[shop] - 1
    count = rng.poisson(years * np.exp(eta))
    months = np.ceil(12 * rng.exponential(np.exp(-eta)))
    features = {
        "size": np.choose(rng.choice(3, rows, p=[0.8, 0.1, 0.1]), [size, np.nan, -88]),
        "age": np.where(rng.random(rows) < 0.1, -999, age),
        "town": town,
        "member": member,
        "flag": 1 * flag,
        "shop": [f"shop {'abcdefghijkl'[k]}" for k in shop],
        "zone": np.where(rng.random(rows) < 0.1, np.nan, zone),
    }
    return features, {
        "years": years,
        "ended": months <= 24,
        "amount": 3 * eta + rng.normal(0, 0.5, rows),
        "excess": np.maximum(eta + rng.normal(0, 0.5, rows), 0),
        "cost": rng.gamma(8, 10 * np.exp(eta)),
        "bought": np.where(rng.logistic(size=rows) < 2 * eta, "yes", "no"),
        "count": count,
        "claim": rng.gamma(3 * count, 100),
        "grade": CLASSES[np.argmax(rng.gumbel([eta, age, 0 * age]), axis=0)],
        "months": np.minimum(months, 24),
        "rating": 1 + rng.binomial(4, 1 / (1 + np.exp(-eta))),
        "joint": size * age * (1 + 2 * member) + rng.normal(0, 0.1, rows),
    }


def awkward_cells(rows=200):
    """New rows as text, with gaps, codes, unseen levels, other spellings and far values."""
    rng = np.random.default_rng(1)
    choices = {
        "size": ["", "NA", "-5", "4", "-88", "999", *map(str, rng.uniform(-2, 2, 12).round(2))],
        "age": ["", "-999", "unknown", "3", "0", *map(str, rng.uniform(-2, 2, 12).round(2))],
        "town": ["north", " south\u00a0", "NA", "", "unknown", "isle"],
        "member": ["True", "false", "yes", "0", ""],
        "flag": ["1", "0", "true", "No", ""],
        "shop": ["shop a", "shop b", "shop z", ""],
        "zone": ["1", "2.0", "3", "9", "NA", ""],
        "years": ["0.25", "1", "1.75"],
    }
    return {name: rng.choice(cells, rows) for name, cells in choices.items()}


@cache
def fitted(name):
    features, others = training_columns()
    target, settings = MODELS[name]
    roles = {column: others[column] for column in others if column in settings.values()}
    reading = {"data__categorical": ["zone"], "data__missing_values": ["unknown"]}
    with TemporaryDirectory() as folder:
        table = write_csv(Path(folder) / "t.csv", **features, **roles, y=others[target])
        return run_on("cv", table, **reading, **settings, cv__folds=3).model


# Each way to write a time: its step, and the format of each column.
TIMES = {
    "dates": ("41h", {"date": "%Y-%m-%dT%H:%M+02:00"}),
    "digits": ("3D", {"date": "%Y%m%d"}),
    "months": ("MS", {"year": "%Y", "month": "%b"}),
    "weeks": ("W-MON", {"year": "%G", "week": "%V"}),
}


@cache
def dated(name):
    """A model of a series whose time is written in this way, and some rows to score, as text."""
    step, forms = TIMES[name]
    rng = np.random.default_rng(4)
    times = pd.date_range("1995-01-01", periods=320, freq=step).repeat(2)
    waited = rng.integers(0, 60, len(times))
    table = pd.DataFrame({column: times.strftime(form) for column, form in forms.items()})
    table["store"] = np.tile(["north", "south"], 320)
    table["ordered"] = (times - pd.to_timedelta(waited, "D")).strftime("%Y-%m-%d")
    table["y"] = rng.normal(size=320).cumsum().repeat(2) + 9 * np.cos(times.day_of_year / 58.1)
    table["y"] += 4 * (times.day_of_week > 4) + 3 * (times.hour > 11) + 0.2 * waited
    table["y"] += 5 * (table.store == "north") + rng.normal(size=len(times))
    settings = {"models": {"additive": {"alphas": [1], "order": 2}}, "cv__folds": 2}
    with TemporaryDirectory() as folder:
        table[:560].to_csv(Path(folder) / "past.csv", index=False)
        model = run_on("cv", Path(folder) / "past.csv", **settings).model
    table.loc[600, next(iter(forms))] = ""
    table.loc[605, "ordered"] = ""
    return model, table[::5].drop(columns="y").reset_index(drop=True)


RATIO = {"column": "size", "over": "age", "knots": [-2, 0.5, 3]}
DIFFERENCE = {"column": "age", "minus": "size", "times": -1.1, "knots": [-3, 0, 1, 2]}
SIZE = {"column": "size", "knots": [-1, 0, 1.5]}
AGE = {"column": "age", "knots": [-1, 1]}
TOWN = {"column": "town", "levels": ["south", "", "north"]}
MEMBER = {"column": "member", "levels": ["TRUE"]}


def curve(axis, **keys):
    values = np.random.default_rng(2).normal(size=len(axis["knots"])).tolist()
    return {"kind": "curve", **axis, "values": values, "missing": 0.7} | keys


def table(*axes, **keys):
    sizes = [len(axis.get("knots") or axis["levels"]) + 1 for axis in axes]
    values = np.random.default_rng(3).normal(size=sizes).tolist()
    return {"kind": "pair" if len(axes) == 2 else "table", "axes": axes, "values": values} | keys


EVERY_SHAPE = [
    curve(SIZE, slopes=[0.5, -2], special=[0.3]),
    curve(AGE, slopes=[0, 0]),
    curve(RATIO),
    curve(DIFFERENCE),
    table(TOWN, RATIO),
    table(SIZE, TOWN, AGE),
    table(DIFFERENCE, MEMBER, TOWN),
    table(MEMBER, SIZE, AGE, TOWN),
]
