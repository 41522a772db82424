"""Checking a document against the schema, and saying what is wrong in a user's terms."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from regx.config.fields import Invalid
from regx.config.origins import Origins
from regx.config.schema import Config
from regx.errors import RegxError, did_you_mean
from regx.phrases import shortened

_NEEDS = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "string": "text",
    "path": "a path",
    "tuple": "a list",
    "dict": "keys with values",
    "model": "keys with values",
}
_RELATIONS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def validate(document: Mapping[str, Any], origins: Origins) -> Config:
    """Return the config that a document describes, or raise its first error with file and line."""
    try:
        config = Config.model_validate(document)
    except ValidationError as failure:
        error = failure.errors()[0]
        problem = _problem(error)
        path = tuple(part for part in (*error["loc"], *problem.at) if part != "[key]")
        raise RegxError(f"{origins.nearest(path)}: {problem.message}", problem.hint) from None
    config._origins = origins
    return config


def _problem(error: Mapping[str, Any]) -> Invalid:
    """Reword one of pydantic's errors for the person who wrote the config."""
    kind = error["type"]
    written = error["input"]
    context = error.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, Invalid):
        return cause
    if kind == "missing":
        return Invalid("this key is required.", "add it.")
    if kind == "too_short":
        return Invalid("the list is empty.", "give a value, or leave the key out for the default.")
    if kind == "too_long":
        return Invalid(f"the list has over {context['max_length']:,} values.", "shorten it.")
    if kind == "literal_error":
        choices = re.findall(r"'(.*?)'", context["expected"])
        hint = did_you_mean(written, choices) if isinstance(written, str) else None
        listing = ", ".join(choice if choice[0].isalnum() else f'"{choice}"' for choice in choices)
        return Invalid(f"expected one of {listing}, but got {_shown(written)}.", hint)
    for relation, words in _RELATIONS.items():
        if relation in context:
            return Invalid(f"must be {words} {context[relation]:,.10g}, but got {_shown(written)}.")
    need = _NEEDS.get(kind.split("_")[0])
    if need is None:
        return Invalid(f"{error['msg']}, but got {_shown(written)}.")
    return Invalid(f"expected {need}, but got {_shown(written)}.", _hint(need, written))


def _hint(need: str, written: Any) -> str | None:
    """Return advice for the usual ways of writing the wrong kind of value."""
    if need == "text" and not isinstance(written, str):
        return "give one name; put it in quotes if it holds any of [ ] { } : ? or a comma."
    if need == "keys with values":
        return "write key: value, with a space after the colon."
    if "number" in need and isinstance(written, str) and re.search("[,%]", written):
        return "write numbers like 0.25 or 1000, and a list like [0.1, 1]."
    return None


def _shown(written: Any) -> str:
    """Return a value as an error quotes it: short, and with any invisible character written out."""
    if isinstance(written, list | tuple | dict):
        return "keys with values" if isinstance(written, dict) else "a list"
    visible = (letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(written))
    return f'"{shortened("".join(visible))}"'
