"""A column that says from when each row was at risk, beside a target that says until when."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.phrases import flag
from regx.result import Finding
from regx.table import name_hints

# Rows follow on from each other if this share of them start when the row above stopped.
CHAINED = 0.1
FEWEST_ROWS = 20


def check(sample: TableSample) -> Iterator[Finding]:
    """Take a column for the entry if it is below every time, and its name or its rows say so."""
    if sample.target.entry or len(sample.raw_y) < FEWEST_ROWS:
        return
    stop = sample.target.asked_for
    stops = sample.measurements
    for name in sample.dataset.named("number"):
        starts = sample.values(name)
        if name in sample.asked_for or not np.ptp(starts) or np.mean(starts <= stops) < 0.95:
            continue
        # A whole number may equal the one above by chance, as often as any other row's.
        chained = np.mean(starts[1:] == stops[:-1]) - np.mean(starts == stops[::-1])
        if chained < CHAINED and not name_hints.start(name):
            continue
        looks_so = f"{name} looks like the time from which a row was at risk, until {stop}"
        if sample.dataset.survey.is_whole and np.all(starts < stops):
            message = f"{looks_so}. So a row is compared only with those at risk at the same time."
            undo = flag("numeric", *sample.config.data.numeric, name)
            yield Finding("entry", [name], message, undo, "note", {"data.entry": name})
        else:
            message = f"{looks_so}, but is used as a feature, which would make the effects wrong."
            fix = flag("entry", name)
            yield Finding("entry", [name], message, fix, "serious", action="take it for the entry")
        return
