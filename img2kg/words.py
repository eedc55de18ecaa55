"""The many ways to write one label: letter case, spacing and plurals.

Each of the first four functions builds on the one before it, and disregards more.
"""

import re
import unicodedata
from collections.abc import Iterator

_PLURALS = (
    ("$", "s"),
    ("(?<=[sxzo])$|(?<=[cs]h)$", "es"),
    ("(?<=[^aeiou])y$", "ies"),
    ("(?<=kni)fe$|(?<=l)f$|(?<=[eo]a|ar)f$", "ves"),
)


def tidy(label: str) -> str:
    """The label as typed, but with single plain spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def plain(label: str) -> str:
    """Lower-case words, as models read them: "dining table" for "Dining_Table" or "diningTable"."""
    return tidy(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label)).lower()


def words_of(label: str) -> list[str]:
    """The plain words, which a hyphen parts too."""
    return plain(label).replace("-", " ").split()


def spelling_key(label: str) -> str:
    """What stays the same across "dining table", "Dining-Table" and "diningtable"."""
    return "".join(words_of(label)).casefold()


def plurals(noun: str) -> Iterator[str]:
    """A noun's regular plurals. Each ending has its rule, so "manes" is no plural of "man"."""
    for ending, replacement in _PLURALS:
        plural, found = re.subn(ending, replacement, noun, count=1, flags=re.IGNORECASE)
        if found:
            yield plural
