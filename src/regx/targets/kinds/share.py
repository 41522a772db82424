"""A share between 0 and 1, or successes out of trials, fitted by the binomial loss."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit

from regx.engine.arrays import Matrix
from regx.engine.families import binomial
from regx.engine.families.metrics import DEVIANCE, EXPLAINED, MAE, MSE, R2, RMSE
from regx.engine.rows.blocks import Block
from regx.phrases import percentage
from regx.result import Finding, ResultTable
from regx.targets.kinds.categorical import ODDS_WORDING
from regx.targets.kinds.quantity import Quantity
from regx.targets.limits import Limits, TargetValues
from regx.targets.settings import TargetSettings
from regx.targets.units import Odds, TargetUnits


class Share(Quantity):
    """`y` is the share. With `trials`, it is the successes over those, and a row weighs as many."""

    kind = "binomial"
    link = "logit"
    family = binomial.Share()
    wording = ODDS_WORDING._replace(
        model="logistic regression",
        baseline="the overall share",
        loss="deviance",
        set_apart="only shares of 0, or only of 1",
    )
    accepts = frozenset({"data.trials", "data.offset", "features.bounds"})
    checks = frozenset({"formula"})

    headline = DEVIANCE
    cv_metrics = (DEVIANCE, EXPLAINED, RMSE, MSE, R2)
    test_metrics = (DEVIANCE, EXPLAINED, RMSE, MSE, MAE, R2)
    stated_metrics = (DEVIANCE, EXPLAINED, RMSE)
    row_metrics = (DEVIANCE, RMSE)

    @property
    def possible_values(self) -> str:
        return f"from 0 to {self.trials or 1}"

    def findings_on_kind(self, settings: TargetSettings) -> Iterator[Finding]:
        if self.trials:
            message = (
                f"{self.name} is a number of successes out of {self.trials}, so this is a "
                f"{self.wording.model}. Errors are in their share, and each trial counts once."
            )
            yield Finding("family", [self.name], message, None, "note", {"data.family": self.kind})

    def limits(self, values: TargetValues, with_ceiling: bool) -> Limits:
        return 0.0, 1.0

    def predictors_from(self, predictions: ResultTable) -> Matrix:
        return log_odds(predictions)

    def summary(self) -> dict[str, object]:
        return super().summary() | ({"trials": self.trials} if self.trials else {})

    @property
    def predicted(self) -> str:
        return f"{self.name} out of {self.trials}" if self.trials else self.name

    @property
    def fitted(self) -> str:
        return self.predicted

    @property
    def average_name(self) -> str:
        return f"{self.name} / {self.trials}" if self.trials else self.name

    def average_text(self, average: float) -> str:
        return percentage(average)

    def prediction_sentences(self) -> list[str]:
        if not self.trials:
            return []
        return [f"Each prediction is the row's {self.trials} times its probability of a success."]

    def units(self, rows: Block, outcome: str = "") -> TargetUnits:
        typical = float(np.average(rows.y, weights=rows.weights_or_ones))
        name = self.average_name
        chance = f"share {name}" if self.trials else f"value of {name}"
        return Odds(name, name, f"odds of {self.name}", typical, chance=chance)


def log_odds(predictions: ResultTable) -> Matrix:
    """Return the linear predictors of some probabilities, which are finite at 0 and at 1 too."""
    chances = np.clip(predictions["prediction"], *np.nextafter([0, 1], 0.5))
    return np.asarray(logit(chances)[:, None])
