"""The fits that effects come from: the study's own or, of several classes, one for each but one.

Among the rows of two classes, a multinomial model is a logistic regression, whose coefficients are
the differences between those classes' (Begg and Gray 1984). A class that stands wholly apart then
costs only its own effects.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from regx.engine.arrays import Index
from regx.engine.families.binomial import Binomial
from regx.engine.fitter import Design
from regx.engine.inference.overlap import Overlap
from regx.engine.rows.blocks import Block
from regx.engine.rows.splits import RowClasses
from regx.experiments.inference import Inference
from regx.experiments.study import Study


def inferences(
    study: Study, curves: Design | None, used: Index, overlap: Overlap, as_slopes: bool = False
) -> Iterator[tuple[str, Inference]]:
    """Each with the class that it compares with the reference, or with no name."""
    classes, training = study.dataset.reading.classes, study.training
    if classes is None or study.family.outputs == 1:
        yield "", Inference.of(study, curves, used, overlap, as_slopes)
        return
    codes, names, stratify = cast(RowClasses, training.splitter.classes)
    for k in (k for k in range(len(names)) if k != classes.reference):
        in_pair, change = np.isin(codes, [k, classes.reference]), partial(_as_yes_or_no, k)
        pair = RowClasses(
            (codes == k).astype(np.int8), [names[classes.reference], names[k]], stratify
        )
        rows = training._replace(rows=training.rows.mapped(change), sample=change(training.sample))
        rows = rows.only(
            replace(training.splitter, classes=pair), training.train[in_pair[training.train]]
        )
        own = replace(
            study, other_training=rows, other_design=replace(study.design, family=Binomial())
        )
        bent = curves and replace(curves, family=Binomial())
        yield (
            names[k],
            Inference.of(
                own, bent, np.where(in_pair, used, -1).astype(np.int8), overlap, as_slopes
            ),
        )


def _as_yes_or_no(wanted: int, block: Block) -> Block:
    return block._replace(y=1.0 * (block.y == wanted))
