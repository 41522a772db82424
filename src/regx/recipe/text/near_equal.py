"""Finding texts that are nearly equal, by the pairs of words that they share (MinHash)."""

from collections.abc import Iterable

import numpy as np

from regx.engine.arrays import Index
from regx.engine.sets import connect
from regx.table.hashing import mix

# Shorter texts are equal by chance, as `works fine` is.
FEWEST_WORDS = 6
# Two texts are compared if all the hashes of one band agree, and are linked if this share of all
# their hashes do. That estimates the share of their pairs that both have.
BANDS = 12
HASHES_IN_BAND = 3
LEAST_AGREEMENT = 0.55
# A set with more rows than both of these is a standard phrase, and no one text's copies.
COMMON_ROWS = 20
COMMON_SHARE = 0.01


def first_near_equals(runs: Iterable[tuple[Index, Index]], count: int) -> Index:
    """Return for each of `count` rows the first whose text is nearly equal to its own, or itself.

    Each of `runs` has the numbered words of some texts in turn, and the row that each is in.
    """
    rows, signatures = _signatures(runs)
    links = [np.zeros((2, 0), np.int64)]
    for band in np.split(signatures, BANDS, axis=1):
        keys = mix(band.astype(np.uint64)).sum(axis=1)
        _, firsts, buckets = np.unique(keys, return_index=True, return_inverse=True)
        later = np.flatnonzero(firsts[buckets] != np.arange(len(rows)))
        earlier = firsts[buckets[later]]
        agree = (signatures[later] == signatures[earlier]).mean(axis=1) >= LEAST_AGREEMENT
        links.append(np.array([rows[later[agree]], rows[earlier[agree]]]))
    sets = connect(count, *np.hstack(links))
    _, firsts, sizes = np.unique(sets, return_index=True, return_counts=True)
    is_common = sizes > max(COMMON_ROWS, COMMON_SHARE * count)
    return np.where(is_common[sets], np.arange(count), firsts[sets])


def _signatures(runs: Iterable[tuple[Index, Index]]) -> tuple[Index, Index]:
    """Return the rows that have words enough, and the least of each hash over each one's pairs."""
    factors = mix(np.arange(1, BANDS * HASHES_IN_BAND + 1, dtype=np.uint64)).astype(np.uint32) | 1
    long_rows = [np.zeros(0, np.int64)]
    signatures = [np.zeros((0, len(factors)), np.uint32)]
    for words, rows in runs:
        is_kept = (rows[1:] == rows[:-1]) & (np.bincount(rows)[rows[1:]] >= FEWEST_WORDS)
        if not is_kept.any():
            continue
        pairs = (words[:-1] << 32 | words[1:])[is_kept]
        hashes = mix(pairs.astype(np.uint64)).astype(np.uint32)
        of_run, starts = np.unique(rows[1:][is_kept], return_index=True)
        long_rows.append(of_run)
        signatures.append(np.transpose([np.minimum.reduceat(hashes * k, starts) for k in factors]))
    return np.concatenate(long_rows), np.vstack(signatures)
