"""A target that a few other columns give away, by bookkeeping and not by prediction."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.formulas import find_formula
from regx.data.evidence.sample import TableSample
from regx.errors import RegxError
from regx.phrases import flag
from regx.result import Finding

SEARCHED_ROWS = 10_000


def check(sample: TableSample) -> Iterator[Finding]:
    target = sample.dataset.target.asked_for
    values = sample.measurements
    assert values is not None
    data, rows = sample.config.data, slice(None, None, -(-len(sample.target) // SEARCHED_ROWS))
    x, y = sample.x[rows][:, ~sample.is_category], values[rows]
    found = find_formula(sample.dataset.named("number"), x, target, y)
    if found is None and data.exposure is not None and sample.offset is not None:
        rate = f"{sample.dataset.target.name} / {sample.dataset.named('exposure')[0]}"
        found = find_formula(
            sample.dataset.named("number"), x, rate, y / np.exp(sample.offset[rows])
        )
    if found is None:
        return
    # A formula that fails only on a few mistyped rows is bookkeeping all the same.
    exact, drop = found.exact or found.share < 1, flag("drop", *data.drop, *found.columns)
    how = "exactly" if exact else f"almost exactly (R2 {min(1 - found.left**2, 0.9999):.4f})"
    how += f" on {found.share:.0%} of the rows" if found.share < 1 else ""
    if exact and not data.allow_exact_fit:
        raise RegxError(
            f"the target is given {how} by other columns: {found.text}",
            f"leave out any that is not known before the target is ({drop}); "
            "to fit them all the same, use --set data.allow_exact_fit=true.",
        )
    yield Finding(
        "exact_fit" if exact else "nearly_exact_fit",
        found.columns,
        f"The target is given {how} by {found.text}. If new rows will not have those columns "
        "until the target is known, the model will not work on them.",
        drop,
        "serious",
        action="leave them out",
    )
