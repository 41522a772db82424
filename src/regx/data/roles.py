"""What each column is for: the roles that the config gives, and those that the cells suggest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from regx.config import Config
from regx.engine.terms.constraints import DIRECTIONS
from regx.errors import RegxError
from regx.recipe.text.detection import is_free_text
from regx.table import name_hints
from regx.table.formats.header import STORED_INDEX
from regx.table.names import Names
from regx.table.table import Column, Table, Want

# A column labels its rows if this share of them have different values.
IDENTIFIER_SHARE = 0.9
# How a derived column is named: `date (weekday)`.
_DERIVED = re.compile(r"(?P<source>.+) \([^()]+\)")
# How the column in each special role is read. The kind of target decides for "target".
_WANTS: dict[str, Want] = {
    "duration": "number",
    "entry": "number",
    "strata": "code",
    "weights": "number",
    "exposure": "number",
    "offset": "number",
    "trials": "number",
    "group": "code",
    "fold": "code",
    "train": "code",
    "time": "auto",
}


@dataclass(frozen=True)
class Roles:
    """The roles that the config gives to columns, under the table's own spelling of their names."""

    # The column of each special role that is set: "target", or one in `_WANTS`.
    special: dict[str, str]
    dropped: tuple[str, ...]
    # The entries of `data.drop` that name derived columns, as they are typed.
    dropped_derived: tuple[str, ...]
    categorical: tuple[str, ...]
    numeric: tuple[str, ...]
    ids: tuple[str, ...] | None
    # The columns of free text; None if they are to be told by their values.
    texts: tuple[str, ...] | None
    batch: tuple[str, ...]
    # The finer time, such as the month within a year. It keeps whatever role it has.
    time_within: str | None
    placeholders: dict[str, tuple[float, ...]]
    # The columns in which each placeholder has an effect of its own.
    special_values: tuple[str, ...]
    # 1 for a column in which the prediction is increasing, and -1 for decreasing.
    monotone: dict[str, int]
    # The columns that other settings name as features, such as `features.keep`.
    mentioned: tuple[str, ...]
    # Whether the time is a feature, as the config lists no straight-line model and keeps it.
    time_is_feature: bool

    @staticmethod
    def declared(config: Config, table: Table, target: str) -> "Roles":
        """Find the columns that the config names. Raise if one is absent, or its roles clash."""
        data = config.data
        names = Names(table.names, table.origin.name)
        special = _special_roles(config, names, target)

        def listed(key: str, entries: Sequence[str]) -> tuple[str, ...]:
            where = config.where(key)
            columns = names.find_all(entries, where)
            targets = (special["target"], special.get("duration"))
            if clashes := [name for name in columns if name in targets]:
                raise RegxError(f'{where}: "{clashes[0]}" is the target.', "remove it here.")
            return columns

        categorical = listed("data.categorical", data.categorical)
        numeric = listed("data.numeric", data.numeric)
        if both := [name for name in numeric if name in categorical]:
            raise RegxError(
                f'{config.where("data.numeric")}: "{both[0]}" is also in data.categorical.',
                "remove it from one of the two.",
            )
        placeholders = {
            names.find(name, config.where("data.placeholders")): values
            for name, values in (data.placeholders or {}).items()
        }
        dropped_derived = tuple(entry for entry in data.drop if _is_derived(entry, names))
        dropped = listed("data.drop", [name for name in data.drop if name not in dropped_derived])
        ids = None if data.ids is None else listed("data.ids", data.ids)
        texts = None if data.text is None else listed("data.text", data.text)
        _check_texts(config, texts or (), [*special.values(), *categorical, *numeric, *(ids or ())])
        set_aside = (None, *dropped, *(ids or ()))
        time_within = None
        if "time" in special and config.cv.time_within is not None:
            where = config.where("cv.time_within")
            time_within = names.find(config.cv.time_within, where)
            if time_within in dropped:
                raise RegxError(f'{where}: "{time_within}" is in data.drop.', "remove it from one.")
        return Roles(
            special=special,
            dropped=dropped,
            dropped_derived=dropped_derived,
            categorical=categorical,
            numeric=numeric,
            ids=ids,
            texts=texts if config.uses_text else (),
            batch=listed("cv.batch_columns", config.cv.batch_columns),
            time_within=time_within,
            placeholders=placeholders,
            special_values=listed("data.special_values", data.special_values),
            monotone=_monotone(config, names),
            mentioned=tuple(name for entry in _mentions(config) for name in names.matches(entry)),
            time_is_feature=config.uses_dates and special.get("time") not in set_aside,
        )

    @property
    def numbers(self) -> tuple[str, ...]:
        """The columns that stay features if they hold numbers, whatever those look like."""
        time = [self.special["time"]] if self.time_is_feature else []
        return (*self.numeric, *self.monotone, *time)

    def is_typed(self, name: str) -> bool:
        """Whether the config says that a column is a number or a category, and so no date."""
        return name in (*self.categorical, *self.numeric, *self.monotone)

    def wanted(self, table: Table, target: Want) -> dict[str, Want]:
        """Return how each column that is not dropped is to be read."""
        wanted: dict[str, Want] = dict.fromkeys(table.names, "auto")
        wanted |= dict.fromkeys(self.categorical, "code")
        wanted |= dict.fromkeys(self.numeric, "number")
        wanted |= dict.fromkeys(self.texts or (), "text")
        for name in self.dropped:
            wanted.pop(name, None)
        wanted |= dict.fromkeys(self.ids or (), "text")
        by_role = _WANTS | {"target": target}
        return wanted | {name: by_role[role] for role, name in self.special.items()}

    def of(self, column: Column, table: Table, rows: int) -> str:
        """Return a column's role: a special one, text, id, varied, category, or its kind."""
        for role, name in self.special.items():
            if name == column.name and not (role == "time" and self._is_trend(column)):
                return role
        if self._is_text(column, table):
            return "text"
        if self.ids is not None:
            is_id = column.name in self.ids
        else:
            is_feature = column.name in (*self.categorical, *self.numbers)
            is_id = not is_feature and _labels_rows(column, table, rows)
        if is_id:
            return "id"
        if column.kind == "text":
            return "varied" if column.levels is None else "category"
        return column.kind

    def _is_text(self, column: Column, table: Table) -> bool:
        if self.texts is not None:
            return column.name in self.texts and column.kind == "text"
        has_other_role = column.name in (*self.categorical, *self.mentioned, *(self.ids or ()))
        return not has_other_role and is_free_text(table, column)

    def _is_trend(self, time: Column) -> bool:
        """Whether the time is a number that is also a feature."""
        is_listed = time.name in self.numbers and time.name not in self.dropped
        if is_listed and time.kind == "date" and time.name in self.numeric:
            raise RegxError(
                f'"{time.name}" holds dates, so data.numeric cannot make it a trend.',
                "remove it there: its trend and seasons are fitted unless a straight-line model is "
                "listed.",
            )
        return is_listed and time.kind == "number"


