"""The fits that effects come from: one for each of the target's comparisons."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from regx.engine.arrays import Index, Mask
from regx.engine.inference.overlap import Overlap
from regx.engine.rows.blocks import Block
from regx.engine.rows.splits import RowClasses
from regx.engine.terms.basis import Basis
from regx.experiments.inference import Inference
from regx.experiments.study import Study
from regx.selection.training import Training


def inferences(
    study: Study,
    curves: Sequence[Basis],
    used: Index,
    overlap: Overlap,
    slopes: Collection[int] = (),
) -> Iterator[tuple[str, Inference | None]]:
    """Yield each comparison's outcome with its inference, or with None if a class is too rare.

    The outcome is the class that is set against the reference, or "" if there is only one fit.
    """
    richest = partial(Inference.richest, curves=curves, overlap=overlap, slopes=slopes)
    for comparison in study.target.comparisons():
        if comparison.target is study.target:
            yield comparison.outcome, richest(study, used=used)
        elif not comparison.classes:
            trainer = study.trainer.with_target(comparison.target)
            yield comparison.outcome, richest(study.with_trainer(trainer), used=used)
        elif narrowed := _on_two_classes(study.training, *comparison.classes):
            training, in_pair = narrowed
            trainer = replace(study.trainer.with_target(comparison.target), training=training)
            pair_used = np.where(in_pair, used, -1).astype(np.int8)
            yield comparison.outcome, richest(study.with_trainer(trainer), used=pair_used)
        else:
            yield comparison.outcome, None


def _on_two_classes(
    training: Training, reference: int, outcome: int
) -> tuple[Training, Mask] | None:
    """Return the training data of two classes as a binary target, and a mask of their rows.

    Return None if either class has fewer training rows than there are folds.
    """
    splitter = training.splitter
    classes = cast(RowClasses, splitter.classes)
    in_pair = np.isin(classes.codes, [reference, outcome])
    train = training.train[in_pair[training.train]]
    codes = (classes.codes == outcome).astype(np.int8)
    if splitter.folds != "loo" and np.bincount(codes[train], minlength=2).min() < splitter.folds:
        return None
    pair = classes._replace(codes=codes, names=[classes.names[reference], classes.names[outcome]])
    as_yes_or_no = partial(_as_yes_or_no, outcome)
    recoded = training._replace(
        rows=training.rows.mapped(as_yes_or_no), sample=as_yes_or_no(training.sample)
    )
    return recoded.only(replace(splitter, classes=pair), train), in_pair


def _as_yes_or_no(outcome: int, block: Block) -> Block:
    return block._replace(y=(block.y == outcome).astype(np.float64))
