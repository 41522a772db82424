"""Matching the names that a user typed to those in a table."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from regx.caching import cached_property
from regx.errors import RegxError, did_you_mean
from regx.phrases import listing


class Names:
    """Looks up typed names: exactly if possible, and otherwise ignoring case and spacing."""

    def __init__(self, names: Iterable[str], owner: str, noun: str = "column") -> None:
        self._names = dict.fromkeys(names)
        self._lacks = f"{owner} has no {noun}"

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded = defaultdict(list)
        for name in self._names:
            folded[_fold(name)].append(name)
        return folded

    def matches(self, typed: str) -> list[str]:
        """Return the names that the typed one may mean: just itself, if it is among them."""
        for spelling in (typed, typed.strip()):
            if spelling in self._names:
                return [spelling]
        return self._folded.get(_fold(typed), [])

    def find(self, typed: str, where: str) -> str:
        """Return the one name that is meant, or raise an error that starts with `where`."""
        matches = self.matches(typed)
        if len(matches) == 1:
            return matches[0]
        if matches:
            options = listing([f'"{name}"' for name in matches])
            raise RegxError(f'{where}: "{typed}" matches {options}.', "write one of them exactly.")
        hint = did_you_mean(typed, self._names) or f"it has {listing(list(self._names), 12)}."
        raise RegxError(f'{where}: {self._lacks} "{typed}".', hint)

    def find_all(self, entries: Iterable[str], where: str) -> tuple[str, ...]:
        """Find each entry of a list. `a,b` is two names, unless one is written just so."""
        return tuple(
            self.find(typed, where)
            for entry in entries
            for typed in ([entry] if self.matches(entry) else entry.split(","))
        )


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()
