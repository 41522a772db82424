"""The target's scale: whether it allows all the values, and whether the logarithm would suit."""

from collections.abc import Iterable, Iterator

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Vector
from regx.errors import RegxError
from regx.phrases import short
from regx.result import Finding

FEWEST_ROWS = 20
LEAST_SKEW = 1.0


def check_range(sample: TableSample) -> Iterable[Finding]:
    """Stop the run if the target has a value that its kind or transform cannot have."""
    target = sample.target
    survey = sample.dataset.survey
    ends = survey.ends.values[:, -1]
    cells = [f'{survey.where(int(row))}, column "{target.name}"' for row in survey.ends.rows[:, -1]]
    for cell, end, is_allowed in zip(cells, ends, target.allows(ends), strict=True):
        if not is_allowed:
            raise RegxError(
                f"{cell}: the target is {short(end)}, and for the {target.kind} family it must "
                f"be {target.possible_values}.",
                "correct the cell, or choose another --family.",
            )
    transform = target.transform
    if not transform.allows(ends).all():
        raise RegxError(
            f"{cells[0]}: data.transform is {transform.name}, and this target {transform.fault}.",
            "set data.transform to none, or correct the cell.",
        )
    return ()


def check_skew(sample: TableSample) -> Iterator[Finding]:
    """Suggest the logarithm for a positive target that it would make less skewed."""
    y = sample.raw_y
    name = sample.target.name
    is_positive = sample.dataset.survey.ends.lowest[-1] > 0
    is_judged = len(y) >= FEWEST_ROWS and np.ptp(y) > 0
    if sample.target.transform.multiplies or not is_positive or not is_judged:
        return
    if _skewness(y) > max(LEAST_SKEW, abs(_skewness(np.log(y)))):
        yield Finding(
            "skewed_target",
            [name],
            f"{name} is skewed ({_skewness(y):.1f}), so its largest values "
            "dominate the fit. On the log scale, errors and effects would be percentages.",
            "--set data.transform=log",
            "note",
            action="fit the logarithm",
        )


def _skewness(values: Vector) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))
