"""Which columns of a new table no longer look like the training rows.

A shift counts when it is large enough to matter and more than the new rows' own chance variation.
"""

import math
from collections.abc import Iterator

from regx.model.schema import SavedModel
from regx.model.tally import Tally
from regx.phrases import listing, short
from regx.recipe.calendars import calendars_of
from regx.recipe.columns import CategoryColumn, NumberColumn, TextColumn
from regx.recipe.text.encoder import UNKNOWN_WORDS
from regx.result import Finding

# In standard errors. A file has many columns, and none should be named by chance.
CHANCE = 4.5
# On fewer rows, no shift is that many.
FEWEST_FOR_DRIFT = 5


def drift(model: SavedModel, tally: Tally) -> Iterator[Finding]:
    """Yield a finding for each column that has shifted, and one for the offsets if they have."""
    # New rows are later, and a few weeks of them are not spread round the year.
    times = {*calendars_of(model.recipe.steps)}
    times.update(model.forecast.columns if model.forecast else ())
    for column in model.columns:
        if column.name in times:
            continue
        if isinstance(column, NumberColumn):
            shifts = list(_shifts_in_number(column, tally, model.rows))
        elif isinstance(column, TextColumn):
            shifts = list(_shifts_in_text(column, tally))
        else:
            shifts = list(_shifts_in_category(column, tally, model.rows))
        if shifts:
            yield Finding("drift", [column.name], f"{column.name}: {'; '.join(shifts)}.")
    outside = tally.offsets_outside / tally.rows
    if _exceeds(outside, 0.0, tally.rows, margin=0.5):
        names = [column.name for column in model.offsets.values()]
        message = f"{listing(names)}: {outside:.0%} of the rows are outside the range of training. "
        yield Finding("drift", names, f"{message}Predictions follow it, so check its units.")


def _shifts_in_number(column: NumberColumn, tally: Tally, training_rows: int) -> Iterator[str]:
    """Describe each shift, by shares of rows: unlike means, those are not thrown by a long tail."""
    name = column.name
    present = tally.rows - tally.gaps[name]
    if present == 0:
        return
    if column.quantiles:
        before = dict(column.quantiles)
        now = {quantile: tally.up_to[name, quantile] / present for quantile in before}
        moved = max(before, key=lambda quantile: abs(now[quantile] - before[quantile]))
        chance = CHANCE / 2 * math.sqrt(1 / present + 1 / training_rows)
        if abs(now[moved] - before[moved]) > max(0.2, chance):
            yield (
                f"{now[moved]:.0%} of its values are {short(moved)} or less, against "
                f"{before[moved]:.0%} before, and its mean is {short(tally.sums[name] / present)}, "
                f"against {short(column.mean)}"
            )
    outside = tally.flags["outside range", name] / present
    if _exceeds(outside, 2 / training_rows, present, margin=0.1):
        yield f"{outside:.0%} of its values are outside {short(column.low)} to {short(column.high)}"
    missing = 1 - present / tally.rows
    if _exceeds(missing, column.missing_share, tally.rows, margin=0.2):
        yield f"{missing:.0%} is missing, against {column.missing_share:.0%} before"


def _shifts_in_category(column: CategoryColumn, tally: Tally, training_rows: int) -> Iterator[str]:
    """Describe any large rise in the share of unseen levels, or of one known level."""
    before = column.shares
    # Levels seen once say how often a new one is to be expected.
    seen_once = sum(share for share in before.values() if share * training_rows < 1.5)
    unseen = tally.flags["unseen level", column.name] / tally.rows
    if _exceeds(unseen, max(seen_once, 1 / training_rows), tally.rows, margin=0.05):
        novel = tally.novel_in(column.name)
        commonest = max(novel, key=novel.__getitem__)
        yield f"{unseen:.0%} has a level not seen in training, such as {_quoted(commonest)}"
    now = {level: tally.levels[column.name, level] / tally.rows for level in before}
    gainer = max(before, key=lambda level: now[level] - before[level], default=None)
    if gainer is not None and _exceeds(now[gainer], before[gainer], tally.rows, margin=0.25):
        yield f"{now[gainer]:.0%} is {_quoted(gainer)}, against {before[gainer]:.0%} before"


def _shifts_in_text(column: TextColumn, tally: Tally) -> Iterator[str]:
    unknown = tally.flags[UNKNOWN_WORDS, column.name] / tally.rows
    if _exceeds(unknown, 0.0, tally.rows, margin=0.25):
        yield f"{unknown:.0%} has few words that the model knows"


def _quoted(level: str) -> str:
    return f'"{level}"' if level else "blank"


def _exceeds(share: float, expected: float, rows: int, margin: float) -> bool:
    """Whether a share of the rows is above the expected one by the margin, and beyond chance."""
    standard_error = math.sqrt(max(expected * (1 - expected), 1 / rows) / rows)
    return share - expected > max(margin, CHANCE * standard_error)
