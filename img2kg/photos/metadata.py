"""What a photo's EXIF block says. A field that is damaged or makes no sense is left out."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from img2kg.scene import Metadata

Tags = Mapping[int, Any]

FIRST_PHOTO_YEAR = 1826
# Zero on the clocks of QuickTime, Unix, FAT and most cameras: the clock was never set.
CLOCK_ZEROS = {datetime(year, 1, 1) for year in (1904, 1970, 1980, 2000)}
MAX_TEXT = 100

_DATE_TIME = re.compile(r"(\d{4})[:/.-](\d\d)[:/.-](\d\d)[ T](\d\d):(\d\d):(\d\d)", re.ASCII)
_OFFSET = re.compile(r"[+-]((0\d|1[0-3]):[0-5]\d|14:00)", re.ASCII)


def read_metadata(image: Image.Image) -> Metadata:
    """The metadata of an opened picture, with its position. Never fails on damaged EXIF."""
    main, exposure, gps = (_tags(image, group) for group in (None, IFD.Exif, IFD.GPSInfo))
    # The HEIF plugin turns the picture itself, and moves the code aside.
    orientation = image.info.get("original_orientation") or main.get(Base.Orientation, 0)
    latitude, longitude = _position(gps)
    return Metadata(
        taken=_taken({**main, **exposure}),
        make=_text(main.get(Base.Make)),
        model=_text(main.get(Base.Model)),
        orientation=int(orientation) if orientation in range(1, 9) else None,
        latitude=latitude,
        longitude=longitude,
    )


def _tags(image: Image.Image, group: IFD | None) -> Tags:
    tags = {}
    with suppress(Exception):  # Pillow reports damage with half a dozen exception types
        exif = image.getexif()
        found = exif if group is None else exif.get_ifd(group)
        for tag in list(found):
            with suppress(Exception):
                tags[tag] = found[tag]
    return tags


def _text(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    # Pillow reads EXIF text as Latin-1. Writers use ASCII or UTF-8, and end it at a NUL.
    text = value.partition("\0")[0].encode("latin-1", "replace").decode(errors="replace")
    text = " ".join(text.split())
    readable = "\ufffd" not in text and all(unicodedata.category(c)[0] != "C" for c in text)
    return text if readable and 0 < len(text) <= MAX_TEXT else None


def _taken(tags: Tags) -> str | None:
    """When the shutter fired. The other two EXIF dates tell when it was scanned or edited."""
    text = _text(tags.get(Base.DateTimeOriginal)) or ""
    if not (match := _DATE_TIME.match(text)):
        return None
    try:
        taken = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*match.groups()))
    except ValueError:
        return None
    tomorrow = datetime.now() + timedelta(days=2)  # in any time zone
    if taken.year < FIRST_PHOTO_YEAR or taken > tomorrow or taken in CLOCK_ZEROS:
        return None
    offset = _text(tags.get(Base.OffsetTimeOriginal)) or text[match.end() :]
    return taken.isoformat() + (offset if _OFFSET.fullmatch(offset) else "")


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
