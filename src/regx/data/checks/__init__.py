"""The data check. Each check looks at a sample of the table, and acts, stops or informs.

A check acts by giving its finding a `treatment`: the config keys that deal with the matter. They
go into the config before the next check runs, so the resolved config records every decision, and
reruns the same. A check stops the run by raising a `RegxError`.
"""

from collections.abc import Callable, Iterable

from regx.data.checks.codes import codes
from regx.data.checks.copies import copies
from regx.data.checks.exact_fit import exact_fit
from regx.data.checks.extremes import extremes
from regx.data.checks.holdout import holdout_overlap
from regx.data.checks.identifiers import identifiers
from regx.data.checks.levels import levels
from regx.data.checks.placeholders import placeholders
from regx.data.checks.target import target_scale
from regx.data.checks.time import time
from regx.data.checks.units import units
from regx.data.checks.unused import unused
from regx.data.dataset import Dataset
from regx.data.evidence.sample import TableSample
from regx.result import Finding

# In order: what the cells mean, which columns are features, how the rows are split, and then what
# may look at the training rows alone.
CHECKS: tuple[Callable[[TableSample], Iterable[Finding]], ...] = (
    placeholders,
    target_scale,
    copies,
    identifiers,
    exact_fit,
    time,
    units,
    holdout_overlap,
    codes,
    levels,
    extremes,
    unused,
)


def check_data(dataset: Dataset) -> tuple[Dataset, list[Finding]]:
    """The data set as the checks have treated it, and their findings."""
    sample, findings = TableSample(dataset), []
    for check in CHECKS:
        found = list(check(sample))
        findings += found
        if settings := {key: value for f in found for key, value in f.treatment.items()}:
            sample = TableSample(sample.dataset.with_settings(settings))
    return sample.dataset, findings
