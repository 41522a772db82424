"""A category's levels: words that are spelt in several ways, and more levels than can be fitted."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.phrases import listing
from regx.result import Finding
from regx.table.spellings import alike, one_word

# A path holds a coefficient for each level at each alpha.
MAX_LEVELS = 250_000
FEWEST_KEPT = 10


def check(sample: TableSample) -> Iterator[Finding]:
    if sample.config.features.max_levels is None:
        yield from _pool_rare_levels(sample)
    if sample.config.data.merge_spellings:
        yield from _report_spellings(sample)


def _pool_rare_levels(sample: TableSample) -> Iterator[Finding]:
    """Set the largest cap on each category's levels that keeps their total within the limit."""
    sizes = {v.name: len(v.levels) for v in sample.dataset.variables if v.levels is not None}
    counts = np.array(list(sizes.values()), dtype=np.int64)
    if counts.sum() <= MAX_LEVELS:
        return

    def total_levels(cap: int) -> int:
        # The pool is one more level.
        return int(np.minimum(counts, cap + 1).sum())

    cap = max(bisect_right(range(MAX_LEVELS), MAX_LEVELS, key=total_levels) - 1, FEWEST_KEPT)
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


def _report_spellings(sample: TableSample) -> Iterator[Finding]:
    """Say which look-alike levels are taken as one, and which are kept apart."""
    dataset = sample.dataset
    # Each set of spellings as text, with its column.
    merged: list[tuple[str, str]] = []
    kept_apart: list[tuple[str, str]] = []
    for name in (*dataset.named("category"), *dataset.named("group")):
        for spellings in alike(dataset.columns[name].levels or {}):
            written = " / ".join(f'"{level}"' for level in spellings[:3])
            sets = merged if one_word(spellings) else kept_apart
            sets.append((f"{written} in {name}", name))
    if merged:
        shown, columns = zip(*merged, strict=True)
        yield Finding(
            "merged_spellings",
            list(dict.fromkeys(columns)),
            f"Taken as one level each: {listing(shown, 4)}.",
            "--set data.merge_spellings=false",
            "note",
            {"data.merge_spellings": True},
        )
    if kept_apart:
        shown, columns = zip(*kept_apart, strict=True)
        message = f"Kept apart, since case may matter in such codes: {listing(shown, 4)}."
        message += " If it does not, respell them."
        yield Finding("similar_levels", list(dict.fromkeys(columns)), message)
