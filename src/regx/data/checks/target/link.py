"""The link that the config names: whether the target's values allow it, and between what limits."""

from collections.abc import Iterator

from regx.config.table import AUTO
from regx.data.evidence.sample import TableSample
from regx.data.target import values_of_target
from regx.errors import RegxError
from regx.phrases import short
from regx.result import Finding


def check(sample: TableSample) -> Iterator[Finding]:
    """Stop the run if the values do not suit the link. Record the limits of a logit link."""
    config = sample.config
    link = config.data.link
    limits = config.data.logit_limits
    if link == "identity" or (link == AUTO and limits is None):
        return
    name = sample.target.name
    values = values_of_target(sample.dataset)
    span = f"{name} runs from {short(values.low)} to {short(values.high)}"
    if link == "log":
        if values.low < 0:
            raise RegxError(
                f"{config.where('data.link')}: a log link needs a target that is never negative, "
                f"and {span}.",
                "correct the cells below zero, or choose another --link.",
            )
    elif limits is not None:
        if values.low < limits[0] or values.high > limits[1]:
            raise RegxError(
                f"{config.where('data.logit_limits')}: {span}, which is beyond these limits.",
                "widen them, or leave such rows out with data.target_range.",
            )
    elif evident := values.both_limits():
        low, high = evident
        yield Finding(
            "link",
            [name],
            f"For the logit link, {name} is taken to lie between {short(low)} and {short(high)}.",
            severity="note",
            treatment={"data.logit_limits": [low, high]},
        )
    else:
        raise RegxError(
            f"{config.where('data.link')}: a logit link needs a target with two limits. {span}, "
            "and its rows do not show what those are.",
            'give them, as in --set "data.logit_limits=[0, 100]".',
        )
