"""A category's levels: words that are spelt in several ways, and more levels than can be fitted."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.data.spellings import alike, one_word
from regx.engine.arrays import Index
from regx.phrases import listing
from regx.result import Finding

# A path holds a coefficient for each level at each alpha.
MAX_LEVELS = 250_000
FEWEST_KEPT = 10


def check(sample: TableSample) -> Iterator[Finding]:
    if sample.config.features.max_levels is None:
        yield from _too_many(sample)
    if sample.config.data.merge_spellings:
        yield from _spellings(sample)


def _too_many(sample: TableSample) -> Iterator[Finding]:
    sizes = {v.name: len(v.levels) for v in sample.dataset.variables if v.levels is not None}
    counts = np.array(list(sizes.values()), dtype=np.int64)
    if counts.sum() <= MAX_LEVELS:
        return
    # The largest cap on each category, with its pool, that keeps the total within the limit.
    sums = partial(_kept_levels, counts)
    cap = max(bisect_right(range(MAX_LEVELS), MAX_LEVELS, key=sums) - 1, FEWEST_KEPT)
    if pooled := [name for name, size in sizes.items() if size > cap + 1]:
        shown = listing([f"{name} ({sizes[name]:,} levels)" for name in pooled])
        yield Finding(
            "rare_levels",
            pooled,
            f"To stay within {MAX_LEVELS:,} levels in all, the {cap:,} commonest are kept and the "
            f"others pooled, in {shown}.",
            f"--set features.max_levels={counts.max()}",
            "caution",
            {"features.max_levels": cap},
        )


def _kept_levels(counts: Index, cap: int) -> int:
    return int(np.minimum(counts, cap + 1).sum())


def _spellings(sample: TableSample) -> Iterator[Finding]:
    dataset = sample.dataset
    merged: list[tuple[str, str]] = []
    apart: list[tuple[str, str]] = []
    for name in (*dataset.named("category"), *dataset.named("group")):
        for same in alike(dataset.columns[name].levels or {}):
            written = " / ".join(f'"{level}"' for level in same[:3])
            (merged if one_word(same) else apart).append((name, f"{written} in {name}"))
    if merged:
        columns, shown = zip(*merged, strict=True)
        yield Finding(
            "merged_spellings",
            list(dict.fromkeys(columns)),
            f"Taken as one level each: {listing(shown, 4)}.",
            "--set data.merge_spellings=false",
            "note",
            {"data.merge_spellings": True},
        )
    if apart:
        columns, shown = zip(*apart, strict=True)
        message = f"Kept apart, since case may matter in such codes: {listing(shown, 4)}."
        message += " If it does not, respell them."
        yield Finding("similar_levels", list(dict.fromkeys(columns)), message)
