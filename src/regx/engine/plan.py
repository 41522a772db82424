"""The one place that picks how rows are laid out and which solver runs, from sizes alone.

A route changes the time taken, never the answer. The exceptions are in the last part of this file:
they cut down the work that is asked for on very large tables, and docs/limits.md lists them.

A test forces a route by changing a threshold, and `recording` tells it which routes ran. Both are
global to the process, so they reach every thread:

    with unittest.mock.patch.multiple(plan, HELD_CELLS=0), plan.recording() as routes:
        ...
    assert Route.STREAMED_TILES in routes
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum, auto
from typing import ClassVar, Protocol

from regx.engine.pool import Pool
from regx.engine.rows.lockstep import Lockstep
from regx.errors import FitError, RegxError


class Route(Enum):
    """A choice that this module can make."""

    # The table is held in memory, or read again for each pass.
    HELD_TABLE = auto()
    STREAMED_TABLE = auto()
    # A row on the basis has a value for every column, or only entries that name their columns.
    DENSE_ROWS = auto()
    COMPRESSED_ROWS = auto()
    # Least squares works on a Gram matrix, on the rows or their QR factor, or on a sparse scatter.
    GRAM = auto()
    FACTOR = auto()
    SCATTER = auto()
    # A likelihood holds its tiles of rows, or makes them again in each pass.
    HELD_TILES = auto()
    STREAMED_TILES = auto()
    # Where many fits run.
    ONE_THREAD = auto()
    THREADS = auto()
    LOCKSTEP = auto()
    # The solvers for least squares. `EXACT` stands for the four after it, which also take a
    # likelihood's exact Newton steps.
    EXACT = auto()
    DECOMPOSITION = auto()
    ACTIVE_SET = auto()
    CANDIDATES = auto()
    DUAL = auto()
    BLOCK_DESCENT = auto()
    # The solvers for a likelihood, and their aids.
    SHARED_NEWTON = auto()
    GROUP_NEWTON = auto()
    CLASS_NEWTON = auto()
    ROW_SPACE = auto()
    ONE_BY_ONE = auto()
    SINGLE_PRECISION = auto()
    SWEEPS = auto()
    # The solver for any loss on many sparse columns.
    QUASI_NEWTON = auto()


class Shape(Protocol):
    """What this module reads of a `Basis`."""

    width: int
    additive: bool
    compressed: bool

    @property
    def cells_per_row(self) -> int: ...


class FamilyTraits(Protocol):
    """What this module reads of a `Family`."""

    is_least_squares: ClassVar[bool]
    has_risk_sets: ClassVar[bool]

    @property
    def outputs(self) -> int: ...


_recordings: list[set[Route]] = []


@contextmanager
def recording() -> Iterator[set[Route]]:
    """Collect the routes that any thread takes until the block ends."""
    _recordings.append(set())
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


def _take(route: Route) -> Route:
    for routes in _recordings:
        routes.add(route)
    return route


def _take_if(condition: bool, route: Route) -> bool:
    if condition:
        _take(route)
    return condition


# How rows are laid out.

# A tall table with more cells than this takes too much memory to hold.
STREAM_CELLS = 1 << 24
# Dense products are the faster up to this width, up to this many cells, or with fewer zeros.
NARROW = 300
FEW_CELLS = 150_000
ZEROS_PER_ENTRY = 4
# Up to this many cells, listed models keep dense rows: only those take any fit with no penalty.
DENSE_CELLS = 4_000_000
# An additive model's rows are faster dense up to this many levels.
MOST_DENSE_LEVELS = 400
# Up to this many columns, compressed rows are squared into a Gram matrix, for the exact solvers.
GRAM_WIDTH = 1000
# The widest Gram matrix, and the most cells of a wide table, that fit in memory with their copies.
MAX_TALL_FEATURES = 8_000
MAX_WIDE_CELLS = 400_000_000
# The room for a likelihood's tiles. With many levels a fit takes too many passes to stream.
HELD_CELLS = 1 << 25
HELD_COMPRESSED_CELLS = 1 << 27
RISK_SET_CELLS = 1 << 25
# So many rows, and so many for each coefficient, give a path that is a few steps from the table's.
SUBSAMPLE_ROWS = 10_000
SUBSAMPLE_ROWS_PER_COEFFICIENT = 20


def holds_one_block(family: FamilyTraits) -> bool:
    """Return whether the table must be held as one block, as Cox's risk sets need."""
    return family.has_risk_sets


