"""Every number in the page's sentences and captions follows from the table and the saved model.

A sentence that has a number must match a claim below, so a new one fails until it has a check.
"""

import re
from copy import copy
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from page_facts import POWERS, Facts, tenths
from page_tables import FAMILIES, report_on, sentences_of, table_for

NUMBER = r"(?<![\w.])[-+]?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e-\d+)?"
CLAIMS = {}


class Near(NamedTuple):
    """A value that the page reaches by another method, with how far the two may differ."""

    value: float
    slack: float


def claim(pattern):
    """Register a function that works out the numbers of the sentences that match the pattern.

    It takes the facts, the match and the heading, and gives each number, or None for a setting.
    """
    return lambda check: CLAIMS.setdefault(pattern, check)


def agrees(shown, expected):
    """Whether a number is right to its last digit, of at least two. A count must be exact."""
    value, slack = expected if isinstance(expected, Near) else (expected, 1e-9)
    digits = shown.replace(",", "").lstrip("+-")
    number = float(shown.replace(",", ""))
    if isinstance(value, int | np.integer):
        return number == value
    digits, _, exponent = digits.partition("e")
    whole, _, fraction = digits.partition(".")
    zeros = min(len(whole) - len(whole.rstrip("0")), max(len(whole) - 2, 0))
    last_digit = 10.0 ** (int(exponent or 0) + (-len(fraction) if fraction else zeros))
    return abs(number - value) <= last_digit / 2 + slack


def amount(facts, value):
    """Return a value as the page shows it: a chance as a percentage."""
    return 100 * value if facts.family in ("binomial", "multinomial") else value


@claim(r"rows: .* to train, .* held out")
def rows(facts, *_):
    return len(facts.table), len(facts.train), len(facts.test)


@claim(r"with cross-validation on")
def method(facts, *_):
    return len(facts.train), facts.train.fold.nunique(), len(facts.test)


@claim(r"^This is measured on")
def held_out(facts, *_):
    return [len(facts.test)]


@claim(r"^Effects are estimated on all \d")
def all_rows(facts, *_):
    return [len(facts.table)]


@claim(r"an error of about|^\S+ typical error$")
def typical_error(facts, *_):
    return [facts.errors.mean()]


@claim(r"^\S+ typical y$|^A typical value|in all rows$|in the whole table")
def typical_value(facts, *_):
    return [amount(facts, facts.typical)]


@claim(r"error of guessing$")
def error_of_guessing(facts, *_):
    return [(facts.y - facts.train.y.mean()).abs().mean()]


@claim(r"the model is typically off by")
def both_errors(facts, *_):
    return len(facts.test), facts.errors.mean(), *error_of_guessing(facts)


@claim(r"^Half of the rows are predicted")
def error_quantiles(facts, *_):
    return np.quantile(facts.errors, [0.5, 0.9], method="inverted_cdf")


@claim(r"^The error depends on the prediction: .* the (lowest|highest)")
def growing_error(facts, match, _):
    errors = facts.by_tenth.error
    return errors.iloc[0 if match[1] == "lowest" else -1], errors.max()


