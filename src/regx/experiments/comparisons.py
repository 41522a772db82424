"""The fits that effects come from: one for each of the target's comparisons."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from regx.engine.arrays import Index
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
    for comparison in study.target.comparisons():
        if comparison.classes is None:
            yield comparison.outcome, Inference.of(study, curves, used, overlap, as_slopes)
            continue
        training = study.training
        reference, wanted = comparison.classes
        codes, names, stratify = cast(RowClasses, training.splitter.classes)
        in_pair = np.isin(codes, comparison.classes)
        as_yes_or_no = partial(_as_yes_or_no, wanted)
        pair_codes = (codes == wanted).astype(np.int8)
        pair = RowClasses(pair_codes, [names[reference], names[wanted]], stratify)
        training = training._replace(
            rows=training.rows.mapped(as_yes_or_no), sample=as_yes_or_no(training.sample)
        )
        training = training.only(
            replace(training.splitter, classes=pair), training.train[in_pair[training.train]]
        )
        family = comparison.target.family
        pair_study = study.with_trainer(
            replace(study.trainer.with_target(comparison.target), training=training)
        )
        pair_curves = None if curves is None else replace(curves, family=family)
        pair_used = np.where(in_pair, used, -1).astype(np.int8)
        inference = Inference.of(pair_study, pair_curves, pair_used, overlap, as_slopes)
        yield comparison.outcome, inference


def _as_yes_or_no(wanted: int, block: Block) -> Block:
    return block._replace(y=1.0 * (block.y == wanted))
