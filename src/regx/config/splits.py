"""The `holdout` and `cv` sections: which rows train, and which judge."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from regx.config.fields import Invalid, NameList, NonNegative, Section, Seed, one_of, whole_number
from regx.config.limits import MAX_FOLDS, MAX_REPEATS
from regx.engine.families.metrics import METRICS

_SELECTING = [name for name, metric in METRICS.items() if metric.selects]


class HoldoutConfig(Section):
    """The rows that score the selected model, once."""

    size: float | None = Field(
        default=None,
        ge=0,
        lt=1,
        description="The share held out; empty is 0.2, or 0 under 50 rows.",
    )
    seed: Seed = Field(default=42, description="The seed of the split.")
    train_column: str | None = Field(
        default=None, description="A column that marks the training rows, in place of size."
    )


class CVConfig(Section):
    """Cross-validation on the training rows."""

    folds: int | Literal["loo"] = Field(default=5, description="How many folds, or loo.")
    shuffle: bool = Field(default=True, description="Shuffle rows, or groups, before splitting.")
    seed: Seed = Field(default=7, description="The seed of the shuffle.")
    repeats: int = Field(default=1, ge=1, le=MAX_REPEATS, description="How many shuffles to run.")
    group: str | None = Field(default=None, description="A column whose rows stay together.")
    known_groups: bool = Field(
        default=False, description="Also fit the table's own groups, with their label as a feature."
    )
    time: str | None = Field(default=None, description="A column to validate forward along.")
    time_within: str | None = Field(
        default=None, description="A finer column, such as month, that divides each time."
    )
    fold_column: str | None = Field(default=None, description="A column naming each row's fold.")
    metric: Annotated[str, one_of(_SELECTING)] | None = Field(
        default=None, description="The score that chooses; empty is mse, or the family's deviance."
    )
    rule: Literal["min", "1se"] = Field(
        default="min", description="The best alpha, or the largest within one standard error."
    )
    nested: bool | None = Field(
        default=None, description="Also score the whole selection; empty does so under 50 rows."
    )
    strict_pipeline: bool = Field(default=True, description="Learn preparation inside each fold.")
    detect_time: bool = Field(
        default=True, description="Validate forward when a date or a year governs the rows."
    )
    detect_group: bool = Field(
        default=True,
        description="Keep a unit's rows together when a label shows that they share one.",
    )
    allow_gaps: bool = Field(
        default=False, description="Place rows that have no group or time, and do not refuse them."
    )
    group_copies: bool | None = Field(
        default=None, description="Keep equal rows on one side of every split; empty is detected."
    )
    batch_columns: NameList = Field(default=(), description="Columns in which copies may differ.")
    near_copies: NonNegative | None = Field(
        default=None, description="Rows this near each other stay together; empty is detected."
    )
    group_texts: bool | None = Field(
        default=None, description="Keep nearly equal texts together; empty is detected."
    )
    cross_check: bool = Field(default=False, description="Refit with scikit-learn, and compare.")
    refit: bool | None = Field(
        default=None, description="Save a model refitted on all rows; empty does so under time."
    )

    @field_validator("folds", mode="before")
    @classmethod
    def _parse_folds(cls, written: Any) -> Any:
        text = str(written).strip().lower()
        if text == "loo":
            return text
        if folds := whole_number(text, 2, MAX_FOLDS):
            return folds
        raise Invalid(
            f'expected a whole number from 2 to {MAX_FOLDS:,}, or loo, but got "{written}".',
            "5 and 10 are usual; loo leaves out one row at a time.",
        )

    @model_validator(mode="after")
    def _refuse_conflicting_keys(self) -> Self:
        for key in ("group", "time"):
            if self.fold_column is not None and getattr(self, key) is not None:
                raise Invalid(
                    f"cv.{key} and cv.fold_column each decide the folds, so only one can be set.",
                    f"remove one, or clear it with --set cv.{key}=",
                    ("fold_column",),
                )
        fixed_by = {
            "cv.shuffle: false": not self.shuffle,
            "cv.folds: loo": self.folds == "loo",
            "cv.time": self.time is not None,
            "cv.fold_column": self.fold_column is not None,
        }
        for cause, applies in fixed_by.items():
            if applies and self.repeats > 1:
                raise Invalid(
                    f"with {cause}, every repeat would have the same folds.",
                    f"set cv.repeats to 1, or remove {cause}.",
                    ("repeats",),
                )
        return self
