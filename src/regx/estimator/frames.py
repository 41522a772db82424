"""An estimator's X. A data frame goes through the recipe, as a table does; numbers need none."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from regx.caching import cached_property
from regx.data.evidence import order
from regx.engine.arrays import Index, Matrix
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.compressed import compressed
from regx.engine.terms.basis import Basis
from regx.engine.terms.preparation import Preparation
from regx.engine.terms.term import Variable
from regx.errors import RegxError
from regx.model.predictors import Predictors, save_predictors, saved_texts
from regx.recipe.new_table import read_new_table
from regx.recipe.saved import SavedRecipe
from regx.recipe.steps.step import TrainingTable, Values
from regx.recipe.steps.written_time import WrittenTime
from regx.recipe.text.detection import is_free_text
from regx.recipe.text.documents import Documents, as_written
from regx.recipe.training import Recipe, learn_steps
from regx.recipe.training_format import TrainingFormat
from regx.table import name_hints
from regx.table.columns.decoding import decode
from regx.table.columns.scanning import scan
from regx.table.formats.memory import table_in_memory
from regx.table.table import Column, ReadOptions, Table, Want


def is_plain(X: Any) -> bool:
    """Whether X needs no recipe: it is an array, or a frame of numbers with none missing."""
    if hasattr(X, "iloc") and hasattr(X, "columns"):  # pandas
        return all(dtype.kind in "biuf" for dtype in X.dtypes) and not X.isna().any(axis=None)
    if hasattr(X, "get_columns"):  # polars
        numbers = all(dtype.is_numeric() or str(dtype) == "Boolean" for dtype in X.dtypes)
        return numbers and not np.isnan(X.to_numpy().astype(np.float64, copy=False)).any()
    return True


@dataclass(frozen=True)
class Training:
    """The X of a fit, as the engine takes it."""

    x: Matrix
    # The labels of X's columns.
    labels: list[Any]
    basis: Basis
    # Each variable's lowest and highest value. An array is spared the pass that finds them.
    ends: Matrix | None = None
    # How the variables were made from X's columns, unless they are those columns.
    recipe: Recipe | None = None
    reading: TrainingFormat | None = None
    # The columns of free text, which follow the basis's variables in `x`.
    texts: tuple[Variable, ...] = ()

    def with_words_as_features(self) -> "Training":
        """Return the rows for a straight-line model, whose basis has the texts too."""
        if not self.texts:
            return self
        basis = Basis([*self.basis.variables, *self.texts], rows=len(self.x))
        return replace(self, basis=basis, texts=())

    def variables_from(self, position: int) -> list[int]:
        """Return the variables that are made from one of X's columns, but for a date's cycles."""
        if self.recipe is None or not self.recipe.steps:
            return [position]
        name = str(self.labels[position])
        names = {name, *self.recipe.features_from(name)}
        variables = enumerate(self.basis.variables)
        return [j for j, variable in variables if variable.name in names and not variable.cycle]


def read_plain(X: Any, x: Any) -> Training:
    """Describe an X that `is_plain`, given its values `x` as an array or as sparse rows."""
    is_frame = hasattr(X, "columns")
    labels = list(X.columns) if is_frame else [f"x{j}" for j in range(x.shape[1])]
    variables = [Variable(str(label)) for label in labels]
    if not issparse(x):
        return Training(x, labels, Basis(variables), _ends(x) if is_frame else None)
    if not x.has_canonical_format:
        # Entries that are listed twice add up, and the user's own matrix is left alone.
        x = x.copy()
        x.sum_duplicates()
    return Training(compressed(x), labels, Basis(variables, compressed=True))


def read_frame(X: Any, text: Collection[int] | None) -> Training:
    """Learn the recipe of a frame with text or gaps, and encode its rows.

    `text` has the positions of the columns of free text, or is None to tell them by their values.
    """
    labels = list(X.columns)
    options = ReadOptions(detect_totals=False, keep_blank_rows=True)
    table = _as_table(X, [str(label) for label in labels], options)
    wanted: dict[str, Want] = {
        name: "code" if name in table.declared_categories else "auto" for name in table.names
    }
    listed = [table.names[j] for j in text or ()]
    wanted |= dict.fromkeys(listed, "text")
    try:
        columns = scan(table, wanted).columns
    except RegxError as error:
        raise _with_hint_for_frames(error) from None
    if text is None:
        listed = [name for name in columns if is_free_text(table, columns[name])]
    texts = {name: as_written(columns[name]) for name in listed}
    recipe = _learn_recipe(table, columns | texts, texts)
    parts = (decode(part, list(recipe.sources.values())) for part in table.parts())
    x = np.vstack([recipe.encode(part.values, part.lines) for part in parts])
    ends = _ends(x)
    variables = recipe.variables(x, ends[0], np.count_nonzero(np.isnan(x), axis=0))
    reading = TrainingFormat.learn(table, columns.values())
    of_texts = tuple(_text_variable(table, column) for column in recipe.texts)
    return Training(x, labels, Basis(variables, rows=len(x)), ends, recipe, reading, of_texts)


def _text_variable(table: Table, column: Column) -> Variable:
    documents = Documents.read(table, column)
    return documents.variable(column.name, np.arange(len(documents.lines)), documents.originals, 1)


class FrameModel:
    """Predicts from a data frame as `Model.predict` does: by the saved recipe, and saved terms.

    Both are made on first use, since a model of plain numbers seldom needs them.
    """

    def __init__(self, training: Training, fit: CoefficientPath, on_lines: Preparation) -> None:
        """`on_lines` is the preparation of straight lines, which has the columns' means."""
        self.was_plain = training.recipe is None
        self._labels = training.labels
        # A fitted estimator must not hold on to its rows, and a fit to text has them in its terms.
        has_text = bool(training.recipe and training.recipe.texts)
        lines = training.x[:, -1].astype(np.int64) if has_text else np.zeros(0, np.int64)
        without_rows = replace(training, x=np.empty((0, training.x.shape[1])))
        self._save = partial(_saved, without_rows, fit, on_lines, lines)
        if has_text:
            self._saved = self._save()
            del self._save

    def on_numbers(self, x: Matrix) -> Matrix:
        """Return rows by linear predictors, for an array with all of a plain X's columns."""
        recipe, predictors = self._saved
        positions = {str(label): j for j, label in enumerate(self._labels)}
        used = [positions[column.name] for column in recipe.columns]
        return predictors.evaluate(x[:, used], offset=np.zeros(len(x)))

    def linear_predictors(self, X: Any) -> Matrix:
        """Return rows by linear predictors, for a frame with training's columns in their order."""
        recipe, predictors = self._saved
        names = [str(label) for label in self._labels]
        try:
            new = read_new_table(recipe, partial(_as_table, X, names), Pool())
        except RegxError as error:
            raise _with_hint_for_frames(error) from None
        by_part = [
            predictors.reading(rows.corpora).evaluate(rows.x, offset=np.zeros(len(rows.x)))
            for rows in map(new.encode, new.table.parts())
        ]
        return np.vstack(by_part)

    @cached_property
    def _saved(self) -> tuple[SavedRecipe, Predictors]:
        return self._save()


