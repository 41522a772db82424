"""The objects that the Python API hands out: an experiment's `Result`, and a saved `Model`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from regx.caching import cached_property
from regx.config.commands import names_a_model
from regx.engine.pool import Pool
from regx.model import start_prediction
from regx.model.ahead import Future
from regx.model.one_row import RowReader, as_row
from regx.model.schema import SavedModel, read_model
from regx.result import Rerun, ResultTable, stack


@dataclass(frozen=True)
class Result:
    """The results of one command, as Python objects.

    `summary` is summary.json, `tables` are the CSV files, and `config` is config.yaml's text.
    `model` is the selected model, for `cv` and `report`. `parts` holds a report's experiments.
    Two fields are not public: `outcome` is the typed form that all the rest is made from, and
    `rerun` writes out the command that applies a finding's `fix`.
    """

    command: str
    summary: dict[str, Any] = field(repr=False)
    tables: dict[str, ResultTable] = field(repr=False)
    config: str = field(repr=False)
    model: Model | None = field(default=None, repr=False)
    parts: dict[str, Result] = field(default_factory=dict, repr=False)
    outcome: Any = field(default=None, repr=False, compare=False)
    rerun: Rerun = field(default=str, repr=False, compare=False)

    def __str__(self) -> str:
        """What the command would print."""
        # Imported here, so that a script that shows nothing does not wait for it.
        from regx.output import notebook

        if self.command == "predict":
            return notebook.prediction_text(self.outcome, self.tables["predictions"])
        if self.command == "evaluate":
            return notebook.evaluation_text(self.outcome)
        return notebook.experiment_text(self.outcome, self.rerun)

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from regx.output import notebook

        if self.command == "predict":
            return notebook.prediction_html(self.outcome, self.tables["predictions"])
        if self.command == "evaluate":
            return notebook.evaluation_html(self.outcome)
        return notebook.experiment_html(self.outcome, self.rerun)


@dataclass(frozen=True, repr=False)
class Model:
    """A model from `regx cv`."""

    saved: SavedModel

    def __repr__(self) -> str:
        return f"<regx.Model: {self.saved.penalty['model']}, predicting {self.saved.target!r}>"

    def __getstate__(self) -> dict[str, Any]:
        """Leave what has been kept of earlier rows out of a pickle."""
        return {"saved": self.saved}

    @cached_property
    def _row_reader(self) -> RowReader:
        return RowReader(self.saved)

    def to_dict(self) -> dict[str, Any]:
        """What model.json holds."""
        return self.saved.model_dump(mode="json", exclude_defaults=True)

    def predict(
        self,
        table: str | Path | Mapping[str, Any] | Any = None,
        *,
        ahead: int | None = None,
        explain: bool = False,
        reasons: str | None = None,
        times: Iterable[float | str | timedelta] = (),
        given: float | str | timedelta | None = None,
        **options: Any,
    ) -> Result:
        """Score a file, a data frame, a mapping of columns or one row, as `regx predict` does.

        The rows are in the result's `tables["predictions"]`. For a time to an event, `times` adds
        the chance of surviving to each, for a row that has lasted to any time that is `given`.
        `options` are the reading keys, such as `decimal`.
        With `ahead` in place of a table, it forecasts that many further times for each unit.
        """
        is_plain = (
            not (explain or reasons or options or given is not None)
            and isinstance(times, tuple)
            and not times
            and ahead is None
        )
        if is_plain and (row := as_row(table)):
            prediction = self._row_reader.start(row, table)
        else:
            prediction = start_prediction(
                self.saved,
                table,
                Pool(),
                options,
                explain=explain,
                reasons=reasons,
                times=times,
                given=given,
                ahead=ahead,
            )
        scored = stack(prediction.parts())
        outcome = prediction.outcome()
        return Result("predict", outcome.summary(), {"predictions": scored}, "", outcome=outcome)

    def evaluate(
        self,
        table: str | Path | Mapping[str, Any] | Any,
        *,
        against: Model | str | Path | None = None,
        group: str | None = None,
        time: str | None = None,
        by: Iterable[str] = (),
        out: str | Path | None = None,
        **options: Any,
    ) -> Result:
        """Measure the model on rows whose outcome is known, as `regx evaluate` does.

        `against` is another model, its .json file, or a column of the table. `group` and `time`
        name columns that make rows dependent, and `by` further ones to show the errors by. Files
        are written only if `out` is given.
        """
        # Imported here, since `predict` needs none of it.
        from regx.experiments.evaluate.labelled import Roles
        from regx.experiments.evaluate.run import NamedModel, evaluate
        from regx.output.folder import publish

        rival = column = None
        if isinstance(against, Model):
            rival = NamedModel("the other model", against.saved)
        elif against is not None and names_a_model(against):
            rival = NamedModel(str(against), read_model(Path(against)))
        elif against is not None:
            column = str(against)
        roles = Roles(group, time, column, (by,) if isinstance(by, str) else tuple(by))
        outcome = evaluate(self.saved, table, roles, rival, options, Pool())
        if out is not None:
            from regx.output.files import evaluation_files

            publish(Path(out), evaluation_files(outcome))
        return Result("evaluate", outcome.summary(), outcome.tables, "", outcome=outcome)

    def export(
        self,
        path: str | Path,
        *,
        dialect: str | None = None,
        table: str | None = None,
        times: Iterable[float | str | timedelta] = (),
        given: float | str | timedelta | None = None,
    ) -> None:
        """Write the model as `regx export` does: SQL, Python or a workbook, by the extension.

        SQL is in the `dialect` sqlite, duckdb or postgres, and reads the `table`, or else `input`.
        """
        # Imported here, since `predict` needs none of it.
        from regx.export import export_model

        export_model(self.saved, Path(path), dialect, table, list(times), given)

    def template(self, ahead: int) -> ResultTable:
        """Return the next times for each unit, with NaN in any other column that is needed."""
        return Future.of(self.saved, ahead).template()


def load_model(path: str | Path) -> Model:
    """Read a model.json. A damaged file, or one from a newer regx, is a `RegxError`."""
    return Model(read_model(Path(path)))
