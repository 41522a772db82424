"""Checking a config's `expect:` block against what its experiments give."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, cast

from regx.api import Model, Result, load_model
from regx.config import Config, Expected
from regx.engine.pool import Pool
from regx.errors import RegxError, did_you_mean
from regx.phrases import listing
from regx.result import Comparison, records
from regx.runner import run_all
from regx.table.table import READING_KEYS

_SELECTION = re.compile(r"(\w+)\[(.*)\]\.(\w+)", re.DOTALL)
_CONDITION = re.compile(r"\s*(\w+)\s*(!?=)\s*(.*?)\s*", re.DOTALL)


def verify(config: Config, pool: Pool) -> list[Comparison]:
    """Run each experiment that the config expects something of, and compare every expectation."""
    commands = [command for command, expectations in config.expect.items() if expectations]
    if not commands:
        hint = "add a block such as: expect: {cv: {selected.model: lasso}}"
        raise RegxError("there is nothing under expect: to verify.", hint)
    results = _results(commands, config, pool)
    checks = []
    for command in commands:
        result = results[command]
        for key, expected in config.expect[command].items():
            try:
                actual = _look_up(result, key)
            except RegxError as error:
                place = config.where(f"expect.{command}.{key}")
                raise RegxError(f"{place}: {error.message}", error.hint) from None
            if isinstance(actual, dict):
                actual = list(actual.values())
            checks.append(_compare(f"{command}.{key}", expected, actual))
    return checks


def _results(commands: Sequence[str], config: Config, pool: Pool) -> dict[str, Result]:
    """Run the commands. An evaluation is of the model that it names, or else of the one from cv."""
    settings = config.evaluate
    experiments = [command for command in commands if command != "evaluate"]
    evaluates = "evaluate" in commands
    if evaluates and settings.model is None:
        if settings.table is None:
            raise RegxError(
                "expect.evaluate needs rows that the model was not trained on.",
                "set evaluate.table to such rows, or evaluate.model to a model of other rows.",
            )
        experiments = list(dict.fromkeys([*experiments, "cv"]))
    ran = run_all(experiments, config, pool) if experiments else []
    results = dict(zip(experiments, ran, strict=True))
    if evaluates:
        model = load_model(settings.model) if settings.model else cast(Model, results["cv"].model)
        keys = config.data.model_dump(include=set(READING_KEYS), exclude_defaults=True)
        table = settings.table or config.data.path
        results["evaluate"] = model.evaluate(table, against=settings.against, **keys)
        for finding in results["evaluate"].outcome.findings:
            if finding.kind == "training_rows":
                raise RegxError(finding.message, "name such rows as evaluate.table.")
    return results


def _look_up(result: Result, key: str) -> Any:
    """The value at a dotted path into the summary, or at `table[column=value, ...].column`."""
    if (selection := _SELECTION.fullmatch(key)) is None:
        return _at_path(result.summary, key)
    name, conditions, column = selection.groups()
    rows = records(_entry(result.tables, name, "table"))
    for condition in re.split(r",(?=\s*\w+\s*!?=)", conditions) if conditions else []:
        rows = _filter(rows, condition)
    if not rows:
        raise RegxError(f"no row of {name} matches.")
    if column == "count":
        return len(rows)
    values = [_entry(row, column, "column") for row in rows]
    return values[0] if len(values) == 1 else values


def _at_path(node: Any, path: str) -> Any:
    """Look up a dotted path in nested dicts and lists. A list takes an index, or `count`."""
    if isinstance(node, list):
        node = {str(k): node[k] for k in range(-len(node), len(node))} | {"count": len(node)}
    if not isinstance(node, dict):
        raise RegxError(f'there is a single value where "{path}" should be.')
    if path in node:
        return node[path]
    # A feature's name may have dots of its own.
    heads = (path[: dot.start()] for dot in re.finditer(r"\.", path))
    head = next((head for head in heads if head in node), path.partition(".")[0])
    return _at_path(_entry(node, head, "key"), path[len(head) + 1 :])


def _filter(rows: list[dict[str, Any]], condition: str) -> list[dict[str, Any]]:
    """The rows that meet `column=value` or `column!=value`."""
    if (parsed := _CONDITION.fullmatch(condition)) is None:
        raise RegxError(f'"{condition}" is not column=value or column!=value.')
    column, operator, text = parsed.groups()
    values = [_entry(row, column, "column") for row in rows]
    # `alpha=1` means 1 if the grid has it, and only otherwise whatever rounds to 1.
    matches = [
        _matches(text, value, 1e-9 * abs(value) if isinstance(value, float) else 0)
        for value in values
    ]
    if not any(matches) and operator == "=":
        matches = [_matches(text, value, tolerance=None) for value in values]
    return [row for row, same in zip(rows, matches, strict=True) if same == (operator == "=")]


def _entry(entries: dict[str, Any], name: str, noun: str) -> Any:
    """Return `entries[name]`, or raise an error that the result has no such `noun`."""
    if name not in entries:
        hint = did_you_mean(name, entries) or f"there is {listing(list(entries), 15)}."
        raise RegxError(f'the result has no {noun} "{name}".', hint)
    return entries[name]


def _compare(key: str, expected: Expected, actual: Any) -> Comparison:
    got = actual if isinstance(actual, list) else [actual]
    if expected.value is None:
        return _compare_with_limits(key, expected, got)
    wanted = [expected.value] if isinstance(expected.value, str) else list(expected.value)
    pairs = zip(wanted, got, strict=False)
    passed = len(wanted) == len(got) and all(_matches(*pair, expected.tolerance) for pair in pairs)
    within = "" if expected.tolerance is None else f" ± {expected.tolerance:g}"
    return Comparison(
        key, ", ".join(wanted) + within, _shown(got, max([6, *map(len, wanted)])), passed
    )


def _compare_with_limits(key: str, expected: Expected, got: list[Any]) -> Comparison:
    low = -math.inf if expected.min is None else expected.min
    high = math.inf if expected.max is None else expected.max
    passed = bool(got) and all(
        type(value) in (int, float) and low <= value <= high for value in got
    )
    limits = {"at least": expected.min, "at most": expected.max}
    words = [f"{side} {limit:g}" for side, limit in limits.items() if limit is not None]
    return Comparison(key, " and ".join(words), _shown(got, 6), passed)


def _shown(values: list[Any], digits: int) -> str:
    return ", ".join(f"{v:.{digits}g}" if isinstance(v, float) else _as_yaml(v) for v in values)


def _matches(text: str, value: Any, tolerance: float | None) -> bool:
    """Whether an actual value agrees with the expected value that was written as `text`.

    Without a tolerance, a number must round to the digits written. A bare 0 must be exact.
    """
    if isinstance(value, bool) or not isinstance(value, int | float):
        return (text if isinstance(value, str) else text.lower()) == _as_yaml(value)
    try:
        wanted = Decimal(text)
        exponent = wanted.as_tuple().exponent
        if not isinstance(exponent, int):
            return False
        half_unit = Decimal(0) if text == "0" else Decimal(5).scaleb(exponent - 1)
        allowed = half_unit if tolerance is None else Decimal(repr(tolerance))
        return abs(Decimal(repr(value)) - wanted) <= allowed
    except ArithmeticError:
        return False


def _as_yaml(value: Any) -> str:
    """The value as YAML writes it."""
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)
