"""Which columns of a new table no longer look like the training rows.

A shift counts when it is large enough to matter and more than the new rows' own chance variation.
"""

import math
from collections.abc import Iterator

from regx.model.schema import CategoryColumn, NumberColumn, SavedModel
from regx.model.scoring import Tally
from regx.phrases import listing, short
from regx.result import Finding

# In standard errors. A file has many columns, and none should be named by chance.
CHANCE = 4.5


def drift(model: SavedModel, tally: Tally) -> Iterator[Finding]:
    for column in model.columns:
        if isinstance(column, NumberColumn):
            shifts = list(_number(column, tally, model.rows))
        else:
            shifts = list(_category(column, tally, model.rows))
        if shifts:
            yield Finding("drift", [column.name], f"{column.name}: {'; '.join(shifts)}.")
    if model.offsets and _exceeds(
        outside := tally["offsets outside",] / tally["rows",], 0.0, tally["rows",], 0.5
    ):
        names = [column.name for column in model.offsets.values()]
        message = f"{listing(names)}: {outside:.0%} of the rows are outside the range of training. "
        yield Finding("drift", names, f"{message}Predictions follow it, so check its units.")


def _number(column: NumberColumn, tally: Tally, trained: int) -> Iterator[str]:
    """Shares of rows, unlike means and spreads, are not thrown by a heavy tail."""
    name, rows = column.name, tally["rows",]
    if (seen := rows - tally["imputed", name] - tally["special value", name]) == 0:
        return
    shares = [(tally["up to", name, str(k)] / seen, *cut) for k, cut in enumerate(column.quantiles)]
    now, value, before = max(shares, key=lambda s: abs(s[0] - s[2]), default=(0.0, 0.0, 0.0))
    if abs(now - before) > max(0.2, CHANCE / 2 * math.sqrt(1 / seen + 1 / trained)):
        yield (
            f"{now:.0%} of its values are {short(value)} or less, against {before:.0%} before, "
            f"and its mean is {short(tally['sum', name] / seen)}, against {short(column.mean)}"
        )
    if _exceeds(outside := tally["outside range", name] / seen, 2 / trained, seen, 0.1):
        yield f"{outside:.0%} of its values are outside {short(column.low)} to {short(column.high)}"
    if _exceeds(missing := 1 - seen / rows, column.missing_share, rows, 0.2):
        yield f"{missing:.0%} is missing, against {column.missing_share:.0%} before"


def _category(column: CategoryColumn, tally: Tally, trained: int) -> Iterator[str]:
    def label(level: str) -> str:
        return f'"{level}"' if level else "blank"

    name, rows = column.name, tally["rows",]
    shares = {key[2]: n / rows for key, n in tally.items() if key[:2] == ("level", name)}
    # Levels seen once say how often a new one is to be expected.
    novel = max(sum(s for s in column.shares.values() if s * trained < 1.5), 1 / trained)
    if _exceeds(unseen := tally["unseen level", name] / rows, novel, rows, 0.05):
        commonest = max(sorted(shares.keys() - column.shares), key=shares.__getitem__)
        yield f"{unseen:.0%} has a level not seen in training, such as {label(commonest)}"
    gains = {level: shares.get(level, 0.0) - share for level, share in column.shares.items()}
    level = max(gains, key=gains.__getitem__, default=None)
    if level is not None and _exceeds(shares.get(level, 0.0), column.shares[level], rows, 0.25):
        yield f"{shares[level]:.0%} is {label(level)}, against {column.shares[level]:.0%} before"


def _exceeds(share: float, expected: float, rows: int, margin: float) -> bool:
    chance = math.sqrt(max(expected * (1 - expected), 1 / rows) / rows)
    return share - expected > max(margin, CHANCE * chance)
