"""The steps that derive further columns from those of a table, by their names in model.json."""

from typing import Any

from regx.recipe.steps.calendar import Calendar
from regx.recipe.steps.length import Length
from regx.recipe.steps.step import Step

# A new kind of step is a subclass of `Step` in a file beside this one, and an entry here.
_KINDS: list[type[Step]] = [Calendar, Length]
STEP_KINDS = {step.kind: step for step in _KINDS}


def save_step(step: Step) -> dict[str, Any]:
    return {"kind": step.kind} | step.model_dump(mode="json")


def load_step(entry: dict[str, Any]) -> Step:
    """Read an entry of model.json. A damaged one raises LookupError, TypeError or ValueError."""
    fields = dict(entry)
    return STEP_KINDS[fields.pop("kind")].model_validate(fields)
