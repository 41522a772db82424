"""One run of `regx stability`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.parts.fixed_curves import FixedCurves
from regx.engine.penalties.additive import Additive
from regx.engine.selection.resample import Resampled, half_samples
from regx.experiments.notices import leaky
from regx.experiments.overview import overview, settings_of
from regx.experiments.stability.joint_tests import joint_tests
from regx.experiments.stability.noise import resample_noise
from regx.experiments.stability.outcome import StabilityOutcome
from regx.experiments.stability.scheme import Scheme, choose_scheme
from regx.experiments.stability.tables import Tally
from regx.experiments.stability.under_time import holding_time_fixed, time_columns
from regx.experiments.study import Study
from regx.phrases import count, listing, short
from regx.result import Finding

# A frequency reaches a threshold if it falls short by no more than this.
ROUNDING = 1e-12


def run_stability(on_lines: Study) -> StabilityOutcome:
    settings = on_lines.config.stability
    shaped = _on_curves(on_lines) if settings.model == Additive.name else on_lines
    study = holding_time_fixed(shaped)
    scheme = choose_scheme(study)
    alphas = scheme.alphas(study.fitter)
    resampled = resample_unshuffled(study, scheme, alphas)

    shuffles = list(resample_noise(study, scheme))
    noise_frequencies = [float(shuffle.frequencies[-1].max()) for shuffle in shuffles]
    noise_line = float(np.mean(noise_frequencies)) if shuffles else None
    # To be stable, a group must reach both the cutoff and what the best group does on noise.
    threshold = max(scheme.cutoff, noise_line or 0.0)
    stable = resampled.frequencies[-1] >= threshold - ROUNDING
    kkts = [scheme.max_kkt, *(run.max_kkt for run in (resampled, *shuffles))]
    p_values = np.full(len(stable), np.nan)
    if scheme.q is None:
        frequent = np.flatnonzero(stable)
        p_values, tests_kkt = joint_tests(on_lines, shaped, study, scheme.grouping, frequent)
        stable = p_values <= scheme.test_level
        kkts.append(tests_kkt)

    tally = Tally(study, scheme.grouping, resampled)
    findings = list(leaky(study.config))
    if noise_line is not None and noise_line >= 0.99:
        message = (
            "Shuffled noise is kept in nearly every half-sample too, so a high frequency proves "
            "little here. A very weak penalty does that, as do rows that are not independent."
        )
        findings.append(Finding("noise_is_stable", [], message))
    outcome = StabilityOutcome(
        overview=overview(study, findings, max(kkts)),
        tables={
            "groups": tally.groups_table(stable, p_values),
            "features": tally.features_table(),
            "paths": tally.paths_table(alphas),
        },
        conclusions=[],
        model=settings_of(scheme.penalty, study.target),
        half_samples=2 * scheme.pairs,
        cutoff=scheme.cutoff,
        q=scheme.q,
        error_bound=scheme.bound,
        assumption="joint_tests" if scheme.q is None else settings.assumption,
        alpha=scheme.alpha,
        noise_frequencies=noise_frequencies,
        noise_line=noise_line,
        threshold=threshold,
        members=tally.members(),
        columns=tally.column_frequencies(),
    )
    conclusions = list(_conclusions(outcome, scheme))
    if held := [study.dataset.variables[j].name for j in time_columns(study)]:
        conclusions.append(f"Every half holds time fixed, so it never drops {listing(held)}.")
    return replace(outcome, conclusions=conclusions)


def resample_unshuffled(study: Study, scheme: Scheme, alphas: Vector) -> Resampled:
    """Fit the half-samples of the real, unshuffled rows, and return what they select."""
    settings = study.config.stability
    halves = half_samples(study.trainer.buckets(settings.seed), 2 * scheme.pairs, settings.seed)
    return scheme.selector(study.design, alphas).resample(halves, study.trainer.pool, "Resampling")


def _on_curves(study: Study) -> Study:
    """Return the study with curves in place of its straight lines, and no interactions."""
    design = FixedCurves(study.design, study.training.sample).for_selection()
    return study.with_trainer(replace(study.trainer, design=design))


def _conclusions(outcome: StabilityOutcome, scheme: Scheme) -> Iterator[str]:
    """Say which groups are stable, what bounds the false ones, and how noise fared."""
    groups = outcome.tables["groups"]
    model = outcome.model.noun
    shown = outcome.readable_groups()
    names = [group["name"] for group in shown if group["selected"]]
    share = f"at least {outcome.threshold:.0%} of" if outcome.threshold < 0.995 else "all"
    often = f"{share} {outcome.half_samples} half-samples"
    if names:
        yield (
            f"{len(names):,} of {count(len(groups['name']), 'group')} "
            f"{'is' if len(names) == 1 else 'are'} stable, kept by the {model} in {often}: "
            f"{listing(names)}."
        )
    elif groups["frequency"][0] >= outcome.threshold - ROUNDING:
        yield f"Nothing is stable: no group that the {model} keeps in {often} passes its test."
    else:
        yield (
            f"Nothing is stable: the {model} keeps no group in {often}. The most frequent, "
            f"{shown[0]['name']}, is kept in {groups['frequency'][0]:.0%}."
        )
    bounded = f"the expected number of false selections is at most {short(scheme.bound, 2)}"
    if scheme.q is not None:
        yield f"Each half-sample admitted up to {count(scheme.q, 'group')}, so {bounded}."
    else:
        yield (
            f"Each half was fitted at alpha {short(scheme.alpha)}, since {scheme.reason}. A stable "
            f"group must then also have an effect with p at most {short(scheme.test_level, 2)}, "
            f"so {bounded}."
        )
    if scheme.penalty.own_basis:
        yield "Each column is judged by its own curve, so one that only interacts can be missed."
    if outcome.noise_line is not None:
        shuffled = "target" if scheme.alpha is None else "residuals"
        yield (
            f"With the {shuffled} shuffled, so that there is nothing to find, the luckiest group "
            f"was kept in {outcome.noise_line:.0%} of the halves. A stable group must reach that "
            "too."
        )
