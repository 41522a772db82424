"""A few targets far beyond all others, that no column explains and no long tail leads up to."""

import json
from collections.abc import Iterator

import numpy as np

from regx.data.evidence.rough_fit import rough_fit
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import largest_first, value_counts, without_gaps
from regx.data.spacing import WEEK, YEAR
from regx.engine.arrays import Index, Vector
from regx.phrases import count, flag, listing, short
from regx.result import Finding

FEWEST_ROWS = 30
# At each end, up to this share of the rows may be strays, or else this many.
STRAY_SHARE = 0.01
STRAY_ROWS = 3
# The tail's length is judged from this many of the largest errors.
TAIL_ROWS = 30
# A tail of that length would leave such a jump in one table of this many.
BEYOND_CHANCE = 1e4
BEYOND_CHANCE_AS_LOG = 1e3


def check(sample: TableSample) -> Iterator[Finding]:
    """Leave out rows whose target looks mistyped or, if the models are listed, warn of them."""
    if sample.config.data.target_range is not None:
        return
    strays = _strays(sample)
    if strays is None or _have_a_cause(sample, strays) or _recur_each_year(sample, strays):
        return
    name = sample.target.name
    usual = np.delete(sample.raw_y, strays)
    target_range = _range_without(usual, sample.raw_y[strays])
    lines = sample.dataset.survey.lines(sample.rows[strays]).tolist()
    cells = [
        f"{short(value)} on {sample.dataset.source.table.unit} {line}"
        for value, line in zip(sample.raw_y[strays], lines, strict=True)
    ]
    message = (
        f"{name} is {listing(cells)}, and otherwise {short(usual.min())} to "
        f"{short(usual.max())}. No column explains that, so it looks mistyped. "
    )
    rows = count(len(strays), "row")
    if sample.config.automatic:
        message += f"The fit and its scores leave out {rows} for that."
        undo = "--set 'data.target_range=[null,null]'"
        treatment = {"data.target_range": target_range}
        yield Finding("stray_target", [name], message, undo, "caution", treatment)
    elif sample.target.family.fits_the_mean:
        message += f"Listed models are fitted to every row, so {rows} may decide the fit."
        fix = flag("set", f"data.target_range={json.dumps(target_range)}")
        yield Finding("stray_target", [name], message, fix, "serious", action="leave such rows out")


def _strays(sample: TableSample) -> Index | None:
    """Return the rows whose targets are outliers both in value and in residual, or None."""
    y = sample.y
    net_y = y if sample.offset is None else y - sample.offset
    # Beside a heap, such as that of costs at zero, all other values are far.
    if len(y) < FEWEST_ROWS or value_counts(net_y).max() > len(y) / 2:
        return None
    trimmed = max(int(STRAY_SHARE * len(y)), STRAY_ROWS)
    low, high = np.sort(y)[[trimmed, -1 - trimmed]]
    is_far = (y < low - (high - low)) | (y > high + (high - low))
    if not is_far.any():
        return None

    def errors_in(values: Vector) -> Vector:
        return np.abs(values - rough_fit(sample.x, sample.is_category, values, ~is_far))

    errors = errors_in(net_y)
    tests = [(errors, BEYOND_CHANCE)]
    # What is far as an amount may be no more than a long tail as a multiple.
    if net_y.min() > 0 and not sample.target.transform.multiplies:
        tests.append((errors_in(np.log(net_y)), BEYOND_CHANCE_AS_LOG))
    worst = largest_first(errors)
    leading_far_rows = int(np.argmin(is_far[worst]))
    for size in range(leading_far_rows, 0, -1):
        if all(_stand_apart(worst[:size], *test) for test in tests):
            usual = y[worst[size:]]
            outside = np.flatnonzero((y < usual.min()) | (y > usual.max()))
            return outside if len(outside) == size else None
    return None


def _stand_apart(rows: Index, errors: Vector, beyond_chance: float) -> bool:
    """Whether these rows' errors are too large to belong to the tail of the other rows' errors.

    In a tail of any power, k log(x_k / x_k+1) is exponential with one mean for all k (Renyi).
    """
    tail = np.sort(np.delete(errors, rows))[::-1][: min(TAIL_ROWS, len(errors) // 3) + 1]
    falling = np.append(errors[rows].min(), tail)
    jump, *spacings = -np.diff(np.log(np.maximum(falling, 1e-300)))
    total = np.arange(1, len(spacings) + 1) @ spacings
    return bool(jump > total * (beyond_chance ** (1 / len(spacings)) - 1))


def _have_a_cause(sample: TableSample, strays: Index) -> bool:
    """Whether some feature is unusual on the stray rows too, and so may explain their targets."""
    for values, is_category in zip(sample.x.T, sample.is_category, strict=True):
        theirs = values[strays]
        usual = without_gaps(np.delete(values, strays))
        if np.isnan(theirs).any() or not len(usual):
            continue
        if is_category:
            share_like_them = np.isin(usual, theirs).mean()
        else:
            margin = np.ptp(usual) / 2
            if theirs.min() < usual.min() - margin or theirs.max() > usual.max() + margin:
                return True
            # The share of the rows from theirs on, out to the nearer end.
            share_like_them = min(np.mean(usual >= theirs.min()), np.mean(usual <= theirs.max()))
        chance_in_any_column = share_like_them ** len(strays) * len(sample.position)
        if chance_in_any_column < 0.01:
            return True
    return False


def _recur_each_year(sample: TableSample, strays: Index) -> bool:
    """Whether most strays have another in the same week of a different year, as holidays do."""
    for name in filter(sample.dataset.has_seconds, sample.dates):
        years = sample.dataset.survey.keys[name].numbers(sample.rows[strays]) / YEAR
        apart = years - years[:, None]
        is_anniversary = (np.abs(apart) > 0.5) & (np.abs(apart - apart.round()) < WEEK / YEAR)
        if is_anniversary.any(axis=1).mean() > 0.5:
            return True
    return False


def _range_without(usual: Vector, strays: Vector) -> list[float | None]:
    """Return a `data.target_range` that excludes the strays, with None for an end that has none."""
    below = strays[strays < usual.min()]
    above = strays[strays > usual.max()]
    return [
        float((usual.min() + below.max()) / 2) if len(below) else None,
        float((usual.max() + above.min()) / 2) if len(above) else None,
    ]
