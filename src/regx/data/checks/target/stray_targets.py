"""A few targets far beyond all others, that no column explains and no long tail leads up to."""

import json
import shlex
from collections.abc import Iterator

import numpy as np

from regx.data.evidence.rough_fit import rough_fit
from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Index, Vector
from regx.phrases import count, listing, short
from regx.result import Finding

FEWEST_ROWS = 30
# At each end, up to this share of the rows may be strays, or else so many.
STRAY_SHARE = 0.01
STRAY_ROWS = 3
# The tail's length is judged from so many of the largest errors.
TAIL_ROWS = 30
# A tail of that length would leave such a gap in one table of so many; and on the log scale.
BEYOND_CHANCE = (1e4, 1e3)


def check(sample: TableSample) -> Iterator[Finding]:
    dataset, config = sample.dataset, sample.config
    if config.data.target_range is not None:
        return
    strays = _strays(sample)
    if not len(strays) or _have_a_cause(sample, strays):
        return
    usual = np.delete(sample.target, strays)
    ends = _range_without(usual, sample.target[strays])
    lines = dataset.survey.lines(sample.rows[strays]).tolist()
    unit = dataset.source.table.unit
    cells = [
        f"{short(value)} on {unit} {line}"
        for value, line in zip(sample.target[strays], lines, strict=True)
    ]
    message = (
        f"{dataset.target.name} is {listing(cells)}, and otherwise {short(usual.min())} to "
        f"{short(usual.max())}. No column explains that, so it looks mistyped. "
    )
    rows = count(len(strays), "row")
    if config.automatic:
        message += f"The fit and its scores leave out {rows} for that."
        undo = "--set 'data.target_range=[null,null]'"
        treatment = {"data.target_range": ends}
        yield Finding("stray_target", [dataset.target.name], message, undo, "caution", treatment)
    else:
        message += f"Listed models are fitted to every row, so {rows} may decide the fit."
        fix = f"--set {shlex.quote(f'data.target_range={json.dumps(ends)}')}"
        action = "leave such rows out"
        yield Finding("stray_target", [dataset.target.name], message, fix, "serious", action=action)


def _strays(sample: TableSample) -> Index:
    """The rows, rising, whose targets lie a whole range away and whose errors stand apart."""
    y = sample.y - (0.0 if sample.offset is None else sample.offset)
    none = np.zeros(0, dtype=np.int64)
    # Beside a heap, such as that of costs at zero, all other values are far.
    if len(y) < FEWEST_ROWS or np.unique(y, return_counts=True)[1].max() > len(y) / 2:
        return none
    trim = max(int(STRAY_SHARE * len(y)), STRAY_ROWS)
    low, high = np.sort(sample.y)[[trim, -1 - trim]]
    is_far = (sample.y < low - (high - low)) | (sample.y > high + (high - low))
    if not is_far.any():
        return none
    # What is far as an amount may be no more than a long tail as a multiple.
    scales = (
        [y, np.log(y)] if y.min() > 0 and not sample.dataset.reading.transform.multiplies else [y]
    )
    errors = [np.abs(v - rough_fit(sample.x, sample.is_category, v, ~is_far)) for v in scales]
    worst = np.argsort(-errors[0], kind="stable")
    tail = min(TAIL_ROWS, len(y) // 3)
    for size in range(int(np.argmin(is_far[worst])), 0, -1):
        strays, rest = worst[:size], worst[size:]
        largest = (
            np.append(each[strays].min(), -np.sort(-each[rest])[: tail + 1]) for each in errors
        )
        if all(map(_stands_apart, largest, BEYOND_CHANCE)):
            outside = (sample.y < sample.y[rest].min()) | (sample.y > sample.y[rest].max())
            return np.flatnonzero(outside) if outside.sum() == size else none
    return none


def _stands_apart(falling: Vector, beyond_chance: float) -> bool:
    """Whether the first is too far above the second for the tail that the others make.

    In a tail of any power, k log(x_k / x_k+1) is exponential with one mean for all k (Renyi).
    """
    gap, *spacings = -np.diff(np.log(np.maximum(falling, 1e-300)))
    total = np.arange(1, len(spacings) + 1) @ spacings
    return bool(gap > total * (beyond_chance ** (1 / len(spacings)) - 1))


def _have_a_cause(sample: TableSample, strays: Index) -> bool:
    """Whether some column sets the rows apart as well, as its population does a capital's."""
    for values, is_category in zip(sample.x.T, sample.is_category, strict=True):
        theirs, others = values[strays], np.delete(values, strays)
        others = others[~np.isnan(others)]
        if np.isnan(theirs).any() or not len(others):
            continue
        if is_category:
            shared = np.isin(others, theirs).mean()
        else:
            margin = np.ptp(others) / 2
            if theirs.min() < others.min() - margin or theirs.max() > others.max() + margin:
                return True
            # The share of the rows from theirs on, out to the nearer end.
            shared = min(np.mean(others >= theirs.min()), np.mean(others <= theirs.max()))
        if shared ** len(strays) * len(sample.position) < 0.01:
            return True
    return False


def _range_without(usual: Vector, strays: Vector) -> list[float | None]:
    """Ends half-way between the usual values and the nearest strays; None where there are none."""
    below, above = strays[strays < usual.min()], strays[strays > usual.max()]
    return [
        float((usual.min() + below.max()) / 2) if len(below) else None,
        float((usual.max() + above.min()) / 2) if len(above) else None,
    ]