def streams_table(
    rows: int, columns: int, family: FamilyTraits, *, has_files: bool, on_cluster: bool
) -> bool:
    """Return whether a table is read again for each pass. That saves nothing if it is wide."""
    if holds_one_block(family):
        check_risk_sets_fit(rows * columns)
    large = rows * columns > STREAM_CELLS or on_cluster
    streamed = has_files and large and rows > 2 * columns and not holds_one_block(family)
    _take(Route.STREAMED_TABLE if streamed else Route.HELD_TABLE)
    return streamed


def is_quicker_compressed(rows: int, width: int, entries_per_row: int) -> bool:
    """Return whether a basis of straight lines has zeros enough to be worth compressing."""
    is_large = width > NARROW and rows * width > FEW_CELLS
    return is_large and width > ZEROS_PER_ENTRY * entries_per_row


def must_compress(rows: int, width: int) -> bool:
    """Return whether rows that are quicker compressed are made so for listed models too."""
    return rows * width > DENSE_CELLS


def compresses_curves(levels: int) -> bool:
    """Return whether an additive model has too many levels in all for dense rows."""
    return levels > MOST_DENSE_LEVELS


def row_layout(basis: Shape) -> Route:
    """Return how the basis lays out a row. `rows.layouts` has the methods of each layout."""
    return _take(Route.COMPRESSED_ROWS if basis.compressed else Route.DENSE_ROWS)


def feature_limit(basis: Shape, rows: int) -> tuple[int, str]:
    """Return the most basis columns whose moments fit in memory, and a phrase for the error."""
    if basis.compressed:
        return basis.width, ""
    if rows >= basis.width:
        return MAX_TALL_FEATURES, " where the rows outnumber them"
    return MAX_WIDE_CELLS // rows, f" for {rows:,} rows"


def keeps_rows(basis: Shape, rows: int) -> bool:
    """Return whether moments stay unsquared: dense rows that are smaller than their Gram matrix."""
    return rows < basis.width and row_layout(basis) is Route.DENSE_ROWS


def squares_scatter(width: int) -> bool:
    """Return whether a sparse scatter of this many columns is multiplied out into a Gram matrix."""
    return width <= GRAM_WIDTH


def _keeps_scatter(basis: Shape) -> bool:
    # Moments have one more column, for the target.
    return basis.compressed and not squares_scatter(basis.width + 1)


def quadratic_layout(*, is_sparse: bool, is_squared: bool) -> Route:
    """Return what least squares works on, given the form that its moments have."""
    if is_sparse:
        return _take(Route.SCATTER)
    return _take(Route.GRAM if is_squared else Route.FACTOR)


def tile_storage(basis: Shape, rows: int) -> Route:
    """Return whether a likelihood's tiles are held or streamed. A wide table's are held."""
    room = HELD_COMPRESSED_CELLS if basis.compressed else HELD_CELLS
    fits = rows * basis.cells_per_row <= room or rows < basis.width
    return _take(Route.HELD_TILES if fits else Route.STREAMED_TILES)


def check_risk_sets_fit(cells: int) -> None:
    """Refuse a Cox model whose rows cannot be held. They cannot stream: risk sets span them."""
    if cells > RISK_SET_CELLS:
        raise RegxError(
            f"a Cox model holds its rows in memory, up to {RISK_SET_CELLS:,} cells once "
            f"categories are expanded, and this table has {cells:,}.",
            "use fewer rows or columns, or pool rare levels with features.max_levels.",
        )


def subsample_rows(storage: Route, coefficients: int) -> int:
    """Return how many rows to hold as a guide to a streamed fit; 0 if all the rows are held."""
    if storage is Route.HELD_TILES:
        return 0
    return max(SUBSAMPLE_ROWS, SUBSAMPLE_ROWS_PER_COEFFICIENT * coefficients)


