"""The objects that the Python API hands out: an experiment's `Result`, and a saved `Model`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from regx.engine.pool import Pool
from regx.model import start_prediction
from regx.model.ahead import Future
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
        return notebook.experiment_text(self.outcome, self.rerun)

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from regx.output import notebook

        if self.command == "predict":
            return notebook.prediction_html(self.outcome, self.tables["predictions"])
        return notebook.experiment_html(self.outcome, self.rerun)


@dataclass(frozen=True, repr=False)
class Model:
    """A model from `regx cv`."""

    saved: SavedModel

    def __repr__(self) -> str:
        return f"<regx.Model: {self.saved.penalty['model']}, predicting {self.saved.target!r}>"

    def to_dict(self) -> dict[str, Any]:
        """What model.json holds."""
        return self.saved.model_dump(mode="json", exclude_defaults=True)

    def predict(
        self,
        table: str | Path | Mapping[str, Any] | Any = None,
        *,
        ahead: int | None = None,
        explain: bool = False,
        times: Iterable[float | str | timedelta] = (),
        **options: Any,
    ) -> Result:
        """Score a file, a data frame or a mapping of columns, as `regx predict` does.

        The rows are in the result's `tables["predictions"]`. For a time to an event, `times` adds
        the chance of surviving to each. `options` are the reading keys, such as `decimal`.
        With `ahead` in place of a table, it forecasts that many further times for each unit.
        """
        prediction = start_prediction(
            self.saved, table, Pool(), options, explain=explain, times=times, ahead=ahead
        )
        scored = stack(prediction.parts())
        outcome = prediction.outcome()
        return Result("predict", outcome.summary(), {"predictions": scored}, "", outcome=outcome)

    def template(self, ahead: int) -> ResultTable:
        """Return the next times for each unit, with NaN in any other column that is needed."""
        return Future.of(self.saved, ahead).template()


def load_model(path: str | Path) -> Model:
    """Read a model.json. A damaged file, or one from a newer regx, is a `RegxError`."""
    return Model(read_model(Path(path)))
