"""Loading a JPEG, also one that has all its pixels but no end marker, as phone panoramas do."""

import hashlib
import io
import re
from itertools import product
from typing import BinaryIO

from PIL import Image

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # any but a restart marker
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_FIRST_RESTART, _END, _SCAN = 0xD0, 0xD9, 0xDA
_SEQUENTIAL, _PROGRESSIVE = (0xC0, 0xC1), 0xC2  # frame headers
_COEFFICIENTS = range(64)
_PADDING = bytes(16)
_NOISES = bytes(range(255)), bytes(range(254, -1, -1))  # without 0xFF, which begins a marker


def load(image: Image.Image, stream: BinaryIO, shrink: int) -> Image.Image:
    """The pixels of the JPEG that `image` was opened from, up to `shrink` times smaller."""
    try:
        if _is_padded(stream):
            raise OSError("the file ends in zeros, as one does that was only partly copied")
        return _load(image, shrink)
    except OSError:
        stream.seek(0)
        data = stream.read()
        if repaired := _repair(data.rstrip(b"\0") if data.endswith(_PADDING) else data, shrink):
            return repaired
        raise


def _is_padded(stream: BinaryIO) -> bool:
    """Whether zeros stand in place of the end marker. The decoder would take them for pixels."""
    stream.seek(-len(_PADDING), io.SEEK_END)
    if stream.read() != _PADDING:
        return False
    stream.seek(0)
    return not stream.read().rstrip(b"\0").endswith(bytes([0xFF, _END]))


def _load(image: Image.Image, shrink: int) -> Image.Image:
    if shrink > 1:  # skips most of the decoder's work
        image.draft(None, (image.width // shrink, image.height // shrink))
    image.load()
    return image


def _repair(data: bytes, shrink: int) -> Image.Image | None:
    """The picture, if nothing is missing from it.

    The decoder makes up what is missing before an end marker, and does not say so. So the last
    scan is continued with two different noises: a whole one reads neither.
    """
    if not (span := _last_scan(data)):
        return None
    start, end = span
    body = data[:end].rstrip(b"\xff")
    restart = _FIRST_RESTART + len(_RESTART.findall(data, start, end)) % 8
    digests = set()
    for noise in _NOISES:
        ending = noise + bytes([0xFF, restart]) + noise + bytes([0xFF, _END])
        image = _load(Image.open(io.BytesIO(body + ending), formats=["JPEG"]), shrink)
        digests.add(hashlib.sha256(image.tobytes()).digest())
    return image if len(digests) == 1 else None


def _last_scan(data: bytes) -> tuple[int, int] | None:
    """Where the data of the scan that completes the picture lie. None if it is not there."""
    missing: set[tuple[int, int]] = set()  # component and coefficient
    progressive, place = False, 2
    while marker := _MARKER.search(data, place):
        kind, length = marker[0][1], int.from_bytes(data[marker.end() : marker.end() + 2])
        place = marker.end() + length
        header = data[marker.end() + 2 : place]
        if kind == _END or not header or place > len(data):
            break
        if kind in _SEQUENTIAL or kind == _PROGRESSIVE:
            progressive = kind == _PROGRESSIVE
            missing = set(product(header[6::3], _COEFFICIENTS))
        elif kind == _SCAN and missing:
            missing -= _completed(header, progressive)
            if not missing:
                following = _MARKER.search(data, place)
                return place, following.start() if following else len(data)
    return None


def _completed(scan_header: bytes, progressive: bool) -> set[tuple[int, int]]:
    """The components and coefficients to which a scan gives their last bit."""
    components = scan_header[1:-3:2]
    if not progressive:
        return set(product(components, _COEFFICIENTS))
    first, last, approximation = scan_header[-3:]
    return set() if approximation & 0x0F else set(product(components, range(first, last + 1)))
