"""The saved model, and prediction."""

from collections.abc import Iterable, Mapping
from typing import Any

from regx.config import load_config
from regx.data.table import READING_KEYS
from regx.engine.pool import Pool
from regx.errors import RegxError, did_you_mean
from regx.model.new_table import read_new_table
from regx.model.prediction import Prediction
from regx.model.schema import SavedModel
from regx.model.scoring import Extras
from regx.model.times import checked_times


def start_prediction(
    model: SavedModel,
    table: Any,
    pool: Pool,
    options: Mapping[str, Any],
    *,
    explain: bool,
    times: Iterable[Any],
) -> Prediction:
    """Check a new table against the model, and return what scores it a part at a time.

    `options` are the keys that say how to read the table.
    """
    extras = Extras(explain, checked_times(model, times))
    new = read_new_table(model, table, _checked(options), pool)
    return Prediction(model, new, pool, extras)


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The reading keys that are set, converted and checked as a config's are."""
    for key in options:
        if key not in READING_KEYS:
            hint = did_you_mean(key, READING_KEYS) or f"it takes {', '.join(READING_KEYS)}."
            raise RegxError(f'predict has no option "{key}".', hint)
    settings = [(f"data.{key}", value) for key, value in options.items()]
    data = load_config({"data": {"path": "table", "target": "target"}}, settings).data
    return {key: getattr(data, key) for key, value in options.items() if value is not None}
