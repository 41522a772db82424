"""Telling free text from IDs, names, addresses and categories, by its values."""

import re
from collections.abc import Sequence
from typing import cast

import numpy as np

from regx.recipe.text.splitting import SPLITTING, UNSPACED
from regx.table.columns.decoding import decode
from regx.table.table import Column, Table, Text

# With fewer different values, or a lower share of them, a column is a category.
FEWEST_VALUES = 30
LEAST_DISTINCT_SHARE = 0.25
# So many of the values are judged.
JUDGED = 300
# A text averages more words than this, and so more than a full name.
FEWEST_WORDS = 3.1
# A word that is not in lower case may be part of a name, and counts for this.
CAPITALISED = 0.6
# Where most values hold an address, the rest of it is no sentence either.
FEWEST_BESIDE_AN_ADDRESS = 6.0

# Two letters or more that stand between spaces, but for punctuation; or an unspaced character.
_PLAIN_WORD = re.compile(rf"[{UNSPACED}]|(?<!\S)\W?([^\W\d_{UNSPACED}][^\s\d_@/{UNSPACED}]+)(?!\S)")


def is_free_text(table: Table, column: Column) -> bool:
    """Whether a column holds many different phrases or sentences."""
    if column.kind != "text" or column.declared_category:
        return False
    if column.distinct_share < LEAST_DISTINCT_SHARE:
        return False
    values = list(column.levels or _first_values(table, column))
    if len(values) < FEWEST_VALUES:
        return False
    judged = [value[:1000] for value in values[:: -(-len(values) // JUDGED)]]
    has_address = np.mean(["<address>" in SPLITTING.masked(value) for value in judged]) > 0.5
    fewest = FEWEST_BESIDE_AN_ADDRESS if has_address else FEWEST_WORDS
    return bool(np.mean(list(map(_plain_words, judged))) > fewest)


def _first_values(table: Table, column: Column) -> Sequence[str]:
    """Return the values in the first part that has any, for a column with too many to list."""
    texts = (cast(Text, decode(part, [column]).values[column.name]) for part in table.parts())
    return next(text.levels for text in texts if text.levels)


def _plain_words(value: str) -> float:
    """Count a value's words, up to a limit that keeps a few long values from deciding."""
    words = _PLAIN_WORD.findall(value)
    return min(sum(1.0 if word[:1].islower() else CAPITALISED for word in words), 4 * FEWEST_WORDS)
