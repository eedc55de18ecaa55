"""What a photo's EXIF block says. A field that is damaged or makes no sense is left out."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from img2kg.scene import Metadata

Tags = Mapping[int, Any]

MAX_TEXT = 100
FIRST_PHOTO_YEAR = 1826
# Zero on the clocks of QuickTime, Unix, FAT and most cameras: the clock was never set.
CLOCK_ZEROS = {datetime(year, 1, 1) for year in (1904, 1970, 1980, 2000)}
_MOST_OFFSET = (14, 0)  # hours and minutes

# The many ways in which cameras and editors spell a time.
_DATE = r"(\d{4})[:/.-] ?(\d\d?)[:/.-] ?(\d\d?)[ T:_]"
_CLOCK = r"(\d\d?)[:.] ?(\d\d?)(?:[:.] ?(\d\d?)(?:[.,:]\d+)?)?(?!\d)"
_SEPARATED = re.compile(_DATE + _CLOCK, re.ASCII)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)[ T_]?(\d\d)(\d\d)(\d\d)(?:[.,]\d+)?", re.ASCII)
_HALF_DAY = re.compile(r" ?(?:(a\.? ?m\.?|上午)|(p\.? ?m\.?|下午))", re.IGNORECASE)
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-]) ?(\d\d?)(?::?([0-5]\d)(?::00)?)?", re.ASCII)


def read_metadata(get_exif: Callable[[], Image.Exif], pages: int = 1) -> Metadata:
    """A picture's metadata, with its position. Never fails on damaged EXIF."""
    main, exposure, gps = (_tags(get_exif, group) for group in (None, IFD.Exif, IFD.GPSInfo))
    orientation = main.get(Base.Orientation, 0)
    latitude, longitude = _position(gps)
    return Metadata(
        taken=_taken({**main, **exposure}),
        make=_text(main.get(Base.Make)),
        model=_text(main.get(Base.Model)),
        orientation=int(orientation) if orientation in range(1, 9) else None,
        latitude=latitude,
        longitude=longitude,
        pages=pages if pages > 1 else None,
    )


def _tags(get_exif: Callable[[], Image.Exif], group: IFD | None) -> Tags:
    tags = {}
    with suppress(Exception):  # Pillow reports damage with half a dozen exception types
        exif = get_exif()
        found = exif if group is None else exif.get_ifd(group)
        for tag in list(found):
            with suppress(Exception):
                tags[tag] = found[tag]
    return tags


def _text(value: object) -> str | None:
    if isinstance(value, str):  # Pillow reads EXIF text as Latin-1
        value = value.encode("latin-1", "replace")
    if not isinstance(value, bytes):
        return None
    text = value.partition(b"\0")[0].decode(errors="replace")  # writers use ASCII or UTF-8
    text = " ".join(text.split())
    readable = "\ufffd" not in text and all(unicodedata.category(c)[0] != "C" for c in text)
    return text if readable and 0 < len(text) <= MAX_TEXT else None


def _taken(tags: Tags) -> str | None:
    """When the shutter fired, in ISO 8601. None if no photo can have been taken at that time.

    The other two EXIF dates tell when it was scanned or edited.
    """
    try:
        time, rest = _local_time(_text(tags.get(Base.DateTimeOriginal)) or "")
    except ValueError:
        return None
    tomorrow = datetime.now() + timedelta(days=2)  # in any time zone
    if time.year < FIRST_PHOTO_YEAR or time > tomorrow or time in CLOCK_ZEROS:
        return None
    hours = tags.get(Base.TimeZoneOffset)  # TIFF/EP's: the first of them is the shutter's
    hours = hours[0] if isinstance(hours, tuple) and hours else hours
    offset = (
        _offset(_text(tags.get(Base.OffsetTimeOriginal)) or "")
        or _offset(f"{hours:+}" if type(hours) is int else "")
        or _offset(rest)
    )
    return time.isoformat() + (offset or "")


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


def _position(gps: Tags) -> tuple[float, float] | tuple[None, None]:
    latitude = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), "NS", 90)
    longitude = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), "EW", 180)
    no_fix = gps.get(GPS.GPSStatus) == "V" or latitude == longitude == 0
    if latitude is None or longitude is None or no_fix:
        return None, None
    return latitude, longitude


def _degrees(parts: Any, side: object, sides: str, limit: int) -> float | None:
    """Degrees, minutes and seconds as signed degrees. Without its hemisphere, None."""
    sign = {sides[0]: 1, sides[1]: -1}.get((_text(side) or "").upper())
    if sign is None or not isinstance(parts, tuple):
        return None
    try:
        degrees, minutes, seconds = map(float, parts)
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    total = degrees + minutes / 60 + seconds / 3600
    if not (degrees >= 0 and 0 <= minutes <= 60 and 0 <= seconds <= 60 and total <= limit):
        return None
    return round(sign * total, 7) + 0.0  # about a centimetre, and never -0.0
