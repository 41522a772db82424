"""A table's rows that have both a target and a prediction, held in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from regx.data.reading import check_entries, shares, target_values
from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.inference.influence import Clusters
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.errors import RegxError
from regx.experiments.cv.row_errors import RowErrors
from regx.model import open_source
from regx.model.errors import impossible_targets
from regx.model.offsets import with_offsets
from regx.model.schema import SavedModel
from regx.phrases import count, shortened
from regx.recipe.columns import ReadAs
from regx.recipe.new_table import EncodedRows, NewTable, read_new_table
from regx.recipe.saved import SavedRecipe
from regx.result import Finding, ResultTable, stack
from regx.table.names import Names
from regx.table.table import Text
from regx.targets.target import Target


@dataclass(frozen=True)
class Roles:
    """The columns that an evaluation reads, beside those that the model names."""

    group: str | None = None
    time: str | None = None
    # A column of other predictions, and those whose levels the errors are shown by.
    against: str | None = None
    by: tuple[str, ...] = ()


@dataclass(frozen=True)
class Labelled:
    # As it is scored: a number is on its own scale.
    target: Target
    lines: Index
    block: Block
    clusters: Clusters
    # The columns of the roles that the table has, and the model's weights if it has those.
    roles: Roles
    weights: str | None
    cells: ResultTable

    def take(self, is_kept: Mask) -> "Labelled":
        rows = np.flatnonzero(is_kept)
        return replace(
            self,
            lines=self.lines[rows],
            block=self.block.take(rows),
            clusters=self.clusters.take(rows),
            cells={name: column[rows] for name, column in self.cells.items()},
        )

    def of(self, scored: ResultTable) -> ResultTable:
        """Return these rows of a table that has a row for each `line` of the source."""
        places = np.searchsorted(scored["line"], self.lines)
        rows = {name: column[places] for name, column in scored.items()}
        if self.block.trials is not None and "probability" in rows:
            # Successes are scored as shares.
            rows |= {name: rows[name] / self.block.trials for name in ("prediction", "low", "high")}
        return rows

    def predicted(self, predictors: Matrix) -> Predicted:
        family = self.target.family
        precision = family.distribution.precision(self.block)
        rows = Predicted.of(self.block, np.zeros(len(predictors), int), predictors, precision)
        return family.row_by_row(rows, [self.target.saved_baseline])

    def errors(self, predictors: Matrix) -> RowErrors:
        # No rows are expected, so that none is left out of the sample.
        errors = RowErrors(0, self.target.family, self.target.scale())
        errors.add(self.predicted(predictors))
        return errors


def read_labelled(
    model: SavedModel,
    scored: NewTable,
    source: Any,
    keys: Mapping[str, Any],
    roles: Roles,
    pool: Pool,
) -> tuple[Labelled, list[Finding]]:
    """Read the rows that have a target, from the table that was `scored`. Raises if it has none."""
    target = model.as_target.on_own_scale()
    roles, weights, findings = _roles_in_table(model, scored, roles)
    written = model.forecast.written if model.forecast else None
    is_written = written is not None and roles.time == written.column
    wanted: dict[str, ReadAs] = dict.fromkeys(filter(None, [*roles.by, roles.group]), "text")
    wanted |= {roles.time: "auto"} if roles.time else {}
    wanted |= written.columns if written and is_written else {}
    if roles.against:
        wanted[roles.against] = "code" if target.family.outputs > 1 else "auto"
    wanted |= {column.name: "number" for column in model.offsets.values()}
    wanted |= {column.name: "duration" for column in model.offsets.values() if column.duration}
    wanted |= {weights: "number"} if weights else {}
    wanted |= target.outcome_cells
    strata = tuple(column for column in model.columns if column.name == target.strata)
    wanted |= {column.name: column.read_as for column in strata}
    recipe = SavedRecipe(strata, (), model.reading, model.placeholders)
    new = read_new_table(recipe, partial(open_source, source), pool, keys=keys, required=wanted)

    def columns_of(rows: EncodedRows) -> tuple[ResultTable, Block, Array]:
        cells = {name: _as_array(values) for name, values in rows.cells.items()}
        duration = cells[target.duration] if target.duration else None
        block = with_offsets(model, rows)[0]
        block = block._replace(weights=cells[weights] if weights else None, duration=duration)
        if target.entry and duration is not None:
            entry = np.nan_to_num(cells[target.entry], nan=np.inf)
            check_entries(entry, duration, new.table.origin, rows.lines, target.entry)
            block = block._replace(entry=entry)
        if block.trials is None:
            block = block._replace(y=_outcomes(target, rows, new))
        else:
            y = shares(cells[target.name], block.trials, new.table.origin, rows.lines, target.name)
            block = block._replace(y=y, weights=block.weights_or_ones * np.fmax(block.trials, 0))
        if written and is_written:
            cells[written.column] = written.seconds(rows.cells)
        return cells, block, rows.lines

    parts = (columns_of(new.encode(part)) for part in new.table.parts())
    tables, blocks, lines = zip(*parts, strict=True)
    cells = stack(tables)
    if roles.time and cells[roles.time].dtype == object:
        raise RegxError(f'"{roles.time}" holds no dates or numbers, so it cannot be the time.')
    groups = _with_own_group_for_blanks(cells[roles.group]) if roles.group else None
    clusters = Clusters(groups, cells[roles.time] if roles.time else None)
    block = Block.joined(list(blocks))
    labelled = Labelled(target, np.concatenate(lines), block, clusters, roles, weights, cells)
    return labelled.take(_is_usable(labelled, new)), findings


def _roles_in_table(
    model: SavedModel, scored: NewTable, asked: Roles
) -> tuple[Roles, str | None, list[Finding]]:
    """Return the roles and the weights, with the model's own where the table has their columns."""
    names = Names(scored.table.names, "the table")
    where = scored.table.origin.name
    for name in model.as_target.outcome_cells:
        if not names.matches(name):
            raise RegxError(
                f'{where} has no column "{name}", and evaluate needs the outcome of each row.',
                "to score rows whose outcome is not known, use regx predict.",
            )
    for name in filter(None, (asked.group, asked.time, asked.against, *asked.by)):
        names.find(name, where)
    findings = []

    def if_present(name: str | None, consequence: str) -> str | None:
        if name is None or names.matches(name):
            return name
        message = f"The table has no {name}, which training had, so {consequence}."
        findings.append(Finding("no_column", [name], message))
        return None

    independent = "the intervals take the rows to be independent, and may be too narrow"
    group = asked.group or if_present(model.group, independent)
    trained_time = model.forecast.columns[0] if model.forecast else None
    time = asked.time or if_present(trained_time, independent)
    weights = if_present(model.weights, "the rows count alike")
    return replace(asked, group=group, time=time), weights, findings


