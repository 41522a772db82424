"""Levels that are one word typed in several ways: `South`, `SOUTH` and `south.`."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), "false"),
}


def folded(level: str) -> str:
    """Normalise a level for comparison: case, Unicode form, spacing and a final full stop."""
    return tidy(level).casefold()


def alike(counts: Mapping[str, int]) -> list[list[str]]:
    """Return the sets of levels that are the same once folded, each with its commonest first."""
    sets = defaultdict(list)
    for level in sorted(counts, key=lambda level: (-counts[level], level)):
        sets[folded(level)].append(level)
    return [spellings for spellings in sets.values() if len(spellings) > 1]


def one_word(spellings: list[str]) -> bool:
    """Whether spellings that fold alike mean one word; not codes like `m` and `M`, or `AaBb`."""
    texts = {tidy(spelling) for spelling in spellings}
    word = folded(spellings[0])
    has_usual_case = all(
        text in (text.lower(), text.upper(), text.title(), text.capitalize()) for text in texts
    )
    is_longer_than_a_code = len(word) > 2 or word == "no"
    return len(texts) == 1 or (has_usual_case and is_longer_than_a_code)


def respellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each rarer spelling of a word to its commonest."""
    return {rare: same[0] for same in alike(counts) if one_word(same) for rare in same[1:]}


def tidy(level: str) -> str:
    """Return a level with plain characters, single spaces and no final full stop."""
    text = " ".join(unicodedata.normalize("NFKC", level).split())
    return text.removesuffix(".") or text


def in_order(levels: Iterable[str]) -> list[str]:
    """Sort levels as numbers if all of them are numbers, or else as text."""
    ordered = sorted(levels)
    try:
        return sorted(ordered, key=float)
    except ValueError:
        return ordered
