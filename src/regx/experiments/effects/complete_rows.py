"""Estimating effects again on the rows where the columns that could confound them have values.

A proxy makes up for a few gaps. It is only a rough guess, so where gaps are many, the rows that
have them are better left out.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix
from regx.engine.inference.contrasts import Contrast
from regx.engine.inference.estimates import Estimates, joint_p_value
from regx.engine.inference.proxies import Proxy, has_gap
from regx.engine.rows.blocks import Block
from regx.engine.terms.term import Variable
from regx.experiments.inference import Inference

# A column must have a value if it lacks one on this share of the rows, and has an effect at this
# level; as long as so many rows are left for each feature.
MANY_GAPS = 0.1
LEVEL = 0.05
ROWS_PER_FEATURE = 10


class CompleteRows(NamedTuple):
    """Some columns, and the number of rows that have a value in all of them."""

    columns: list[int]
    rows: int


def on_complete_rows(
    inference: Inference, contrasts: list[Contrast], on_features: Any, estimates: Estimates
) -> tuple[Estimates, CompleteRows | None]:
    """Return the estimates as the complete rows give them, and those rows; or else as they are.

    An effect that such rows cannot show, such as a gap's, keeps its estimate from all the rows.
    """
    columns = _required_columns(inference, contrasts, estimates)
    if not columns:
        return estimates, None
    task = partial(_complete_labels, inference.basis.variables, columns)
    blocks = inference.study.training.rows.map(task, inference.used)
    used = np.concatenate([labels for _, labels in blocks])
    on_complete = inference.estimates(on_features, used)
    estimates = estimates.updated(on_complete, on_complete.known & estimates.known)
    return estimates, CompleteRows(columns, int(np.count_nonzero(used == 0)))


def _required_columns(
    inference: Inference, contrasts: list[Contrast], estimates: Estimates
) -> list[int]:
    """Return the columns that have a proxy, many gaps and an effect, as far as the rows allow."""
    variables = inference.basis.variables
    _, sample = inference.study.dataset.survey.sample()
    with_proxy = [term.column for term in inference.basis.terms if isinstance(term, Proxy)]
    p_values = {}
    for j in with_proxy:
        if has_gap(variables[j], sample.x[:, j]).mean() >= MANY_GAPS:
            of_values = [j in contrast.columns and contrast.kind != "gap" for contrast in contrasts]
            p_values[j] = joint_p_value(estimates.p_values[of_values])
    with_effect = [j for j in p_values if p_values[j] < LEVEL]
    required: list[int] = []
    for j in sorted(with_effect, key=p_values.__getitem__):
        share = float(_are_complete(variables, [*required, j], sample.x).mean())
        if inference.has_rows_enough(share, ROWS_PER_FEATURE):
            required.append(j)
    return sorted(required)


def _are_complete(variables: Sequence[Variable], columns: list[int], x: Matrix) -> Mask:
    return np.asarray(~np.any([has_gap(variables[j], x[:, j]) for j in columns], axis=0))


def _complete_labels(
    variables: Sequence[Variable], columns: list[int], block: Block, used: Index
) -> Index:
    """Return a block's `used` labels, with -1 for each row that has a gap in one of the columns."""
    return np.where(_are_complete(variables, columns, block.x), used, -1).astype(np.int8)
