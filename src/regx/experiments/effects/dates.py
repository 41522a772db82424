"""The effects of a date's columns, in the calendar's words."""

from typing import NamedTuple

from regx.engine.inference.contrasts import Contrast
from regx.phrases import DAYS_IN_YEAR, calendar_value

# The steps for which a date's slope may be given, in years, by what each is set against.
STEPS = {
    "a year earlier": 1.0,
    "a month earlier": 1 / 12,
    "a week earlier": 7 / DAYS_IN_YEAR,
    "a day earlier": 1 / DAYS_IN_YEAR,
}
# Dates that are this many years apart are named by their years alone.
YEARS_APART = 4


class DatedWords(NamedTuple):
    """What a contrast compares, if it is of a number that is derived from a date."""

    level: str = ""
    reference: str = ""


def dated_words(contrast: Contrast, calendar: str) -> DatedWords:
    """Return the words for a contrast. `calendar` is what its first column tells of a date."""
    start, end = contrast.ends
    if not calendar or contrast.kind in ("level", "gap"):
        return DatedWords()
    if contrast.kind != "slope":
        if calendar == "year" and end - start >= YEARS_APART:
            return DatedWords(str(int(end)), str(int(start)))
        return DatedWords(calendar_value(end, calendar), calendar_value(start, calendar))
    if calendar not in ("level", "year"):
        return DatedWords(reference="an hour earlier" if calendar == "hour" else "a day earlier")
    # The quartiles span half of the rows' time, and a step should fit well within the whole.
    fitting = (words for words, years in STEPS.items() if years <= 1.5 * (end - start))
    return DatedWords(reference=next(fitting, "a day earlier"))


def step_of(reference: str, calendar: str) -> float:
    """Return the change in a column for which its effect against this reference is given."""
    return STEPS.get(reference, 1.0) if calendar in ("level", "year") else 1.0