@claim(r"^It falls short on the highest")
def highest_rows(facts, *_):
    top = facts.y.nlargest(len(facts.y) // 20).index
    y = facts.y[top]
    predicted = facts.predicted[top]
    return len(top), 100 * np.mean(predicted < y), y.mean(), predicted.mean()


@claim(r"in the tenth ranked (highest|lowest)$")
def outer_tenth(facts, match, _):
    return [amount(facts, facts.by_tenth.actual.iloc[-1 if match[1] == "highest" else 0])]


@claim(r"in the tenth that the model ranks highest")
def outer_tenths(facts, *_):
    return len(facts.test), *amount(facts, facts.by_tenth.actual.iloc[[-1, 0]])


@claim(r"is zero in")
def zeros(facts, *_):
    return [100 * np.mean(facts.y == 0)]


@claim(r"^The predictions for these rows add up to")
def total(facts, *_):
    predicted, actual = facts.predicted.sum(), facts.y.sum()
    chance = 2 * np.linalg.norm(facts.y - facts.predicted)
    # The page's variance is the larger of the family's and this one.
    return predicted, 100 * predicted / actual, actual, Near(1.1 * chance, 0.12 * chance)


@claim(r"rows it predicts too (low|high) on average")
def bias(facts, match, _):
    totals = np.array([facts.predicted.sum(), facts.y.sum()])
    assert (totals[0] < totals[1]) == (match[1] == "low")
    return amount(facts, totals / facts.exposure(facts.test).sum())


@claim(r"rows it predicts too (cautiously|confidently) on average")
def confidence(facts, match, _):
    sure = facts.scored.filter(like="probability").max(axis=1).mean()
    right = np.mean(facts.predicted == facts.y)
    assert (sure < right) == (match[1] == "cautiously")
    return 100 * sure, 100 * right


@claim(r"\(the (AUC|concordance)\); chance would give")
def ranking(facts, match, _):
    return 100 * facts.scores(facts.scored)[match[1]], 50


@cache
def bootstrap(facts):
    """The scores of resamples of the held-out rows."""
    rng = np.random.default_rng(0)
    scores = []
    for _ in range(100):
        drawn = copy(facts)
        drawn.test = facts.test.sample(frac=1, replace=True, random_state=rng)
        scored = facts.scored.loc[drawn.test.index].reset_index(drop=True)
        drawn.test = drawn.test.reset_index(drop=True)
        drawn.y = facts.outcome(drawn.test)
        scores.append(drawn.scores(scored))
    return pd.DataFrame(scores)


def ends_of(facts, label):
    """A symmetric interval from the bootstrap. The page's may reach further on a skewed side."""
    score = facts.scores(facts.scored)[label]
    margin = 1.96 * bootstrap(facts)[label].std()
    return Near(score - 1.25 * margin, 0.55 * margin), Near(score + 1.25 * margin, 0.55 * margin)


@claim(r"^Its held-out (.+) is \S+ \(95% interval")
def score_with_its_interval(facts, match, _):
    return facts.scores(facts.scored)[match[1]], 95, *ends_of(facts, match[1])


@claim(r"^Their 95% intervals: (.*)")
def intervals_of_scores(facts, match, _):
    labels = [part.rsplit(" ", 3)[0] for part in match[1].split(", ")]
    return 95, *(end for label in labels for end in ends_of(facts, label))


@claim(r"of pairs put in order$")
def concordance(facts, *_):
    return [100 * facts.scores(facts.scored)["concordance"]]


@claim(r"^The likeliest tenth holds|are in the likeliest tenth$")
def gains(facts, *_):
    likeliest = facts.predicted.nlargest(len(facts.y) // 10).index
    return [100 * facts.y[likeliest].sum() / facts.y.sum()]


def meets(table, condition):
    """Mark the rows with `age of 40 or more`, `age under 40` or `town = east or north`."""
    column, relation, rest = condition.split(" ", 2)
    if relation == "=":
        return table[column].isin(rest.split(" or "))
    cut = float(rest.removesuffix(" or more"))
    return table[column] >= cut if relation == "of" else table[column] < cut


def settings_in(words):
    return [None] * len(re.findall(NUMBER, words))


def earlier(facts, match, heading, pattern):
    """Match the last sentence of this pattern that comes before the matched one."""
    before = facts.sentences[: facts.sentences.index((heading, match.string))]
    return next(filter(None, (re.search(pattern, text) for _, text in reversed(before))))


MARK = r"^Of \S+ rows with y = (\w+)(?: and a value for \w+)?, \S+ have (.*), against"


@claim(MARK)
def mark(facts, match, _):
    rows = facts.table.dropna(subset=match[2].split()[0])
    assert ("a value for" in match[0]) == (len(rows) < len(facts.table))
    is_member = rows.y == match[1]
    has_it = 100 * meets(rows, match[2])
    shares = has_it[is_member].mean(), has_it[~is_member].mean()
    return is_member.sum(), shares[0], *settings_in(match[2]), shares[1]


@claim(r"^Of \S+ rows with that mark")
def class_among_the_marked(facts, match, heading):
    outcome, condition = earlier(facts, match, heading, MARK).groups()
    rows = facts.table.dropna(subset=condition.split()[0])
    is_member = 100 * (rows.y == outcome)
    has_it = meets(rows, condition)
    return has_it.sum(), is_member[has_it].mean(), is_member.mean()


@claim(r"^\d+ classes$|^y has \d+ classes")
def classes(facts, *_):
    return [facts.table.y.nunique()]


def both_scores(facts, name):
    guess = facts.guess(facts.train, facts.test)
    return np.array([facts.scores(scored)[name] for scored in (facts.scored, guess)])


@claim(r"(predicted rightly|right by guessing)$")
def accuracy(facts, match, _):
    return [100 * both_scores(facts, "accuracy")[int("guessing" in match[1])]]


@claim(r"the likeliest class is right")
def accuracies(facts, *_):
    return len(facts.test), *(100 * both_scores(facts, "accuracy"))


@claim(r"^Its log loss, which judges")
def log_losses(facts, *_):
    return both_scores(facts, "log loss")


@claim(r"^The commonest mistake is to take (\w+) for (\w+)")
def commonest_mistake(facts, match, _):
    mistakes = (
        facts.test.assign(taken=facts.predicted).query("y != taken").value_counts(["y", "taken"])
    )
    assert mistakes[match[1], match[2]] == mistakes.max()
    return [mistakes.max()]


@claim(r"of the rows ended in")
def share_ended(facts, *_):
    return [100 * facts.y.mean()]


@claim(r"^Of \S+ held-out rows, \S+ ended in")
def events(facts, *_):
    return len(facts.test), facts.y.sum()


@claim(r"without ended at ([\d.]+), at low|^At y ([\d.]+), ")
def survival(facts, match, _):
    lowest, _, highest = (100 * share for share, _ in facts.survival(float(match[1] or match[2])))
    return (lowest, highest, None) if match[1] else (None, lowest, highest)


@claim(r"the predicted curves stay within")
def survival_curves(facts, *_):
    times = np.linspace(0, float(f"{facts.test.y.quantile(0.95):.2g}"), 61)
    predicted = facts.model.predict(facts.test, times=times).tables["predictions"]
    gaps = [
        abs(share - predicted[f"survival={time:.15g}"][facts.test.index.isin(rows.index)].mean())
        for time in times
        for share, rows in facts.survival(time)
        if (rows.y >= time).sum() >= 20
    ]
    # The page's curves step only at the held-out rows' own times.
    return 20, Near(100 * max(gaps), 1.0)


@claim(r"^On \S+ held-out rows: (.*)\.$|^Guessing [^:]*: (.*)\.$")
def scores(facts, match, _):
    scored = facts.scored if match[1] else facts.guess(facts.train, facts.test)
    labels = [entry.rpartition(" ")[0] for entry in (match[1] or match[2]).split(", ")]
    if match[1]:
        yield len(facts.test)
    elif "%" in match[0]:
        yield 100 * facts.y.mean()
    yield from (facts.scores(scored)[label] for label in labels)


@claim(r"prediction interval holds .* by fifths")
def coverage(facts, *_):
    held = (facts.scored.low <= facts.y) & (facts.y <= facts.scored.high)
    fifths = tenths(facts.predicted, np.ones(len(held))) // 2
    return 90, 100 * held.mean(), *(100 * held.groupby(fifths).mean())


@claim(r"^Together these make")
def worst_rows(facts, *_):
    if facts.family == "cox":
        times, hazards = (facts.saved["baseline"][key] for key in ("times", "hazards"))
        reached = np.append(0, hazards)[np.searchsorted(times, facts.test.y, "right")]
        expected = facts.predicted * np.maximum(reached, hazards[1] / 2)
        losses = (expected - facts.y - facts.y * np.log(expected)).to_numpy()
    else:
        losses = facts.losses(facts.test, facts.scored)
    return [100 * np.sort(losses)[-10:].sum() / losses.sum()]


COMPARISON = (
    r"^(?:Among rows with (?P<group>.*?), )?(?:An extra (?P<step>\S+) in )?(?P<column>\w+)"
    r"(?: (?:at|=) (?P<end>\S+), against (?P<start>the average row|\S+),)? goes with "
)


def compared_rows(facts, comparison, group):
    """Return the table's rows, or a group's, before and after a comparison's change."""
    rows = facts.table[meets(facts.table, group)] if group else facts.table
    column, start, end = comparison.group("column", "start", "end")
    if step := comparison["step"]:
        return rows, rows.assign(**{column: rows[column] + float(step)})
    if start == "the average row":
        return rows, rows.assign(**{column: float(end)})
    read = str if column == "town" else float
    return (rows.assign(**{column: read(at)}) for at in (start, end))


@claim(COMPARISON + r"|^Among those with (?P<other_group>.*), it goes with")
def effect(facts, match, heading):
    comparison = earlier(facts, match, heading, COMPARISON) if match["other_group"] else match
    group = match["other_group"] or match["group"]
    subject, _, words = match.string.partition("goes with ")
    settings = settings_in(subject)
    if len(settings) == 2 and not group:
        settings = [Near(at, 0.02) for at in facts.table[match["column"]].quantile([0.75, 0.25])]
    check = in_points if words.startswith("a chance") else on_the_fitted_scale
    return *settings, *check(facts, comparison, group, words)


@claim(r"^As a ratio, it is (.*)")
def ratio(facts, match, heading):
    return on_the_fitted_scale(facts, earlier(facts, match, heading, COMPARISON), None, match[1])


def in_points(facts, comparison, group, words):
    """Check a change in a chance against that of a logit model of the true form."""
    outcome = re.match(r"a chance of (?:y = )?(\w+)", words)[1]
    change, margin = facts.change_in_chance(outcome, *compared_rows(facts, comparison, group))
    estimate, low, high = _stated(words)
    # The page's intervals err on the wide side, and far more so where its curves are learned.
    assert 0.8 * margin < (high - low) / 2 < (np.inf if facts.curved else 3 * margin), words
    # Of several classes, its fit is to two at a time. Half a point is for rounding.
    is_same_fit = facts.family == "binomial" and not facts.curved
    slack = 0.5 + 0.3 * margin if is_same_fit else (high - low) / 2
    assert estimate == pytest.approx(change, abs=slack), words
    return None, 95, None, None


@claim(r"^On average, that is")
def both_chances(facts, match, heading):
    comparison = earlier(facts, match, heading, COMPARISON + r"(?P<words>.*)")
    before, _ = compared_rows(facts, comparison, None)
    outcome = re.match(r"a chance of (?:y = \w+|(\w+))", comparison["words"])[1]
    chance = 100 * facts.chances(before, outcome).mean()
    # The change and the values that are compared have been rounded.
    return Near(chance + _stated(comparison["words"])[0], 0.7), Near(chance, 0.2)


@claim(r"^The effect is not one way: it is (lowest|highest) near (\S+)\.$")
def turn(facts, match, heading):
    column = earlier(facts, match, heading, COMPARISON)["column"]
    stated = re.search(
        r"odds of (\w+) rather|chance of (silver|tin)|$",
        " ".join(s for h, s in facts.sentences if h == column),
    )
    slopes, _ = facts.unpenalised(stated[1] or stated[2])
    heights = np.array([facts.at(column, at) @ slopes for at in facts.typical_values(column)])
    extreme = heights.min() if match[1] == "lowest" else heights.max()
    assert abs(facts.at(column, float(match[2])) @ slopes - extreme) < 0.2 * np.ptp(heights)
    return [None]


@claim(r"^That is \S+ for one unit")
def for_one_unit(facts, match, heading):
    comparison = earlier(facts, match, heading, COMPARISON + r"(?P<words>.*)")
    size = abs(_stated(comparison["words"])[0]) / float(comparison["step"])
    return [Near(size, 0.01 * size)]


def on_the_fitted_scale(facts, comparison, group, words):
    column = comparison["column"]
    before, after = (
        facts.features(rows).mean(0) for rows in compared_rows(facts, comparison, group)
    )
    if comparison["step"]:
        before, after = (facts.at(column, at) for at in (0.0, float(comparison["step"])))
    if comparison["start"] == "the average row":
        before = np.mean([facts.at(column, at) for at in facts.typical_values(column)], axis=0)
    outcome = re.search(r"odds of (\w+) rather|$", words)[1]
    slopes, covariance = facts.unpenalised(outcome)
    change = after - before
    estimate = change @ slopes
    margin = 1.96 * np.sqrt(change @ covariance @ change)
    stated = _stated(words) if facts.family == "gaussian" else _as_logs(words)
    if facts.curved:
        # Its curves are learned, where these have the true form. So its intervals are wider.
        # A group's effect is stated where it stands out most, so it may be three errors off.
        extra = (stated[2] - stated[1]) / 4 if group else 0.0
        assert stated[1] - extra < estimate < stated[2] + extra, comparison.string
        assert stated[2] - stated[1] > margin, comparison.string
        return None, 95, None, None
    ends = [estimate - margin, estimate + margin]
    if estimate + margin < 0 and "times" not in words:
        ends.reverse()
    assert np.sign(stated[0]) == np.sign(estimate)
    figures = [_as_shown(facts, value, 0.02 * margin, words) for value in (estimate, *ends)]
    return figures[0], 95, *figures[1:]


def _stated(words):
    """Read the estimate and the ends from `5% lower y (95% interval 8% lower to 2% higher)`."""
    estimate, _, *ends = (float(text.replace(",", "")) for text in re.findall(NUMBER, words))
    ways = [1 if way == "higher" else -1 for way in re.findall("higher|lower", words)]
    values = np.array([estimate, *ends]) * (ways or 1)
    return values[0], *sorted(values[1:])


def _as_logs(words):
    return np.log(_stated(words)) if "times" in words else np.log1p(np.divide(_stated(words), 100))


def _as_shown(facts, value, slack, words):
    """Return an effect on the fitted scale as the page shows it, without its sign."""
    if facts.family == "gaussian":
        return Near(abs(value), slack)
    if "times" in words:
        return Near(np.exp(value), slack * np.exp(value))
    return Near(100 * abs(np.expm1(value)), 100 * slack * np.exp(value))


@claim(r"^The saved model puts this at \S+ points?")
def saved_models_change(facts, match, heading):
    comparison = earlier(facts, match, heading, COMPARISON + r"a chance of (?:y = \w+|(?P<of>\w+))")
    rows = compared_rows(facts, comparison, None)
    before, after = (facts.chances(part, comparison["of"]).mean() for part in rows)
    return [Near(100 * (after - before), 0.2)]


@claim(r"^On a typical \S+, that is \S+ (more|less)")
def on_a_typical_value(facts, match, heading):
    comparison = earlier(facts, match, heading, COMPARISON + r"(?P<words>.*)")
    estimate = _as_logs(comparison["words"])[0]
    assert (estimate > 0) == (match[1] == "more")
    steps = [1, float(comparison["step"])] if "one unit" in match.string else [1]
    changes = np.abs(facts.typical * np.expm1(np.divide(estimate, steps)))
    # The percentage that it is worked out from here has been rounded to two digits.
    return facts.typical, *(Near(change, 0.05 * change) for change in changes)


@claim(r"^Of the variation in its fit")
def orders(facts, *_):
    # The columns are independent, so the terms' own variances estimate the same shares.
    for order in range(1, max(map(len, facts.term_values)) + 1):
        added = facts.variance_from(order) - facts.variance_from(order + 1)
        yield Near(100 * added / facts.variance_from(1), 3)


@claim(r"^Of \d+ columns, \d+ ha\w+ a clear effect")
def clear_columns(facts, *_):
    unclear = {h for h, s in facts.sentences if s.startswith("This is not a clear effect")}
    pictured = {h for h, s in facts.sentences if " goes with " in s} & {*facts.table}
    return 4, len(pictured - unclear)


@claim(r"^Intercepts?:? ")
def intercepts(facts, *_):
    return [output["intercept"] for output in facts.saved.get("by_class", [facts.saved])]


def kept_features(saved):
    """Count the features that a saved model keeps or, if it is additive, its terms."""
    kept = set()
    for term in (term for output in saved.get("by_class", [saved]) for term in output["terms"]):
        if "effects" in term and saved["penalty"]["model"] != "additive":
            kept |= {str(level["levels"]) for level in term["effects"] if level["coefficient"]}
        elif "axes" in term:
            kept.add(str([axis["column"] for axis in term["axes"]]))
        else:
            keys = ("column", "numbers", "categories", "missing")
            kept.add(next(str(term[key]) for key in keys if key in term))
    return len(kept)


@claim(r"^Selected: ")
def selected(facts, *_):
    all_features = [] if facts.saved["penalty"]["model"] == "additive" else [7]
    return facts.saved["penalty"]["alpha"], kept_features(facts.saved), *all_features


@claim(r"^At alpha \S+ it keeps")
def kept_on_the_path(facts, match, heading):
    if not heading.startswith(facts.saved["penalty"]["model"]):
        return None, None
    return facts.saved["penalty"]["alpha"], kept_features(facts.saved)


@claim(r"^At alpha \S+ its .* for guessing")
def cross_validated(facts, match, heading):
    if facts.curved:
        return None, None, None
    alpha = facts.saved["penalty"]["alpha"]
    return alpha, *facts.in_folds("lasso", alpha)


@claim(r"^\d+ of \d+ groups (?:is|are) stable, .*: (.*)\.$")
def stable_groups(facts, match, _):
    share = [None] if "%" in match[0] else []
    return len(re.split(", | and ", match[1])), 4 if facts.curved else 5, *share, 20


# These state a setting, count the page's own parts, or rest on random halves or on refits that no
# saved model shows. The tests of stability, curves, boosting and Cox models check the last.
NOT_OF_THE_TABLE = (
    r"^Shaded: 95% interval|with its 95% interval|with 95% intervals|^Pictures of|^\d+ notes?$"
    r"|^The simplest wins|^This table scrolls|l1_ratio|random halves|false finds"
    r"|must reach the line|^Each half|^A stable group must"
    r"|the luckiest group|^Curves.* cut the straight lines'|^A change over time is detectable"
    r"|^A black box"
)


def assert_the_ranking_follows(facts, ranking):
    """The two largest columns move a typical row as far as the page says."""
    outcomes = ["silver", "tin"] if facts.family == "multinomial" else [""]
    sizes = pd.DataFrame(ranking).set_index("name").moves_typical_rows
    for column in [name for name in sizes.index if name in facts.table][:2]:
        size = max(facts.movement(column, outcome) for outcome in outcomes)
        shown = {"gaussian": sizes[column], "cox": 1 + sizes[column]}
        # Gaps count for 1% of the rows, and learned curves differ from the true ones.
        expected = pytest.approx(size, rel=0.2 if facts.curved else 0.02)
        assert shown.get(facts.family, 100 * sizes[column]) == expected


def assert_the_tables_to_act_on_follow(facts, page):
    section = re.search(r'<section id="acting">.*?<tbody>(.*?)</tbody>', page, re.S)
    assert bool(section) == (facts.family in ("binomial", "poisson", "tweedie", "cox"))
    for row in section[1].split("</tr>")[:-1] if section else ():
        text = re.sub(r"<.*?>", " ", row).strip()
        shown = re.findall(NUMBER, text)
        by_family = {"binomial": picked, "cox": survival_at}
        expected = by_family.get(facts.family, totals)(
            facts, text, float(shown[0].replace(",", ""))
        )
        assert all(agrees(*pair) for pair in zip(shown, expected, strict=True)), text


def picked(facts, _, percent):
    likeliest = facts.y[facts.predicted.nlargest(round(percent / 100 * len(facts.y))).index]
    return percent, len(likeliest), 100 * likeliest.sum() / facts.y.sum(), 100 * likeliest.mean()


def survival_at(facts, text, time):
    third = next(k for k, name in enumerate(["lowest", "middle", "highest"]) if name in text)
    share, rows = list(facts.survival(time))[third]
    yield from (time, (rows.y >= time).sum())
    if time <= rows.y.max():
        yield 100 * share
        ends = rows.y[(rows.ended == 1) & (rows.y <= time)]
        at_risk = np.array([(rows.y >= end).sum() for end in ends])
        if 0 < share < 1:
            factor = np.exp(1.96 * np.sqrt(np.sum(1 / at_risk / (at_risk - 1))) / -np.log(share))
            yield from (Near(100 * share**power, 0.01) for power in (factor, 1 / factor))
    # The page's curves step only at the held-out rows' own times.
    predicted = facts.model.predict(rows, times=[time]).tables["predictions"]
    yield Near(100 * predicted[f"survival={time:.15g}"].mean(), 1.0)


def totals(facts, text, group):
    sizes = facts.exposure(facts.test)
    is_all = text.startswith("all")
    members = (tenths(facts.predicted / sizes, sizes) == group - 1) | is_all
    predicted, actual = facts.predicted[members].sum(), float(facts.y[members].sum())
    yield from [] if is_all else [group]
    yield from (members.sum(), sizes[members].sum(), predicted, actual)
    errors = facts.y - facts.predicted
    centred = errors - sizes * errors[members].sum() / sizes[members].sum()
    in_group = np.linalg.norm(centred[members])
    power = POWERS[facts.family]
    variances = facts.predicted**power / sizes ** (power - 1)
    yield 2 * max(in_group, np.sqrt(errors @ errors * variances[members].sum() / variances.sum()))
    yield from [100 * predicted / actual] if actual else []


@pytest.mark.parametrize("curved", [False, True], ids=["lines", "curves"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_number_in_a_sentence_follows_from_the_table_and_the_model(family, curved, tmp_path):
    table = table_for(family, curved)
    result = report_on(table, family, curved, tmp_path)
    facts = Facts(table, family, curved, result.model, sentences_of(result._repr_html_()))
    wrong = []
    checked = 0
    for heading, sentence in facts.sentences:
        if not re.search(r"\d", sentence) or re.search(NOT_OF_THE_TABLE, sentence):
            continue
        matches = [(m, check) for p, check in CLAIMS.items() if (m := re.search(p, sentence))]
        assert len(matches) == 1, f"{len(matches)} claims match: {sentence}"
        ((match, check),) = matches
        pairs = zip(re.findall(NUMBER, sentence), check(facts, match, heading), strict=True)
        for shown, expected in (pair for pair in pairs if pair[1] is not None):
            checked += 1
            if not agrees(shown, expected):
                wrong.append(f"{shown} should be {expected}: {sentence}")
    assert wrong == []
    assert_the_ranking_follows(facts, result.tables["ranking"])
    assert_the_tables_to_act_on_follow(facts, result._repr_html_())
    assert checked > 35
