"""What each column is for: the roles that the config gives, and those that the cells suggest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regx.config import Config
from regx.data.names import Names
from regx.data.table import Column, Table, Want, decode
from regx.data.table.header import STORED_INDEX
from regx.errors import RegxError

IDENTIFIER_SHARE = 0.9
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])([cpsu]?id|uuid|guid|identifier)$|^id[\W_]"
    r"|(customer|user|order|row|record|patient|product)id$)|[a-z]I[Dd]$"
)
# These name a count as often as a label.
_NUMBERING_NAME = re.compile(
    r"(?i)^(index|idx|row|rownames|key)$|\w[\W_](no|nr|num|number|key)\.?$|#$"
)
# "Sales per day" and "year to date" are amounts.
_DATE_NAME = re.compile(
    r"(?i:^day$|^(date|datum|datetime|timestamp)([\W_]|$)|(?<!to)[\W_]date$)|[a-z](?<!To)Date$"
)
# A spreadsheet's serial days, YYYYMMDD, and seconds or milliseconds since 1970.
_DATE_SPANS = ((29_000, 60_000), (19_000_101, 21_000_101), (4e8, 4e9), (4e11, 4e12))
_WANTS: dict[str, Want] = {
    "target": "number",
    "weights": "number",
    "group": "code",
    "fold": "code",
    "train": "code",
    "time": "auto",
}


@dataclass(frozen=True)
class Roles:
    """`special` maps target, weights, group, time, fold and train to their columns, where set."""

    special: dict[str, str]
    dropped: tuple[str, ...]
    categorical: tuple[str, ...]
    ids: tuple[str, ...] | None

    @staticmethod
    def declared(config: Config, table: Table, target: str) -> "Roles":
        names = Names(table.names, table.origin.name)
        keys = {
            "target": ("data.target", target),
            "weights": ("data.weights", config.data.weights),
            "group": ("cv.group", config.cv.group),
            "time": ("cv.time", config.cv.time),
            "fold": ("cv.fold_column", config.cv.fold_column),
            "train": ("holdout.train_column", config.holdout.train_column),
        }
        special: dict[str, str] = {}
        for role, (key, given) in keys.items():
            if given is not None:
                name = names.find(given, config.where(key))
                if taken := [keys[other][0] for other in special if special[other] == name]:
                    raise RegxError(f'{config.where(key)}: "{name}" is already {taken[0]}.')
                special[role] = name

        def listed(key: str) -> tuple[str, ...]:
            where = config.where(f"data.{key}")
            found = tuple(
                names.find(given, where)
                for entry in getattr(config.data, key) or ()
                # `--drop a,b` is two columns, unless one has that very name.
                for given in ([entry] if names.matches(entry) else entry.split(","))
            )
            if special["target"] in found:
                raise RegxError(f'{where}: "{special["target"]}" is the target.', "remove it here.")
            return found

        ids = None if config.data.ids is None else listed("ids")
        return Roles(special, listed("drop"), listed("categorical"), ids)

    def wanted(self, table: Table) -> dict[str, Want]:
        wanted: dict[str, Want] = dict.fromkeys(table.names, "auto")
        wanted |= dict.fromkeys(self.categorical, "code")
        for name in self.dropped:
            wanted.pop(name, None)
        wanted |= dict.fromkeys(self.ids or (), "text")
        return wanted | {name: _WANTS[role] for role, name in self.special.items()}

    def of(self, column: Column, table: Table, rows: int) -> str:
        """A special role, or id, date, empty, text (too varied to use), number or category."""
        for role, name in self.special.items():
            if name == column.name:
                return role
        detect = self.ids is None and column.name not in self.categorical
        if column.name in (self.ids or ()) or (detect and _identifies(column, table, rows)):
            return "id"
        if column.kind == "text":
            return "text" if column.levels is None else "category"
        return column.kind


def numbered_dates(table: Table, columns: Sequence[Column]) -> list[str]:
    """Number columns that are named like dates, and whose first values could all be dates."""
    named = [column for column in columns if _DATE_NAME.search(column.name)]
    first = decode(next(table.parts()), named).values if named else {}
    seen = {name: v[~np.isnan(v)] for name, v in first.items() if isinstance(v, np.ndarray)}
    return [
        name
        for name, values in seen.items()
        if len(values)
        and any(low <= values.min() and values.max() < high for low, high in _DATE_SPANS)
    ]


def named_like_an_id(name: str) -> bool:
    return any(pattern.search(name) for pattern in (_ID_NAME, _NUMBERING_NAME))


def _identifies(column: Column, table: Table, rows: int) -> bool:
    if STORED_INDEX.fullmatch(column.name) and column.kind != "date":
        return True
    if column.kind == "text":
        return column.distinct_share * (rows - column.missing) >= IDENTIFIER_SHARE * rows - 1e-6
    labelled = column.name in table.unnamed or named_like_an_id(column.name)
    # An order that was entered twice does not make its number a measurement.
    enough = IDENTIFIER_SHARE if _ID_NAME.search(column.name) else 1.0
    return column.kind == "number" and column.whole and labelled and column.distinct_share >= enough
