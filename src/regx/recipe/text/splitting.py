"""Splitting a text into words, once anything that could identify a person is masked."""

import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator

from regx.recipe.entry import Entry

# The rest of a longer text is not read.
MOST_CHARACTERS = 20_000
START = "<start>"
END = "<end>"

# Thai to Myanmar, Khmer, Japanese and Chinese, which put no spaces between words.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_LETTER = rf"[^\W{UNSPACED}]"
# Accents and vowel signs, which Python does not count as letters: Latin, Hebrew, Arabic and Indic.
_MARK = "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u200c]"
# Controls, and what only changes how an emoji looks.
_INVISIBLE = "\x00-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe0f\U0001f3fb-\U0001f3ff"
_STREETS = "street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|court|ct|place|way|close"

# What each mask stands for, in the order that they are applied.
_MASKED = {
    "<link>": [
        r"(?:[a-z]{2,8}://|www\.)[!-~]+",
        rf"(?:{_LETTER}|[.+-]){{0,64}}@{_LETTER}+(?:[.-]{_LETTER}+)*",
        r"\w{0,10}@\w{1,20}\.[a-z]{2,}",
        r"\b[a-z0-9-]{1,63}\.(?:(?:com|org|net|edu|gov|io|co)\b|[a-z]{2,6}/)[!-~]*",
        r"\b[\w.]{1,64} \W?at\W? \w{1,63} \W?dot\W? [a-z]{2,3}\b",
    ],
    "<address>": [
        rf"\b\d{{1,5}}[a-z]?,? (?:{_LETTER}+ ){{1,3}}(?:{_STREETS})\b",
        rf"\b\d{{1,5}},? (?:rue|avenue|boulevard)(?: {_LETTER}+){{1,3}}",
        rf"\b(?:calle|avenida|rua|via)(?: {_LETTER}+){{1,3}},? \d{{1,3}}\b",
        rf"\b{_LETTER}{{2,30}}[ -]?(?:strasse|str\.|weg|platz|gasse|straat) \d{{1,3}}[a-z]?\b",
        r"\bp\.? ?o\.? box \d+",
        r"\b[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}\b",
        r"[\u4e00-\u9fff]{1,12}[路街区區町]\d[\d丁目番地号號-]*",
    ],
    "<number>": [
        r"\b[a-z]{2}\d\d(?: [a-z\d]{4}){3,7}",
        r"\b(?=[a-z]*\d)[a-z\d]{5,}",
        r"[a-z]{0,4}[+(]{0,2}\d(?:[ ()./,_\u2010-\u2015-]{0,2}\d){3,}",
    ],
}
_WORD = (
    rf"{_LETTER}+(?:(?:{_MARK}+|'(?={_LETTER})){_LETTER}*)*|{'|'.join(_MASKED)}|[^\s{_INVISIBLE}]"
)
_APOSTROPHES = re.compile("[\u2018\u2019]")


def _is_pattern(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(error.msg) from None
    if groups:
        raise ValueError("a pattern must have no groups")
    return pattern


Pattern = Annotated[str, AfterValidator(_is_pattern)]


class Splitting(Entry):
    """The rules that turn a text into words. A saved model has its own, so they may change."""

    # Most texts have nothing to mask, and looking for this is ten times as fast as trying.
    may_need_masks: Pattern
    masks: dict[str, Pattern]
    # A punctuation mark counts as a word, and so does each character of an unspaced script.
    word: Pattern

    def masked(self, text: str) -> str:
        """Return a text in lower case, with masks for links, addresses and long numbers."""
        text = unicodedata.normalize("NFKC", text[:MOST_CHARACTERS]).casefold()
        text = _APOSTROPHES.sub("'", text)
        if re.search(self.may_need_masks, text):
            for mask, pattern in self.masks.items():
                text = f" {mask} ".join(re.split(pattern, text))
        return text

    def words_of(self, text: str) -> list[str]:
        """Return a text's words between START and END, or none for a blank."""
        words = re.findall(self.word, self.masked(text))
        return [START, *words, END] if words else []


SPLITTING = Splitting(
    may_need_masks=r"[\d@]|://|\.[a-z]|\bdot\b",
    masks={mask: "|".join(patterns) for mask, patterns in _MASKED.items()},
    word=_WORD,
)


def readable(ngram: str) -> str:
    """Return an n-gram as people write it, with no space within an unspaced script."""
    return re.sub(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])", "", ngram)
