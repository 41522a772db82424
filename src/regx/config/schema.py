"""The whole config."""

import re
from typing import Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from regx.config.commands import (
    DecisionConfig,
    DuplicatesConfig,
    EffectsConfig,
    EvaluateConfig,
    Expectations,
    IntervalConfig,
    PathsConfig,
    StabilityConfig,
)
from regx.config.fields import Invalid, Section
from regx.config.limits import MAX_NAME_BYTES, MAX_SCORES
from regx.config.origins import Origins
from regx.config.penalties import DEFAULT_MODELS, ModelConfig, Models, ModelSearch
from regx.config.splits import CVConfig, HoldoutConfig
from regx.config.table import DataConfig, FeaturesConfig
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.group_lasso import GroupLasso
from regx.engine.penalties.relaxed_lasso import RelaxedLasso
from regx.engine.selection.model_spec import MAX_CANDIDATES

_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff/\\<>:"|?*]')


def folder_name(text: str) -> str:
    """Return the nearest thing to `text` that is safe as the name of one folder."""
    name = _UNSAFE.sub("_", text).encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    return name.lstrip(" ").rstrip(". ") or "data"


class Config(Section):
    """Everything that decides a run's results."""

    name: str = Field(description="The folder under outputs/; empty is the file's stem.")
    data: DataConfig = Field(description="The table and its target.")
    features: FeaturesConfig = Field(default_factory=FeaturesConfig, description="The features.")
    holdout: HoldoutConfig = Field(default_factory=HoldoutConfig, description="The test rows.")
    cv: CVConfig = Field(default_factory=CVConfig, description="The folds and the choosing rule.")
    models: Models | None = Field(
        default=None, description="The models that compete, each with its grid; empty is automatic."
    )
    paths: PathsConfig = Field(default_factory=PathsConfig, description="For regx paths.")
    duplicates: DuplicatesConfig = Field(
        default_factory=DuplicatesConfig, description="For regx duplicates."
    )
    stability: StabilityConfig = Field(
        default_factory=StabilityConfig, description="For regx stability."
    )
    effects: EffectsConfig = Field(default_factory=EffectsConfig, description="For regx effects.")
    interval: IntervalConfig = Field(
        default_factory=IntervalConfig, description="The prediction interval."
    )
    decision: DecisionConfig = Field(
        default_factory=DecisionConfig, description="For a yes or no: the costs of mistakes."
    )
    evaluate: EvaluateConfig = Field(
        default_factory=EvaluateConfig, description="For regx verify: a model to test on new rows."
    )
    expect: Expectations = Field(
        default_factory=dict, description="For regx verify: dotted paths into each summary."
    )

    _origins: Origins = PrivateAttr(default_factory=Origins)

    @property
    def automatic(self) -> bool:
        """Whether no models are listed, so that regx also tries curves and a log link."""
        return self.models is None

    @property
    def uses_dates(self) -> bool:
        """Whether dates become terms: always, unless a straight-line model is listed."""
        return all(PENALTIES[name].own_basis for name in self.models or ())

    @property
    def uses_text(self) -> bool:
        """Whether free text becomes a term, which it does when dates do."""
        return self.uses_dates

    @property
    def contenders(self) -> dict[str, ModelSearch]:
        """The listed models, or else the straight-line models of an automatic run."""
        if self.models:
            return self.models
        features = self.features
        names = list(DEFAULT_MODELS)
        if features.max_columns:
            # The lasso leaves columns out only by shrinking the rest, which the relaxed one undoes.
            names = [*(name for name in names if PENALTIES[name].selects), RelaxedLasso.name]
        if features.groups and not (features.bounds or features.monotone):
            names.append(GroupLasso.name)
        return dict.fromkeys(names, ModelConfig())

    def where(self, key: str) -> str:
        """Cite a key as `sales.yaml, line 7, data.drop`, or by itself if no file set it."""
        return self._origins.where(key)

    @field_validator("name")
    @classmethod
    def _check_folder_name(cls, name: str) -> str:
        if name != folder_name(name):
            raise Invalid(f'"{name}" cannot name a folder.', f'try "{folder_name(name)}".')
        return name

    @model_validator(mode="after")
    def _search_is_within_limits(self) -> Self:
        """Refuse values that are each within their limit, but multiply past any memory."""
        sizes = {name: model.spec(name).candidate_count for name, model in self.contenders.items()}
        candidates = sum(sizes.values()) * len(self.features.polynomial)
        if candidates > MAX_CANDIDATES:
            raise Invalid(
                f"the grids have {candidates:,} candidates, and the limit is {MAX_CANDIDATES:,}.",
                "use fewer alphas, mixes or degrees; their numbers multiply.",
                ("models", max(sizes, key=sizes.__getitem__)),
            )
        folds = self.cv.folds * self.cv.repeats if isinstance(self.cv.folds, int) else 1
        if candidates * folds > MAX_SCORES:
            raise Invalid(
                f"{candidates:,} candidates on {folds:,} folds make {candidates * folds:,} scores, "
                f"and the limit is {MAX_SCORES:,}.",
                "use fewer folds, repeats or alphas.",
                ("cv",),
            )
        return self

    @classmethod
    def _suggest(cls, key: str) -> str:
        # A key that has lost its indent, or its section in --set, is the commonest slip.
        homes = [
            f"{section}.{key}"
            for section, field in cls.model_fields.items()
            if key in getattr(field.annotation, "model_fields", ())
        ]
        if homes and key != "model":  # far likelier "models" than "stability.model"
            return "did you mean " + " or ".join(f'"{home}"' for home in homes) + "?"
        return super()._suggest(key)
