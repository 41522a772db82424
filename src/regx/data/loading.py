"""From a config to a `Dataset`: open the table, type its columns, and survey its rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regx.config import Config, with_settings
from regx.data.dataset import Dataset
from regx.data.formats.kept import keeping
from regx.data.reading import Offsets, Reading, level_codes
from regx.data.roles import Roles, numbered_dates
from regx.data.scanner import Scanner
from regx.data.source import Source, open_source
from regx.data.survey import Request, Survey
from regx.data.table import Column, Table
from regx.data.target import declared_kind, read_target
from regx.engine.arrays import Vector
from regx.engine.families.cox import Cox
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Loader, Rows
from regx.engine.terms.term import Variable
from regx.errors import RegxError
from regx.phrases import count
from regx.targets import kind_of_cells
from regx.targets.target import Target

# A tall table with more cells than this is read again for each pass, not held.
STREAM_CELLS = 1 << 24
# An identifier repeats if it has fewer different values than this share of its rows.
REPEATING_SHARE = 0.98

LevelsByColumn = dict[str, tuple[str | None, ...]]


@contextmanager
def load_dataset(config: Config, pool: Pool, frame: Any = None) -> Iterator[Dataset]:
    """The table as the config describes it, before the data check has treated it."""
    source = open_source(config.data, frame)
    # Only the workers of a cluster can see a file; any other table is already here.
    pool = pool if source.table.files else pool.local()
    with nullcontext(source.table) if pool.cluster else keeping(source.table) as table:
        yield _assemble(config, source._replace(table=table), Scanner(table, pool), None)


def with_treatment(dataset: Dataset, settings: Mapping[str, Any]) -> Dataset:
    """The same table under a changed config. Only what the change affects is read again."""
    config = with_settings(dataset.config, settings)
    return _assemble(config, dataset.source, dataset.scanner, dataset.survey)


def _assemble(config: Config, source: Source, scanner: Scanner, survey: Survey | None) -> Dataset:
    table, pool = source.table, scanner.pool
    kind = declared_kind(config)
    declared = Roles.declared(config, table, source.target)
    columns, roles, kind = _typed_columns(config, scanner, declared, kind)
    by_role = {role: columns[name] for role, name in declared.special.items()}
    features = _features(table, columns, roles, by_role["target"].name)
    target = read_target(kind, config, table, by_role)
    reading, levels = _reading(config, features, target, by_role)
    large = scanner.rows * len(features) > STREAM_CELLS or pool.cluster is not None
    streamed = large and scanner.rows > 2 * len(features) and bool(table.files)
    if reading.duration is not None:
        Cox.check_size(scanner.rows * len(features))
        streamed = False
    compared = [
        j for j, c in enumerate((*features, reading.target)) if c.name not in declared.batch
    ]
    request = Request(
        reading,
        _key_columns(columns, roles, declared),
        tuple(compared) if config.cv.group_copies else None,
        hold_rows=not streamed,
    )
    if survey is None or not survey.request.covers(request):
        survey = Survey.take(table, scanner.part_rows, request, pool)
        _check_usable(survey, reading)
    variables, rows = _variables(reading, levels, survey), _rows(source, reading, survey, pool)
    return Dataset(
        config, source, scanner, declared, columns, roles, target, reading, variables, rows, survey
    )


def _typed_columns(
    config: Config, scanner: Scanner, declared: Roles, kind: type[Target] | None
) -> tuple[dict[str, Column], dict[str, str], type[Target]]:
    """What each column holds, each one's role, and the kind of target, if none is given."""
    table = scanner.table
    time = declared.special.get("time")
    target = declared.special["target"]
    columns = scanner.columns(declared.wanted(table, kind.read_as if kind else "auto"))
    if kind is None:
        kind = kind_of_cells(columns[target])
        if kind.read_as == "number":
            columns |= scanner.columns({target: "number"})
    if time is not None and columns[time].kind == "text":
        columns |= scanner.columns({time: "number" if columns[time].zero_padded else "date"})
    for name in declared.placeholders.keys() & columns.keys():
        values, special = declared.placeholders[name], name in declared.special_values
        columns[name] = replace(columns[name], placeholders=values, special=special)
    roles = {
        name: declared.of(columns[name], table, scanner.rows) if name in columns else "dropped"
        for name in table.names
    }
    numbers = [n for n, role in roles.items() if role == "number" and n not in declared.numeric]
    roles |= dict.fromkeys(numbered_dates(table, [columns[n] for n in numbers]), "date")
    return columns, roles, kind


def _features(
    table: Table, columns: dict[str, Column], roles: dict[str, str], target: str
) -> tuple[Column, ...]:
    features = tuple(columns[n] for n, role in roles.items() if role in ("number", "category"))
    if not features:
        raise RegxError(
            f"{table.origin.name} has no column left to predict {target} from.",
            "dates, identifiers and empty columns are set aside; see data.ids and data.drop.",
        )
    return features


