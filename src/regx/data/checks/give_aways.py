"""A column that gives away a row's class, or whether its count or cost is zero."""

from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np

from regx.data.evidence.give_aways import GiveAway, find_give_aways, find_one_way
from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Index, Mask, Matrix
from regx.errors import RegxError
from regx.phrases import flag, listing
from regx.result import Finding

# A rule that misses no more than this share of the rarer class fails only on typing errors.
TYPING_ERRORS = 0.01


def check(sample: TableSample) -> Iterator[Finding]:
    dataset, data, has_classes = (
        sample.dataset,
        sample.config.data,
        sample.dataset.family.has_classes,
    )
    y = sample.target.astype(np.int64) if has_classes else 1 * (sample.target > 0)
    # Only these families take zero as an outcome of its own.
    if dataset.family.lowest != 0 or np.ptp(y) == 0:
        return
    x = sample.x.copy()
    for name in dataset.named("category"):
        x[:, sample.position[name]] = sample.values(name)
    if (
        groups := dataset.validation.splitter.units
    ) is not None and dataset.validation.kind == "group":
        # A unit's rows are one piece of evidence, if its class never changes.
        first = np.sort(
            np.unique((y.max() + 1) * groups[sample.rows].astype(np.int64) + y, return_index=True)[
                1
            ]
        )
        if len(first) == len(np.unique(groups[sample.rows])):
            x, y = x[first], y[first]
    found = _in_every_pair_of_classes(list(sample.position), x, sample.is_category, y)
    in_every_pair = bool(found)
    sure = [own for own in found if own.missed <= TYPING_ERRORS]
    if not found:
        given = list(sample.position), x, sample.is_category
        each = (find_one_way(*given, y == k) for k in (np.unique(y) if y.max() > 1 else [1]))
        found = list({own.column: own for own in chain.from_iterable(each)}.values())
    if not found:
        return
    stops = has_classes and bool(sure) and not data.allow_exact_fit
    found = sure if stops else found
    what = dataset.target if has_classes else f"whether {dataset.target} is zero"
    what = f"a class of {what}" if y.max() > 1 and not in_every_pair else what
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


def _in_every_pair_of_classes(
    names: list[str], x: Matrix, is_category: Mask, y: Index
) -> list[GiveAway]:
    """One class of several may well stand apart, as one species does by its size."""
    worst: dict[str, GiveAway] = {}
    columns = np.arange(len(names))
    for pair in combinations(np.unique(y), 2):
        rows = np.isin(y, pair)
        given = [names[j] for j in columns], x[rows][:, columns], is_category[columns]
        found = find_give_aways(*given, y[rows] == pair[1])
        worst = {
            own.column: max(worst.get(own.column, own), own, key=lambda o: o.missed)
            for own in found
        }
        if not len(columns := np.array([j for j in columns if names[j] in worst], dtype=np.int64)):
            break
    return sorted(worst.values(), key=lambda own: own.missed)
