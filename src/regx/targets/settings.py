"""What a config says of the target's kind and classes."""

from collections.abc import Callable
from typing import NamedTuple


class TargetSettings(NamedTuple):
    """`data.family`, `data.positive` and `data.reference`. Each is None if regx is to choose."""

    kind: str | None
    positive: str | None
    reference: str | None
    # Whether `data.event` is set.
    has_event: bool
    has_trials: bool
    has_quantile: bool
    # Gives the file and line of a config key, for an error message.
    where: Callable[[str], str]
