"""The saved model, and prediction."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from regx.config import load_config
from regx.engine.pool import Pool
from regx.errors import RegxError, did_you_mean
from regx.model.ahead import Future
from regx.model.explanation import DIRECTIONS
from regx.model.known_units import Scorers
from regx.model.labels import label_columns
from regx.model.offsets import check_offset_units
from regx.model.prediction import Prediction
from regx.model.schema import SavedModel
from regx.model.scoring import Scorer
from regx.phrases import listing
from regx.recipe.columns import ReadAs
from regx.recipe.new_table import NewTable, read_new_table
from regx.result import Finding
from regx.table.formats.memory import table_in_memory
from regx.table.formats.opening import open_table
from regx.table.names import Names
from regx.table.table import READING_KEYS, ReadOptions, Table


def start_prediction(
    model: SavedModel,
    table: Any,
    pool: Pool,
    options: Mapping[str, Any],
    *,
    explain: bool = False,
    reasons: str | None = None,
    times: Iterable[Any] = (),
    given: Any = None,
    ahead: int | None = None,
) -> Prediction:
    """Check a new table against the model, and return what scores it a part at a time.

    `table` is a path or columns in memory, and `options` are the keys that say how to read it.
    With `ahead`, there is none, and the rows are that many further times for each unit.
    """
    if table is not None and ahead is not None:
        raise RegxError(
            "predict takes a table or --ahead, and was given both.",
            "leave out --ahead to score the table's rows, whatever their dates.",
        )
    if table is None and ahead is None:
        raise RegxError("predict needs a table of rows to score, or --ahead N to forecast.")
    if not isinstance(times, Iterable) or isinstance(times, str):
        raise RegxError("the times must be a list.")
    if reasons not in (None, *DIRECTIONS):
        raise RegxError(f'the reasons are raising or lowering, and not "{reasons}".')
    times = list(times)
    keys = reading_keys(options)
    future = None if ahead is None else Future.of(model, ahead)
    if future:
        table = future.table()
        keys = {"detect_totals": False}

    def scorer_of(saved: SavedModel) -> tuple[Scorer, list[Finding]]:
        target = saved.as_target.at_times(times, given)
        new, findings = _read_table(saved, table, keys, pool)
        check_offset_units(saved, new)
        scorer = Scorer(saved, target, new, explain=explain or bool(reasons), reasons=reasons)
        return scorer, [*findings, *new.findings]

    usual, findings = scorer_of(model)
    if future:
        # How the rows were read is of no interest, since regx wrote them.
        findings = list(future.findings())
    elif lacking := [name for name in model.ids if name not in usual.new.columns]:
        message = f"The table has no {listing(lacking)} to label its rows with."
        findings.append(Finding("no_identifier", lacking, message, None, "note"))
    known = None
    if units := model.known_units:
        try:
            known, further = scorer_of(units.model)
        except RegxError as error:
            is_there = Names(usual.new.table.names, "the table").matches(units.column)
            reason = error.message if is_there else "the table has no such column."
            message = f"Every row is predicted as of a new {units.column}: {reason}"
            further = [Finding("no_known_units", [units.column], message)]
        findings += [finding for finding in further if finding not in findings]
    return Prediction(Scorers(usual, known), pool, findings, future)


def _read_table(
    model: SavedModel, source: Any, keys: Mapping[str, Any], pool: Pool
) -> tuple[NewTable, list[Finding]]:
    """Read the table with its target or, if that cannot be done, without it and with a finding."""
    offsets: dict[str, ReadAs] = {
        column.name: "duration" if column.duration else "number"
        for column in model.offsets.values()
    }
    read = partial(
        read_new_table,
        model.recipe,
        partial(open_source, source),
        pool,
        keys=keys,
        required=offsets,
        labels=label_columns(model),
    )
    if model.target not in model.as_target.columns_for_errors:
        return read(), []
    with_target = {model.target: model.as_target.read_as}
    if model.weights:
        # Weights that cannot be read leave the errors unweighted, which the outcome says.
        with suppress(RegxError):
            return read(optional={model.weights: "number", **with_target}), []
    try:
        return read(optional=with_target), []
    except RegxError as error:
        message = f"The errors could not be measured: {error.message}"
    # Words in the target's column are no reason not to predict it. Any other fault is met again.
    return read(), [Finding("unreadable_target", [model.target], message)]


def open_source(source: Any, options: ReadOptions) -> Table:
    """Open a file, a data frame, a mapping of columns, or one row as a mapping of single values."""
    if isinstance(source, str | Path):
        return open_table(Path(source).absolute(), options)
    if isinstance(source, Mapping) and all(map(_is_single_value, source.values())):
        source = {name: [cell] for name, cell in source.items()}
    return table_in_memory("the table", source, options)


def _is_single_value(cell: Any) -> bool:
    return isinstance(cell, str) or not hasattr(cell, "__len__")


def reading_keys(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the reading keys that are set, converted and checked as a config's are."""
    for key in options:
        if key not in READING_KEYS:
            hint = did_you_mean(key, READING_KEYS) or f"it takes {', '.join(READING_KEYS)}."
            raise RegxError(f'there is no option "{key}".', hint)
    if not options:
        return {}
    settings = [(f"data.{key}", value) for key, value in options.items()]
    data = load_config({"data": {"path": "table", "target": "target"}}, settings).data
    return {key: getattr(data, key) for key, value in options.items() if value is not None}