def _as_array(values: Vector | Text) -> Array:
    if isinstance(values, Text):
        return np.array([*values.levels, ""], dtype=object)[values.codes]
    return values


def _outcomes(target: Target, rows: EncodedRows, new: NewTable) -> Vector:
    """Return each row's `y`, or NaN if it has none. Raises at one that the target cannot have."""
    cells = rows.cells[target.name]
    y = target_values(cells, target.outcome_classes)
    is_impossible = impossible_targets(target, cells, y)
    if is_impossible.any():
        row = int(is_impossible.argmax())
        raise RegxError(
            f'{new.table.origin.at(int(rows.lines[row]))}, column "{target.name}": '
            f'"{shortened(str(_as_array(cells)[row]))}" is not {target.possible_values}.',
            "write the outcomes as in training.",
        )
    return y


def _is_usable(labelled: Labelled, new: NewTable) -> Mask:
    """Mark the rows that have a target and some weight. Raises at a weight or time below zero."""
    block = labelled.block
    is_usable = ~np.isnan(block.y)
    if block.duration is not None:
        is_usable &= ~np.isnan(block.duration)
    for name, values in (
        (labelled.weights, block.weights),
        (labelled.target.duration, block.duration),
    ):
        lines = labelled.lines[:0] if values is None else labelled.lines[is_usable & ~(values >= 0)]
        if len(lines):
            where = f'{new.table.origin.at(int(lines[0]))}, column "{name}"'
            raise RegxError(f"{where}: this must be zero or more, on {count(len(lines), 'row')}.")
    return np.asarray(is_usable & (block.weights_or_ones > 0))


def _with_own_group_for_blanks(labels: Array) -> Index:
    codes = np.unique(labels, return_inverse=True)[1]
    is_blank = labels == "" if labels.dtype == object else np.isnan(labels)
    return np.where(is_blank, len(labels) + np.arange(len(labels)), codes)
