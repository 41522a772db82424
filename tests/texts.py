"""Simulated texts, in which a few words carry a known effect."""

import numpy as np
import pandas as pd

GOOD = ["great", "lovely", "perfect"]
BAD = ["broken", "late", "awful"]
FILLERS = [a + b + c for a in "bdfklm" for b in ("a", "ee", "oo", "u") for c in ("n", "sh", "t")]


def reviews(rows=600, seed=0):
    """Return a text, a price, and `mood`: the text's good words less its bad ones."""
    rng = np.random.default_rng(seed)
    texts = []
    for _ in range(rows):
        words = [
            *rng.choice(FILLERS, rng.integers(5, 10)),
            *rng.choice(GOOD + BAD, rng.integers(4)),
        ]
        texts.append(list(rng.permutation(words)))
    mood = np.array([sum((word in GOOD) - (word in BAD) for word in text) for text in texts])
    review = [" ".join(text) for text in texts]
    return pd.DataFrame({"review": review, "price": rng.normal(size=rows).round(2)}), mood


def rated(rows=600, seed=0):
    """Return reviews whose `y` needs both the words and the price."""
    table, mood = reviews(rows, seed)
    noise = np.random.default_rng(seed + 1000).normal(0, 0.5, rows)
    return table.assign(y=mood + table.price + noise)
