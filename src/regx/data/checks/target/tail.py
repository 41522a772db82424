"""A quantile so far out that hardly any rows lie beyond it."""

from collections.abc import Iterator

from regx.data.evidence.sample import TableSample
from regx.phrases import count, short
from regx.result import Finding

FEWEST_BEYOND = 5


def check(sample: TableSample) -> Iterator[Finding]:
    target = sample.target
    rows = len(sample.dataset.validation.train)
    beyond = rows * min(target.quantile, 1 - target.quantile)
    if beyond < FEWEST_BEYOND:
        message = (
            f"Of {count(rows, 'training row')}, about {short(beyond, 2)} would lie beyond "
            f"{target.predicted}, which is too few to find it. Choose a level nearer 0.5."
        )
        yield Finding("extreme_quantile", [target.name], message, None, "serious")
