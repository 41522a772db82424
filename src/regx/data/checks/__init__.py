"""The data check. Each check looks at a sample of the table, and acts, stops or informs.

A check acts by giving its finding a `treatment`: the config keys that deal with the matter. They
go into the config before the next check runs, so the resolved config records every decision, and
reruns the same. A check stops the run by raising a `RegxError`.
"""

from collections.abc import Callable, Iterable
from typing import Any

from regx.config.splits import CVConfig
from regx.data.checks import (
    codes,
    copies,
    extremes,
    holdout,
    identifiers,
    levels,
    near_copies,
    placeholders,
    restated,
    texts,
    time,
    units,
    unused,
)
from regx.data.checks.target import (
    censoring,
    exact_fit,
    family,
    follow_up,
    give_aways,
    link,
    scale,
    start_times,
    stray_targets,
    tail,
    telling_words,
)
from regx.data.dataset import Dataset
from regx.data.evidence.sample import TableSample
from regx.data.loading import with_derived_columns, with_treatment
from regx.result import Finding

Check = Callable[[TableSample], Iterable[Finding]]


def _if_it_suits(name: str, check: Check) -> Check:
    """Limit a check to the kinds of target that have this name among their `checks`."""
    return lambda sample: check(sample) if name in sample.dataset.target.checks else ()


# In order: what the cells mean, which columns are features, how the rows are split, and then what
# may look at the training rows alone.
CHECKS: tuple[Check, ...] = (
    placeholders.check,
    family.check,
    scale.check_range,
    _if_it_suits("follow_up", start_times.check),
    copies.check,
    texts.check_columns,
    texts.check_unused,
    identifiers.check,
    _if_it_suits("formula", exact_fit.check),
    _if_it_suits("strays", stray_targets.check),
    _if_it_suits("skew", scale.check_skew),
    _if_it_suits("censoring", censoring.check),
    time.check,
    restated.check,
    _if_it_suits("formula", exact_fit.check_dates),
    units.check,
    near_copies.check,
    texts.check_near_equal,
    telling_words.check,
    _if_it_suits("give_aways", give_aways.check),
    _if_it_suits("follow_up", follow_up.check),
    holdout.check,
    _if_it_suits("tail", tail.check),
    codes.check,
    levels.check,
    _if_it_suits("link", link.check),
    _if_it_suits("extreme_target", extremes.check_target),
    extremes.check_features,
    extremes.check_dates,
    unused.check_cells,
    unused.check_rows,
)


def check_data(dataset: Dataset) -> tuple[Dataset, list[Finding]]:
    """Run every check. Return the data set as they have treated it, and their findings."""
    dataset, findings = _run_checks(dataset, CHECKS)
    return with_derived_columns(dataset), findings


def with_label_as_feature(dataset: Dataset, group: str) -> Dataset:
    """Return the table with its group as a category, and folded by rows with none set aside.

    Rows that a column holds out stay out, and copies still stay together.
    """
    declared = dataset.declared
    settings: dict[str, Any] = {
        "data.categorical": list(dict.fromkeys([*declared.categorical, group])),
        "data.numeric": [name for name in declared.numeric if name != group],
        "data.drop": [name for name in declared.dropped if name != group],
        "data.ids": [name for name in dataset.named("id") if name != group],
        "cv.group": None,
        "cv.folds": CVConfig().folds,
        "cv.repeats": 1,
        "cv.shuffle": True,
        "cv.nested": False,
        "cv.cross_check": False,
    }
    if "train" not in declared.special:
        settings["holdout.size"] = 0
    return _run_checks(with_treatment(dataset, settings), (near_copies.check, levels.check))[0]


def _run_checks(dataset: Dataset, checks: Iterable[Check]) -> tuple[Dataset, list[Finding]]:
    sample = TableSample(dataset)
    findings = []
    for check in checks:
        treatment: dict[str, Any] = {}
        for finding in check(sample):
            findings.append(finding)
            treatment |= finding.treatment
        if treatment:
            sample = TableSample(with_treatment(sample.dataset, treatment))
    return sample.dataset, findings
