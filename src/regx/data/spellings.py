"""Levels that are one word typed in several ways: `South`, `SOUTH` and `south.`."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), "false"),
}


def folded(level: str) -> str:
    return _tidy(level).casefold()


def alike(counts: Mapping[str, int]) -> list[list[str]]:
    """Sets of levels that differ only in case, width, spaces or a full stop; commonest first."""
    sets = defaultdict(list)
    for level in sorted(counts, key=lambda level: (-counts[level], level)):
        sets[folded(level)].append(level)
    return [spellings for spellings in sets.values() if len(spellings) > 1]


def one_word(spellings: list[str]) -> bool:
    """False where case may tell them apart, as in `m` and `M`, or `AaBb` and `aabb`."""
    texts = {_tidy(spelling) for spelling in spellings}
    word = folded(spellings[0])
    usual = all(t in (t.lower(), t.upper(), t.title(), t.capitalize()) for t in texts)
    return len(texts) == 1 or (usual and (len(word) > 2 or word == "no"))


def respellings(counts: Mapping[str, int]) -> dict[str, str]:
    """From each rarer spelling of a word to its commonest."""
    return {rare: same[0] for same in alike(counts) if one_word(same) for rare in same[1:]}


def _tidy(level: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", level).split())
    return text.removesuffix(".") or text


def in_order(levels: Iterable[str]) -> list[str]:
    """Sorted as numbers if all of them are, or else as text."""
    ordered = sorted(levels)
    try:
        return sorted(ordered, key=float)
    except ValueError:
        return ordered
