"""What a run that lists no models tries: curves, pairs and a log link, on a sample if long."""

from dataclasses import replace

from regx.config.table import AUTO
from regx.data.loading import with_treatment
from regx.engine.families.metrics import RMSE
from regx.engine.penalties.additive import Additive
from regx.engine.selection.parsimony import LEAST_GAIN, clearly_better, gain
from regx.engine.selection.predictions import predicted_rows
from regx.errors import ConstantTarget, FitError, NotApplicable
from regx.experiments.additive import why_not_tried
from regx.experiments.contest import Contest
from regx.experiments.study import Study
from regx.phrases import count, flag, percentage
from regx.result import Finding

# A table with this many times its sample's rows has the costly models tried on the sample first.
PILOT_RATIO = 3
# They are then tried on all the rows if they gain this much there.
PROMISING = LEAST_GAIN / 2
# A log link that gains this much without pairs is taken to win with them.
WIDE_MARGIN = 0.05


def hold_contest(study: Study) -> Contest:
    """Its study is another, if a log link wins."""
    if not study.config.automatic:
        return Contest(study, Additive.name in study.config.contenders)
    reason, training = why_not_tried(study), study.training
    no_curves = reason and f"Curves were not tried: {reason}."
    if len(training.train) < PILOT_RATIO * len(training.sampled):
        return _with_better_link(Contest(study, no_curves is None, no_curves=no_curves))
    try:
        small = replace(study, other_training=training.of_sample())
        pilot = _with_better_link(Contest(small, no_curves is None))
        stages = [stage for stage in (pilot.curves, pilot.pairs) if stage]
        curves = max((pilot.gain_of(own, pilot.study.best_line) for own in stages), default=0.0)
    except (NotApplicable, ConstantTarget):
        no_curves = "Curves were not tried: a sample of the rows could not be split into folds."
        return Contest(study, False, no_curves=no_curves)
    except FitError:
        # A failure on the sample says nothing of what all the rows can bear.
        return Contest(study, no_curves is None, no_curves=no_curves)
    if pilot.study is not small:
        study = replace(pilot.study, other_training=training)
    if pilot.failures:
        return Contest(study, True)
    if pilot.curves is None or curves < PROMISING:
        sample = count(len(training.sampled), "row")
        no_curves = (
            no_curves or f"On a sample of {sample}, curves did no better than straight lines."
        )
        return Contest(study, False, no_curves=no_curves)
    return Contest(study, True, pilot.gain_of(pilot.pairs, pilot.curves.curves[0]) > PROMISING)


def _with_better_link(contest: Contest) -> Contest:
    """A Poisson model, if least squares predicts below zero and that is clearly better.

    Its pairs take most of a run's time, so it is judged without them. Pairs make up for some of
    what a wrong link misses, so a narrow win must also hold against least squares with its pairs.
    """
    study, config = contest.study, contest.study.config
    with_log_link = study.target.with_log_link(study.dataset.survey.ends.values[0, -1])
    if with_log_link is None or config.data.family != AUTO or config.cv.metric:
        return contest
    ours = contest.without_pairs
    if predicted_rows(study.family, ours.fit(config.cv.rule), study.training.sample).eta.min() >= 0:
        return contest
    treatment = {"data.family": with_log_link.kind}
    # The note on a skewed target offers the log that this link takes the place of.
    findings = [finding for finding in study.findings if finding.kind != "skewed_target"]
    logged = replace(study, dataset=with_treatment(study.dataset, treatment), findings=findings)
    rival = replace(contest, study=logged)
    try:
        # The curves include straight lines, and are much sooner fitted than every penalty.
        theirs = rival.curves.best(Additive.name) if rival.curves else logged.best_line
    except FitError:
        return contest
    if not clearly_better(theirs.scores, ours.scores, RMSE):
        return contest
    gained = gain(theirs.scores, ours.scores, RMSE)
    if gained < WIDE_MARGIN and not clearly_better(theirs.scores, contest.selected.scores, RMSE):
        return contest
    message = (
        f"{study.dataset.target.name} is never negative, and least squares predicts below zero. "
        f"A log link cuts the cross-validated RMSE by {percentage(gained)}, "
        f"so this is a {with_log_link.wording.model}, whose effects multiply."
    )
    undo = flag("family", study.target.kind)
    findings.append(
        Finding("family", [study.dataset.target.name], message, undo, "note", treatment)
    )
    return rival
