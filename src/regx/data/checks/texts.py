"""Free text: which columns hold it, and rows whose texts are nearly equal."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.engine.sets import first_of_joined
from regx.phrases import count, flag, listing, yaml_list
from regx.recipe.text.detection import is_free_text
from regx.recipe.text.splitting import MOST_CHARACTERS
from regx.result import Finding


def check_columns(sample: TableSample) -> Iterator[Finding]:
    """Record the columns that were told to be text."""
    names = sample.dataset.named("text")
    if names and sample.config.data.text is None:
        message = (
            f"Used as free text, by the words in a cell's first {MOST_CHARACTERS:,} characters: "
            f"{listing(names)}."
        )
        yield Finding("text", names, message, "--set 'data.text=[]'", "note", {"data.text": names})


def check_unused(sample: TableSample) -> Iterator[Finding]:
    """Drop text that a listed model cannot use. As an identifier, it would be copied into files."""
    dataset = sample.dataset
    data = sample.config.data
    if sample.config.uses_text or data.text is not None or data.ids is not None:
        return
    table = dataset.source.table
    if names := [
        name for name in dataset.named("id") if is_free_text(table, dataset.columns[name])
    ]:
        message = (
            f"Left out as free text, which a straight-line model does not take: {listing(names)}. "
            "To use its words, list no model, or only additive."
        )
        undo = flag("set", f"data.ids={yaml_list(dataset.named('id'))}")
        treatment = {"data.drop": [*data.drop, *names]}
        yield Finding("text_not_used", names, message, undo, "caution", treatment)


def check_near_equal(sample: TableSample) -> Iterator[Finding]:
    """Keep nearly equal texts on one side of every split. Under time, their times decide."""
    cv = sample.config.cv
    dataset = sample.dataset
    if not dataset.documents or cv.group_texts is not None or cv.time is not None:
        return
    alike = dataset.near_equal_texts
    sizes = np.bincount(alike)
    if sizes.max() == 1:
        return
    names = list(dataset.documents)
    message = (
        f"{count(int(sizes[sizes > 1].sum()), 'row')} have nearly the same {' or '.join(names)} as "
        "another"
    )
    if cv.fold_column is not None or _would_join_most_groups(sample):
        message += ". If a split parts such rows, the scores are too good."
        yield Finding("near_equal_texts", names, message)
        return
    message += "; such rows stay on one side of every split."
    undo = "--set cv.group_texts=false"
    yield Finding("near_equal_texts", names, message, undo, "note", {"cv.group_texts": True})


def _would_join_most_groups(sample: TableSample) -> bool:
    """Whether the groups that share texts are so many that, joined, they could hardly be folded."""
    dataset = sample.dataset
    groups = dataset.validation.splitter.kept_together
    if groups is None:
        groups = np.arange(dataset.rows.count)
    largest = np.bincount(first_of_joined([groups, dataset.near_equal_texts])).max()
    return bool(largest > max(2 * np.bincount(groups).max(), len(groups) / 10))
