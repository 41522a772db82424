"""One run of `regx stability`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from regx.engine.penalties.additive import Additive
from regx.engine.selection.additive import FEWEST_KNOTS
from regx.engine.selection.resample import half_samples
from regx.experiments.notices import leaky
from regx.experiments.overview import overview, settings_of
from regx.experiments.stability.joint_tests import joint_tests
from regx.experiments.stability.noise import resample_noise
from regx.experiments.stability.outcome import StabilityOutcome
from regx.experiments.stability.plan import Plan, make_plan
from regx.experiments.stability.tables import SPREAD_COLUMNS, describe
from regx.experiments.study import Study
from regx.phrases import count, listing, short
from regx.result import Finding, ResultTable
from regx.selection.additive import additive_designs


def run_stability(study: Study) -> StabilityOutcome:
    settings, lines = study.config.stability, study
    if settings.model == Additive.name:
        # Whether a column matters shows with few knots, and hundreds of fits are to come.
        study = study.with_trainer(
            replace(
                study.trainer, design=additive_designs(study.trainer, FEWEST_KNOTS).with_pairs()
            )
        )
    plan = make_plan(study)
    alphas = plan.alphas(study.fitter)
    halves = half_samples(study.trainer.buckets(settings.seed), 2 * settings.pairs, settings.seed)
    found = plan.resample(study, study.design, halves, alphas, "Resampling")
    # The shuffles gather buckets of their own.
    del halves
    shuffled = list(resample_noise(study, plan, alphas))
    noise = [float(run.frequencies[-1].max()) for run in shuffled]
    noise_line = float(np.mean(noise)) if noise else None
    # To be stable, a group must reach both the cutoff and what the best group does on noise.
    least = max(plan.cutoff, noise_line or 0.0)
    stable = found.frequencies[-1] >= least - 1e-12
    p_values, kkt = np.full(len(stable), np.nan), 0.0
    if plan.q is None:
        p_values, kkt = joint_tests(lines, study, plan.grouping, np.flatnonzero(stable))
        stable = p_values <= plan.bound / plan.grouping.count
    tables, members, columns = describe(
        study.objective, plan.grouping, found, alphas, stable, p_values
    )
    if study.family.outputs > 1:
        # A feature has a slope for each class, and so no one sign or spread.
        for own, name in product(("groups", "features"), SPREAD_COLUMNS):
            tables[own][name][:] = np.nan
    findings = list(leaky(study.config))
    if noise_line is not None and noise_line >= 0.99:
        message = (
            "Shuffled noise is kept in nearly every half-sample too, so a high frequency proves "
            "little here. A very weak penalty does that, as do rows that are not independent."
        )
        findings.append(Finding("noise_is_stable", [], message))
    max_kkt = max(kkt, plan.max_kkt, found.max_kkt, *(run.max_kkt for run in shuffled))
    model = settings_of(plan.penalty, study.target)
    return StabilityOutcome(
        overview=overview(study, findings, max_kkt),
        tables=tables,
        conclusions=list(
            _conclusions(plan, model.noun, tables["groups"], 2 * settings.pairs, least, noise_line)
        ),
        model=model,
        half_samples=2 * settings.pairs,
        cutoff=plan.cutoff,
        q=plan.q,
        error_bound=plan.bound,
        assumption="joint_tests" if plan.q is None else settings.assumption,
        alpha=plan.alpha,
        noise_frequencies=noise,
        members=members,
        columns=columns,
    )


def _conclusions(
    plan: Plan, model: str, groups: ResultTable, halves: int, least: float, noise_line: float | None
) -> Iterator[str]:
    names = groups["name"][groups["selected"]].tolist()
    share = f"at least {least:.0%} of" if least < 0.995 else "all"
    often = f"{share} {halves} half-samples"
    if names:
        yield (
            f"{len(names):,} of {count(len(groups['name']), 'group')} "
            f"{'is' if len(names) == 1 else 'are'} stable, kept by the {model} in {often}: "
            f"{listing(names)}."
        )
    elif groups["frequency"][0] >= least - 1e-12:
        yield f"Nothing is stable: no group that the {model} keeps in {often} passes its test."
    else:
        yield (
            f"Nothing is stable: the {model} keeps no group in {often}. The most frequent, "
            f"{groups['name'][0]}, is kept in {groups['frequency'][0]:.0%}."
        )
    if plan.q is not None:
        yield (
            f"Each half-sample admitted up to {count(plan.q, 'group')}, so the expected "
            f"number of false selections is at most {short(plan.bound, 2)}."
        )
    else:
        yield (
            f"Each half was fitted at alpha {short(plan.alpha)}, since {plan.reason}. A stable "
            "group must then also have an effect with p at most "
            f"{short(plan.bound / plan.grouping.count, 2)}, so the expected number of false "
            f"selections is at most {short(plan.bound, 2)}."
        )
    if noise_line is not None:
        what = "target" if plan.alpha is None else "residuals"
        yield (
            f"With the {what} shuffled, so that there is nothing to find, the luckiest group was "
            f"kept in {noise_line:.0%} of the halves. A stable group must reach that too."
        )
