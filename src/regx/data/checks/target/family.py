"""The kind of target: told from its values unless the config names it, and checked against them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from regx.config import Config
from regx.config.table import AUTO
from regx.data.evidence.sample import TableSample
from regx.data.target import target_settings
from regx.engine.arrays import Vector
from regx.engine.families.metrics import DEVIANCE
from regx.errors import RegxError
from regx.phrases import short
from regx.result import Finding
from regx.targets.classes import Classes, class_counts, two_classes
from regx.targets.target import Target

# Up to this share of the rows may have a third value by mistake.
STRAY_SHARE = 0.02
# No odds or rate differs between rows by a factor of e to this power.
WIDEST_OFFSETS = 35


def check(sample: TableSample) -> Iterator[Finding]:
    """Settle the kind of target, and stop the run if the config does not suit that kind."""
    target = sample.target
    settings = target_settings(sample.config)
    if settings.kind is None:
        whole = sample.dataset.columns[target.name].whole
        target = target.by_values(sample.raw_y, whole, partial(_classes_if_binary, sample))
    _check_settings(sample.config, target)
    _check_offsets(sample, target)
    yield from target.findings_on_kind(settings)


def _classes_if_binary(sample: TableSample) -> Classes | None:
    """Return the two classes of a numeric target that is binary, or None to keep it a number."""
    dataset = sample.dataset
    if sample.config.cv.metric not in (None, DEVIANCE.name):
        return None
    if sample.config.data.link not in (AUTO, "logit"):
        return None
    values, counts = np.unique(sample.raw_y, return_counts=True)
    in_commonest_two = np.sort(counts)[-2:].sum()
    if in_commonest_two < (1 - STRAY_SHARE) * counts.sum():
        return None
    name = sample.target.name
    column = dataset.scanner.columns({name: "code"})[name]
    column = replace(column, placeholders=dataset.columns[name].placeholders)
    by_class = class_counts(column)
    if len(by_class) > 2 and not _has_strays(values, by_class):
        return None
    return two_classes(dataset.source.table, column, target_settings(sample.config))


def _has_strays(values: Vector, by_class: dict[str, int]) -> bool:
    """Whether the values besides the commonest two are typing errors or codes, not rare counts."""
    first, second, *rare = by_class.values()
    if sum(rare) > min(STRAY_SHARE * (first + second), second / 10):
        return False
    # The frequencies of a count fall about geometrically, so the third would be second^2 / first.
    out_of_step = 10 * sum(rare) < second**2 / first
    lie_apart = len(values) > 2 and np.diff(values).max() > 3 * np.diff(values).min()
    return len(rare) <= 3 and bool(out_of_step or lie_apart)


def _check_settings(config: Config, target: Target) -> None:
    """Raise if the config has a key, a metric or a model that this kind of target does not take."""
    data = config.data
    is_set = {
        "data.transform": target.transform.multiplies,
        "data.exposure": data.exposure is not None,
        "data.trials": data.trials is not None,
        "data.quantile": data.quantile is not None,
        "data.entry": data.entry is not None,
        "data.strata": data.strata is not None,
        "data.target_range": data.target_range is not None,
        "data.positive": data.positive is not None,
        "data.reference": data.reference is not None,
        "data.offset": data.offset is not None,
        "features.bounds": bool(config.features.bounds),
        "decision.costs": config.decision.costs is not None,
    }
    refused_keys = [key for key in is_set if is_set[key] and key not in target.accepts]
    # For straight lines, a direction is a bound.
    if config.features.monotone and "features.bounds" not in target.accepts:
        refused_keys.append("features.monotone")
    if data.link not in (AUTO, target.link):
        refused_keys.append("data.link")
    if config.cv.metric not in (None, *(metric.name for metric in target.selecting_metrics)):
        refused_keys.append("cv.metric")
    if refused_keys:
        key = refused_keys[0]
        raise RegxError(
            f"{config.where(key)}: this setting does not apply to {target.choice}.",
            f"clear it with --set {key}=, or choose another --family or --link.",
        )
    if models := {*config.contenders, config.stability.model} & target.refused_models:
        raise RegxError(f"the model {models.pop()} does not apply to the {target.kind} family.")


def _check_offsets(sample: TableSample, target: Target) -> None:
    """Raise if the link is logarithmic, and the offsets range too widely to be on that scale."""
    offset = sample.offset
    if target.wording.ratio and offset is not None and np.ptp(offset) > WIDEST_OFFSETS:
        raise RegxError(
            f"the offset runs from {short(offset.min())} to {short(offset.max())}, which is too "
            f"far for what is added to the {target.wording.link_scale.format(target.name)}.",
            "give its logarithm or, for a count or a cost, pass the column as --exposure.",
        )
