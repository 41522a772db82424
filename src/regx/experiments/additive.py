"""Additive designs for fits to all of a table's rows, the held-out ones included."""

from collections.abc import Mapping
from functools import partial

from regx.engine.fitter import Design
from regx.engine.selection.additive import FEWEST_KNOTS, AdditiveDesigns
from regx.engine.terms.basis import Basis
from regx.experiments.study import Study
from regx.selection.additive import trending_columns


def on_all_rows(
    study: Study, basis: Basis, stand_ins: Mapping[int, int], *, nearly_straight: bool = False
) -> Design:
    """Return an additive design whose knots span all the rows, with any pairs of `basis`.

    `stand_ins` maps each left-out copy to the column that replaces it in pairs. Curves that are
    `nearly_straight` have few knots, and can be exactly straight.
    """
    survey = study.dataset.survey
    sampled, sample = survey.sample()
    row_count = study.dataset.rows.count
    make = partial(AdditiveDesigns, study.design, sample, sampled, row_count=row_count)
    if nearly_straight:
        designs = make(most_knots=FEWEST_KNOTS, ends=survey.ends.values)
    else:
        designs = make(trends=trending_columns(study.trainer))
    return designs.with_pairs_of(basis, stand_ins)
