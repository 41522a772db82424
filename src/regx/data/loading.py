"""From a config to a `Dataset`: open the table, type its columns, and survey its rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regx.config import Config, with_settings
from regx.data.dataset import Dataset
from regx.data.reading import Reading
from regx.data.roles import Roles
from regx.data.source import Source, open_source
from regx.data.survey import Request, Survey
from regx.data.target import read_target, stratum_codes, target_settings
from regx.data.written_times import as_date, as_governing_time
from regx.engine import plan
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Loader, Rows
from regx.engine.sets import first_of_joined
from regx.engine.terms.term import Variable
from regx.errors import RegxError
from regx.phrases import count
from regx.recipe.steps.step import Step, TrainingTable, Values, derived_columns, take_rows
from regx.recipe.steps.written_time import WrittenTime
from regx.recipe.text.documents import Documents, as_written
from regx.recipe.training import Recipe, learn_steps
from regx.table.formats.kept import keeping
from regx.table.names import Names
from regx.table.scanner import Scanner
from regx.table.table import Column, Table
from regx.targets import declared_kind, kind_of_cells
from regx.targets.target import Target
from regx.targets.transforms import TRANSFORMS

# An identifier repeats if it has fewer different values than this share of its rows.
REPEATING_SHARE = 0.98
# Fewer groups than this are places or batches, and no people.
MANY_AUTHORS = 50
# The roles of the columns that a step may derive features from.
_SOURCE_ROLES = ("number", "category", "varied", "text")
# Beyond these sizes, a number's square overflows or underflows with little room to spare.
_LARGEST_SIZE = 1e140
_SMALLEST_SIZE = 1e-140


@contextmanager
def load_dataset(config: Config, pool: Pool, frame: Any = None) -> Iterator[Dataset]:
    """Give the table as the config describes it, before the data check has treated it."""
    source = open_source(config.data, frame)
    # Only the workers of a cluster can see a file; any other table is already here.
    pool = pool if source.table.files else pool.local()
    with nullcontext(source.table) if pool.cluster else keeping(source.table) as table:
        yield _assemble(config, source._replace(table=table), Scanner(table, pool))


def with_treatment(dataset: Dataset, settings: Mapping[str, Any]) -> Dataset:
    """Return the same table under a changed config. Only what that affects is read again."""
    config = with_settings(dataset.config, settings)
    steps = dataset.reading.recipe.steps
    return _assemble(config, dataset.source, dataset.scanner, dataset, steps)


def with_derived_columns(dataset: Dataset) -> Dataset:
    """Return the data set with the further features that the recipe's steps derive.

    Steps learn from the training rows, so this comes after the data check has settled the split.
    """
    table = dataset.source.table
    reading = dataset.reading.without_features()
    sources = {
        name: dataset.columns[name] for role in _SOURCE_ROLES for name in dataset.named(role)
    }

    def training_values(names: Sequence[str]) -> Iterator[Values]:
        by_part = np.split(dataset.validation.train_labels() == 0, dataset.survey.starts[1:-1])
        for part, is_training in zip(table.parts(), by_part, strict=True):
            values = reading.read(part, [dataset.columns[name] for name in names]).extra
            yield {name: take_rows(cells, is_training) for name, cells in values.items()}

    times = dataset.written_times.values()
    training = TrainingTable(
        sources, training_values, times, dataset.written_time, dataset.documents
    )
    steps = learn_steps(training, table.names)
    derived = Names([*table.names, *derived_columns(steps)], "the model")
    derived.find_all(dataset.declared.dropped_derived, dataset.config.where("data.drop"))
    if steps:
        dataset = _assemble(dataset.config, dataset.source, dataset.scanner, dataset, steps)
    if dataset.documents and not dataset.variables:
        raise RegxError(
            "the words need some other column beside them, and the text's length is the only one.",
            "do not drop it: the model leaves it out by itself if it does not help.",
        )
    if not dataset.variables:
        raise _no_column_left(table, dataset.target.name)
    return replace(dataset, texts=_text_variables(dataset)) if dataset.documents else dataset


def _text_variables(dataset: Dataset) -> tuple[Variable, ...]:
    """Return the texts as variables, with the vocabularies of the sample's training rows.

    Rows count as having one author if their texts are nearly equal, or they are of one group.
    """
    rows = dataset.survey.sample().numbers
    rows = rows[dataset.validation.train_labels()[rows] == 0]
    authors = dataset.near_equal_texts[rows]
    groups = dataset.validation.splitter.kept_together
    if groups is not None and len(np.unique(groups[rows])) >= MANY_AUTHORS:
        authors = first_of_joined([authors, groups[rows]])
    outputs = dataset.target.family.outputs
    return tuple(
        text.variable(name, text.rows_at(dataset.lines[rows]), authors, outputs)
        for name, text in dataset.documents.items()
    )


def _no_column_left(table: Table, target: str) -> RegxError:
    return RegxError(
        f"{table.origin.name} has no column left to predict {target} from.",
        "identifiers and empty columns are set aside, and so are dates and text if a "
        "straight-line model is listed; see data.ids and data.drop.",
    )


def _assemble(
    config: Config,
    source: Source,
    scanner: Scanner,
    earlier: Dataset | None = None,
    steps: Sequence[Step] = (),
) -> Dataset:
    """Make the data set. What was read for an `earlier` one is kept, if it serves this config."""
    table = source.table
    pool = scanner.pool
    kind = declared_kind(target_settings(config), TRANSFORMS[config.data.transform])
    declared = Roles.declared(config, table, source.target)
    columns, kind = _typed_columns(scanner, declared, kind)
    roles, times = _roles_and_times(scanner, declared, columns)
    if not config.uses_dates:
        times = {}
    columns |= {name: as_written(columns[name]) for name in roles if roles[name] == "text"}
    by_role = {role: columns[name] for role, name in declared.special.items()}
    features = [columns[name] for name, role in roles.items() if role in ("number", "category")]
    texts = [columns[name] for name, role in roles.items() if role == "text"]
    if not features and not times and not texts:
        raise _no_column_left(table, by_role["target"].name)
    target = read_target(kind, config, table, by_role)
    derived = Names(derived_columns(steps), "the model")
    dropped = [name for entry in declared.dropped_derived for name in derived.matches(entry)]
    recipe = Recipe.learn(
        features, config.features.max_levels, merge_spellings=config.data.merge_spellings
    ).with_steps(steps, columns, dropped)
    # Like derived columns, texts join the features once the data check is over.
    recipe = replace(recipe, texts=tuple(texts) if steps else ())
    reading = Reading(
        recipe,
        by_role["target"],
        by_role.get("weights"),
        target.transform,
        target.classes,
        {role: by_role[role] for role in ("offset", "exposure", "trials") if role in by_role},
        by_role.get("duration"),
        config.data.target_range,
        by_role.get("entry"),
        by_role.get("strata"),
        stratum_codes(config, by_role),
    )
    streamed = plan.streams_table(
        scanner.rows,
        len(recipe.features),
        target.family,
        has_files=bool(table.files),
        on_cluster=pool.cluster is not None,
    )
    request = Request(
        reading,
        _key_columns(columns, roles, declared),
        _compared_columns(reading, declared) if config.cv.group_copies else None,
        hold_rows=not streamed,
        times=tuple(times.values()),
        compared_times=_compared_times(times, declared) if config.cv.group_copies else (),
    )
    survey = earlier.survey if earlier else None
    if survey is None or not survey.request.covers(request):
        survey = Survey.take(table, scanner.part_rows, request, pool)
        _check_usable(survey, reading, target)
    time = declared.special["time"] if declared.time_is_feature else None
    gaps = np.sum([piece.gaps for piece in survey.pieces], axis=0)
    return Dataset(
        config=config,
        source=source,
        scanner=scanner,
        declared=declared,
        columns=columns | derived_columns(steps),
        roles=roles,
        written_times=times,
        target=target,
        reading=reading,
        variables=recipe.variables(survey.sample().block.x, survey.ends.lowest, gaps, time),
        rows=_rows(table, reading, target, survey, pool),
        survey=survey,
        documents={column.name: _documents(table, column, earlier) for column in texts},
        texts=earlier.texts if earlier else (),
    )


def _documents(table: Table, column: Column, earlier: Dataset | None) -> Documents:
    if earlier and column.name in earlier.documents:
        return earlier.documents[column.name]
    return Documents.read(table, column)


def _typed_columns(
    scanner: Scanner, declared: Roles, kind: type[Target] | None
) -> tuple[dict[str, Column], type[Target]]:
    """Return what each column holds, and the kind of target: by its cells, if none is given."""
    time = declared.special.get("time")
    target = declared.special["target"]
    columns = scanner.columns(declared.wanted(scanner.table, kind.read_as if kind else "auto"))
    if kind is None:
        kind = kind_of_cells(columns[target])
    else:
        kind = kind.for_cells(columns[target], lambda: scanner.columns({target: "auto"})[target])
    if kind.read_as == "number":
        columns |= scanner.columns({target: "number"})
    if time is not None and columns[time].kind == "text":
        columns |= scanner.columns({time: "number" if columns[time].zero_padded else "date"})
    for name in declared.placeholders.keys() & columns.keys():
        columns[name] = replace(
            columns[name],
            placeholders=declared.placeholders[name],
            special=name in declared.special_values,
        )
    return columns, kind


def _roles_and_times(
    scanner: Scanner, declared: Roles, columns: dict[str, Column]
) -> tuple[dict[str, str], dict[str, WrittenTime]]:
    """Return the role of every column of the table, in its order, and the dates among them."""
    table = scanner.table
    roles = {
        name: declared.of(columns[name], table, scanner.rows) if name in columns else "dropped"
        for name in table.names
    }
    times = {}
    for name, role in roles.items():
        may_be_date = role == "date" or (role == "number" and name not in declared.numbers)
        if may_be_date and (time := as_date(scanner, columns[name])):
            times[name] = time
    roles |= dict.fromkeys(times, "date")
    if declared.time_is_feature:
        name = declared.special["time"]
        if time := governing_time(scanner, declared, columns, roles, name):
            times = {name: time} | times
            roles |= dict.fromkeys(time.columns, "time")
    return roles, times


def governing_time(
    scanner: Scanner, declared: Roles, columns: dict[str, Column], roles: dict[str, str], name: str
) -> WrittenTime | None:
    """Describe the date that a column would give if it governed. Typed columns stay as they are."""
    if columns[name].kind != "date" and declared.is_typed(name):
        return None
    free = [
        columns[other]
        for other, role in roles.items()
        if role in ("number", "category") and other not in (name, *declared.mentioned)
        if not declared.is_typed(other)
    ]
    return as_governing_time(scanner, columns[name], free)


def _compared_columns(reading: Reading, declared: Roles) -> tuple[int, ...]:
    """Return the indices, in [features, target], of the columns on which copies must agree."""
    texts = (column.name for column in reading.recipe.texts)
    ignored = {*declared.batch, *derived_columns(reading.recipe.steps), *texts}
    columns = (*reading.features, reading.target)
    return tuple(j for j, column in enumerate(columns) if column.name not in ignored)


def _compared_times(times: dict[str, WrittenTime], declared: Roles) -> tuple[str, ...]:
    """Name the dates on which copies must agree."""
    return tuple(name for name in times if times[name].columns.keys().isdisjoint(declared.batch))


def _key_columns(
    columns: dict[str, Column], roles: dict[str, str], declared: Roles
) -> tuple[Column, ...]:
    """Return the columns to keep as codes: those that split the rows, or might after a check."""
    splitting = {declared.special.get(role) for role in ("group", "time", "fold", "train")}
    splitting.add(declared.time_within)
    target = declared.special["target"]
    if columns[target].kind == "text":
        splitting.add(target)
    return tuple(
        replace(columns[name], in_utc=columns[name].kind in ("date", "text"))
        for name, role in roles.items()
        if name in splitting
        or role in ("date", "time", "varied")
        or (role == "id" and _repeats(columns[name]))
    )


def _repeats(identifier: Column) -> bool:
    """Whether an ID column repeats enough to label groups of rows, such as patients."""
    return identifier.kind != "empty" and identifier.distinct_share < REPEATING_SHARE


def _rows(table: Table, reading: Reading, target: Target, survey: Survey, pool: Pool) -> Rows:
    """Return the usable rows: the blocks that the survey holds, or else the table's parts."""

    def held() -> Iterator[Loader]:
        blocks = (piece.block for piece in survey.pieces if piece.block and piece.size)
        return (partial(reading.transformed, block) for block in blocks)

    def streamed() -> Iterator[Loader]:
        parts = zip(table.parts(), survey.pieces, strict=False)
        return (partial(reading.load, part, piece.size) for part, piece in parts if piece.size)

    sizes = tuple(piece.size for piece in survey.pieces if piece.size)
    if plan.holds_one_block(target.family):
        whole = partial(Block, *Block.joined([load() for load in held()]))
        return Rows(lambda: [whole], (sum(sizes),), pool.local())
    if survey.request.hold_rows:
        return Rows(held, sizes, pool.local())
    return Rows(streamed, sizes, pool)


