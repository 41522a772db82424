"""Additive designs for fits to all of a table's rows, the held-out ones included."""

from collections.abc import Mapping

from regx.engine.fitter import Design
from regx.engine.selection.additive import FEWEST_KNOTS, AdditiveDesigns
from regx.engine.terms.basis import Basis
from regx.experiments.study import Study
from regx.selection.additive import trending_columns


def on_all_rows(study: Study, basis: Basis, stand_ins: Mapping[int, int] | None = None) -> Design:
    """Return a fitted additive model's terms, with knots that span the held-out rows too.

    `stand_ins` gives the column that takes the place of another in a pair.
    """
    sampled, sample = study.dataset.survey.sample()
    designs = AdditiveDesigns(
        study.design,
        sample,
        sampled,
        row_count=study.dataset.rows.count,
        trends=trending_columns(study.trainer),
    )
    return designs.with_pairs_of(basis, stand_ins or {})


def nearly_straight(study: Study, basis: Basis, stand_ins: Mapping[int, int]) -> Design:
    """Return curves with few knots that can be exactly straight, and any pairs of the basis."""
    survey = study.dataset.survey
    sampled, sample = survey.sample()
    designs = AdditiveDesigns(
        study.design,
        sample,
        sampled,
        row_count=study.dataset.rows.count,
        most_knots=FEWEST_KNOTS,
        ends=survey.ends.values,
    )
    return designs.with_pairs_of(basis, stand_ins)
