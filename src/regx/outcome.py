"""An experiment's typed result. Its numbers are unrounded; `regx.output` words and draws them."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from regx.result import Finding, ResultTable, plain

if TYPE_CHECKING:
    from regx.config import Config
    from regx.engine.families.metrics import Metric
    from regx.model.schema import SavedModel
    from regx.targets.target import Target


@dataclass(frozen=True)
class RowCounts:
    read: int
    train: int
    test: int
    unused: int
    missing_target: int
    zero_weight: int
    out_of_range: int


@dataclass(frozen=True)
class Provenance:
    versions: dict[str, str]
    seeds: dict[str, int]
    data: str
    data_sha256: str


@dataclass(frozen=True)
class Overview:
    """What every experiment reports."""

    # As resolved for this experiment, so that it reruns the same.
    config: "Config"
    name: str
    target: "Target"
    rows: RowCounts
    # Worst first.
    findings: list[Finding]
    max_kkt: float
    provenance: Provenance

    @property
    def headline(self) -> "Metric":
        return self.target.headline


@dataclass(frozen=True)
class ModelSettings:
    """The model, degree and options that identify one coefficient path in the results."""

    name: str
    label: str
    # Its index among all the models, which gives it its colour.
    position: int
    has_alpha: bool
    # Whether it is made of curves and interactions.
    has_terms: bool
    degree: int
    # Every option that any model searches, such as l1_ratio; None where it does not apply.
    options: dict[str, float | None]
    # The option that tells this model's paths apart, if it has several.
    searched: str | None

    @property
    def noun(self) -> str:
        """The label as it reads after "the": `lasso`, but `additive model`."""
        return self.label.replace(self.name, f"{self.name} model") if self.has_terms else self.label

    @property
    def searched_value(self) -> float | None:
        return None if self.searched is None else self.options[self.searched]

    def columns(self) -> dict[str, Any]:
        """The model's name, degree and options, as the columns that identify it in a table."""
        return {"model": self.name, "degree": self.degree, **self.options}


@dataclass(frozen=True, kw_only=True)
class Outcome(ABC):
    command: ClassVar[str]

    overview: Overview
    # The CSV files.
    tables: dict[str, ResultTable]

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """The command's own keys in summary.json."""

    def saved_model(self) -> "SavedModel | None":
        """The selected model, if the command selects one."""
        return None

    def parts(self) -> list["Outcome"]:
        """The experiments that this one is made of."""
        return []

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json, without the summaries of `parts()`."""
        overview = self.overview
        summary = {
            "command": self.command,
            "name": overview.name,
            **overview.target.summary(),
            "rows": asdict(overview.rows),
            **self.details(),
            "findings": [asdict(finding) for finding in overview.findings],
            "max_kkt": overview.max_kkt,
            "provenance": asdict(overview.provenance),
        }
        return dict(plain(summary))
