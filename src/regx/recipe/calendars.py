"""Which features are derived from dates, so that their values can be written as dates."""

from collections.abc import Iterable

from regx.recipe.steps.calendar import Calendar
from regx.recipe.steps.step import Step


def calendars_of(steps: Iterable[Step]) -> dict[str, str]:
    """Return what each feature tells of its date, by name: "level", "year", or a cycle's name."""
    return {
        variable.name: variable.name.rpartition("(")[2].removesuffix(")")
        for step in steps
        if isinstance(step, Calendar)
        for variable in step.variables
        if variable.cycle or not step.counted_from
    }
