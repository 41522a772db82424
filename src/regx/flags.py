"""The flags that set config keys, as one table from which each command's signature is built."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

# What the user gave for each flag, by the flag's name; None for an absent flag.
FlagValues = Mapping[str, Any]


class Flag(NamedTuple):
    """A flag of the command line. It sets the config's `key`, or else the command reads it."""

    # As the help shows it: `--folds N|loo`. A switch has no value after its spelling.
    usage: str
    key: str | None
    help: str
    kind: Any = str

    @property
    def spelling(self) -> str:
        return self.usage.split()[0]

    @property
    def name(self) -> str:
        """The flag as a Python name: `l1_ratio` for `--l1-ratio`."""
        return self.spelling.split("/")[0].lstrip("-").replace("-", "_")


def _column_list(key: str, purpose: str) -> Flag:
    """The flag for a key of the `data` section that lists columns."""
    return Flag(f"--{key} COLUMN", f"data.{key}", f"{purpose} Repeatable, or a,b.", list[str])


SET = Flag(
    "--set KEY=VALUE", None, "Set any config key, such as cv.rule=1se. Repeatable.", list[str]
)
DATA = Flag("--data FILE", "data.path", "A local table to use in place of the config's data.")
JOBS = Flag("--jobs N", None, "Threads; all cores by default. Results do not depend on it.", int)
JSON = Flag("--json", None, "Print the summary as JSON, and nothing else.", bool)
SCHEDULER = Flag("--scheduler ADDRESS", None, "Run on the Dask cluster at this address.")
EXPLAIN = Flag("--explain", None, "Add the terms that move each prediction most.", bool)
TIMES = Flag("--times T", None, "Add the chance of surviving to these times: a,b.", list[str])
GIVEN = Flag("--given T", None, "With --times: for a row that has lasted to this time.")
AHEAD = Flag("--ahead N", None, "With no table: forecast the next N times for each unit.", int)
TEMPLATE = Flag(
    "--template", None, "With --ahead: write those rows, with blanks for you to fill in.", bool
)
REASONS = Flag(
    "--reasons raising|lowering", None, "Explain by only the terms that move it that way."
)
OUT = Flag("--out DIR", None, "Where to write; outputs/NAME by default.", Path)
EVALUATE = (
    Flag("--against MODEL|COLUMN", None, "Compare with a second model.json, or with a column."),
    Flag("--group COLUMN", None, "Rows with one value are not independent; training's by default."),
    Flag("--time COLUMN", None, "Rows near in this are not independent; training's by default."),
    Flag("--by COLUMN", None, "Also show the errors by its levels. Repeatable.", list[str]),
)
DIALECT = Flag("--dialect NAME", None, "For SQL: sqlite (the default), duckdb or postgres.")
SQL_TABLE = Flag("--table NAME", None, "For SQL: the table to score; input by default.")
TABLE = (
    Flag("--target COLUMN", "data.target", "The column to predict."),
    Flag(
        "--family NAME",
        "data.family",
        "gaussian, binomial, multinomial, poisson, gamma, tweedie or cox; told by default.",
    ),
    Flag("--link NAME", "data.link", "For a number: identity, log or logit; tried by default."),
    Flag("--event COLUMN", "data.event", "For a time: 1 if it ended in the event, or 0."),
    Flag("--entry COLUMN", "data.entry", "For a time: the time from which the row was at risk."),
    Flag("--strata COLUMN", "data.strata", "For a time: give each level its own baseline hazard."),
    Flag("--exposure COLUMN", "data.exposure", "The time or size behind a count or cost."),
    Flag("--trials COLUMN", "data.trials", "For successes: the number of trials they are out of."),
    Flag(
        "--quantile Q",
        "data.quantile",
        "Predict a quantile, such as 0.9; 0.5 is the median.",
        float,
    ),
    _column_list("drop", "Leave a column out."),
    _column_list("categorical", "Treat numbers as codes."),
    _column_list("numeric", "Keep a column as a number feature."),
    _column_list("text", "Use a column of free text as words."),
    Flag("--weights COLUMN", "data.weights", "The column of row weights."),
    Flag("--group COLUMN", "cv.group", "Keep rows with the same value together."),
    Flag("--time COLUMN", "cv.time", "Validate forward along this column."),
    Flag(
        "--increasing COLUMN",
        None,
        "The prediction never falls as it rises. Repeatable.",
        list[str],
    ),
    Flag(
        "--decreasing COLUMN",
        None,
        "The prediction never rises as it rises. Repeatable.",
        list[str],
    ),
    Flag("--max-columns N", "features.max_columns", "The most columns the model may use.", int),
)
EXPERIMENT = (
    *TABLE,
    Flag(
        "--model NAME",
        None,
        "A model to fit, such as lasso; a name that is not one lists them all. Repeatable.",
        list[str],
    ),
    Flag("--l1-ratio R", None, "An elastic net mix, from 0 to 1. Repeatable.", list[float]),
    Flag("--folds N|loo", "cv.folds", "The number of folds, or loo."),
    Flag("--seed N", "cv.seed", "The seed of the folds and of any resamples.", int),
    Flag(
        "--strict-pipeline/--no-strict-pipeline",
        "cv.strict_pipeline",
        "Learn preparation inside each fold (the default), or leak it.",
        bool,
    ),
    SET,
    DATA,
    OUT,
    JSON,
    JOBS,
    SCHEDULER,
)
# The flags that only one experiment takes.
BY_COMMAND = {
    "paths": (
        Flag("--sweep ALPHA", "paths.sweep_alpha", "Also sweep l1_ratio at this alpha.", float),
        Flag(
            "--test-scores",
            "paths.test_scores",
            "Score the held-out rows at every alpha, which spends them.",
            bool,
        ),
        Flag(
            "--geometry A B",
            "paths.geometry",
            "Draw two features' loss contours on the penalties.",
            tuple[str, str],
        ),
    ),
    "cv": (
        Flag(
            "--cross-check",
            "cv.cross_check",
            "Refit with scikit-learn, and show the difference.",
            bool,
        ),
        Flag("--refit", "cv.refit", "Save a model that is refitted on all rows.", bool),
    ),
    "duplicates": (
        Flag(
            "--inject COLUMN",
            "duplicates.inject",
            "Add a copy of a column, and compare before and after.",
        ),
        Flag(
            "--noise SD",
            "duplicates.noise",
            "Noise for that copy, in deviations of the column.",
            float,
        ),
    ),
}
ALL = (*EXPERIMENT, *(flag for flags in BY_COMMAND.values() for flag in flags))
