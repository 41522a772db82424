"""A table for each family, whose own columns say how it is split, and the sentences of its page."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd

import regx

ROWS = 1500
FAMILIES = ("gaussian", "binomial", "multinomial", "poisson", "gamma", "tweedie", "cox")


def table_for(family, curved):
    """Make a table where `size` has gaps and `noise` no effect. `curved` adds a bend and a pair."""
    rng = np.random.default_rng(FAMILIES.index(family))
    age, size, noise = rng.normal([[40], [3], [0]], [[10], [1], [1]], (3, ROWS)).round(2)
    town = rng.choice(["north", "south", "east"], ROWS, p=[0.5, 0.3, 0.2])
    years = rng.uniform(0.2, 2, ROWS).round(2)
    a = (age - 40) / 10
    b = size - 3
    is_south = town == "south"
    eta = 0.6 * a - 0.4 * b + 0.7 * is_south
    if curved:
        eta += np.cos(2 * a) + 1.2 * np.tanh(2 * b) * is_south
    counts = rng.poisson(years * np.exp(eta - 1))
    waits = rng.exponential(20 * np.exp(-eta))
    classes = np.array(["gold", "silver", "tin"])
    columns = {
        "gaussian": {"y": (50 + 10 * eta + rng.normal(0, 3 + 3 * (eta > 0))).round(2)},
        "binomial": {"y": np.where(rng.logistic(size=ROWS) < 2 * eta - 1, "yes", "no")},
        "multinomial": {"y": classes[np.argmax(rng.gumbel([2 * eta, b, 0 * b]), axis=0)]},
        "poisson": {"y": counts, "years": years},
        "gamma": {"y": rng.gamma(3, 30 * np.exp(eta)).round(2) + 0.01},
        "tweedie": {"y": rng.gamma(3 * counts, 100).round(2), "years": years},
        "cox": {"y": np.minimum(waits, 20 * years), "ended": 1 * (waits < 20 * years)},
    }[family]
    size[rng.choice(ROWS, 15, replace=False)] = np.nan
    split = {"train": np.arange(ROWS) % 5 > 0, "fold": np.arange(ROWS) // 5 % 4}
    return pd.DataFrame({"age": age, "size": size, "noise": noise, "town": town} | columns | split)


def target_roles(table):
    """Return the settings that name the table's exposure or event, if it has one."""
    roles = {"data.exposure": "years", "data.event": "ended"}
    return {key: column for key, column in roles.items() if column in table}


def report_on(table, family, curved, folder):
    table.to_csv(folder / "t.csv", index=False)
    settings = {"data.target": "y", "holdout.train_column": "train", "cv.fold_column": "fold"}
    settings |= {"data.family": family, "stability.pairs": 10, "stability.shuffles": 1}
    settings["duplicates.resamples"] = 4
    if not curved:
        settings["models"] = "lasso"
    return regx.run("report", folder / "t.csv", settings | target_roles(table))


class _Paragraphs(HTMLParser):
    """Gathers the text of each paragraph, with the heading above it."""

    def __init__(self):
        super().__init__()
        self.paragraphs = []
        self._heading = ""
        self._tag = None

    def handle_starttag(self, tag, attributes):
        if tag in ("p", "summary"):
            self.paragraphs.append([self._heading, ""])
        if tag in ("h2", "h3"):
            self._heading = ""
        if tag in ("p", "summary", "h2", "h3", "code"):
            self._tag = tag

    def handle_endtag(self, tag):
        if tag == self._tag:
            self._tag = None

    def handle_data(self, text):
        if self._tag in ("p", "summary"):
            self.paragraphs[-1][1] += text
        elif self._tag in ("h2", "h3"):
            self._heading += text


def sentences_of(page):
    """Return each sentence of a paragraph, a caption or a note, with the heading above it."""
    parser = _Paragraphs()
    parser.feed(page)
    sentences = (
        (heading, sentence)
        for heading, text in parser.paragraphs
        for sentence in re.split(r"(?<=\.) ", " ".join(text.split()))
    )
    return list(dict.fromkeys(sentences))
