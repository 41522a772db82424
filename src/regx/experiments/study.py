"""One checked table, with the folds, fits and searches that the experiments share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from regx.caching import cached_property
from regx.config import Config
from regx.data.dataset import Dataset
from regx.data.loading import with_treatment
from regx.data.timeline import Timeline, find_timeline
from regx.engine.families.family import Family
from regx.engine.fitter import Design, Fitter
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.samples import Sample
from regx.engine.selection.folds import LabelledFolds
from regx.engine.selection.parsimony import LEAST_GAIN
from regx.experiments.settings import trainer_for
from regx.phrases import flag, percentage
from regx.result import Finding
from regx.selection.automatic import hold_contest
from regx.selection.contest import Contest
from regx.selection.trainer import Trainer
from regx.selection.training import Training
from regx.targets.target import Target


@dataclass(frozen=True)
class Study:
    """A table, what the data check found in it, and its models, which are fitted on first use."""

    dataset: Dataset
    findings: Sequence[Finding]
    contest: Contest

    @staticmethod
    def of(dataset: Dataset, pool: Pool, findings: Sequence[Finding] = ()) -> "Study":
        return Study(dataset, findings, Contest(trainer_for(dataset, pool)))

    def after_contest(self) -> "Study":
        """Return the study whose `contest.selected` is the run's model.

        An automatic run first settles what to try. If another link wins, the new study's config
        records that, and a finding explains it.
        """
        contest, link_gain = hold_contest(self.trainer)
        if link_gain is None:
            return replace(self, contest=contest)
        note = _link_note(contest.trainer.target, link_gain)
        # The note on a skewed target offers the logarithm, which this link takes the place of.
        findings = [finding for finding in self.findings if finding.kind != "skewed_target"]
        return Study(with_treatment(self.dataset, note.treatment), [*findings, note], contest)

    def with_trainer(self, trainer: Trainer) -> "Study":
        """Return a study of the same table that fits other terms, rows or classes."""
        return replace(self, contest=Contest(trainer))

    @cached_property
    def timeline(self) -> Timeline | None:
        """The rows' times and units, if they are validated forward."""
        return find_timeline(self.dataset)

    @cached_property
    def saved_fit(self) -> CoefficientPath:
        """The selected fit or, under `cv.refit`, the same model refitted to all the rows."""
        fit = self.contest.fit
        if not self.config.cv.refit:
            return fit
        design = self.design
        rows = self.dataset.rows
        sample = Sample.of(rows, design.basis)
        if fit.penalty.own_basis:
            sampled, held = self.dataset.survey.sample()
            held = self.dataset.reading.transformed(held)
            design = replace(self.trainer.learner, held=held, sampled=sampled).fit(sample).design
            sample = Sample.of(rows, design.basis)
        return self.contest.shifted(Fitter(design, sample).fit(fit.penalty, fit.alphas))

    @property
    def config(self) -> Config:
        return self.dataset.config

    @property
    def trainer(self) -> Trainer:
        return self.contest.trainer

    @property
    def target(self) -> Target:
        return self.trainer.target

    @property
    def family(self) -> Family:
        return self.trainer.family

    @property
    def design(self) -> Design:
        return self.trainer.design

    @property
    def training(self) -> Training:
        return self.trainer.training

    @property
    def folds(self) -> LabelledFolds:
        return self.trainer.folds

    @property
    def fitter(self) -> Fitter:
        return self.trainer.fitter

    @property
    def objective(self) -> Objective:
        return self.trainer.objective


def _link_note(target: Target, link_gain: float) -> Finding:
    reason = f"cut the estimated RMSE by {percentage(link_gain)} in a trial"
    if link_gain < LEAST_GAIN:
        reason = "suits errors whose size varies with the prediction"
    message = f"A {target.link} link {reason}, so the model has one. {target.link_sentence}"
    undo = flag("link", "identity")
    treatment: dict[str, Any] = {"data.link": target.link}
    if target.logit_limits:
        treatment["data.logit_limits"] = list(target.logit_limits)
    return Finding("link", [target.name], message, undo, "note", treatment)
