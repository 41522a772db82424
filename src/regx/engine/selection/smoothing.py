"""Setting the width of a quantile's loss, from the residuals of a pilot fit."""

import math
from dataclasses import replace

import numpy as np

from regx.engine.evidence.model import Model
from regx.engine.families.family import Family
from regx.engine.families.gaussian import Gaussian
from regx.engine.families.quantile import Pinball
from regx.engine.fitter import Design, Fitter
from regx.engine.penalties.lasso import Lasso
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.samples import Sample
from regx.engine.selection.additive import Learner
from regx.engine.selection.predictions import predicted_rows

PILOT_ROWS = 5000
MOST_PILOTS = 6
# Pilots end once one leaves over this share of the noise that it was fitted for.
SETTLED = 0.6
# The limits of the width of straight lines, as shares of the noise.
NARROWEST = 0.01
WIDEST = 0.5
# That of curves is this over the fifth root of the rows.
WIDTH_OF_CURVES = 2.0


def smoothed_for_lines(design: Design, held: Block) -> Family:
    """Return the design's family, with the width at which straight lines are all but exact.

    The pilot is a lasso. It needs a width too, so it starts from the target's own spread.
    """
    family = design.family
    if not isinstance(family, Pinball):
        return family
    columns = design.basis.width
    rows = held.take(slice(None, None, math.ceil(len(held.y) / PILOT_ROWS)))
    sample = Sample.of(Rows.of(rows, Pool(1)), design.basis)
    # The gradient of a column of noise seldom passes this, whatever the noise's size.
    alpha = math.sqrt(2 * family.level * (1 - family.level) * math.log(2 * columns) / len(rows.y))
    family = family.smoothed(rows, rows.offset_or_zeros, WIDEST)
    for _ in range(MOST_PILOTS):
        fitter = Fitter(replace(design, family=family, standardise=True), sample)
        eta = predicted_rows(family, fitter.fit(Lasso(), [alpha]), rows).eta
        noise = family.unit
        family = family.smoothed(rows, eta, WIDEST)
        if family.unit > SETTLED * noise:
            break
    # Enough rows must lie within the width to carry the coefficients.
    return family.smoothed(rows, eta, float(np.clip(columns / len(held.y), NARROWEST, WIDEST)))


def smoothed_for_curves(learner: Learner, pilot: Model | None = None) -> Family:
    """Return the learner's family, with the greater width that learning curves needs.

    The pilot is an additive model of the mean, under the same link; by default, of least squares.
    """
    family = learner.family
    if not isinstance(family, Pinball):
        return family
    rows = learner.held
    y = family.linked(rows.y)
    if pilot is None:
        of_mean = replace(learner, family=Gaussian(), held=rows._replace(y=y))
        pilot = of_mean.whole.finished().model
    eta = y - (y - pilot.predictors[0]) / pilot.residual_share
    share = WIDTH_OF_CURVES * len(y) ** -0.2
    return family.smoothed(rows, eta, share).corrected(rows, eta)