def _check_usable(survey: Survey, reading: Reading, target: Target) -> None:
    """Raise if rows are too few, the target is constant, or a column is too extreme to square."""
    name = target.name
    if survey.count == 0 and reading.weights and any(piece.no_weight for piece in survey.pieces):
        first = survey.pieces[0].origin.name
        raise RegxError(
            f'{first}, column "{reading.weights.name}": the weight is zero on every row.',
            "give the rows that should count a weight above zero.",
        )
    if survey.count < 2:
        raise RegxError(f'only {count(survey.count, "row")} can be used: "{name}" needs values.')
    ends, rows = survey.ends
    if target.has_nothing_to_predict(*ends[:, -1]):
        raise RegxError(f'"{name}" is the same in every row, so there is nothing to predict.')
    sizes = np.where(np.isfinite(ends), np.abs(ends), 0.0)
    largest = sizes.max(axis=0)
    cannot_be_squared = (largest > _LARGEST_SIZE) | ((largest > 0) & (largest < _SMALLEST_SIZE))
    if cannot_be_squared.any():
        j = cannot_be_squared.argmax()
        side = sizes[:, j].argmax()
        column = (*reading.features, reading.target)[j]
        raise RegxError(
            f'{survey.where(int(rows[side, j]))}, column "{column.name}": its largest value, '
            f"{ends[side, j]:g}, cannot be squared in double precision.",
            "correct the cell, or give the column in other units.",
        )
