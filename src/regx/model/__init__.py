"""The saved model, and prediction."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regx.data.table import ReadOptions, open_table
from regx.data.table.memory import table_in_memory
from regx.engine.pool import Pool
from regx.model.prediction import Prediction
from regx.model.schema import SavedModel, read_model
from regx.result import Result, stack


@dataclass(frozen=True)
class Model:
    """A model from `regx cv`. `saved` is what model.json holds."""

    saved: SavedModel

    def predict(self, table: str | Path | Mapping[str, Any] | Any, **options: Any) -> Result:
        """Score a file, a data frame or a mapping of columns, as `regx predict` does.

        `options` are the reading keys: encoding, sheet, header, decimal, date_format and
        missing_values. The rows are in the result's `tables["predictions"]`.
        """
        prediction = self.start(table, Pool(), **options)
        scored = stack(prediction.parts())
        return Result("predict", prediction.summary(), {"predictions": scored}, config="")

    def start(self, table: Any, pool: Pool, **options: Any) -> Prediction:
        missing = (*self.saved.missing_values, *options.pop("missing_values", ()))
        reading = ReadOptions(**options, missing_values=missing)
        if isinstance(table, str | Path):
            return Prediction(self.saved, open_table(Path(table).absolute(), reading), pool)
        return Prediction(self.saved, table_in_memory("the table", table, reading), pool)


def load_model(path: str | Path) -> Model:
    """Read a model.json. A damaged file, or one from a newer regx, is a `RegxError`."""
    return Model(read_model(Path(path)))
