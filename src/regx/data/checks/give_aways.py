"""A column that gives away a row's class, or whether its count or cost is zero."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.give_aways import find_give_aways, find_one_way
from regx.data.evidence.sample import TableSample
from regx.errors import RegxError
from regx.phrases import flag, listing
from regx.result import Finding

# A rule that misses no more than this share of the rarer class fails only on typing errors.
TYPING_ERRORS = 0.01


def check(sample: TableSample) -> Iterator[Finding]:
    dataset, data, y = sample.dataset, sample.config.data, sample.target > 0
    # Only these families take zero as an outcome of its own.
    if dataset.family.lowest != 0 or y.all() or not y.any():
        return
    x = sample.x.copy()
    for name in dataset.named("category"):
        x[:, sample.position[name]] = sample.values(name)
    if (
        groups := dataset.validation.splitter.units
    ) is not None and dataset.validation.kind == "group":
        # A unit's rows are one piece of evidence, if its class never changes.
        first = np.sort(
            np.unique(2 * groups[sample.rows].astype(np.int64) + y, return_index=True)[1]
        )
        if len(first) == len(np.unique(groups[sample.rows])):
            x, y = x[first], y[first]
    given = list(sample.position), x, sample.is_category, y
    found = find_give_aways(*given)
    sure, has_classes = (
        [own for own in found if own.missed <= TYPING_ERRORS],
        dataset.family.has_classes,
    )
    if not (found := found or list({own.column: own for own in find_one_way(*given)}.values())):
        return
    stops = has_classes and bool(sure) and not data.allow_exact_fit
    found = sure if stops else found
    what = dataset.target if has_classes else f"whether {dataset.target} is zero"
    ways = listing([f"{own.column} (by {own.rule})" for own in found], 4)
    text = f"{ways} give{'s' * (len(found) == 1)} away {what}"
    text += " on most rows" if found[-1].missed else ""
    columns = [own.column for own in found]
    drop = flag("drop", *data.drop, *columns)
    if stops:
        raise RegxError(
            f"{text}.",
            f"leave out any column that is not known before the target is ({drop}); "
            "to fit them all the same, use --set data.allow_exact_fit=true.",
        )
    message = f"{text}. If that is known only afterwards, the model will not work on new rows."
    yield Finding(
        "exact_fit" if sure else "nearly_exact_fit",
        columns,
        message,
        drop,
        "serious",
        action="leave that out",
    )