def _check_texts(config: Config, texts: Sequence[str], taken: Sequence[str]) -> None:
    """Raise if a column that is listed as text has another role, or no model can use it."""
    where = config.where("data.text")
    if texts and not config.uses_text:
        raise RegxError(
            f"{where}: only the additive model takes words, and another is listed.",
            "list no model, or only additive.",
        )
    if both := [name for name in texts if name in taken]:
        raise RegxError(f'{where}: "{both[0]}" has another role too.', "remove it from one.")


def _mentions(config: Config) -> list[str]:
    """Return the names by which the config's settings refer to features."""
    features = config.features
    pairs = list(features.interactions)
    for model in config.contenders.values():
        if isinstance(listed := getattr(model, "pairs", None), tuple | list):
            pairs += listed
    return [
        *features.keep,
        *features.penalty_factors,
        *features.bounds,
        *(name for pair in pairs for name in pair),
        *(name for group in features.groups.values() for name in group),
        *(config.paths.geometry or ()),
        *filter(None, [config.duplicates.inject]),
    ]


def _is_derived(entry: str, names: Names) -> bool:
    """Whether an entry is named like a column that is derived from one of the table's."""
    derived = _DERIVED.fullmatch(entry.strip())
    return bool(derived and names.matches(derived["source"]) and not names.matches(entry))


def _monotone(config: Config, names: Names) -> dict[str, int]:
    """Return the sign of each monotone column. Raise if one has both."""
    where = config.where("features.monotone")
    signs: dict[str, int] = {}
    for entry, direction in config.features.monotone.items():
        for name in [entry] if _is_derived(entry, names) else names.find_all([entry], where):
            if signs.setdefault(name, DIRECTIONS[direction]) != DIRECTIONS[direction]:
                raise RegxError(f'{where}: "{name}" is both increasing and decreasing.')
    return signs


def _special_roles(config: Config, names: Names, target: str) -> dict[str, str]:
    """Return the column of each special role that is set. Raise if a column has two."""
    # Each role, with its config key and that key's value.
    settings: list[tuple[str, str, str | None]] = [("target", "data.target", target)]
    if config.data.event is not None:
        # What is modelled is whether the event happens, given how long the row was followed.
        settings = [
            ("target", "data.event", config.data.event),
            ("duration", "data.target", target),
        ]
    settings += [
        ("entry", "data.entry", config.data.entry),
        ("strata", "data.strata", config.data.strata),
        ("weights", "data.weights", config.data.weights),
        ("exposure", "data.exposure", config.data.exposure),
        ("offset", "data.offset", config.data.offset),
        ("trials", "data.trials", config.data.trials),
        ("group", "cv.group", config.cv.group),
        ("time", "cv.time", config.cv.time),
        ("fold", "cv.fold_column", config.cv.fold_column),
        ("train", "holdout.train_column", config.holdout.train_column),
    ]
    special = {}
    key_of_column: dict[str, str] = {}
    for role, key, written in settings:
        if written is None:
            continue
        name = names.find(written, config.where(key))
        if name in key_of_column:
            raise RegxError(f'{config.where(key)}: "{name}" is already {key_of_column[name]}.')
        key_of_column[name] = key
        special[role] = name
    return special


def _labels_rows(column: Column, table: Table, rows: int) -> bool:
    """Whether a column is an ID: a stored index, text that seldom repeats, or a number so named."""
    if STORED_INDEX.fullmatch(column.name) and column.kind != "date":
        return True
    if column.kind == "text":
        return column.distinct_share * (rows - column.missing) >= IDENTIFIER_SHARE * rows - 1e-6
    if column.kind != "number" or not column.whole:
        return False
    if name_hints.identifier(column.name):
        # An order that was entered twice does not make its number a measurement.
        return column.distinct_share >= IDENTIFIER_SHARE
    may_be_numbering = column.name in table.unnamed or name_hints.numbering(column.name)
    return may_be_numbering and column.distinct_share >= 1
