"""Counts in a phrase: "eleven", "exactly 2", "more than twenty-one", "two or three"."""

import re
from typing import NamedTuple

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMERALS = _SMALL.split()
_VALUES = {word: value for value, word in enumerate(NUMERALS)}
_VALUES |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}

_DIGIT = "|".join(NUMERALS[1:10])
_BELOW_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -](?:{_DIGIT}))?|{'|'.join(NUMERALS)})"
_HUNDREDS = rf"(?:(?:a|{_DIGIT}) )?hundred(?: (?:and )?{_BELOW_100})?"
_NUMBER = rf"(?:[0-9]{{1,9}}|{_HUNDREDS}|{_BELOW_100}|(?:a )?(?:dozen|couple of))"
_BOUNDS = (
    "exactly|precisely|only|just|at least|at most|up to|over|under|(?:no )?(?:more|fewer|less) than"
)
_PHRASE = re.compile(
    rf"(?:(?:between (?=.* and ))?(?P<low>{_NUMBER})(?: or | to |[-–](?=[0-9])|(?P<and> and ))"
    rf"(?P<high>{_NUMBER})"
    rf"|(?:(?P<bound>{_BOUNDS}) )?(?P<number>{_NUMBER})(?:(?P<more> or more|\+)|(?P<fewer> or "
    rf"(?:fewer|less))|(?P<further> (?:other|more)))?|(?P<single>a single)|another)(?= |$)"
)

MOST_WORDS = 10  # of one count


class Count(NamedTuple):
    least: int
    most: int | None = None
    is_further: bool = False  # beside those named before: "another", "two more"


def leading_count(words: list[str]) -> tuple[int, Count | None]:
    """The count that these words begin with, and how many of them it takes."""
    text = " ".join(words).casefold().lstrip("\"'“‘")
    if not (found := _PHRASE.match(text)):
        return 0, None
    if found["and"] and not text.startswith("between"):  # "one hundred and two" is one number
        return _plain_count(text)
    return len(found[0].split()), _count(found)


def _plain_count(text: str) -> tuple[int, Count | None]:
    found = re.match(f"{_NUMBER}(?= )", text)
    return (len(found[0].split()), Count(_value(found[0]))) if found else (0, None)


def _count(found: re.Match[str]) -> Count:
    if found["low"]:
        least, most = sorted([_value(found["low"]), _value(found["high"])])
        return Count(least, most)
    if not found["number"]:
        return Count(1, 1) if found["single"] else Count(1, is_further=True)
    number = _value(found["number"])
    match "at most" if found["fewer"] else found["bound"]:
        case "exactly" | "precisely" | "only" | "just":
            return Count(number, number)
        case "at most" | "up to" | "no more than":
            return Count(0, number)
        case "fewer than" | "less than" | "under":
            return Count(0, max(0, number - 1))
        case "more than" | "over":
            return Count(number + 1)
    return Count(number, is_further=bool(found["further"])) if number else Count(0, 0)


def _value(text: str) -> int:
    if text.isdigit():
        return int(text)
    if text.endswith(("dozen", " of")):
        return 12 if text.endswith("dozen") else 2
    total = 0
    for word in re.split("[ -]", text):
        total = 100 * (total or 1) if word == "hundred" else total + _VALUES.get(word, 0)
    return total
