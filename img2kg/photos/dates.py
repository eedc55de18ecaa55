"""The many ways in which cameras and editors spell a time, as ISO 8601."""

import re
from datetime import datetime, timedelta

FIRST_PHOTO_YEAR = 1826
# Zero on the clocks of QuickTime, Unix, FAT and most cameras: the clock was never set.
CLOCK_ZEROS = {datetime(year, 1, 1) for year in (1904, 1970, 1980, 2000)}
_MOST_OFFSET = (14, 0)  # hours and minutes

_DATE = r"(\d{4})[:/.-] ?(\d\d?)[:/.-] ?(\d\d?)[ T:_]"
_CLOCK = r"(\d\d?)[:.] ?(\d\d?)(?:[:.] ?(\d\d?)(?:[.,:]\d+)?)?(?!\d)"
_SEPARATED = re.compile(_DATE + _CLOCK, re.ASCII)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)[ T_]?(\d\d)(\d\d)(\d\d)(?:[.,]\d+)?", re.ASCII)
_HALF_DAY = re.compile(r" ?(?:(a\.? ?m\.?|上午)|(p\.? ?m\.?|下午))", re.IGNORECASE)
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-]) ?(\d\d?)(?::?([0-5]\d)(?::00)?)?", re.ASCII)


def iso_time(text: str, *offsets: str) -> str | None:
    """The time, with the first valid offset among `offsets` and the end of `text`.

    None if it is no time at which a photo can have been taken.
    """
    try:
        time, rest = _local_time(text)
    except ValueError:
        return None
    tomorrow = datetime.now() + timedelta(days=2)  # in any time zone
    if time.year < FIRST_PHOTO_YEAR or time > tomorrow or time in CLOCK_ZEROS:
        return None
    return time.isoformat() + next(filter(None, map(_offset, (*offsets, rest))), "")


def _local_time(text: str) -> tuple[datetime, str]:
    """The time with which the text begins, and the rest of the text."""
    if not (match := _SEPARATED.match(text) or _COMPACT.match(text)):
        return datetime.strptime(text, "%a %b %d %H:%M:%S %Y"), ""  # as C's ctime writes it
    year, month, day, hour, minute, second = map(int, match.groups("0"))
    rest = text[match.end() :]
    if hour == 24:  # some phones count the hours of a day from 1 to 24
        hour = 0
    if half := _HALF_DAY.match(rest):
        rest = rest[half.end() :]
        if hour <= 12:
            hour = hour % 12 + (12 if half[2] else 0)
    return datetime(year, month, day, hour, minute, second), rest


def _offset(text: str) -> str | None:
    text = text.strip().upper()
    if text in ("Z", "UTC", "GMT", "00:00"):
        return "+00:00"
    if not (match := _OFFSET.fullmatch(text)):
        return None
    sign, hours, minutes = match[1], int(match[2]), int(match[3] or 0)
    return f"{sign}{hours:02}:{minutes:02}" if (hours, minutes) <= _MOST_OFFSET else None
