"""Matching the names that a user typed to those in a table."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from regx.errors import RegxError, did_you_mean
from regx.phrases import listing


class Names:
    """A name matches as written or, where only one does, in spite of case and outer spaces."""

    def __init__(self, names: Iterable[str], owner: str, noun: str = "column") -> None:
        self._names = dict.fromkeys(names)
        self._lacks = f"{owner} has no {noun}"

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded = defaultdict(list)
        for name in self._names:
            folded[_fold(name)].append(name)
        return folded

    def matches(self, given: str) -> list[str]:
        for spelling in (given, given.strip()):
            if spelling in self._names:
                return [spelling]
        return self._folded.get(_fold(given), [])

    def find(self, given: str, where: str) -> str:
        matches = self.matches(given)
        if len(matches) == 1:
            return matches[0]
        if matches:
            options = listing([f'"{name}"' for name in matches])
            raise RegxError(f'{where}: "{given}" matches {options}.', "write one of them exactly.")
        hint = did_you_mean(given, self._names) or f"it has {listing(list(self._names), 12)}."
        raise RegxError(f'{where}: {self._lacks} "{given}".', hint)


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()
