"""One config on one data set, with the moments and fits that its experiments share."""

import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from regx._version import __version__
from regx.config import Config, ModelConfig, ModelName, dump_config
from regx.data.dataset import Dataset
from regx.engine.arrays import Index
from regx.engine.cells import Cells
from regx.engine.grids import ModelSpec
from regx.engine.paths import CoefficientPath, Fitter, Penalty
from regx.engine.pool import Pool
from regx.engine.prepare import Design, Preparation
from regx.engine.search import Curve, Search, refit_folds, search
from regx.engine.splits import Fold, Labels, Splitter
from regx.errors import NotApplicable
from regx.experiments.settings import design_for, spec_for
from regx.result import SEVERITIES, Finding, Result, Table, plain


@dataclass(frozen=True)
class Folding:
    """Some rows' folds, over all repeats. `labels` and `fitter` belong to the first repeat."""

    labels: Labels
    fitter: Fitter
    folds: list[Fold]
    # How many groups the rows come in, if they do.
    groups: int | None


@dataclass(frozen=True)
class Study:
    config: Config
    dataset: Dataset
    pool: Pool
    # What the data check found.
    findings: Sequence[Finding]
    # Where the results will be written, if anywhere.
    out: Path | None = None

    @cached_property
    def design(self) -> Design:
        return design_for(self.config, self.dataset.variables)

    @cached_property
    def specs(self) -> list[ModelSpec]:
        return [spec_for(name, model) for name, model in self.config.models.items()]

    @cached_property
    def folding(self) -> Folding:
        return self.fold(self.dataset.validation.splitter, self.dataset.validation.train)

    @cached_property
    def fitter(self) -> Fitter:
        """Fits all the training rows."""
        try:
            return self.folding.fitter
        except NotApplicable:
            # Too few rows to fold is no obstacle to an experiment that needs no folds.
            validation = self.dataset.validation
            labels = validation.splitter.only(validation.train)
            return Fitter(self.design, self.gather(labels).sample())

    @cached_property
    def search(self) -> Search:
        """The configured models, and OLS as a baseline."""
        baseline = [] if "ols" in self.config.models else [ModelSpec("ols")]
        return self.tune(self.folding, [*self.specs, *baseline])

    @property
    def selected(self) -> Curve:
        return self.search.best(*self.config.models)

    @property
    def degree(self) -> int:
        """The degree for experiments that work at one: the only one, or the one selected."""
        degrees = self.config.features.polynomial
        return degrees[0] if len(degrees) == 1 else self.selected.path.penalty.degree

    def gather(self, labels: Index) -> Cells:
        return Cells.gather(self.dataset.rows, self.design.basis, labels)

    def fold(self, splitter: Splitter, rows: Index) -> Folding:
        gathered = ((labels, self.gather(labels.cells)) for labels in splitter.labels(rows))
        first, cells = next(gathered)
        folds = first.folds(cells) + [f for labels, more in gathered for f in labels.folds(more)]
        return Folding(
            first, Fitter(self.design, cells.sample()), folds, splitter.count_groups(rows)
        )

    def tune(
        self, folding: Folding, specs: Sequence[ModelSpec], degrees: Sequence[int] = ()
    ) -> Search:
        cv, degrees = self.config.cv, degrees or self.config.features.polynomial
        return search(
            folding.fitter, folding.folds, specs, self.pool,
            degrees=degrees, metric=cv.metric, strict=cv.strict_pipeline, repeats=cv.repeats,
        )  # fmt: skip

    def spec(self, name: ModelName, **changes: Any) -> ModelSpec:
        """A model's configured settings, or its defaults if it is not listed."""
        return replace(spec_for(name, self.config.models.get(name, ModelConfig())), **changes)

    def tuned(self, spec: ModelSpec) -> Search:
        """One more model, searched on the same folds at `degree`."""
        return self.tune(self.folding, [spec], [self.degree])

    def fold_fits(
        self, penalty: Penalty, alpha: float, folding: Folding | None = None
    ) -> list[CoefficientPath]:
        """The fit of each fold of the first repeat."""
        folding, strict = folding or self.folding, self.config.cv.strict_pipeline
        folds = folding.folds[: len(folding.labels.validated)]
        return refit_folds(self.fitter, folds, penalty, alpha, self.pool, strict=strict)

    def names(self, preparation: Preparation) -> list[str]:
        names = self.design.basis.slot_names
        return [names[slot] for slot in preparation.slots.tolist()]

    def families(self, preparation: Preparation) -> Index:
        """Each feature's term if that is made of categories, or else -1."""
        basis = self.design.basis
        if basis.plain:
            return np.full(len(preparation.slots), -1)
        terms = basis.slot_terms[preparation.slots]
        return np.where(np.array([bool(t.categories) for t in basis.terms])[terms], terms, -1)

    def result(
        self,
        command: str,
        body: dict[str, Any],
        tables: dict[str, Table],
        findings: Iterable[Finding],
        max_kkt: float,
    ) -> Result:
        """A result with the keys that every summary has."""
        config, dataset = self.config, self.dataset
        ordered = sorted([*findings, *self.findings], key=lambda f: SEVERITIES.index(f.severity))

        sections = ("holdout", "cv", "duplicates", "stability")
        summary = {
            "command": command,
            "name": config.name,
            "target": dataset.target,
            "transform": config.data.transform,
            "rows": dataset.row_counts(),
            **body,
            "findings": [asdict(finding) for finding in ordered],
            "max_kkt": max_kkt,
            "provenance": {
                "versions": _versions(),
                "seeds": {name: getattr(config, name).seed for name in sections},
                "data": dataset.source.table.origin.name,
                "data_sha256": dataset.source.digest,
            },
        }
        return Result(
            command, plain(summary), tables, dump_config(config, self.out and self.out / command)
        )


@cache
def _versions() -> dict[str, str]:
    packages = ("numpy", "scipy", "numba", "scikit-learn", "pyarrow")
    own = {"regx": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in packages}


def settings_of(penalty: Penalty) -> dict[str, Any]:
    """A penalty as summaries and tables give it."""
    ratio = {"ols": None, "ridge": 0.0}.get(penalty.model, penalty.l1_share)
    gamma = penalty.gamma if penalty.model == "relaxed_lasso" else None
    return {"model": penalty.model, "degree": penalty.degree, "l1_ratio": ratio, "gamma": gamma}
