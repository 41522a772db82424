"""What the solvers need of a penalty: how it weighs, groups and bounds each feature."""

from dataclasses import dataclass, replace

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.weights import Weights
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation


@dataclass(frozen=True, kw_only=True)
class Regulariser:
    """sum_j (l1 l1_factor_j |u_j| + l2 l2_factor_j u_j^2 / 2), with low <= u <= high.

    With several `contrasts`, u_j is a vector, and |u_j| its length. If it is `grouped`, the L1 term
    is on the lengths of whole blocks of features: see `entry_blocks`. The solvers are given the
    weights l1 and l2, since a path has many.
    """

    # False for a constant feature, whose coefficient stays at zero.
    live: Mask
    standardised: bool
    # The penalty sees penalty_scale * u. It is 1 for a standardised number, and more for a level.
    penalty_scale: Vector
    # The user's multiplier of each feature's penalty, times any of the model's.
    factor: Vector
    low: Vector
    high: Vector
    # Each feature's group, for a path that stops at some number of groups; -1 is not counted.
    groups: Index
    # Each feature's block, for the group lasso.
    blocks: Index
    grouped: bool = False
    contrasts: int = 1
    # The `smallest_l1_factor` of what `take` cut this from, so that both are certified alike.
    inherited_l1_factor: float | None = None

    @staticmethod
    def of(preparation: Preparation, constraints: Constraints) -> "Regulariser":
        """Return the user's constraints, as they apply to the standardised features."""
        live = preparation.deviation > 0
        unit = np.where(live, preparation.deviation, 1.0)
        ids = slice(None) if preparation.mapping is None else preparation.ids
        named_blocks = constraints.blocks[ids]
        return Regulariser(
            live=live,
            standardised=preparation.standardised,
            penalty_scale=np.where(live, preparation.scale / unit, 1.0),
            factor=constraints.factor[ids],
            low=np.where(live, constraints.low[ids] * unit, 0.0),
            high=np.where(live, constraints.high[ids] * unit, 0.0),
            groups=constraints.groups[ids],
            blocks=np.where(named_blocks < 0, preparation.blocks, -1 - named_blocks),
        )

    @staticmethod
    def plain(live: Mask) -> "Regulariser":
        """Return the same penalty for every feature, with no bounds."""
        ones = np.ones(len(live))
        numbers = np.arange(len(live))
        return Regulariser(
            live=live,
            standardised=True,
            penalty_scale=ones,
            factor=ones,
            low=-np.inf * ones,
            high=np.inf * ones,
            groups=numbers,
            blocks=numbers,
        )

    def take(self, features: Index) -> "Regulariser":
        """Return the penalty on some of the features, in the order given."""
        return replace(
            self,
            live=self.live[features],
            penalty_scale=self.penalty_scale[features],
            factor=self.factor[features],
            low=self.low[features],
            high=self.high[features],
            groups=self.groups[features],
            blocks=self.blocks[features],
            inherited_l1_factor=self.smallest_l1_factor,
        )

    def with_factors(self, factor: Vector) -> "Regulariser":
        return replace(self, factor=factor, inherited_l1_factor=None)

    def rescaled(self, scale: Vector) -> "Regulariser":
        """Return the same penalty and bounds, for the coefficients scale * u."""
        return replace(
            self,
            penalty_scale=self.penalty_scale / scale,
            low=self.low * scale,
            high=self.high * scale,
            inherited_l1_factor=None,
        )

    def at_infinite_weight(self) -> "Regulariser":
        """Return bounds that hold every penalised coefficient where a path starts."""
        is_unpenalised = self.factor == 0
        return replace(
            self,
            low=np.where(is_unpenalised, self.low, self.nearest_zero),
            high=np.where(is_unpenalised, self.high, self.nearest_zero),
            grouped=False,
        )

    @property
    def width(self) -> int:
        return len(self.live)

    @property
    def separable(self) -> bool:
        """Whether each entry of a point is penalised by itself."""
        return not self.grouped and self.contrasts == 1

    @cached_property
    def l1_factor(self) -> Vector:
        return self.factor * self.penalty_scale

    @cached_property
    def l2_factor(self) -> Vector:
        return self.l1_factor * self.penalty_scale

    @cached_property
    def entry_l2_factor(self) -> Vector:
        return self.on_entries(self.l2_factor, 0.0)

    @cached_property
    def inverse_l1_factor(self) -> Vector:
        """1 / l1_factor, or zero for a feature that is unpenalised or constant."""
        penalised = self.live & (self.l1_factor > 0)
        return penalised / np.where(penalised, self.l1_factor, 1.0)

    @cached_property
    def smallest_l1_factor(self) -> float:
        """The smallest L1 factor above zero. Unpenalised features are certified against it."""
        if self.inherited_l1_factor is not None:
            return self.inherited_l1_factor
        inverse = float(self.inverse_l1_factor.max(initial=0.0))
        return 1 / inverse if inverse else 0.0

    @cached_property
    def bounded(self) -> bool:
        return bool((self.live & ((self.low > -np.inf) | (self.high < np.inf))).any())

    @cached_property
    def nearest_zero(self) -> Vector:
        """The coefficients as near to zero as their bounds allow, where a path starts."""
        return np.clip(0.0, self.low, self.high) if self.bounded else np.zeros(self.width)

    @cached_property
    def free(self) -> Mask:
        """The features with neither a penalty nor a bound."""
        return np.asarray((self.factor == 0) & (self.low == -np.inf) & (self.high == np.inf))

    @cached_property
    def always_in(self) -> Index:
        """The features that no penalty removes."""
        return np.flatnonzero(self.live & ((self.factor == 0) | (self.nearest_zero != 0)))

    @cached_property
    def directed_inverses(self) -> tuple[Vector, Vector]:
        """`inverse_l1_factor` for a rise and for a fall, with 0 where a bound forbids it."""
        inverse = self.inverse_l1_factor
        if not self.bounded:
            return inverse, inverse
        may_rise = self.high > np.maximum(self.nearest_zero, 0)
        may_fall = self.low < np.minimum(self.nearest_zero, 0)
        return inverse * may_rise, inverse * may_fall

    @cached_property
    def entry_blocks(self) -> Blocks:
        """The L1 term as blocks of entries: those of each group, or else of each feature.

        A group's multipliers include the root of its features' total variance, so that groups of
        any size are on a par. Its unpenalised features are a block apart.
        """
        features = np.flatnonzero(self.live)
        starts = np.arange(len(features) + 1)
        multiplier = self.penalty_scale * np.where(self.factor > 0, self.factor, 1.0)
        if self.grouped:
            labels = 2 * self.blocks[features] + (self.factor[features] == 0)
            _, first, block, sizes = np.unique(
                labels, return_index=True, return_inverse=True, return_counts=True
            )
            # Blocks keep the order of their first features.
            features = features[np.argsort(first[block], kind="stable")]
            starts = np.cumsum([0, *sizes[np.argsort(first)]])
            variances = self.penalty_scale**-2 if self.standardised else np.ones(self.width)
            totals = np.add.reduceat(variances[features], starts[:-1])
            multiplier[features] *= np.sqrt(totals).repeat(np.diff(starts))
        return Blocks(
            self.entries(features)[: -self.contrasts],
            starts * self.contrasts,
            multiplier[features].repeat(self.contrasts),
            self.factor[features[starts[:-1]]] > 0,
        )

    def entries(self, features: Index) -> Index:
        """Return the indices in a point of these features' entries, then the intercept's."""
        indices = np.concatenate([features, [self.width]])
        return np.ravel(indices[:, None] * self.contrasts + np.arange(self.contrasts))

    def on_entries(self, by_feature: Vector, intercept: float) -> Vector:
        """Return a value for each entry of a point, from those of its features and intercept."""
        return np.append(by_feature, intercept).repeat(self.contrasts)

    def embedded(self, features: Index, points: Matrix) -> Matrix:
        """Return whole points, from points on some of the features. The others are zero."""
        whole = np.zeros((len(points), (self.width + 1) * self.contrasts))
        whole[:, self.entries(features)] = points
        return whole

    def feature_lengths(self, points: Matrix) -> Matrix:
        """Return the length of each feature's entries, in points or in gradients."""
        end = self.width * self.contrasts
        by_contrast = (points[..., k : end : self.contrasts] for k in range(self.contrasts))
        return np.asarray(np.sqrt(sum(entries**2 for entries in by_contrast)))

    def entry_l1(self, gradients: Matrix) -> Matrix:
        """Return the L1 weight below which each gradient brings each feature in.

        It is 0 for a feature with no penalty. A gradient may leave off the intercept's entries.
        """
        if self.separable:
            rising, falling = self.directed_inverses
            of_slopes = gradients[..., : self.width]
            return np.maximum(of_slopes * rising, -of_slopes * falling)
        if not self.grouped:
            return self.feature_lengths(gradients) * self.inverse_l1_factor
        blocks = self.entry_blocks
        scaled = gradients[..., blocks.entries] / blocks.multiplier
        of_blocks = blocks.lengths(scaled) * blocks.penalised
        by_feature = np.zeros((*gradients.shape[:-1], self.width))
        features = blocks.entries[:: self.contrasts] // self.contrasts
        by_feature[..., features] = of_blocks.repeat(blocks.sizes // self.contrasts, axis=-1)
        return by_feature

    def in_use(self, features: Index, points: Matrix) -> Mask:
        """Return the features that are nonzero at any point, in such a group, or always in.

        The points are on `features` alone.
        """
        is_held = points.any(axis=0).reshape(-1, self.contrasts)[:-1].any(axis=1)
        used = np.zeros(self.width, dtype=bool)
        used[features[is_held]] = True
        if self.grouped:
            used = np.isin(self.blocks, self.blocks[used & (self.factor > 0)])
        used[self.always_in] = True
        return used

    def values(self, points: Matrix, weights: Weights) -> Vector:
        """Return the penalty of each point."""
        blocks = self.entry_blocks
        lengths = blocks.lengths(points.take(blocks.entries, axis=1) * blocks.multiplier)
        values: Vector = weights.l1 * (lengths @ blocks.penalised)
        if weights.has_l2:
            values += weights.l2 * (points**2 @ self.entry_l2_factor) / 2
        return values
