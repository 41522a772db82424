"""Counts, costs and amounts: numbers that are never negative, and whose effects multiply."""

from collections.abc import Iterator

from regx.engine.families.metrics import DEVIANCE, EXPLAINED, MAE, MSE, R2, RMSE, TOTAL_RATIO
from regx.engine.families.tweedie import Gamma, Poisson, Tweedie
from regx.phrases import flag
from regx.result import Finding
from regx.targets.kinds.quantity import Quantity
from regx.targets.settings import TargetSettings
from regx.targets.target import Wording

_WORDING = Wording(
    model="", baseline="the mean", loss="deviance", link_scale="log {}", ratio="rate ratio"
)


class _WithLogLink(Quantity):
    link = "log"
    possible_values = "0 or more"
    accepts = frozenset({"data.exposure", "data.target_range", "data.offset", "features.bounds"})
    checks = frozenset({"formula", "give_aways"})

    headline = DEVIANCE
    cv_metrics = (DEVIANCE, EXPLAINED, RMSE, MSE, R2)
    test_metrics = (DEVIANCE, EXPLAINED, RMSE, MSE, MAE, R2, TOTAL_RATIO)
    stated_metrics = (DEVIANCE, EXPLAINED, RMSE, TOTAL_RATIO)
    row_metrics = (DEVIANCE, RMSE)

    def _note_choice(self, settings: TargetSettings, noun: str, rival: str) -> Iterator[Finding]:
        """Say why an exposure led to this kind, and how to get the `rival` kind instead."""
        if settings.kind is None:
            message = (
                f"{self.name} is {noun} with an exposure, so this is a {self.wording.model}, "
                f"which predicts it in proportion to {self.exposure}."
            )
            undo = flag("family", rival)
            yield Finding("family", [self.name], message, undo, "note", {"data.family": self.kind})


class Count(_WithLogLink):
    kind = "poisson"
    family = Poisson()
    wording = _WORDING._replace(model="Poisson regression")

    def findings_on_kind(self, settings: TargetSettings) -> Iterator[Finding]:
        return self._note_choice(settings, "a count", Amount.kind)


class Amount(_WithLogLink):
    """An amount that is often zero, such as a year's claims."""

    kind = "tweedie"
    wording = _WORDING._replace(model="Tweedie regression")

    @property
    def family(self) -> Tweedie:
        return Tweedie(self.tweedie_power)

    def findings_on_kind(self, settings: TargetSettings) -> Iterator[Finding]:
        return self._note_choice(settings, "an amount", Count.kind)


class Cost(_WithLogLink):
    """An amount that is always above zero."""

    kind = "gamma"
    possible_values = "above 0"
    family = Gamma()
    wording = _WORDING._replace(model="Gamma regression", ratio="ratio of means")
