"""The saved model, and prediction."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from regx.config import load_config
from regx.data.table import READING_KEYS
from regx.engine.pool import Pool
from regx.errors import RegxError, did_you_mean
from regx.model.new_table import read_new_table
from regx.model.prediction import Prediction
from regx.model.schema import SavedModel, read_model
from regx.model.scoring import Extras
from regx.model.times import checked_times
from regx.result import Result, stack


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
        table: str | Path | Mapping[str, Any] | Any,
        *,
        explain: bool = False,
        times: Iterable[float | str | timedelta] = (),
        **options: Any,
    ) -> Result:
        """Score a file, a data frame or a mapping of columns, as `regx predict` does.

        The rows are in the result's `tables["predictions"]`. For a time to an event, `times` adds
        the chance of surviving to each. `options` are the reading keys, such as `decimal`.
        """
        prediction = self.start(table, Pool(), options, explain, times)
        scored = stack(prediction.parts())
        outcome = prediction.outcome()
        return Result("predict", outcome.summary(), {"predictions": scored}, "", outcome=outcome)

    def start(
        self,
        table: Any,
        pool: Pool,
        options: Mapping[str, Any],
        explain: bool,
        times: Iterable[Any],
    ) -> Prediction:
        """Check the table, and return what scores it a part at a time."""
        extras = Extras(explain, checked_times(self.saved, times))
        new = read_new_table(self.saved, table, _checked(options), pool)
        return Prediction(self.saved, new, pool, extras)


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The reading keys that are set, converted and checked as a config's are."""
    for key in options:
        if key not in READING_KEYS:
            hint = did_you_mean(key, READING_KEYS) or f"it takes {', '.join(READING_KEYS)}."
            raise RegxError(f'predict has no option "{key}".', hint)
    settings = [(f"data.{key}", value) for key, value in options.items()]
    data = load_config({"data": {"path": "table", "target": "target"}}, settings).data
    return {key: getattr(data, key) for key, value in options.items() if value is not None}


def load_model(path: str | Path) -> Model:
    """Read a model.json. A damaged file, or one from a newer regx, is a `RegxError`."""
    return Model(read_model(Path(path)))
