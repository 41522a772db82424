"""An experiment's typed result. Its numbers are unrounded; `regx.output` words and draws them."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from regx.result import Finding, ResultTable, plain

if TYPE_CHECKING:
    from regx.config import Config
    from regx.engine.families.metrics import Metric
    from regx.model import Model
    from regx.targets.target import Target
    from regx.targets.transforms import Transform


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
    modelled: "Target"
    rows: RowCounts
    # Worst first.
    findings: list[Finding]
    max_kkt: float
    provenance: Provenance

    @property
    def headline(self) -> "Metric":
        return self.modelled.headline

    @property
    def target(self) -> str:  # TEMPORARY
        return self.modelled.name

    @property
    def family(self) -> "Target":  # TEMPORARY
        return self.modelled

    @property
    def transform(self) -> "Transform":  # TEMPORARY
        return self.modelled.transform

    @property
    def classes(self) -> tuple[str, ...]:  # TEMPORARY
        return self.modelled.classes.names if self.modelled.classes else ()

    @property
    def reference(self) -> str | None:  # TEMPORARY
        return self.modelled.summary().get("reference")

    @property
    def duration(self) -> str | None:  # TEMPORARY
        return self.modelled.duration

    @property
    def exposure(self) -> str | None:  # TEMPORARY
        return self.modelled.exposure

    @property
    def baseline(self) -> str:  # TEMPORARY
        return self.modelled.baseline

    @property
    def predicted(self) -> str:  # TEMPORARY
        return self.modelled.predicted

    @property
    def outcome(self) -> str:  # TEMPORARY
        return self.modelled.outcome


@dataclass(frozen=True)
class ModelSettings:
    """Which path of which model a number belongs to."""

    name: str
    label: str
    # Its place among all the models, which gives it its colour.
    position: int
    has_alpha: bool
    # Whether it is made of curves and pairs.
    has_terms: bool
    degree: int
    # Every option that any model searches, such as l1_ratio; None where it does not apply.
    options: dict[str, float | None]
    # The option that tells this model's paths apart, if it has several.
    searched: str | None

    @property
    def noun(self) -> str:
        """As it reads after "the"."""
        return self.label.replace(self.name, f"{self.name} model") if self.has_terms else self.label

    @property
    def searched_value(self) -> float | None:
        return None if self.searched is None else self.options[self.searched]

    def columns(self) -> dict[str, Any]:
        """As summaries and tables give it."""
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

    def saved_model(self) -> "Model | None":
        """The selected model, if the command selects one."""
        return None

    def parts(self) -> list["Outcome"]:
        """The experiments that this one is made of."""
        return []

    def summary(self) -> dict[str, Any]:
        """summary.json, without those of its parts."""
        overview = self.overview
        summary = {
            "command": self.command,
            "name": overview.name,
            **overview.modelled.summary(),
            "rows": asdict(overview.rows),
            **self.details(),
            "findings": [asdict(finding) for finding in overview.findings],
            "max_kkt": overview.max_kkt,
            "provenance": asdict(overview.provenance),
        }
        return dict(plain(summary))
