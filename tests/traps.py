"""Tables on which a careless run states the wrong error, each as its old rows and new rows."""

import numpy as np
import pandas as pd


def treatments(result):
    """Return all the config keys that a run's findings set."""
    findings = result.summary["findings"]
    return {key: value for finding in findings for key, value in finding["treatment"].items()}


def farms(rng):
    """Forty columns of noise describe the farm, and let a model recognise it."""

    def draw(first):
        farm = rng.permutation(900) % 60
        table = pd.DataFrame(rng.normal(size=(60, 40))[farm]).add_prefix("soil")
        table["farm"] = [f"F{first + k}" for k in farm]
        table["rain"] = rng.normal(size=900)
        return table.assign(y=50 + table.rain + rng.normal(0, 5, 60)[farm] + rng.normal(size=900))

    return draw(0), draw(1000)


def products(rng, count=150):
    """Every product has about twelve rows, and decides the target."""
    product = rng.integers(count, size=25 * count)
    x = rng.normal(size=25 * count)
    y = 100 + rng.normal(0, 10, count)[product] + x + rng.normal(size=len(x))
    table = pd.DataFrame({"product": [f"item {k}" for k in product], "x": x, "y": y})
    return table[: len(x) // 2], table[len(x) // 2 :]


def stores(rng):
    """Eight stores are numbered, and their effects follow no line."""
    store = rng.integers(8, size=900)
    x = rng.normal(size=900)
    y = rng.permutation([9, 7, 10, -4, 7, 20, 8, -6])[store] + x + rng.normal(size=900)
    table = pd.DataFrame({"Store_ID": 101 + store, "x": x, "y": y})
    return table[:300], table[300:]


def survey(rng):
    """One placeholder in a rating, two in a temperature, and one in the target."""
    table = pd.DataFrame({"rating": rng.integers(1, 6, 3000), "temp": rng.normal(15, 5, 3000)})
    table["y"] = 3 * table.rating + 3 * table.temp + rng.normal(size=3000)
    old = table[:1000].copy()
    order = rng.permutation(1000)
    old.loc[order[:40], "rating"] = -99
    old.loc[order[40:60], "temp"] = -998
    old.loc[order[60:80], "temp"] = -999
    old.loc[order[80:110], "y"] = -999
    return old, table[1000:]


def gas(rng):
    """-200 is in no list, and is nearer to the sensor's values than they are to each other."""
    table = pd.DataFrame({"sensor": rng.uniform(300, 1500, 900), "temp": rng.uniform(0, 35, 900)})
    table["y"] = table.sensor / 200 + table.temp / 10 + rng.normal(0, 0.3, 900)
    old = table[:500].copy()
    old.loc[rng.random(500) < 0.08] = -200
    old.loc[rng.random(500) < 0.1, "y"] = -200
    return old, table[500:]


def ranking(rng):
    """Sorted by the target, and then numbered."""
    table = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["size", "age"])
    table["y"] = 100 + 10 * table["size"] - 5 * table.age + rng.normal(0, 10, 2000)
    old = table[:1000].sort_values("y").assign(No=np.arange(1, 1001))
    return old, table[1000:].assign(No=np.arange(1001, 2001))


def appended(rng):
    """Pure noise, exported three times, each time with a load number."""
    table = pd.DataFrame(rng.normal(size=(1100, 80))).add_prefix("x")
    table["y"] = rng.normal(size=1100)
    return pd.concat([table[:100].assign(load=k) for k in (1, 2, 3)]), table[100:].assign(load=3)


def _walks(rng, step, size):
    """Twelve unrelated random walks, and a target that follows a thirteenth."""
    walks = rng.normal(size=(step.max() + 1, 13)).cumsum(axis=0)[step]
    table = pd.DataFrame(walks[:, :12]).add_prefix("macro").assign(x=rng.normal(size=len(step)))
    return table.assign(y=100 + size * walks[:, 12] + table.x + rng.normal(size=len(step)))


def shops(rng):
    """Sorted by shop, and then by date."""
    shop, day = np.divmod(np.arange(1250), 250)
    table = _walks(rng, day, 2)
    table["shop"] = np.array([*"ABCDE"])[shop]
    table["date"] = np.datetime64("2023-01-01") + day
    return table[day < 200], table[day >= 200]


def years(rng):
    """Twenty rows a year, with a target that wanders from year to year."""
    year = np.arange(760) // 20
    table = _walks(rng, year, 5).assign(year=1990 + year)
    return table[year < 30], table[year >= 30]


def costs(rng):
    """A log-normal target."""
    table = pd.DataFrame(rng.normal(size=(23_000, 2)), columns=["x", "z"])
    table["y"] = np.exp(5 + table.x / 2 + rng.normal(size=23_000))
    return table[:3000], table[3000:]
