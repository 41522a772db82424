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
from scipy.special import logit

from page_facts import Facts, tenths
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


@claim(r"predictions add up to")
def total(facts, *_):
    return [100 * facts.predicted.sum() / facts.y.sum()]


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


@claim(r"^The likeliest 20% of the rows hold")
def gains(facts, *_):
    likeliest = facts.predicted.nlargest(len(facts.y) // 5).index
    return 20, 100 * facts.y[likeliest].sum() / facts.y.sum()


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


@claim(r"event-free at ([\d.]+):|^At y ([\d.]+), ")
def survival(facts, match, _):
    lowest, _, highest = (100 * share for share, _ in facts.survival(float(match[1] or match[2])))
    return (lowest, highest, None) if match[1] else (None, lowest, highest)


@claim(r"^The predicted curves stay within")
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
    return [Near(100 * max(gaps), 1.0)]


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


@claim(
    r"^(?:An extra (?P<step>\S+) in )?(?P<column>\w+)"
    r"(?: (?:at|=) (?P<end>\S+), against (?P<start>the average row|\S+),)? goes with .*?"
    r"(?:odds of (?P<outcome>\w+) rather)?(?: than \w+| y = yes| y.*| ended) \(95% interval"
)
def effect(facts, match, _):
    column = match["column"]
    start = match["start"]
    end = match["end"]
    if match["step"]:
        change = facts.at(column, float(match["step"])) - facts.at(column, 0.0)
    elif column == "town":
        change = facts.at(column, end) - facts.at(column, start)
    elif start == "the average row":
        average = np.mean([facts.at(column, at) for at in facts.typical_values(column)], axis=0)
        change = facts.at(column, float(end)) - average
    else:
        change = facts.at(column, float(end)) - facts.at(column, float(start))
    slopes, covariance = facts.unpenalised(match["outcome"])
    estimate = change @ slopes
    margin = 1.96 * np.sqrt(change @ covariance @ change)
    stated = _on_the_fitted_scale(facts, match.string.partition("goes with ")[2])
    if facts.curved:
        # Its curves are learned, where these have the true form. So its intervals are wider.
        assert stated[1] < estimate < stated[2] and stated[2] - stated[1] > margin, match.string
        figures = [None] * 3
    else:
        ends = [estimate - margin, estimate + margin]
        if estimate + margin < 0 and "times" not in match.string:
            ends.reverse()
        figures = [_as_shown(facts, value, 0.02 * margin) for value in (estimate, *ends)]
        assert np.sign(stated[0]) == np.sign(estimate)
    compared = len(re.findall(NUMBER, match.string.partition("goes with")[0]))
    if compared == 2:
        quartiles = facts.table[column].quantile([0.75, 0.25])
        return *(Near(at, 0.02) for at in quartiles), figures[0], 95, *figures[1:]
    return *[None] * compared, figures[0], 95, *figures[1:]


def _on_the_fitted_scale(facts, words):
    """Read the estimate and the ends from `5% lower y (95% interval 8% lower to 2% higher)`."""
    estimate, _, *ends = (float(text.replace(",", "")) for text in re.findall(NUMBER, words))
    if "times" in words:
        return np.log([estimate, *ends])
    ways = [1 if way == "higher" else -1 for way in re.findall("higher|lower", words)]
    values = np.array([estimate, *ends]) * ways
    values = values if facts.family == "gaussian" else np.log1p(values / 100)
    return values[0], *sorted(values[1:])


def _as_shown(facts, value, slack):
    """Return an effect on the fitted scale as the page shows it, without its sign."""
    if facts.family == "gaussian":
        return Near(abs(value), slack)
    if facts.family in ("binomial", "multinomial", "cox"):
        return Near(np.exp(value), slack * np.exp(value))
    return Near(100 * abs(np.expm1(value)), 100 * slack * np.exp(value))


@claim(r"^The saved model puts this at \N{MULTIPLICATION SIGN}")
def saved_models_odds_ratio(facts, match, heading):
    sentences = facts.sentences
    _, stated = sentences[sentences.index((heading, match.string)) - 1]
    column, end = re.match(r"(\w+) at (\S+), against the average row,", stated).groups()

    def log_odds(value):
        return logit(facts.chances(facts.table.assign(**{column: value}), "")).mean()

    average = np.mean([log_odds(value) for value in facts.typical_values(column)])
    return [np.exp(log_odds(float(end)) - average)]


@claim(r"^On a typical \S+, that is \S+ (more|less)")
def on_a_typical_value(facts, match, heading):
    (sentence,) = {s for h, s in facts.sentences if h == heading and " goes with " in s}
    estimate = _on_the_fitted_scale(facts, sentence.partition("goes with ")[2])[0]
    change = facts.typical * np.expm1(estimate)
    assert (change > 0) == (match[1] == "more")
    # The percentage that it is worked out from here has been rounded to two digits.
    return facts.typical, Near(abs(change), 0.05 * abs(change))


@claim(
    r"^On the rows with (\w+) at (\w+), the model's average chance(?: of (\w+))? .* it at (\w+),"
)
def chance_at_a_level(facts, match, _):
    column, level, outcome, reference = match.groups()
    rows = facts.table[facts.table[column] == level]
    return [
        100 * facts.chances(rows.assign(**{column: at}), outcome).mean()
        for at in (level, reference)
    ]


@claim(
    r"^Over all the rows, .* chance(?: of (\w+))? is \S+ with (\w+) (.*), and \S+ with it (.*)\.$"
)
def chance_at_a_value(facts, match, _):
    outcome, column, *settings = match.groups()
    for setting in settings:
        values = facts.table[column]
        numbers = list(map(float, re.findall(NUMBER, setting)))
        if numbers:
            values = values + numbers[0] if "more" in setting else numbers[0]
        # The value itself is shown to three digits.
        yield Near(100 * facts.chances(facts.table.assign(**{column: values}), outcome).mean(), 0.2)
        yield from [None] * len(numbers)


@claim(r"^(\w+) moves a typical row most, by .*; next is (\w+),")
def movement(facts, match, _):
    for column in match.groups():
        outcomes = ["silver", "tin"] if facts.family == "multinomial" else [""]
        size = max(facts.movement(column, outcome) for outcome in outcomes)
        # Gaps count for 1% of the rows, and learned curves differ from the true ones.
        yield Near(size, (0.2 if facts.curved else 0.02) * size)


@claim(r"^Of the variation in its fit")
def orders(facts, *_):
    # The columns are independent, so the terms' own variances estimate the same shares.
    for order in range(1, max(map(len, facts.term_values)) + 1):
        added = facts.variance_from(order) - facts.variance_from(order + 1)
        yield Near(100 * added / facts.variance_from(1), 3)


@claim(r"^Of \d+ terms of several columns")
def terms_drawn(facts, *_):
    drawn = {heading for heading, text in facts.sentences if text.startswith("Each colour is")}
    return sum(len(names) > 1 for names in facts.term_values), len(drawn)


@claim(r"^Of the points drawn, it matters most where (.*): there it (\w+)")
def weightiest_point(facts, match, heading):
    places = dict(re.findall(r"(\w+) is ([^\s,]+)", match[1]))
    value, knots = facts.table_at(heading, places)
    assert (value > 0) == (match[2] == "raises")
    shown = value if facts.family == "gaussian" else 100 * np.expm1(value)
    shown = np.exp(value) if facts.family in ("binomial", "multinomial", "cox") else shown
    return *(knots[name] for name in places if name in knots), shown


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
    r"^Shaded: 95% interval|with its 95% interval|^Pictures of|^\d+ notes?$|^The simplest wins"
    r"|l1_ratio|random halves|false finds|must reach the line|^Each half|^A stable group must"
    r"|the luckiest group|^Curves.* cut the straight lines'|^A change over time is detectable"
    r"|^A black box"
)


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
        if len(matches) != 1:
            wrong.append(f"{len(matches)} claims match: {sentence}")
            continue
        ((match, check),) = matches
        pairs = zip(re.findall(NUMBER, sentence), check(facts, match, heading), strict=True)
        for shown, expected in (pair for pair in pairs if pair[1] is not None):
            checked += 1
            if not agrees(shown, expected):
                wrong.append(f"{shown} should be {expected}: {sentence}")
    assert wrong == []
    assert checked > 35
