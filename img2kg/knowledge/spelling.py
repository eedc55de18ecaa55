"""The many ways to write one label: letter case, spacing and plurals."""

import re
import unicodedata
from collections.abc import Iterator

_PLURALS = (
    ("$", "s"),
    ("(?<=[sxzo])$|(?<=[cs]h)$", "es"),
    ("(?<=[^aeiou])y$", "ies"),
    ("(?<=kni)fe$|(?<=l)f$|(?<=[eo]a|ar)f$", "ves"),
)


def spelling_key(words: str) -> str:
    """What stays the same across "dining table", "Dining-Table" and "DiningTable"."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", words).casefold())


def words_of(text: str) -> list[str]:
    """Spaces, hyphens and underscores part words, and so does the hump in "nextTo"."""
    return [word.lower() for word in re.split(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", text) if word]


def plurals(noun: str) -> Iterator[str]:
    """A noun's regular plurals. Each ending has its rule, so "manes" is no plural of "man"."""
    for ending, replacement in _PLURALS:
        plural, found = re.subn(ending, replacement, noun, count=1, flags=re.IGNORECASE)
        if found:
            yield plural
