"""Rows far nearer each other than chance allows. One in another fold would give its twin away."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regx.data.evidence.order import centred_ranks
from regx.data.evidence.repeats import distinct
from regx.data.evidence.sample import TableSample
from regx.data.neighbours import Points
from regx.engine.arrays import Index, Vector
from regx.phrases import count
from regx.result import Finding

FEWEST_ROWS = 40
FEWEST_COLUMNS = 3
# So many rows are looked at, each with up to so many near-copies.
PROBES = 200
LARGEST_SET = 50
# A row's set ends where the next neighbour is so many times as far, and where that gap is so many
# times the usual one among the neighbours that follow.
LEAST_RATIO = 1.5
BEYOND_CHANCE = 12
FURTHER_NEIGHBOURS = 20
# The share of the rows that must be in sets.
LEAST_SHARE = 0.1
# Targets within a set must differ by less than this share of what they do from the next row's.
ALIKE = 0.6


def check(sample: TableSample) -> Iterator[Finding]:
    dataset, cv = sample.dataset, sample.config.cv
    is_settled = cv.near_copies is not None or cv.group or cv.time
    if is_settled or cv.group_copies is False or not cv.detect_group:
        return
    if len(sample.rows) < FEWEST_ROWS or not dataset.survey.is_whole:
        return
    radius = _radius(sample)
    if radius is None:
        return
    numbers = dataset.survey.sample()[1].x[:, ~sample.is_category]
    sets = Points.of(numbers).first_within(radius)
    sizes = np.bincount(sets)
    if sizes.max() > max(len(numbers) / 10, 2) or _is_kept_label(sample, sets):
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


def _is_kept_label(sample: TableSample, sets: Index) -> bool:
    """Whether the sets only repeat a label that the config keeps as a feature."""
    x = sample.dataset.survey.sample()[1].x
    labels = (x[:, sample.position[name]] for name in sample.asked_for & sample.position.keys())
    return any(
        np.array_equal(values, values[sets]) and distinct(values) > len(np.unique(sets)) / 2
        for values in labels
    )


def _radius(sample: TableSample) -> float | None:
    """A distance that parts rows' near-copies from their other neighbours, if they have any.

    Where rows lie at random, k log(r_k+1 / r_k) is exponential with one mean for all k, where r_k
    is the distance to a row's kth neighbour. A set ends at a gap far beyond that mean.
    """
    points = Points.of(sample.x[:, ~sample.is_category])
    rows, columns = points.ranks.shape
    if columns < FEWEST_COLUMNS:
        return None
    probes = np.random.default_rng(0).permutation(rows)[:PROBES]
    each = np.arange(len(probes))
    squared = points.squared_distances(probes)
    squared[each, probes] = np.inf
    largest = min(LARGEST_SET, rows // 10)
    wanted = largest + FURTHER_NEIGHBOURS + 1
    nearest = np.argpartition(squared, wanted, axis=1)[:, :wanted]
    by_distance = np.argsort(np.take_along_axis(squared, nearest, 1), axis=1, kind="stable")
    nearest = np.take_along_axis(nearest, by_distance, 1)
    log_distances = np.log(np.take_along_axis(squared, nearest, 1)) / 2
    gaps = np.diff(log_distances, axis=1)
    spacings = gaps * np.arange(1, wanted)
    usual = sliding_window_view(spacings[:, 1:], FURTHER_NEIGHBOURS, axis=1).mean(axis=2)
    last = gaps[:, :largest].argmax(axis=1)
    in_set = gaps[each, last] > np.log(LEAST_RATIO)
    in_set &= spacings[each, last] > BEYOND_CHANCE * usual[each, last]
    if in_set.mean() < LEAST_SHARE:
        return None
    inside, outside = (
        np.mean(_differences(sample, probes, nearest[each, last + step])[in_set]) for step in (0, 1)
    )
    if not inside < ALIKE * outside:
        return None
    middles = log_distances[each, last] + gaps[each, last] / 2
    return float(f"{np.exp(np.median(middles[in_set])):.3g}")


def _differences(sample: TableSample, rows: Index, others: Index) -> Vector:
    """How far the targets of pairs of rows differ: by class, or else by squared rank."""
    if sample.measurements is None:
        return np.asarray(1.0 * (sample.target[rows] != sample.target[others]))
    ranks = centred_ranks(sample.measurements)
    return np.asarray((ranks[rows] - ranks[others]) ** 2)
