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
IRREGULAR_PLURALS = {
    **{word: word for word in ("deer", "fish", "sheep")},
    **{f"{start}man": f"{start}men" for start in ("", "wo", "snow")},
    "cactus": "cacti",
    "child": "children",
    "fungus": "fungi",
    "goose": "geese",
    "mouse": "mice",
    "person": "people",
}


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


def plural_of(noun: str) -> str:
    """The plural to show."""
    start, space, last = noun.rpartition(" ")
    if last in IRREGULAR_PLURALS:
        return start + space + IRREGULAR_PLURALS[last]
    if re.search("[^su]s$", noun):  # "skis"
        return noun
    return f"{noun}s" if noun.endswith("o") else list(plurals(noun))[-1]


def with_article(phrase: str) -> str:
    if phrase.startswith(("a ", "an ", "the ")):
        return phrase
    return f"{'an' if phrase.startswith(tuple('aeiou')) else 'a'} {phrase}"