# Where work runs.

# Below this width, or this many cells, a fit is mostly interpreter time, which threads slow down.
THREADED_WIDTH = 48
THREADED_CELLS = 300_000
# Streamed fits share their passes, up to so many at a time, with Hessians of this size in all.
MOST_IN_LOCKSTEP = 25
LOCKSTEP_CELLS = 1 << 17
# A pass over one block is cut into so many pieces, past this many rows times features squared.
PIECES = 4
THREADED_WORK = 1e8
# With so many blocks, fits that ran side by side would only hold more of them in memory.
MANY_BLOCKS = 8
# A report's parts run side by side on up to this many cells.
SIDE_BY_SIDE_CELLS = 1 << 22


def pool_for_moments(pool: Pool, width: int) -> Pool:
    """Return where the moments of each subset of the rows are squared."""
    return pool.local() if width >= THREADED_WIDTH else Pool()


def pool_for_least_squares(pool: Pool, width: int, *, has_rows: bool) -> Pool:
    """Return where many fits run. A cluster takes them only on wide rows, where they are slow."""
    if width + 1 < THREADED_WIDTH:
        return _one_thread(pool)
    _take(Route.THREADS)
    return pool if has_rows else pool.local()


def pool_for_likelihoods(pool: Pool, basis: Shape, rows: int) -> Pool:
    """Return where many fits run that each pass over the rows again and again."""
    if tile_storage(basis, rows) is Route.STREAMED_TILES:
        _take(Route.LOCKSTEP)
        count = min(max(LOCKSTEP_CELLS // basis.width**2, 1), MOST_IN_LOCKSTEP)
        return replace(pool, cluster=Lockstep(count))
    if rows * basis.width < THREADED_CELLS:
        return _one_thread(pool)
    _take(Route.THREADS)
    return pool.local()


def pool_for_passes(pool: Pool, blocks: int) -> Pool:
    """Return where fits run that each pass over the table. Many blocks keep the threads busy."""
    return _one_thread(pool) if blocks >= MANY_BLOCKS else pool


def pool_for_experiments(pool: Pool, basis: Shape, rows: int) -> Pool:
    """Return where a report's parts run. Side by side, each holds its own copy of the rows."""
    return pool if rows * basis.cells_per_row <= SIDE_BY_SIDE_CELLS else _one_thread(pool)


def pieces_of_a_pass(family: FamilyTraits, sizes: Sequence[int], width: int) -> int:
    """Return how many pieces to cut each block into, so that threads share a costly pass."""
    is_costly = len(sizes) == 1 and sizes[0] * width**2 > THREADED_WORK
    return PIECES if is_costly and not holds_one_block(family) else 1


def refits_are_costly(pool: Pool, basis: Shape) -> bool:
    """Return whether a further fit would be of curves, or take passes over a streamed table."""
    return basis.additive or isinstance(pool.cluster, Lockstep)


def _one_thread(pool: Pool) -> Pool:
    _take(Route.ONE_THREAD)
    return replace(pool, jobs=1, cluster=None)


# Which solver runs.

# Up to this many columns, one Gram matrix of a wide table is cheaper than choosing candidates.
DIRECT_WIDTH = 300
# On a wide table, the candidates may grow by so many at a time, or by a third.
FEWEST_NEW_CANDIDATES = 100
# Over a move of the linear predictor this long, a few Hessians serve all of a batch's alphas.
BATCH_MOVE = 0.3
# On fewer cells than this a batch is mostly interpreter time, and had better be twice as long.
SMALL_BATCH_CELLS = 150_000
# Past this many active columns, and twice the rows, it is cheaper to solve for the residuals.
DUAL_WIDTH = 300
# A likelihood needs many Hessians, so past this many compressed columns it does without them.
HESSIAN_WIDTH = 300
# Past this many candidates, and twice the rows, a shared Hessian costs more than it saves.
WIDEST_SHARED = 400
# With fewer rows, a pass costs less than the steps do, and single precision saves nothing.
SINGLE_PRECISION_ROWS = 2000
# The same for an additive model's Hessian, in rows times features squared.
SINGLE_PRECISION_WORK = 1e8
# From so many cells, reading the rows is what a screen costs, and single precision halves that.
SINGLE_PRECISION_CELLS = 1_000_000
# A multinomial Hessian is held whole, so it has at most this many coefficients.
MOST_CLASS_COEFFICIENTS = 8_000
# A sparse table of up to this many cells could also be fitted dense, so the two must agree closely.
SMALL_CELLS = 1 << 26
# An exact solver takes up to so many candidates of such a table. For least squares it takes up to
# `MOST_EXACT` of any table, once they are half as many as the rows, where small steps crawl.
FEW_CANDIDATES = 300
MOST_EXACT = 3000


def least_squares_solver(layout: Route, *, grouped: bool) -> Route:
    if layout is Route.SCATTER:
        return _take(Route.QUASI_NEWTON)
    return _take(Route.BLOCK_DESCENT if grouped else Route.EXACT)


def decomposes(*, has_l1: bool, bounded: bool) -> bool:
    """Return whether one decomposition serves a whole path. If not, the active set follows it."""
    is_smooth = not (has_l1 or bounded)
    _take(Route.DECOMPOSITION if is_smooth else Route.ACTIVE_SET)
    return is_smooth


def uses_candidates(width: int, *, wide: bool) -> bool:
    """Return whether the active set works on a few candidate columns at a time."""
    return _take_if(wide and width > DIRECT_WIDTH, Route.CANDIDATES)


def most_new_candidates(chosen: int, width: int, *, wide: bool) -> int:
    """Return how many features may join the candidates at once. A wide table's join gradually."""
    return max(FEWEST_NEW_CANDIDATES, chosen // 3) if wide else width


def keeps_one_model(*, wide: bool) -> bool:
    """Return whether all features are candidates, so that one Hessian serves many batches."""
    return not wide


def steps_from_hessian(*, wide: bool) -> bool:
    """Return whether an exact Newton step uses the Hessian, or else the rows, which are fewer."""
    return not wide


def batch_move(cells: int, *, wide: bool) -> float:
    """Return how far a batch of alphas should move a typical row's linear predictor.

    A wide table's batches are longer, since screening all its columns after each is what costs.
    """
    if wide:
        return 3 * BATCH_MOVE
    return 2 * BATCH_MOVE if cells < SMALL_BATCH_CELLS else BATCH_MOVE


def solves_for_residuals(active: int, rows: int) -> bool:
    """Return whether an elastic net with so many active columns is faster in its dual form."""
    return _take_if(active > max(2 * rows, DUAL_WIDTH), Route.DUAL)


def projects_out_free_columns(layout: Route) -> bool:
    """Return whether unpenalised columns may be projected out, which would fill a scatter in."""
    return layout is not Route.SCATTER


def check_fit_without_penalty(layout: Route, width: int) -> None:
    """Refuse a fit with no penalty on more sparse columns than the exact solvers take."""
    if layout is Route.SCATTER or (layout is Route.COMPRESSED_ROWS and width > GRAM_WIDTH):
        raise FitError(
            f"up to {GRAM_WIDTH:,} sparse features can go with no penalty, and here {width:,} do.",
            "give them a penalty: a small alpha or penalty factor will do.",
        )


def avoids_hessians(layout: Route, storage: Route, width: int, *, penalised: bool) -> bool:
    """Return whether a likelihood's path takes the quasi-Newton method, in place of Newton's.

    That needs held rows and a penalty at every point. A fit that neither can take is refused.
    """
    if layout is not Route.COMPRESSED_ROWS:
        return False
    is_held = storage is Route.HELD_TILES
    if width > GRAM_WIDTH and not is_held:
        raise RegxError(
            "outside least squares, a model with so many levels holds its rows in memory, up "
            f"to {HELD_COMPRESSED_CELLS // 2:,} rows times columns.",
            "use fewer rows or columns, or pool rare levels with features.max_levels.",
        )
    if not penalised:
        check_fit_without_penalty(layout, width)
    is_large = width > min(HESSIAN_WIDTH, GRAM_WIDTH)
    return _take_if(is_large and is_held and penalised, Route.QUASI_NEWTON)


def works_in_row_space(*, wide: bool, has_l1: bool, bounded: bool) -> bool:
    """Return whether a likelihood is minimised on the span of its rows, which is smaller."""
    return _take_if(wide and not (has_l1 or bounded), Route.ROW_SPACE)


def newton_solver(contrasts: int, *, grouped: bool) -> Route:
    if contrasts > 1:
        return _take(Route.CLASS_NEWTON)
    return _take(Route.GROUP_NEWTON if grouped else Route.SHARED_NEWTON)


def passes_are_costly(storage: Route) -> bool:
    """Return whether a whole path should share each pass, at the cost of more arithmetic."""
    return storage is Route.STREAMED_TILES


def steps_one_by_one(rows: int, candidates: int) -> bool:
    """Return whether each alpha takes its Newton steps alone, on the rows, with no Hessian."""
    return _take_if(candidates > max(2 * rows, WIDEST_SHARED), Route.ONE_BY_ONE)


def starts_in_single_precision(rows: int) -> bool:
    return _take_if(rows >= SINGLE_PRECISION_ROWS, Route.SINGLE_PRECISION)


def screens_in_single(cells: int) -> bool:
    return cells >= SINGLE_PRECISION_CELLS


def starts_with_sweeps(*, wide: bool, is_lasso: bool) -> bool:
    """Return whether classes start with coordinate descent, which on few rows beats a Hessian."""
    return _take_if(wide and is_lasso, Route.SWEEPS)


def squares_in_single(rows: int, width: int) -> bool:
    """Return whether an additive model's Hessian is large enough to take in single precision."""
    return _take_if(rows * width**2 > SINGLE_PRECISION_WORK, Route.SINGLE_PRECISION)


def check_class_hessian_fits(coefficients: int) -> None:
    if coefficients > MOST_CLASS_COEFFICIENTS:
        raise FitError(
            f"this fit has {coefficients:,} coefficients, over its features and classes, and the "
            f"limit is {MOST_CLASS_COEFFICIENTS:,}.",
            "use the lasso, fewer columns or fewer classes.",
        )


def could_be_dense(rows: float, width: int) -> bool:
    return rows * width <= SMALL_CELLS


def solves_candidates_exactly(
    candidates: int, rows: float, width: int, *, is_least_squares: bool
) -> bool:
    """Return whether an exact solver takes these candidates over from the quasi-Newton one."""
    if is_least_squares and candidates > rows / 2:
        return candidates <= MOST_EXACT
    return could_be_dense(rows, width) and 0 < candidates <= FEW_CANDIDATES


# Where size changes what is asked for. docs/limits.md lists those that a user notices.

# With curves or many levels, even a bucket of one row takes room for many columns.
COSTLY_BUCKETS = 24
# With more rows and more features than this, an automatic run skips the fits near no penalty.
LONG_AND_WIDE = 500
# The same for a likelihood's grid, whose smallest alphas take many Newton steps.
LIKELIHOOD_LONG_AND_WIDE = 150
# Outside least squares each alpha takes passes over the rows, and a finer grid picks no better.
LIKELIHOOD_STRIDE = 3
# Outside least squares, the fit with no penalty is a baseline up to this many levels.
MOST_BASELINE_LEVELS = 100
# The points of a half-sample's path. One of the additive model, or on many levels, costs far more.
STABILITY_POINTS = 30
COSTLY_STABILITY_POINTS = 6
# The pairs of half-samples, unless the config gives a number.
PAIRS = 50
COSTLY_PAIRS = 25
# With curves or many levels a shuffle has only so many pairs, which errs towards a higher line.
SHUFFLED_CURVE_PAIRS = 10
SHUFFLED_LEVEL_PAIRS = 5
# The room for the rows of the debiased lasso, and for the dense part of the effects' Hessian.
EFFECTS_CELLS = 50_000_000
# The most shrunk features that effects are adjusted for. A likelihood takes many Hessians of them.
EFFECTS_COMPONENTS = 1200
LIKELIHOOD_EFFECTS_COMPONENTS = 600
# A table with this many times its sample's rows has the costly models tried on the sample first.
PILOT_RATIO = 3
# Past these, an automatic run does not try curves. Columns and levels count for each class.
MOST_ADDITIVE_COLUMNS = 1000
COLUMNS_PER_ROW = 3
MOST_ADDITIVE_LEVELS = 200_000
MOST_ADDITIVE_FOLDS = 25
# Past this, the hundreds of fits of curves for a short list would take most of a report's time.
MOST_RESAMPLED_CURVES = 150
# A category with more levels stays out of the dense Hessian, and its variance is approximate.
MOST_DENSE_CATEGORY = 200
# The room for an additive model's dense features, and for their products with the other levels.
MOST_FEATURES = 2000
LEVEL_CELLS = 20_000_000
# The room for the features of its units' own levels and seasons.
MOST_UNIT_FEATURES = 60_000
# A text keeps its commonest n-grams: up to so many, and so many weights over all the classes.
MOST_NGRAMS = 50_000
MOST_WORD_WEIGHTS = 200_000
# An additive model's last updates of the penalties may cost this much in all, in features cubed.
FINAL_UPDATE_WORK = 5e8
# With more columns than rows, identities are sought if rows * columns^2 is no more than this.
PURSUIT_WORK = 2e10


def has_short_grid(basis: Shape, rows: float) -> bool:
    """Return whether an automatic grid leaves out the smallest alphas, which cost most."""
    return _keeps_scatter(basis) and rows > GRAM_WIDTH


def can_factor_rows(basis: Shape) -> bool:
    """Return whether an ill-conditioned fit may use a QR factor, which makes the rows dense."""
    return not basis.compressed


def _is_long_and_wide(basis: Shape, rows: float) -> bool:
    """Return whether fits near no penalty are costly, as they keep so many features."""
    return min(basis.width, rows) > LONG_AND_WIDE


def ends_grid_early(basis: Shape, family: FamilyTraits, rows: float) -> bool:
    """Return whether an automatic run's grid at first ends soon after its likely best alpha."""
    most = LONG_AND_WIDE if family.is_least_squares else LIKELIHOOD_LONG_AND_WIDE
    return min(basis.width, rows) > most


def tries_every_mix(basis: Shape, family: FamilyTraits, rows: int) -> bool:
    """Return whether an automatic run tries every elastic net: each must be cheap to fit."""
    return family.is_least_squares and not (basis.compressed or _is_long_and_wide(basis, rows))


def grid_stride(family: FamilyTraits) -> int:
    """Return how many of a grid's alphas make one in an automatic run."""
    return 1 if family.is_least_squares else LIKELIHOOD_STRIDE


def fits_unpenalised_baseline(basis: Shape, family: FamilyTraits, rows: int, levels: int) -> bool:
    """Return whether the fit with no penalty is cheap enough to serve as a baseline.

    Levels are collinear, so each fold needs a decomposition. In a likelihood, a rare level often
    keeps Newton's steps from converging.
    """
    if basis.compressed or _is_long_and_wide(basis, rows):
        return False
    return family.is_least_squares or levels <= MOST_BASELINE_LEVELS


def _is_costly_to_resample(basis: Shape) -> bool:
    return basis.compressed or basis.additive


def most_buckets(basis: Shape) -> int | None:
    """Return the most buckets that half-samples are drawn from, or None for the usual number."""
    return COSTLY_BUCKETS if _is_costly_to_resample(basis) else None


def stability_points(basis: Shape) -> int:
    return COSTLY_STABILITY_POINTS if _is_costly_to_resample(basis) else STABILITY_POINTS


def points_to_fixed_alpha(basis: Shape, family: FamilyTraits) -> int:
    """Return the points of a half-sample's path where all but the last only serve a picture."""
    return stability_points(basis) if family.is_least_squares else COSTLY_STABILITY_POINTS


def stability_pairs(basis: Shape) -> int:
    return COSTLY_PAIRS if _is_costly_to_resample(basis) else PAIRS


def noise_pairs(basis: Shape, pairs: int) -> int:
    """Return how many of the pairs of halves each shuffle of the target gets."""
    if basis.compressed:
        return min(pairs, SHUFFLED_LEVEL_PAIRS)
    return min(pairs, SHUFFLED_CURVE_PAIRS) if basis.additive else pairs


def lists_every_level(basis: Shape) -> bool:
    """Return whether effects and joint tests take all of a category's levels, however many."""
    return not _keeps_scatter(basis)


def compares_every_level(layout: Route) -> bool:
    """Return whether copies are sought among a large category's levels: slow on a scatter."""
    return layout is not Route.SCATTER


def absorbs_levels(basis: Shape, family: FamilyTraits) -> bool:
    """Return whether effects eliminate large categories, which needs independent rows."""
    return basis.compressed and not family.has_risk_sets


def most_effects_components(family: FamilyTraits) -> int:
    """Return how many components of bends and interactions the effects may be adjusted for."""
    return EFFECTS_COMPONENTS if family.is_least_squares else LIKELIHOOD_EFFECTS_COMPONENTS


def holds_debiased_rows(rows: int, features: int) -> bool:
    """Return whether the debiased lasso's rows fit in memory."""
    return rows * features <= EFFECTS_CELLS


def rules_out_debiasing(basis: Shape, rows: int, features: int) -> bool:
    """Return whether effects must fit every feature, as debiasing would make the rows dense."""
    return basis.compressed and not holds_debiased_rows(rows, features)


def can_refit(basis: Shape, family: FamilyTraits, rows: int, absorbed: int, others: int) -> bool:
    """Return whether the effects' Hessian on `absorbed` levels and `others` fits in memory."""
    tallest = max(absorbed, rows) if family.has_risk_sets else absorbed
    fits = others <= MAX_TALL_FEATURES and tallest * others <= EFFECTS_CELLS
    return fits or not basis.compressed


def runs_pilot(rows: int, sampled_rows: int) -> bool:
    """Return whether an automatic run first tries its costly models on a sample of the rows."""
    return rows >= PILOT_RATIO * sampled_rows


def keeps_levels_sparse(levels: int) -> bool:
    """Return whether an additive model leaves a category out of its dense Hessian."""
    return levels > MOST_DENSE_CATEGORY


def most_features(family: FamilyTraits, sparse_features: int) -> float:
    """Return how many dense features an additive model may grow to."""
    beside_levels = LEVEL_CELLS / max(sparse_features * family.outputs, 1)
    return float(min(MOST_FEATURES / family.outputs**0.5, beside_levels))


def most_ngrams(outputs: int) -> int:
    """Return the size of a text's vocabulary, in a model with so many linear predictors."""
    return min(MOST_NGRAMS, MOST_WORD_WEIGHTS // outputs)


def final_updates(features: int) -> int:
    """Return how often an additive model's penalties may be updated once its terms are known."""
    return int(min(max(FINAL_UPDATE_WORK / max(features, 1) ** 3, 1), 20))


def resamples_curves(family: FamilyTraits, numbers: int) -> bool:
    """Return whether a report's short list comes from curves, where they were selected."""
    return numbers * family.outputs <= MOST_RESAMPLED_CURVES


def most_additive_columns(family: FamilyTraits, rows: int) -> int:
    """Return the most columns on which an automatic run tries the additive model."""
    return min(MOST_ADDITIVE_COLUMNS // max(family.outputs - 1, 1), COLUMNS_PER_ROW * rows)


def most_additive_levels(family: FamilyTraits) -> int:
    """Return the most levels beside which an automatic run tries the additive model."""
    return MOST_ADDITIVE_LEVELS // family.outputs


def seeks_wide_identities(rows: int, columns: int) -> bool:
    """Return whether exact identities are sought among columns that outnumber the rows."""
    return rows * columns**2 <= PURSUIT_WORK
