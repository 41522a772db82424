"""Each command that a report suggests runs, and its finding goes."""

import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regx

from support import family_columns, write_csv

ROWS = 240
QUICK = "--set stability.pairs=2 --set stability.shuffles=0 --set duplicates.resamples=2"
LASSO = "--model lasso"


def tables():
    """Yield tables, each with the flags to run it with and the kinds of finding that it gives."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, ROWS))
    y = a + b + noise
    number = np.arange(ROWS)
    plain = {"a": a, "b": b, "y": y}
    days = (np.datetime64("2020-01-01") + number).astype(str)
    shop = rng.integers(0, 24, ROWS)
    of_shop = 3 * rng.normal(size=24)[shop]
    yield (
        {
            "No": number + 1,
            "id": [f"r{k}" for k in rng.permutation(ROWS)],
            "a": np.where(number % 20 == 0, -999, a),
            "far, away": np.where(number == 7, 500.5, b),
            "junk": noise,
            "store_code": rng.integers(1, 5, ROWS),
            "town": rng.choice(["North", "north", "South"], ROWS),
            "y": np.exp(y),
        },
        f"{LASSO} --drop junk",
        "counter identifier placeholder looks_like_codes merged_spellings skewed_target",
    )
    yield plain | {"day": days}, LASSO, "time_order refit"
    yield plain | {"day": rng.permutation(days)}, LASSO, "date"
    yield plain | {"day": days, "team": shop}, f"{LASSO} --group team", "time_mixed"
    yield plain | {"patient": [f"p{k}" for k in shop]}, LASSO, "likely_group"
    yield plain | {"make": [f"m{k}" for k in shop], "y": y + of_shop}, LASSO, "unseen_levels"
    yield {name: np.tile(cells[:120], 2) for name, cells in plain.items()}, LASSO, "repeated_rows"
    yield plain | {"part": y - a}, f"{LASSO} --set data.allow_exact_fit=true", "exact_fit"
    yield (
        plain | {"y": np.exp(y / 2)},
        f"{LASSO} --set data.transform=log --no-strict-pipeline",
        "log_correction leaky_pipeline",
    )
    yield (
        plain,
        "--set 'models={lasso: {alphas: [0.5, 0.7]}}' --set paths.test_scores=true",
        "ols_is_better grid_edge test_rows_spent",
    )
    yield plain | {"y": np.where(y > 1, "yes", "no")}, LASSO, "family"
    yield family_columns("poisson", ROWS), f"{LASSO} --exposure years", "family"
    yield (
        plain | {"team": shop, "train": number % 5 > 0},
        f"{LASSO} --group team --set holdout.train_column=train",
        "holdout_overlap",
    )
    last = plain | {"y": 1 * (y > 0), "train": (y <= 0) | (number > 40)}
    yield last, f"{LASSO} --set holdout.train_column=train", "one_class_held_out"


def findings(cli, words):
    outcome = cli(*words, "--json")
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)["findings"]


def identity(finding):
    return finding["kind"], finding["columns"], finding["treatment"]


pytestmark = pytest.mark.usefixtures("empty_pictures")


@pytest.mark.parametrize(
    ("columns", "flags", "kinds"),
    list(tables()),
    ids=lambda argument: argument if isinstance(argument, str) and "--" not in argument else "",
)
def test_each_command_on_the_page_makes_its_finding_go(cli, columns, flags, kinds):
    write_csv("my table.csv", **columns)
    words = ["report", "my table.csv", "--target", "y", *shlex.split(f"{flags} {QUICK}")]
    fixable = [finding for finding in findings(cli, words) if finding["fix"]]
    assert {finding["kind"] for finding in fixable} >= set(kinds.split())
    page = html.unescape(Path("outputs/my table/report.html").read_text())
    for finding in fixable:
        command = re.search(
            f"{re.escape(finding['message'])}</p>\\s*<p>.*?<code>(.*?)</code>", page
        )[1]
        program, *again = shlex.split(command)
        assert program == "regx"
        assert identity(finding) not in map(identity, findings(cli, again)), command


def test_in_python_a_suggestion_is_a_call_that_makes_its_finding_go():
    columns = next(tables())[0]
    frame = pd.DataFrame(columns)
    result = regx.run("cv", frame, {"data.target": "y", "data.drop": ["junk"], "models": ["lasso"]})
    printed_calls = re.findall(r"regx\.run\(.*", str(result))
    for finding in result.summary["findings"]:
        if not finding["fix"]:
            continue
        call = result.rerun(finding["fix"])
        assert printed_calls.count(call) == 1
        again = eval(call, {"regx": regx, "frame": frame})
        assert finding["message"] not in [later["message"] for later in again.summary["findings"]]
        assert "junk" not in again.summary["selected"]["coefficients"]
