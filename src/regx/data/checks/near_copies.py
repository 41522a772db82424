"""Rows far nearer each other than chance allows. One in another fold would give its twin away."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regx.data.evidence.neighbours import Points
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import centred_ranks, distinct
from regx.engine.arrays import Index, Matrix, Vector
from regx.phrases import count
from regx.result import Finding

FEWEST_ROWS = 40
FEWEST_COLUMNS = 3
# How many random rows are probed for near-copies, and the most near-copies that a row may have.
PROBES = 200
LARGEST_SET = 50
# A row's set ends where the next neighbour is this many times as far, and where that jump is this
# many times the usual one among the neighbours that follow.
LEAST_RATIO = 1.5
BEYOND_CHANCE = 12
FURTHER_NEIGHBOURS = 20
# The share of the rows that must be in sets.
LEAST_SHARE = 0.1
# Target differences within a set must be under this share of those to the nearest row outside it.
ALIKE = 0.6


def check(sample: TableSample) -> Iterator[Finding]:
    """Keep each set of near-copies on one side of every split, if the table has any."""
    cv = sample.config.cv
    survey = sample.dataset.survey
    is_settled = cv.near_copies is not None or cv.group or cv.time
    is_turned_off = cv.group_copies is False or not cv.detect_group
    if is_settled or is_turned_off or len(sample.rows) < FEWEST_ROWS or not survey.is_whole:
        return
    radius = _near_copy_radius(sample)
    if radius is None:
        return
    # Unlike the sample, this has the exact copies too.
    x = survey.sample().block.x[:, : len(sample.position)]
    sets = Points.of(x[:, ~sample.is_category]).first_within(radius)
    sizes = np.bincount(sets)
    kept_columns = (x[:, j] for name, j in sample.position.items() if name in sample.asked_for)
    is_kept_label = any(_labels_sets(values, sets) for values in kept_columns)
    if sizes.max() > max(len(x) / 10, 2) or is_kept_label:
        return
    sizes = sizes[sizes > 1]
    message = (
        f"{count(int(sizes.sum()), 'row')} lie in {count(len(sizes), 'set')} of rows that are "
        "nearly equal, as rounded copies or repeated measurements are"
    )
    if cv.fold_column is not None:
        message += ". If the folds part a set, the scores are too good."
        yield Finding("near_copies", [], message)
        return
    message += "; each set stays on one side of every split."
    undo = "--set cv.near_copies=0"
    yield Finding("near_copies", [], message, undo, "note", {"cv.near_copies": radius})


def _labels_sets(values: Vector, sets: Index) -> bool:
    """Whether a column is the same within each set, and differs between most of them."""
    return np.array_equal(values, values[sets]) and distinct(values) > len(np.unique(sets)) / 2


def _near_copy_radius(sample: TableSample) -> float | None:
    """Return the distance within which rows are near-copies, or None if too few rows have any.

    Where rows lie at random, k log(r_k+1 / r_k) is exponential with one mean for all k, where r_k
    is the distance to a row's kth neighbour. A set ends at a jump far beyond that mean.
    """
    points = Points.of(sample.numbers)
    rows, columns = points.ranks.shape
    if columns < FEWEST_COLUMNS:
        return None
    probes = np.random.default_rng(0).permutation(rows)[:PROBES]
    largest_set = min(LARGEST_SET, rows // 10)
    neighbours, log_distances = _nearest(points, probes, largest_set + FURTHER_NEIGHBOURS + 1)
    log_ratios = np.diff(log_distances, axis=1)
    spacings = log_ratios * np.arange(1, log_ratios.shape[1] + 1)
    next_spacings = sliding_window_view(spacings[:, 1:], FURTHER_NEIGHBOURS, axis=1).mean(axis=2)

    # Each probe's last neighbour before the largest jump in distance.
    last = log_ratios[:, :largest_set].argmax(axis=1)
    probe = np.arange(len(probes))
    in_set = log_ratios[probe, last] > np.log(LEAST_RATIO)
    in_set &= spacings[probe, last] > BEYOND_CHANCE * next_spacings[probe, last]
    if in_set.mean() < LEAST_SHARE:
        return None

    ranks = centred_ranks(sample.measurements)
    inside = sample.target.unlikeness(ranks[probes], ranks[neighbours[probe, last]])
    outside = sample.target.unlikeness(ranks[probes], ranks[neighbours[probe, last + 1]])
    if inside[in_set].mean() >= ALIKE * outside[in_set].mean():
        return None
    log_radii = log_distances[probe, last] + log_ratios[probe, last] / 2
    return float(f"{np.exp(np.median(log_radii[in_set])):.3g}")


def _nearest(points: Points, probes: Index, wanted: int) -> tuple[Index, Matrix]:
    """Return each probe's nearest other rows in order, and the logarithms of their distances."""
    squared = points.squared_distances(probes)
    squared[np.arange(len(probes)), probes] = np.inf
    nearest = np.argpartition(squared, wanted, axis=1)[:, :wanted]
    by_distance = np.argsort(np.take_along_axis(squared, nearest, axis=1), axis=1, kind="stable")
    nearest = np.take_along_axis(nearest, by_distance, axis=1)
    return nearest, np.log(np.take_along_axis(squared, nearest, axis=1)) / 2
