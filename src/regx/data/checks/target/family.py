"""The kind of target: told from its values unless the config names it, and checked against them."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regx.config.table import AUTO
from regx.data.classes import Classes, class_counts, two_classes
from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Vector
from regx.engine.families.binomial import Binomial
from regx.engine.families.cox import Cox
from regx.engine.families.family import Family
from regx.engine.families.gaussian import Gaussian
from regx.engine.families.multinomial import Multinomial
from regx.engine.families.transforms import TRANSFORMS
from regx.engine.families.tweedie import Poisson, Tweedie
from regx.engine.penalties import PENALTIES
from regx.errors import RegxError
from regx.phrases import flag, short
from regx.result import Finding

# Up to this share of the rows may have a third value by mistake.
STRAY_SHARE = 0.02
# No odds or rate differs between rows by a factor of e to this power.
WIDEST_OFFSETS = 35


def check(sample: TableSample) -> Iterator[Finding]:
    dataset, data = sample.dataset, sample.config.data
    classes, family = dataset.reading.classes, dataset.family
    if data.family == AUTO:
        classes = classes or _two_numbers(sample)
        family = _for_classes(sample, classes) if classes else _for_numbers(sample)
    _check_settings(sample, family)
    _check_range(sample, family)
    if classes and family.predicts in _DESCRIPTIONS:
        yield from _DESCRIPTIONS[family.predicts](sample, classes)
    elif classes and (data.family == AUTO or data.positive is None):
        yield _two_classes(sample, classes)
    elif data.family == AUTO and family.takes_exposure:
        kind, other = ("a count", Tweedie) if family == Poisson() else ("an amount", Poisson)
        yield Finding(
            "family",
            [dataset.target],
            f"{dataset.target} is {kind} with an exposure, so this is a {family.wording.model}, "
            f"which predicts it in proportion to {dataset.named('exposure')[0]}.",
            flag("family", other.name),
            "note",
            {"data.family": family.name},
        )


def _two_numbers(sample: TableSample) -> Classes | None:
    """The classes of a target that has two values, unless some setting is for a number."""
    dataset, config = sample.dataset, sample.config
    for_numbers = (
        dataset.reading.transform.multiplies
        or config.data.exposure is not None
        or config.cv.metric not in (None, Binomial.loss.name)
    )
    values, counts = np.unique(sample.target, return_counts=True)
    if for_numbers or np.sort(counts)[-2:].sum() < (1 - STRAY_SHARE) * counts.sum():
        return None
    (column,) = dataset.scanner.columns({dataset.target: "code"}).values()
    column = replace(column, placeholders=dataset.reading.target.placeholders)
    if len(by_class := class_counts(column)) > 2 and not _has_strays(values, by_class):
        return None
    return two_classes(config, dataset.source.table, column)


def _has_strays(values: Vector, by_class: dict[str, int]) -> bool:
    """Whether the values beside the commonest two are slips or codes, and not a count's tail."""
    first, second, *others = by_class.values()
    if sum(others) > min(STRAY_SHARE * (first + second), second / 10):
        return False
    # In a count, each value is about as much rarer than the last as that was than the one before.
    out_of_step = 10 * sum(others) < second**2 / first
    apart = len(values) > 2 and np.diff(values).max() > 3 * np.diff(values).min()
    return len(others) <= 3 and bool(out_of_step or apart)


def _for_classes(sample: TableSample, classes: Classes) -> Family:
    if sample.duration is not None:
        return Cox()
    return Multinomial(len(classes.names)) if classes.positive is None else Binomial()


def _for_numbers(sample: TableSample) -> Family:
    data = sample.config.data
    if data.exposure is None:
        return Gaussian()
    # Costs are often whole numbers too, but a count that is often zero is also often 1 or 2.
    y = sample.target
    like_costs = np.mean(y == 0) > 0.05 and y.any() and np.quantile(y[y > 0], 0.1) > 10
    counts = sample.dataset.reading.target.whole and not like_costs
    return Poisson() if counts else Tweedie(data.tweedie_power)


