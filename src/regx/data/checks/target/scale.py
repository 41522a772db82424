"""The target's scale: whether its logarithm can be taken, and whether that would suit it."""

from collections.abc import Iterable, Iterator

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Vector
from regx.errors import RegxError
from regx.result import Finding


def check_transform(sample: TableSample) -> Iterable[Finding]:
    dataset, transform = sample.dataset, sample.dataset.reading.transform
    ends, rows = dataset.survey.ends
    if not transform.allows(ends[:1, -1])[0]:
        raise RegxError(
            f'{dataset.survey.where(int(rows[0, -1]))}, column "{dataset.target.name}": '
            f"data.transform is {transform.name}, and this target {transform.fault}.",
            "set data.transform to none, or correct the cell.",
        )
    return ()


def check_skew(sample: TableSample) -> Iterator[Finding]:
    dataset, y = sample.dataset, sample.target
    if (
        dataset.reading.transform.multiplies
        or dataset.survey.ends.values[0, -1] <= 0
        or len(y) < 20
        or np.ptp(y) == 0
    ):
        return
    if _skewness(y) > max(1.0, abs(_skewness(np.log(y)))):
        yield Finding(
            "skewed_target",
            [dataset.target.name],
            f"{dataset.target.name} is skewed ({_skewness(y):.1f}), so its largest values "
            "dominate the fit. On the log scale, errors and effects would be percentages.",
            "--set data.transform=log",
            "note",
            action="fit the logarithm",
        )


def _skewness(values: Vector) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))
