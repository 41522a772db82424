"""The few sentences that open the report."""

from collections.abc import Iterator

from regx.engine.penalties.ridge import OLS
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.report.outcome import Driver
from regx.experiments.stability.outcome import StabilityOutcome
from regx.phrases import count, listing, number, percentage
from regx.result import Finding


def answer(
    cv: CVOutcome,
    stability: StabilityOutcome | None,
    drivers: list[Driver],
    findings: list[Finding],
) -> Iterator[str]:
    target, chosen, words = cv.overview.target, cv.selected.candidate, cv.overview.family.wording
    model, with_pairs, _ = chosen.model.label.partition(" with pairs")
    if not chosen.model.has_alpha and model != OLS.label:
        model = "plain"
    yield from (f.message for f in findings if f.kind == "family")
    yield (
        f"{'An' if model[0].lower() in 'aeiou' else 'A'} {model} {words.model}{with_pairs} "
        f"predicts {target} from {chosen.nonzero:,} of {cv.features}; it was chosen by "
        f"cross-validation on {count(cv.overview.rows.train, 'row')} ({cv.validation.description})."
    )
    yield _error_sentence(cv)
    yield from _ranking_sentence(cv)
    yield from (f.message for f in findings if f.kind in ("dominant_row", "unseen_levels"))
    main = [driver for driver in drivers[:3] if driver.effect >= drivers[0].effect / 10]
    if cv.mean.tied or not main:
        yield (
            f"Guessing {words.baseline} does about as well, so this model shows no driver of "
            f"{target}."
        )
    else:
        subject = target if cv.overview.positive is None else f"the chance of {cv.overview.outcome}"
        yield f"Here {subject} is most associated with {listing(list(map(_mention, main)))}."
        if any(finding.kind == "fails_test" for finding in findings):
            metric = cv.overview.headline.label
            yield (
                f"Do not rely on that: by {metric}, guessing {words.baseline} beats it on unseen "
                "rows."
            )
        elif stability:
            yield _stability_sentence(stability, main)
    if cv.curves:
        yield cv.curves.message
    serious = [finding for finding in findings if finding.severity == "serious"]
    if any(finding.kind != "no_signal" for finding in serious):
        yield f"Before relying on this, read the {count(len(serious), 'serious finding')}."
    else:
        yield "These are associations, and do not show what would change the outcome."


def _error_sentence(cv: CVOutcome) -> str:
    transform, family, held_out = cv.overview.transform, cv.overview.family, cv.overview.rows.test
    metric, guessing = family.headline, f"for guessing {family.wording.baseline}"
    if not held_out:
        scale = f" on the {transform.name} scale" if transform.multiplies else ""
        error = cv.nested.error if cv.nested else cv.selected.candidate.cv[metric.name]
        return (
            f"No rows were held out; its {'nested ' if cv.nested else ''}cross-validated error "
            f"({metric.label}{scale}) is {number(error.value, 3)}, against "
            f"{number(cv.mean.cv[metric.name].value, 3)} {guessing}."
        )
    scores = {name: number(value, 3) for name, value in cv.selected.test.items()}
    scores |= {f"null_{name}": number(value, 3) for name, value in cv.mean.test.items()}
    verdict = family.wording.verdict.format(guessing=guessing, **scores, test=cv.selected.test)
    return f"On {count(held_out, 'held-out row')} {verdict}."


def _ranking_sentence(cv: CVOutcome) -> Iterator[str]:
    """What happens in the tenths of the rows that are predicted highest and lowest."""
    actual, overview = list(cv.tables.get("deciles", {}).get("actual", [])), cv.overview
    if len(actual) < 10 or cv.mean.tied:
        return
    if overview.positive is None:
        per = f" per unit of {overview.exposure}" if overview.exposure else ""
        high, low = f"{overview.target} averages {number(actual[-1], 3)}{per}", number(actual[0], 3)
    else:
        high, low = f"{percentage(actual[-1])} have {overview.outcome}", percentage(actual[0])
    yield f"In the tenth of those rows that it ranks highest, {high}; in the lowest tenth, {low}."


def _mention(driver: Driver) -> str:
    if driver.has_direction:
        return f"{driver.name} ({'higher' if driver.coefficient > 0 else 'lower'} as it rises)"
    return f"the group {driver.name}" if driver.is_group else driver.name


def _stability_sentence(stability: StabilityOutcome, main: list[Driver]) -> str:
    selected = stability.tables["groups"]["selected"]
    stable = int(selected.sum())
    shaky = [driver.name for driver in main if driver.stable is False]
    untested = [driver.name for driver in main if driver.stable is None]
    text = f"Under resampling, {stable:,} of {count(len(selected), 'feature group')} "
    text += "is stable" if stable == 1 else "are stable"
    if stable:
        text += f" (at most {stability.error_bound:.2g} expected by chance)"
    if shaky and not stable:
        text += ", so another sample could well name others"
    elif shaky:
        text += f", but not {listing(shaky)}"
    elif not untested and stable > len(main):
        text += ", these among them" if len(main) > 1 else ", including this one"
    elif not untested:
        text += f": {listing([driver.name for driver in main])}"
    left_out = f"; {listing(untested)} went untested, as pairs and kept features do"
    return text + left_out * bool(untested) + "."