def _two_classes(sample: TableSample, classes: Classes) -> Finding:
    target, data = sample.dataset.target, sample.config.data
    negative, positive = classes.names
    undo = f"--set {shlex.quote(f'data.positive={negative}')}"
    if classes.names == ("0", "1"):
        undo = flag("family", Gaussian.name)
    why = f'{target} has two values, "{negative}" and "{positive}", so this is a '
    why = f"{why}{Binomial.wording.model}. It" if data.family == AUTO else "The model"
    return Finding(
        "family",
        [target],
        f'{why} predicts the probability of "{positive}".',
        undo,
        "note",
        {"data.family": Binomial.name, "data.positive": positive},
    )


def _several_classes(sample: TableSample, classes: Classes) -> Iterator[Finding]:
    target, data, names = sample.dataset.target, sample.config.data, classes.names
    if data.family == AUTO or data.reference is None:
        reference, other = names[classes.reference], names[classes.reference == 0]
        yield Finding(
            "family",
            [target],
            f"{target} has {len(names)} classes, so this is a {Multinomial.wording.model}. It "
            f'gives each class a probability, and effects are against "{reference}".',
            f"--set {shlex.quote(f'data.reference={other}')}",
            "note",
            {"data.family": Multinomial.name, "data.reference": reference},
            action="compare with another class",
        )


def _time_to_an_event(sample: TableSample, classes: Classes) -> Iterator[Finding]:
    (time,), event = sample.dataset.named("duration"), sample.dataset.target
    if sample.config.data.family == AUTO:
        message = (
            f"{time} is the time until {event} = {classes.positive}, or until the row was last "
            f"seen without it, so this is a {Cox.wording.model}."
        )
        yield Finding("family", [time, event], message, None, "note", {"data.family": Cox.name})


_DESCRIPTIONS = {Multinomial.predicts: _several_classes, Cox.predicts: _time_to_an_event}


def _check_settings(sample: TableSample, family: Family) -> None:
    config, data = sample.config, sample.config.data
    metrics = [None, *(metric.name for metric in family.cv_metrics if metric.selects)]
    misfits = {
        "data.transform": TRANSFORMS[data.transform].multiplies and family != Gaussian(),
        "data.exposure": data.exposure is not None and not family.takes_exposure,
        "data.target_range": data.target_range is not None and family.has_classes,
        "data.positive": data.positive is not None and not family.has_classes,
        "cv.metric": config.cv.metric not in metrics,
        "data.reference": data.reference is not None and family.outputs == 1,
    }
    for key in (key for key in family.refuses if key not in PENALTIES):
        section, name = key.split(".")
        misfits[key] = bool(getattr(getattr(config, section), name))
    for key, misfit in misfits.items():
        if misfit:
            raise RegxError(
                f"{config.where(key)}: this setting does not apply to the {family.name} family.",
                f"clear it with --set {key}=, or choose another --family.",
            )
    for model in {*config.contenders, config.stability.model} & {*family.refuses}:
        raise RegxError(f"the model {model} does not apply to the {family.name} family.")


def _check_range(sample: TableSample, family: Family) -> None:
    dataset = sample.dataset
    ends, rows = dataset.survey.ends
    offset = sample.offset
    if family.wording.ratio and offset is not None and np.ptp(offset) > WIDEST_OFFSETS:
        raise RegxError(
            f"the offset runs from {short(offset.min())} to {short(offset.max())}, which is too "
            f"far for what is added to the {family.wording.link_scale.format(dataset.target)}.",
            "give its logarithm or, for a count or a cost, pass the column as --exposure.",
        )
    if not family.has_classes and not family.allows(ends[:1, -1])[0]:
        raise RegxError(
            f'{dataset.survey.where(int(rows[0, -1]))}, column "{dataset.target}": the target is '
            f"{short(ends[0, -1])}, and for the {family.name} family it must be {family.takes}.",
            "correct the cell, or choose another --family.",
        )
