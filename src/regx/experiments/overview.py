"""What every outcome says of its run and of its models."""

import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version

from regx._version import __version__
from regx.engine.penalties import OPTIONS, PENALTIES
from regx.engine.penalties.additive import Additive
from regx.engine.penalties.penalty import Penalty
from regx.experiments.study import Study
from regx.outcome import ModelSettings, Overview, Provenance
from regx.result import SEVERITIES, Finding
from regx.targets.target import Target


def overview(study: Study, findings: Iterable[Finding], max_kkt: float) -> Overview:
    """Return what is known of a run, with an experiment's `findings` and the data check's."""
    config = study.config
    dataset = study.dataset
    seeded_sections = ("holdout", "cv", "duplicates", "stability")
    all_findings = [*findings, *study.findings]
    return Overview(
        config=config,
        name=config.name,
        target=study.target,
        rows=dataset.row_counts(),
        findings=sorted(all_findings, key=lambda finding: SEVERITIES.index(finding.severity)),
        max_kkt=max_kkt,
        provenance=Provenance(
            versions=_versions(),
            seeds={name: getattr(config, name).seed for name in seeded_sections},
            data=dataset.source.table.origin.name,
            data_sha256=dataset.source.digest,
        ),
    )


def settings_of(penalty: Penalty, target: Target) -> ModelSettings:
    """Return the name, label and options by which results identify a penalty's path."""
    searched = (name for name, option in OPTIONS.items() if option.searched)
    options = {name: getattr(penalty, name, None) for name in searched}
    # Every model with a penalty lies somewhere between ridge and the lasso.
    options["l1_ratio"] = penalty.l1_share if penalty.has_alpha else None
    label = penalty.label if penalty.has_alpha else target.wording.unpenalised
    options["pairs"] = penalty.pairs if isinstance(penalty, Additive) else None
    return ModelSettings(
        name=penalty.name,
        label=f"{label} with interactions" if options["pairs"] else label,
        position=list(PENALTIES).index(penalty.name),
        has_alpha=penalty.has_alpha,
        has_terms=penalty.own_basis,
        degree=penalty.degree,
        options=options,
        searched=next((option.name for option in penalty.options if option.searched), None),
    )


@cache
def _versions() -> dict[str, str]:
    packages = ("numpy", "scipy", "numba", "scikit-learn", "pyarrow")
    versions = {"regx": __version__, "python": platform.python_version()}
    return versions | {name: version(name) for name in packages}
