"""What a photo's EXIF block says. A field that is damaged or makes no sense is left out."""

import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from img2kg.photos.dates import iso_time
from img2kg.scene import Metadata

Tags = Mapping[int, Any]

MAX_TEXT = 100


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
    """When the shutter fired. The other two EXIF dates tell when it was scanned or edited."""
    hours = tags.get(Base.TimeZoneOffset)  # TIFF/EP's: the first of them is the shutter's
    hours = hours[0] if isinstance(hours, tuple) and hours else hours
    offsets = _text(tags.get(Base.OffsetTimeOriginal)), f"{hours:+}" if type(hours) is int else None
    return iso_time(_text(tags.get(Base.DateTimeOriginal)) or "", *filter(None, offsets))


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
