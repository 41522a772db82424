"""An additive model while it is learned: parts come and go, and their penalties are tuned."""

from collections.abc import Collection, Sequence
from typing import cast

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.evidence.gram import gram
from regx.engine.evidence.hessian import PartsHessian, Posterior, free_outputs
from regx.engine.evidence.losses import HeldLoss, PartsSums
from regx.engine.evidence.ridge_fit import RidgeFit
from regx.engine.evidence.variances import mackay_ridges, sparse_support, support, unsupported
from regx.engine.families.family import RowDerivatives
from regx.engine.parts.part import Part, Role, bounds_of, entries_of, on_entries
from regx.engine.parts.rows import HeldRows
from regx.errors import ConstantTarget

# A new part's prior variance is the noise's over this, unless the search knows better.
FIRST_RIDGE = 20.0
# A ridge weight stays within these multiples of its part's largest curvature.
WEAKEST = 1e-9
STRONGEST = 1e4
# Outside least squares, one update cuts a ridge weight by at most this factor.
LARGEST_CUT = 7.0
# Tuning stops once the squared changes in the log weights, times their freedom, add up to less.
TUNED = 2.0
# A Hessian is taken again once the rows' curvatures have changed by this share.
STALE = 0.15
# A part with fewer degrees of freedom than this is dropped.
IDLE = 0.05
# Gains in log evidence: for a part that is clearly there, and for one that is likelier not.
CLEAR = 1.5
AGAINST = -0.6
# Degrees of freedom that are under this share of the scaled deviance hardly change the error.
NEGLIGIBLE = 0.01
# The least dispersion of classes that the penalty of words goes by.
LEAST_DISPERSION = 0.45


