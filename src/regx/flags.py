"""The flags that set config keys, as one table from which each command's signature is built."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

# What the user gave for each flag, by the flag's name; None for an absent flag.
FlagValues = Mapping[str, Any]


class Flag(NamedTuple):
    """A flag of the command line. It sets the config's `key`, or else the command reads it."""

    spelling: str
    key: str | None
    kind: Any
    metavar: str | None
    help: str

    @property
    def name(self) -> str:
        """The flag as a Python name: `l1_ratio` for `--l1-ratio`."""
        return self.spelling.split("/")[0].lstrip("-").replace("-", "_")


SET = Flag(
    "--set", None, list[str], "KEY=VALUE", "Set any config key, such as cv.rule=1se. Repeatable."
)
DATA = Flag(
    "--data", "data.path", str, "FILE", "A local table to use in place of the config's data."
)
JOBS = Flag("--jobs", None, int, "N", "Threads; all cores by default. Results do not depend on it.")
JSON = Flag("--json", None, bool, None, "Print the summary as JSON, and nothing else.")
SCHEDULER = Flag("--scheduler", None, str, "ADDRESS", "Run on the Dask cluster at this address.")
EXPLAIN = Flag("--explain", None, bool, None, "Add the terms that move each prediction most.")
TIMES = Flag("--times", None, list[str], "T", "Add the chance of surviving to these times: a,b.")
TABLE = (
    Flag("--target", "data.target", str, "COLUMN", "The column to predict."),
    Flag(
        "--family",
        "data.family",
        str,
        "NAME",
        "gaussian, binomial, multinomial, poisson, gamma, tweedie or cox; told by default.",
    ),
    Flag("--event", "data.event", str, "COLUMN", "For a time: 1 if it ended in the event, or 0."),
    Flag("--exposure", "data.exposure", str, "COLUMN", "The time or size behind a count or cost."),
    Flag("--drop", "data.drop", list[str], "COLUMN", "Leave a column out. Repeatable, or a,b."),
    Flag(
        "--categorical",
        "data.categorical",
        list[str],
        "COLUMN",
        "Treat numbers as codes. Repeatable, or a,b.",
    ),
    Flag(
        "--numeric",
        "data.numeric",
        list[str],
        "COLUMN",
        "Keep a column as a number feature. Repeatable, or a,b.",
    ),
    Flag("--weights", "data.weights", str, "COLUMN", "The column of row weights."),
    Flag("--group", "cv.group", str, "COLUMN", "Keep rows with the same value together."),
    Flag("--time", "cv.time", str, "COLUMN", "Validate forward along this column."),
)
EXPERIMENT = (
    *TABLE,
    Flag(
        "--model",
        None,
        list[str],
        "NAME",
        "A model to fit, such as lasso; a name that is not one lists them all. Repeatable.",
    ),
    Flag("--l1-ratio", None, list[float], "R", "An elastic net mix, from 0 to 1. Repeatable."),
    Flag("--folds", "cv.folds", str, "N|loo", "The number of folds, or loo."),
    Flag("--seed", "cv.seed", int, "N", "The seed of the folds and of any resamples."),
    Flag(
        "--strict-pipeline/--no-strict-pipeline",
        "cv.strict_pipeline",
        bool,
        None,
        "Learn preparation inside each fold (the default), or leak it.",
    ),
    SET,
    DATA,
    Flag("--out", None, Path, "DIR", "Where to write; outputs/NAME by default."),
    JSON,
    JOBS,
    SCHEDULER,
)
# The flags that only one experiment takes.
BY_COMMAND = {
    "paths": (
        Flag("--sweep", "paths.sweep_alpha", float, "ALPHA", "Also sweep l1_ratio at this alpha."),
        Flag(
            "--test-scores",
            "paths.test_scores",
            bool,
            None,
            "Score the held-out rows at every alpha, which spends them.",
        ),
        Flag(
            "--geometry",
            "paths.geometry",
            tuple[str, str],
            "A B",
            "Draw two features' loss contours on the penalties.",
        ),
    ),
    "cv": (
        Flag(
            "--cross-check",
            "cv.cross_check",
            bool,
            None,
            "Refit with scikit-learn, and show the difference.",
        ),
        Flag("--refit", "cv.refit", bool, None, "Save a model that is refitted on all rows."),
    ),
    "duplicates": (
        Flag(
            "--inject",
            "duplicates.inject",
            str,
            "COLUMN",
            "Add a copy of a column, and compare before and after.",
        ),
        Flag(
            "--noise",
            "duplicates.noise",
            float,
            "SD",
            "Noise for that copy, in deviations of the column.",
        ),
    ),
}
ALL = (*EXPERIMENT, *(flag for flags in BY_COMMAND.values() for flag in flags))
