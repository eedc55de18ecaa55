"""What a HEIC or AVIF container says about its primary image, and the decoders do not pass on."""

import io
from collections.abc import Iterator
from typing import BinaryIO

# The EXIF code for each number of quarter turns to the left (irot) and the mirroring that follows
# (imir): none, top with bottom, left with right.
_EXIF_CODES = ((1, 4, 2), (8, 5, 7), (3, 2, 4), (6, 7, 5))


def orientation(stream: BinaryIO) -> int | None:
    """How the container turns the picture, as an EXIF code. None if it does not say."""
    properties = dict(_properties(stream))
    turn, mirror = properties.get(b"irot"), properties.get(b"imir")
    if not turn and not mirror:
        return None
    return _EXIF_CODES[turn[0] & 3 if turn else 0][1 + (mirror[0] & 1) if mirror else 0]


def colour_codes(stream: BinaryIO) -> dict[str, int] | None:
    """The picture's H.273 code points, under the names that pillow-heif gives them."""
    for kind, body in _properties(stream):
        if kind == b"colr" and body.startswith(b"nclx"):
            return {
                "color_primaries": int.from_bytes(body[4:6]),
                "transfer_characteristics": int.from_bytes(body[6:8]),
            }
    return None


def _properties(stream: BinaryIO) -> list[tuple[bytes, bytes]]:
    """The type and body of each property of the primary item. A bare video track has none."""
    meta = next((stream.read(size) for kind, size in _walk(stream) if kind == b"meta"), b"")
    boxes = dict(_boxes(meta[4:]))  # a version and flags come first, here and in pitm
    primary = int.from_bytes(boxes.get(b"pitm", b"")[4:])
    groups = _boxes(boxes.get(b"iprp", b""))
    known = _boxes(dict(groups).get(b"ipco", b""))
    numbers = (n for kind, body in groups if kind == b"ipma" for n in _associated(body, primary))
    return [known[number - 1] for number in numbers if 0 < number <= len(known)]


def _associated(ipma: bytes, item: int) -> Iterator[int]:
    """The numbers of an item's properties."""
    id_size, number_size = (4 if ipma[0] else 2), (2 if ipma[3] & 1 else 1)
    without_essential_flag = (1 << 8 * number_size - 1) - 1
    entries = io.BytesIO(ipma[8:])
    while owner := entries.read(id_size):
        for _ in range(int.from_bytes(entries.read(1))):
            number = int.from_bytes(entries.read(number_size))
            if int.from_bytes(owner) == item:
                yield number & without_essential_flag


def _boxes(data: bytes) -> list[tuple[bytes, bytes]]:
    stream = io.BytesIO(data)
    return [(kind, stream.read(size)) for kind, size in _walk(stream)]


def _walk(stream: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The type of each box and the size of its body, with the stream at that body."""
    start, end = 0, stream.seek(0, io.SEEK_END)
    while start + 8 <= end:
        stream.seek(start)
        size, kind = int.from_bytes(stream.read(4)), stream.read(4)
        if size == 1:
            size = int.from_bytes(stream.read(8))
        start = min(start + size, end) if size >= 8 else end
        yield kind, max(start - stream.tell(), 0)
