"""What each column is for: the roles that the config gives, and those that the cells suggest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regx.config import Config
from regx.data import name_hints
from regx.data.columns.decoding import decode
from regx.data.formats.header import STORED_INDEX
from regx.data.names import Names
from regx.data.table import Column, Table, Want
from regx.errors import RegxError

IDENTIFIER_SHARE = 0.9
# A spreadsheet's serial days, YYYYMMDD, and seconds or milliseconds since 1970.
_DATE_SPANS = ((29_000, 60_000), (19_000_101, 21_000_101), (4e8, 4e9), (4e11, 4e12))
_WANTS: dict[str, Want] = {
    "target": "number",
    "duration": "number",
    "weights": "number",
    "exposure": "number",
    "offset": "number",
    "group": "code",
    "fold": "code",
    "train": "code",
    "time": "auto",
}


@dataclass(frozen=True)
class Roles:
    """`special` maps each role in `_WANTS`, such as target or group, to its column, where set."""

    special: dict[str, str]
    dropped: tuple[str, ...]
    categorical: tuple[str, ...]
    numeric: tuple[str, ...]
    ids: tuple[str, ...] | None
    batch: tuple[str, ...]
    # The column that divides each time, which keeps whatever role it has.
    time_within: str | None
    placeholders: dict[str, tuple[float, ...]]
    # The columns in which each placeholder has an effect of its own.
    special_values: tuple[str, ...]

    @staticmethod
    def declared(config: Config, table: Table, target: str) -> "Roles":
        names = Names(table.names, table.origin.name)
        keys = {
            "target": ("data.target", target),
            "duration": ("data.target", None),
            "weights": ("data.weights", config.data.weights),
            "exposure": ("data.exposure", config.data.exposure),
            "offset": ("data.offset", config.data.offset),
            "group": ("cv.group", config.cv.group),
            "time": ("cv.time", config.cv.time),
            "fold": ("cv.fold_column", config.cv.fold_column),
            "train": ("holdout.train_column", config.holdout.train_column),
        }
        if config.data.event is not None:
            # What is modelled is whether the event happens, given how long the row was followed.
            keys |= {"target": ("data.event", config.data.event), "duration": keys["target"]}
        special: dict[str, str] = {}
        for role, (key, given) in keys.items():
            if given is not None:
                name = names.find(given, config.where(key))
                if taken := [keys[other][0] for other in special if special[other] == name]:
                    raise RegxError(f'{config.where(key)}: "{name}" is already {taken[0]}.')
                special[role] = name

        def listed(key: str, entries: Sequence[str]) -> tuple[str, ...]:
            where = config.where(key)
            found = tuple(
                names.find(given, where)
                for entry in entries
                # `--drop a,b` is two columns, unless one has that very name.
                for given in ([entry] if names.matches(entry) else entry.split(","))
            )
            for name in {special["target"], special.get("duration")} & {*found}:
                raise RegxError(f'{where}: "{name}" is the target.', "remove it here.")
            return found

        data = config.data
        categorical = listed("data.categorical", data.categorical)
        numeric = listed("data.numeric", data.numeric)
        if both := [name for name in numeric if name in categorical]:
            raise RegxError(
                f'{config.where("data.numeric")}: "{both[0]}" is also in data.categorical.',
                "remove it from one of the two.",
            )
        placeholders = {
            names.find(given, config.where("data.placeholders")): values
            for given, values in (data.placeholders or {}).items()
        }
        dropped, within = listed("data.drop", data.drop), None
        if "time" in special and config.cv.time_within is not None:
            where = config.where("cv.time_within")
            if (within := names.find(config.cv.time_within, where)) in dropped:
                raise RegxError(f'{where}: "{within}" is in data.drop.', "remove it from one.")
        return Roles(
            special,
            dropped,
            categorical,
            numeric,
            None if data.ids is None else listed("data.ids", data.ids),
            listed("cv.batch_columns", config.cv.batch_columns),
            within,
            placeholders,
            listed("data.special_values", data.special_values),
        )

    def wanted(self, table: Table, target: Want) -> dict[str, Want]:
        """How each column that is not dropped is to be read."""
        wanted: dict[str, Want] = dict.fromkeys(table.names, "auto")
        wanted |= dict.fromkeys(self.categorical, "code")
        wanted |= dict.fromkeys(self.numeric, "number")
        for name in self.dropped:
            wanted.pop(name, None)
        wanted |= dict.fromkeys(self.ids or (), "text")
        wants = _WANTS | {"target": target}
        return wanted | {name: wants[role] for role, name in self.special.items()}

    def of(self, column: Column, table: Table, rows: int) -> str:
        """A special role, or id, date, empty, text (too varied to use), number or category."""
        for role, name in self.special.items():
            # A time that is listed as numeric also gives the model a trend.
            if name == column.name and not (role == "time" and self._trend(column)):
                return role
        detect = self.ids is None and column.name not in (*self.categorical, *self.numeric)
        if column.name in (self.ids or ()) or (detect and _identifies(column, table, rows)):
            return "id"
        if column.kind == "text":
            return "text" if column.levels is None else "category"
        return column.kind

    def _trend(self, column: Column) -> bool:
        listed = column.name in {*self.numeric} - {*self.dropped}
        if listed and column.kind == "date":
            raise RegxError(
                f'"{column.name}" holds dates, so data.numeric cannot make it a trend.',
                "add a column that counts the days, and list that one.",
            )
        return listed and column.kind == "number"


def numbered_dates(table: Table, columns: Sequence[Column]) -> list[str]:
    """Number columns that are named like dates, and whose first values could all be dates."""
    named = [column for column in columns if name_hints.date(column.name)]
    first = decode(next(table.parts()), named).values if named else {}
    seen = {name: v[~np.isnan(v)] for name, v in first.items() if isinstance(v, np.ndarray)}
    return [
        name
        for name, values in seen.items()
        if len(values)
        and any(low <= values.min() and values.max() < high for low, high in _DATE_SPANS)
    ]


def _identifies(column: Column, table: Table, rows: int) -> bool:
    if STORED_INDEX.fullmatch(column.name) and column.kind != "date":
        return True
    if column.kind == "text":
        return column.distinct_share * (rows - column.missing) >= IDENTIFIER_SHARE * rows - 1e-6
    named = name_hints.identifier(column.name)
    labelled = named or column.name in table.unnamed or name_hints.numbering(column.name)
    # An order that was entered twice does not make its number a measurement.
    enough = IDENTIFIER_SHARE if named else 1.0
    return column.kind == "number" and column.whole and labelled and column.distinct_share >= enough
