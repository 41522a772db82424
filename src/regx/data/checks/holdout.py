"""Held-out rows, marked by the user, that are not as new as the validation takes them to be."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.phrases import count, flag
from regx.result import Finding

_FAULTS = {"time": "are no later than", "group": "share a group with", "copies": "are copies of"}


def check(sample: TableSample) -> Iterator[Finding]:
    dataset, marker = sample.dataset, sample.dataset.declared.special.get("train")
    validation = dataset.validation
    splitter, train = validation.splitter, validation.train
    if marker is None or splitter.units is None or splitter.kind == "given":
        return
    held, trained = np.delete(splitter.units, train), splitter.units[train]
    known = held <= trained.max() if splitter.kind == "time" else np.isin(held, trained)
    if known.any():
        fault = _FAULTS["copies" if validation.kind == "copies" else splitter.kind]
        yield Finding(
            "holdout_overlap",
            [marker, *filter(None, [validation.column])],
            f"Of the rows that {marker} holds out, {count(int(known.sum()), 'row')} {fault} some "
            "training row, so the test score may flatter the model.",
            f"--set holdout.train_column= {flag('drop', *sample.config.data.drop, marker)}",
            "serious",
            action="let regx hold rows out",
        )
