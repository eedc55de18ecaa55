"""Dates in a phrase: "in 2019", "before 1940", "the 1930s", "from May 1936 to 1938-02-01"."""

import calendar
import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from img2kg.errors import Img2kgError

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS.split(), 1)}
_MONTH = "|".join([*_MONTHS.split(), *_MONTH_NUMBERS, "sept"])
_YEAR, _DAY = "[12][0-9]{3}", "[0-9]{1,2}(?:st|nd|rd|th)?"
_ISO = rf"{_YEAR}(?:-[0-9]{{2}}(?:-[0-9]{{2}})?)?"
_WORDED = rf"(?:(?:{_DAY} (?:of )?)?(?:{_MONTH})|(?:{_MONTH}) {_DAY}) (?:, |of )?{_YEAR}"
_TIME = rf"(?:the )?(?:[12][0-9]{{2}}0['’]?s|{_WORDED}|{_ISO})"
_PHRASE = re.compile(
    rf"(?:between (?P<low>{_TIME}) and (?P<high>{_TIME})"
    rf"|(?:from |in )?(?P<start>{_TIME})(?: to | until | ?[-–] ?)(?P<end>{_TIME})"
    rf"|(?:(?P<word>before|after|since|until|up to|by|in|on|during|from) )?(?P<time>{_TIME})"
    rf"(?: (?P<side>or earlier|or later|onwards?))?)[.?!\"'”]*(?= |$)"
)
_IN_ANY_ORDER = re.compile(r"[0-9]{1,4}([/.-])[0-9]{1,2}\1[0-9]{1,4}")
# "1939-45". With a hyphen, "1911-12" is a month.
_SHORT_RANGE = re.compile(r"\b([12][0-9])([0-9]{2})(?:–|-(?!0|1[0-2]))([0-9]{2})\b(?!-)")
_ONE_DAY = timedelta(1)

MOST_WORDS = 14  # of one period


class Period(NamedTuple):
    """Its first and last days are in it."""

    first: date = date.min
    last: date = date.max


def overlap(periods: Iterable[Period]) -> Period | None:
    """The days that they share. None if there are no periods."""
    if not (listed := list(periods)):
        return None
    return Period(max(p.first for p in listed), min(p.last for p in listed))


def leading_period(words: list[str]) -> tuple[int, Period | None]:
    """The period that these words begin with, and how many of them it takes."""
    text = " ".join(words).casefold().lstrip("\"'“")
    found = _PHRASE.match(_SHORT_RANGE.sub(r"\1\2-\1\3", text))
    if not found:
        if _IN_ANY_ORDER.fullmatch(words[0]):
            raise Img2kgError(f"write the date {words[0]} as year, month and day: 2019-07-31")
        return 0, None
    size = len(found[0].split())
    if not found["time"]:
        ends = _time(found["low"] or found["start"]), _time(found["high"] or found["end"])
        return size, Period(min(end.first for end in ends), max(end.last for end in ends))
    time = _time(found["time"])
    match found["side"] or found["word"]:
        case "before":
            return size, Period(last=time.first - _ONE_DAY)
        case "after":
            return size, Period(first=time.last + _ONE_DAY)
        case "since" | "or later" | "onward" | "onwards":
            return size, Period(first=time.first)
        case "until" | "up to" | "by" | "or earlier":
            return size, Period(last=time.last)
    return size, time


def iso_period(text: str) -> Period:
    """The year, month or day of an ISO 8601 date or time. Raises ValueError for other text."""
    if not (found := re.match(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?(?!\d)", text)):
        raise ValueError(f"{text!r} is not a date")
    return _span(*(int(part) for part in found.groups() if part))


def _time(text: str) -> Period:
    numbers = [int(digits) for digits in re.findall("[0-9]+", text)]
    try:
        if month := re.search(_MONTH, text):
            *day, year = numbers
            return _span(year, _MONTH_NUMBERS[month[0][:3]], *day)
        if text.endswith("s"):
            return Period(_span(numbers[0]).first, _span(numbers[0] + 9).last)
        return _span(*numbers)
    except ValueError as error:
        raise Img2kgError(f"'{text}' is not a date: write one like 2019-07-31") from error


def _span(year: int, month: int | None = None, day: int | None = None) -> Period:
    if month is None:
        return Period(date(year, 1, 1), date(year, 12, 31))
    if day is None:
        return Period(date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1]))
    return Period(date(year, month, day), date(year, month, day))
