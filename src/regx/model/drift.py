"""Which columns of a new table no longer look like the training rows.

A shift counts when it is large enough to matter and more than the new rows' own chance variation.
"""

import math
from collections.abc import Iterator

from regx.model.schema import CategoryColumn, NumberColumn, SavedModel
from regx.model.scoring import Tally
from regx.phrases import short
from regx.result import Finding

# In standard errors. A file has many columns, and none should be named by chance.
CHANCE = 4.0


def drift(model: SavedModel, tally: Tally) -> Iterator[Finding]:
    for column in model.columns:
        if isinstance(column, NumberColumn):
            shifts = list(_number(column, tally, model.rows))
        else:
            shifts = list(_category(column, tally, model.rows))
        if shifts:
            yield Finding("drift", [column.name], f"{column.name}: {'; '.join(shifts)}.")


def _number(column: NumberColumn, tally: Tally, trained: int) -> Iterator[str]:
    name, rows = column.name, tally["rows",]
    if (seen := rows - tally["imputed", name]) == 0:
        return
    shift, chance = tally["sum", name] / seen, math.sqrt(1 / seen + 1 / trained)
    spread = math.sqrt(max(tally["squares", name] / seen - shift * shift, 0.0))
    mean = column.mean + shift * column.deviation
    # A skewed column can change its units and move by only a fraction of its deviation.
    rescaled = column.low >= 0 and not column.mean / 2 < mean < column.mean * 2
    if abs(shift) > max(0.0 if rescaled else 0.5, CHANCE * chance):
        yield f"its mean is {short(mean)}, against {short(column.mean)} in training"
    elif seen >= 30 and column.deviation > 0 and (spread > 3 or 0 < spread < 1 / 8):
        yield f"its spread is {short(spread, 2)} times that in training"
    if _exceeds(outside := tally["outside range", name] / seen, 2 / trained, seen, 0.1):
        yield f"{outside:.0%} of its values are outside {short(column.low)} to {short(column.high)}"
    if _exceeds(missing := 1 - seen / rows, column.missing_share, rows, 0.2):
        yield f"{missing:.0%} is missing, against {column.missing_share:.0%} in training"


def _category(column: CategoryColumn, tally: Tally, trained: int) -> Iterator[str]:
    name, rows = column.name, tally["rows",]
    # Levels seen once say how often a new one is to be expected.
    novel = max(
        sum(share for share in column.shares.values() if share * trained < 1.5), 1 / trained
    )
    if _exceeds(unseen := tally["unseen level", name] / rows, novel, rows, 0.05):
        yield f"{unseen:.0%} of its rows have a level not seen in training"
    shares = {level: tally["level", name, level] / rows for level in column.shares}
    level = max(shares, key=lambda level: shares[level] - column.shares[level], default="")
    if shares and _exceeds(shares[level], column.shares[level], rows, 0.25):
        label = f'"{level}"' if level else "missing"
        yield f"{shares[level]:.0%} is {label}, against {column.shares[level]:.0%} in training"


def _exceeds(share: float, expected: float, rows: int, margin: float) -> bool:
    chance = math.sqrt(max(expected * (1 - expected), 1 / rows) / rows)
    return share - expected > max(margin, CHANCE * chance)
