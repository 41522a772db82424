"""The features that effects are estimated on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from regx.caching import cached_property
from regx.engine.arrays import Index, Mask, Vector
from regx.engine.families.family import Family
from regx.engine.inference.fitted_rows import RowModel
from regx.engine.inference.time_terms import TimeTerm
from regx.engine.rows.layouts import layout_of
from regx.engine.terms.preparation import Preparation


@dataclass(frozen=True)
class Features:
    """The features of a preparation that effects are fitted on, centred and scaled.

    A "point" is a vector with a coefficient for each of them, and then the intercept.
    """

    family: Family
    preparation: Preparation
    # Their positions in the preparation, and what each is divided by.
    kept: Index
    scale: Vector
    # For each, the smooth part of a curve or a pair that it belongs to, or -1.
    smooth_part: Index
    # Sparse, from a point to slopes on the columns of `FittedRows.rows`.
    onto: Any
    # What `FittedRows.rows` subtracts from the basis columns.
    origin: Vector
    # Which entries of a point are levels of large categories. They are not centred.
    absorbed: Mask

    @staticmethod
    def of(family: Family, preparation: Preparation, wanted: Mask, absorbed: Mask) -> "Features":
        """Return the `wanted` features that vary, scaled to a variance of 1.

        The features of a smooth part are scaled together, to a total variance of 1.
        """
        blocks = preparation.blocks
        is_smooth = preparation.smooth
        block_deviation = np.sqrt(np.bincount(blocks, preparation.deviation**2))[blocks]
        scale = np.where(is_smooth, block_deviation, preparation.deviation)
        kept = np.flatnonzero(wanted & (scale > 0))
        on_basis = preparation.from_basis[:, kept] @ scipy.sparse.diags_array(1 / scale[kept])
        centre = preparation.centre.mean[:-1]
        origin = layout_of(preparation.basis).origin(preparation.centre)
        # The column of ones does whatever centring the origin leaves undone.
        on_ones = (origin - centre) @ on_basis + absorbed[kept] * (centre @ on_basis)
        onto = [[on_basis, None], [on_ones[None], np.ones((1, 1))]]
        return Features(
            family,
            preparation,
            kept,
            scale[kept],
            smooth_part=np.where(is_smooth, blocks, -1)[kept],
            onto=scipy.sparse.block_array(onto, format="csr"),
            origin=origin,
            absorbed=np.append(absorbed[kept], False),
        )

    @cached_property
    def terms(self) -> Index:
        """Each feature's term, as an index into `basis.terms`."""
        return self.preparation.terms[self.kept]

    @cached_property
    def of_time(self) -> Mask:
        """Which entries of a point belong to the terms that hold time fixed."""
        is_time_term = self.preparation.basis.terms_that(lambda term: isinstance(term, TimeTerm))
        return np.append(is_time_term[self.terms], False)

    @cached_property
    def indicators(self) -> Mask:
        """Which entries of a point are levels, or flags for gaps."""
        return np.array([*map(self.preparation.is_indicator, self.kept.tolist()), False])

    def at(self, point: Vector) -> RowModel:
        """Return the fit that has these coefficients."""
        return RowModel(self.family, self.preparation.basis, self.origin, self.onto @ point)

    def at_least_expected(self, variance: Vector, expected: Vector) -> Vector:
        """Return the sandwich variances, floored at the model-based ones if separation can occur.

        Rows that a fit nearly separates have residuals too small to show its errors.
        """
        if not self.family.can_separate:
            return variance
        centre = self.preparation.centre
        return np.maximum(variance, expected * centre.weight / centre.rows)

    def on_points(self, contrasts: Any) -> Any:
        """Turn sparse contrasts of the preparation's features into contrasts of a point."""
        scaled = contrasts[:, self.kept] @ scipy.sparse.diags_array(1 / self.scale)
        return scipy.sparse.hstack([scaled, np.zeros((scaled.shape[0], 1))], format="csr")
