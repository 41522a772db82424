from collections.abc import Iterator  # TEMPORARY: the whole file
from dataclasses import dataclass

from regx.engine.selection.search import ScoredPath, Search
from regx.experiments.notices import models_left_out
from regx.experiments.study import Study
from regx.result import Finding


@dataclass(frozen=True)
class Contest(Study):
    @property
    def study(self) -> Study:
        return Study(self.dataset, self.findings, self.contest)

    @property
    def search(self) -> Search:
        return self.contest.search

    @property
    def models(self) -> dict[str, ScoredPath]:
        return self.contest.models

    @property
    def selected(self) -> ScoredPath:
        return self.contest.selected

    @property
    def curves(self) -> ScoredPath | None:
        return self.contest.curves

    @property
    def no_curves(self) -> str | None:
        return self.contest.no_curves

    def notes(self) -> Iterator[Finding]:
        return models_left_out(self.contest)
