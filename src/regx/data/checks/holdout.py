"""Held-out rows, marked by the user, that are not as new as the validation takes them to be."""

from collections.abc import Iterator

import numpy as np

from regx.data.checks.target.leaks import drop_flag
from regx.data.evidence.sample import TableSample
from regx.phrases import count
from regx.result import Finding


def check(sample: TableSample) -> Iterator[Finding]:
    """Warn if the marked test rows overlap the training rows in time, by group, or as copies."""
    marker = sample.dataset.declared.special.get("train")
    validation = sample.dataset.validation
    splitter = validation.splitter
    if marker is None or splitter.units is None or splitter.kind == "given":
        return
    held_out = np.delete(splitter.units, validation.train)
    training = splitter.units[validation.train]
    if splitter.kind == "time":
        overlap = int(np.count_nonzero(held_out <= training.max()))
        fault = "are no later than"
    else:
        overlap = int(np.count_nonzero(np.isin(held_out, training)))
        fault = "are copies of" if validation.kind == "copies" else "share a group with"
    if overlap:
        yield Finding(
            "holdout_overlap",
            [marker, validation.column] if validation.column else [marker],
            f"Of the rows that {marker} holds out, {count(overlap, 'row')} {fault} some "
            "training row, so the test score may flatter the model.",
            f"--set holdout.train_column= {drop_flag(sample, [marker])}",
            "serious",
            action="let regx hold rows out",
        )