def _reading(
    config: Config, features: tuple[Column, ...], target: Target, by_role: dict[str, Column]
) -> tuple[Reading, LevelsByColumn]:
    """How a part of the table becomes a block of numbers, and each category's levels there."""
    coded = {
        column.name: level_codes(column, config.features.max_levels, config.data.merge_spellings)
        for column in features
        if column.kind == "text"
    }
    reading = Reading(
        features,
        by_role["target"],
        by_role.get("weights"),
        target.transform,
        {name: codes for name, (_, codes) in coded.items()},
        target.classes,
        Offsets(by_role.get("offset"), by_role.get("exposure")),
        by_role.get("duration"),
        config.data.target_range,
    )
    return reading, {name: levels for name, (levels, _) in coded.items()}


def _variables(reading: Reading, levels: LevelsByColumn, survey: Survey) -> tuple[Variable, ...]:
    sample, lowest = survey.sample()[1].x, survey.ends.values[0]
    gaps = np.sum([piece.gaps for piece in survey.pieces], axis=0)
    variables = []
    for j, column in enumerate(reading.features):
        filler = _typical(sample[:, j], lowest[j]) if gaps[j] else None
        special = column.placeholders if gaps[j] and column.special else ()
        variables.append(Variable(column.name, levels.get(column.name), filler, special))
    return tuple(variables)


def _key_columns(
    columns: dict[str, Column], roles: dict[str, str], declared: Roles
) -> tuple[Column, ...]:
    """The columns that split the rows, and those that are no features but might come to."""
    special = declared.special.items()
    splitting = {
        declared.time_within,
        *(n for role, n in special if role in ("group", "time", "fold", "train")),
        *(n for role, n in special if role == "target" and columns[n].kind == "text"),
    }
    return tuple(
        columns[name]
        for name, role in roles.items()
        if name in splitting
        or role in ("date", "text")
        or (role == "id" and _repeats(columns[name]))
    )


def _repeats(identifier: Column) -> bool:
    """Whether enough of its rows share a value for it to label units."""
    return identifier.kind != "empty" and identifier.distinct_share < REPEATING_SHARE


def _rows(source: Source, reading: Reading, survey: Survey, pool: Pool) -> Rows:
    def held() -> Iterator[Loader]:
        blocks = (piece.block for piece in survey.pieces if piece.block and piece.size)
        return (partial(reading.transformed, block) for block in blocks)

    def streamed() -> Iterator[Loader]:
        parts = zip(source.table.parts(), survey.pieces, strict=False)
        return (partial(reading.load, part, piece.size) for part, piece in parts if piece.size)

    sizes = tuple(piece.size for piece in survey.pieces if piece.size)
    if reading.duration is not None:
        # Each row is compared with all that outlast it, so they are one block.
        whole = partial(Block, *Block.joined([load() for load in held()]))
        return Rows(lambda: [whole], (sum(sizes),), pool.local())
    if survey.request.hold_rows:
        return Rows(held, sizes, pool.local())
    return Rows(streamed, sizes, pool)


def _typical(sample: Vector, lowest: float) -> float:
    seen = np.sort(sample[~np.isnan(sample)])
    return float(seen[(len(seen) - 1) // 2] if len(seen) else lowest if lowest < np.inf else 0.0)


def _check_usable(survey: Survey, reading: Reading) -> None:
    target, where = reading.target.name, survey.where
    if survey.count == 0 and reading.weights and any(p.no_weight for p in survey.pieces):
        first = survey.pieces[0].origin.name
        raise RegxError(
            f'{first}, column "{reading.weights.name}": the weight is zero on every row.',
            "give the rows that should count a weight above zero.",
        )
    if survey.count < 2:
        raise RegxError(f'only {count(survey.count, "row")} can be used: "{target}" needs values.')
    ends, rows = survey.ends
    if ends[0, -1] == ends[1, -1] and not (reading.duration and ends[0, -1]):
        raise RegxError(f'"{target}" is the same in every row, so there is nothing to predict.')
    names = [*(column.name for column in reading.features), target]
    sizes = np.where(np.isfinite(ends), np.abs(ends), 0.0)
    largest = sizes.max(axis=0)
    for j in np.flatnonzero((largest > 1e140) | ((largest > 0) & (largest < 1e-140))):
        side = int(sizes[:, j].argmax())
        raise RegxError(
            f'{where(int(rows[side, j]))}, column "{names[j]}": its largest value, '
            f"{ends[side, j]:g}, cannot be squared in double precision.",
            "correct the cell, or give the column in other units.",
        )