def _saved(
    training: Training, fit: CoefficientPath, preparation: Preparation, lines: Index
) -> tuple[SavedRecipe, Predictors]:
    """Return the recipe and the linear predictors, as model.json would hold them."""
    outputs, used = save_predictors(fit)
    recipe = training.recipe
    ends = training.ends
    # A column of 0s and 1s has variance mean * (1 - mean). Later rows may spell those as words.
    mean = preparation.mean
    is_binary = np.isclose(preparation.deviation**2, mean * (1 - mean), rtol=1e-9, atol=0)
    if recipe is None:
        columns = zip(preparation.names, is_binary.tolist(), strict=True)
        numbers = [Column(name, "number", 0, whole=whole) for name, whole in columns]
        recipe = Recipe.learn(numbers)
    if ends is None:
        # An array's ranges were not measured: use 0 to 1, or a deviation about the mean.
        spread = mean + np.outer([-1, 1], preparation.deviation)
        ends = np.where(is_binary, [[0.0], [1.0]], spread)
    reading = training.reading or TrainingFormat(detect_totals=False)
    texts = saved_texts(fit, outputs, lines)
    # An empty sample will do, since its quantiles serve only to find drift.
    saved = SavedRecipe.learn(recipe, reading, preparation, used, ends, training.x, texts)
    return saved, Predictors(outputs, saved.variables)


def _learn_recipe(table: Table, columns: dict[str, Column], texts: Collection[str]) -> Recipe:
    """Return the recipe for all of a frame's columns. Raises if one cannot be used."""

    def read(names: Sequence[str]) -> Iterator[Values]:
        return (decode(part, [columns[name] for name in names]).values for part in table.parts())

    def is_followed(time: WrittenTime) -> bool:
        seconds = np.concatenate([time.seconds(part) for part in read([time.column])])
        is_sorted = order.in_order(seconds) or order.steps_one_way(seconds)
        return is_sorted and not name_hints.origin(time.column)

    times = [WrittenTime(column=name) for name in columns if columns[name].kind == "date"]
    governing = next(filter(is_followed, times), None)
    steps = learn_steps(TrainingTable(columns, read, times, governing, texts), table.names)
    sources = {name for step in steps for name in step.sources}
    features = []
    for column in columns.values():
        is_too_varied = column.kind == "text" and column.levels is None
        if column.kind != "date" and not is_too_varied:
            features.append(column)
        elif column.name not in sources:
            hint = "drop it, or turn it into numbers or categories."
            raise RegxError(f'X: the column "{column.name}" holds too many different texts.', hint)
    recipe = Recipe.learn(features).with_steps(steps, columns)
    return replace(recipe, texts=tuple(columns[name] for name in texts))


def _as_table(X: Any, names: list[str], options: ReadOptions) -> Table:
    """Return a frame as a table. A pandas frame loses its index, and its columns get `names`."""
    if not len(X):
        raise RegxError("X has no rows.")
    if hasattr(X, "iloc"):
        X = X.reset_index(drop=True).set_axis(names, axis="columns")
    return table_in_memory("X", X, options)


def _ends(x: Matrix) -> Matrix:
    """Return two rows: each column's lowest value and its highest, or zeros if it has only gaps."""
    return np.nan_to_num([np.fmin.reduce(x, axis=0), np.fmax.reduce(x, axis=0)])


def _with_hint_for_frames(error: RegxError) -> RegxError:
    """Return the error, replacing any hint that names a config key, which estimators lack."""
    if not re.search(r"data\.|--categorical", error.hint or ""):
        return error
    hint = 'correct the cells or, if they are labels, fit on a column of the dtype "category".'
    return RegxError(error.message, hint)