class Model:
    """Some parts, each with a ridge weight, fitted to rows that are held in memory."""

    def __init__(self, rows: HeldRows, least_freedom: float = IDLE) -> None:
        """A bend or an interaction drops its components that have under `least_freedom`."""
        self.rows = rows
        self._least_freedom = least_freedom
        self.parts: list[Part] = []
        self.ridges: Vector = np.zeros(0)
        # Each part's degrees of freedom, when the model was last pruned.
        self.freedom: Vector = np.zeros(0)
        block = rows.block
        mean, offset = np.average([block.y, block.offset_or_zeros], axis=1, weights=rows.weights)
        point = np.full((rows.family.outputs, 1), rows.family.null_intercept(mean) - offset)
        if not np.isfinite(point).all():
            raise ConstantTarget
        self.null = HeldLoss(rows, []).sums(point)
        self._start(point)
        self.null = self.fit.sums

    @property
    def entries(self) -> list[slice]:
        return entries_of(self.parts)

    @property
    def dense_width(self) -> int:
        return sum(part.width for part in self.parts if not part.is_sparse)

    @property
    def dispersion(self) -> float:
        return self.fit.dispersion_with(1 + self.freedom.sum())

    @property
    def residual_share(self) -> float:
        """What generalised cross-validation divides residuals by, to get those of new rows."""
        return float(max(1 - (1 + self.freedom.sum()) / self.rows.weights.sum(), 0.05))

    @property
    def sizes(self) -> Vector:
        """About how much each part cuts the deviance, if no other could stand in for it."""
        return self._by_part(np.sum(self.fit.point**2, axis=0) * self.fit.hessian.diagonal)

    @property
    def predictors(self) -> Matrix:
        return HeldLoss(self.rows, self.parts).predictors(self.fit.point)

    @property
    def first_ridge(self) -> float:
        return FIRST_RIDGE * self.null.curvature / self.null.weight / self.rows.family.outputs

    def add(self, parts: Sequence[Part], ridges: Sequence[float]) -> None:
        """Add parts with weights of zero, and fit the model again."""
        point = self.fit.point
        weights = {part: point[:, at] for part, at in zip(self.parts, self.entries, strict=True)}
        ridge_of = dict(zip(self.parts, self.ridges, strict=True))
        for part, ridge in zip(parts, ridges, strict=True):
            weights[part] = np.zeros((len(point), part.width))
            ridge_of[part] = ridge if part.penalised else WEAKEST * self.null.curvature
        self.parts = sorted(weights, key=lambda part: part.place_in_point)
        self.ridges = np.array([ridge_of[part] for part in self.parts])
        of_parts = [weights[part] for part in self.parts]
        self._start(np.hstack([point[:, :1], *of_parts]), self._extended_hessian())

    def tune(self, most_updates: int, accuracy: float = TUNED) -> Matrix:
        """Update the ridge weights on the loss's quadratic model. Return that model's minimum."""
        fit = self.fit
        mean = fit.point + fit.step()
        if not self.parts:
            return mean
        pools = np.array([part.role.value if part.is_pooled else -1 for part in self.parts])
        is_penalised = np.array([part.penalised for part in self.parts])
        is_words = np.array([part.role is Role.WORDS for part in self.parts])
        largest = np.maximum.reduceat(fit.hessian.diagonal, self._starts) + 1e-300
        for _ in range(most_updates):
            freedom = self._by_part(fit.freedom)
            squares = self._by_part(np.sum(mean**2, axis=0))
            ridges = mackay_ridges(freedom, squares, fit.dispersion, self.ridges, pools)
            ridges[is_words] *= self._share_of_ridge_for_words
            if not self.rows.family.is_least_squares:
                ridges = np.maximum(ridges, self.ridges / LARGEST_CUT)
            ridges = np.clip(ridges, WEAKEST * largest, STRONGEST * largest)
            # The loss is flat in the words' penalty, and each update of it costs much.
            freedom[is_words] = np.minimum(freedom[is_words], 1.0)
            change = freedom @ (np.log(ridges / self.ridges) * is_penalised) ** 2
            self.set_ridges(np.where(is_penalised, ridges, self.ridges))
            mean = fit.point + fit.step()
            if change < accuracy:
                break
        return mean

    def set_ridges(self, ridges: Vector) -> None:
        self.ridges = ridges
        self.fit.set_ridge(on_entries(self.parts, ridges, 0.0))

    def prune(self, mean: Matrix, *, is_last: bool = False) -> None:
        """Drop the parts and components that carry too little at this mean, and fit the rest."""
        fit = self.fit
        is_kept = np.ones(mean.shape[1], dtype=bool)
        contested = []
        freedom = fit.freedom
        dispersion = fit.dispersion
        last_bars = self._last_bars(mean) if is_last else {}
        for part, entries in zip(self.parts, self.entries, strict=True):
            if part.role is Role.WORDS or not (part.penalised and part.low <= 0 <= part.high):
                continue
            if part.role in (Role.BEND, Role.INTERACTION) and not part.is_bounded:
                least = min(self._least_freedom, freedom[entries].max())
                is_kept[entries] = freedom[entries] >= least
            bar = last_bars.get(part, part.bar)
            if bar is None:
                is_kept[entries] &= freedom[entries].sum() > IDLE * free_outputs(len(mean))
            elif part.is_sparse:
                is_kept[entries] = sparse_support(fit.inverse, mean, dispersion, entries) > bar
            else:
                contested.append((np.arange(entries.start, entries.stop), bar + 1e-3))
        sets = [entries for entries, _ in contested]
        bars = np.array([bar for _, bar in contested])
        for k in np.flatnonzero(unsupported(fit.inverse, mean, dispersion, sets, bars)):
            is_kept[sets[k]] = False
        self._keep(is_kept)

    def drop_columns(self, columns: Collection[int]) -> None:
        """Drop every part that uses one of these columns, and fit the rest."""
        self.drop([part for part in self.parts if not part.columns.isdisjoint(columns)])

    def drop(self, parts: Collection[Part]) -> None:
        is_kept = [part not in parts for part in self.parts]
        self._keep(on_entries(self.parts, np.array(is_kept), 1.0) > 0)

    def support_of(self, columns: Collection[int]) -> float:
        """Return the gain in log evidence from all the parts that use any of these columns."""
        fit = self.fit
        judged = fit.inverse, fit.point, fit.dispersion
        dense: list[int] = []
        gain = 0.0
        for part, entries in zip(self.parts, self.entries, strict=True):
            if part.columns.isdisjoint(columns):
                continue
            if part.role is Role.WORDS:
                gain += self.sizes[self.parts.index(part)] / fit.dispersion / 2
            elif part.is_sparse:
                gain += sparse_support(*judged, entries)
            else:
                dense += range(entries.start, entries.stop)
        return gain + support(*judged, np.array(dense, np.int64))

    def renew(self) -> None:
        """Take the Hessian again, if the rows' curvatures have moved with the fit."""
        if self._is_stale:
            self._start(self.fit.point)

    def forget_rows(self) -> None:
        """Free the rows' places in the parts' tables. They are found again if needed."""
        self.fit.loss = HeldLoss(self.rows, self.parts)

    def _last_bars(self, mean: Matrix) -> dict[Part, float]:
        """Return the bars that the parts which needed no evidence must pass in the end.

        A straight effect should read as straight, so faint bends go, unless there are so many for
        the rows that they add up to something.
        """
        fit = self.fit
        bars: dict[Part, float] = {}
        faint_freedom = {}
        for part, entries in zip(self.parts, self.entries, strict=True):
            if not part.is_pooled or part.is_bounded or part.is_sparse:
                continue
            bars[part] = AGAINST
            at = np.arange(entries.start, entries.stop)
            if part.role is Role.BEND and support(fit.inverse, mean, fit.dispersion, at) < CLEAR:
                faint_freedom[part] = fit.freedom[entries].sum()
        if sum(faint_freedom.values()) < NEGLIGIBLE * fit.sums.deviance / fit.dispersion:
            bars |= dict.fromkeys(faint_freedom, CLEAR)
        return bars

    def _keep(self, is_kept: Mask) -> None:
        of_parts = [is_kept[entries] for entries in self.entries]
        stays = np.array([kept.any() for kept in of_parts], dtype=bool)
        self.freedom = self._by_part(self.fit.freedom * is_kept)[stays]
        if is_kept.all():
            self.fit.approach()
            return
        self.parts = [
            part.take(kept) for part, kept in zip(self.parts, of_parts, strict=True) if kept.any()
        ]
        self.ridges = self.ridges[stays]
        self._start(self.fit.point[:, is_kept], self._hessian.take(is_kept))

    def _start(self, point: Matrix, hessian: PartsHessian | None = None) -> None:
        """Fit the parts from this point, with their Hessian if that is known."""
        self.fit: RidgeFit[PartsSums, Posterior] = RidgeFit(
            HeldLoss(self.rows, self.parts),
            point,
            on_entries(self.parts, self.ridges, 0.0),
            self.null,
            bounds=bounds_of(self.parts),
            hessian=hessian,
        )
        self.fit.approach()

    def _extended_hessian(self) -> PartsHessian | None:
        """Return the Hessian with the parts that were just added, unless it must be taken anew."""
        known = self._hessian
        if self._is_stale or known.curvatures is None:
            return None
        return gram(self.rows, self.parts, known.curvatures, known=known)

    @property
    def _share_of_ridge_for_words(self) -> float:
        """Where words nearly set the classes apart, the evidence would shrink them too far.

        The residuals then show less than the dispersion of 1 that it assumes.
        """
        fit = self.fit
        if not self.rows.family.can_separate:
            return 1.0
        return float(np.clip(fit.measured_dispersion(fit.freedom.sum()), LEAST_DISPERSION, 1.0))

    @property
    def _is_stale(self) -> bool:
        now = cast(RowDerivatives, self.fit.sums.by_row).curvatures
        changes = np.abs(now - cast(Matrix, self._hessian.curvatures))
        return bool(np.sum(changes @ self.rows.weights) > STALE * self.fit.sums.curvature)

    @property
    def _hessian(self) -> PartsHessian:
        return cast(PartsHessian, self.fit.hessian)

    @property
    def _starts(self) -> list[int]:
        return [entries.start for entries in self.entries]

    def _by_part(self, by_entry: Vector) -> Vector:
        return np.add.reduceat(by_entry, self._starts) if self.parts else np.zeros(0)
