"""From a photo's bytes to its upright sRGB picture."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO, NamedTuple

from PIL import Image
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import TiffImageFile

from img2kg.files import StrPath
from img2kg.photos.colour import to_srgb
from img2kg.photos.formats import FORMATS, MAX_PIXELS, reading
from img2kg.photos.metadata import read_metadata
from img2kg.scene import Metadata

# Part of the result cache's key: raise it when a file's pixels or metadata would change.
DECODING_VERSION = 1

Size = tuple[int, int]
# The least (width, height) at which a picture of a given width and height is of use.
SizeRule = Callable[[int, int], Size]

_UPRIGHT: dict[int | None, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)

# Pictures of more pixels than this take turns, so that memory holds only one of them.
_HUGE = 50_000_000
_huge_turn = threading.Lock()


class Picture(NamedTuple):
    """A decoded photo. `image` is upright RGB, and may be smaller than the upright `size`."""

    image: Image.Image
    size: Size
    metadata: Metadata


def open_photo(path: StrPath) -> Image.Image:
    """The photo, upright, in RGB and at full size. Raises Img2kgError with the file and cause."""
    with reading(Path(path)) as stream:
        return decode(stream).image


def decode(stream: BinaryIO, least: SizeRule | None = None) -> Picture:
    """The first page or frame, as small as `least` allows. Call it inside `reading`."""
    image = Image.open(stream, formats=FORMATS)
    _check(image)
    size, shrink = image.size, _shrink(image.size, least)
    if shrink > 1 and image.format in ("JPEG", "MPO"):  # skips most of the decoder's work
        image.draft(None, (size[0] // shrink, size[1] // shrink))
        shrink //= round(size[0] / image.width)
    with _huge_turn if size[0] * size[1] > _HUGE else nullcontext():
        return _develop(image, size, shrink)


def from_image(image: Image.Image, least: SizeRule | None = None) -> Picture:
    """The picture in a caller's image, at its current frame. It shares no pixels with `image`."""
    _check(image)
    return _develop(image, image.size, _shrink(image.size, least))


def read_header(stream: BinaryIO) -> Metadata:
    """The metadata alone. Call it inside `reading`."""
    image = Image.open(stream, formats=FORMATS)
    _check(image)
    return read_metadata(image)


def _check(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if not image.width * image.height:
        raise ValueError("the picture has no pixels")
    # Most RAW files are TIFF files whose first page is a thumbnail.
    tags = image.tag_v2 if isinstance(image, TiffImageFile) else {}
    if Base.DNGVersion in tags or tags.get(Base.NewSubfileType) == 1:
        raise ValueError("camera RAW, or a TIFF whose first page is only a preview")


def _shrink(size: Size, least: SizeRule | None) -> int:
    """The largest power of two by which the picture can shrink: JPEG decodes at these scales."""
    if least is None:
        return 1
    width, height = least(*size)
    room = min(size[0] // max(width, 1), size[1] // max(height, 1))
    return 1 << max(room.bit_length() - 1, 0)


def _develop(image: Image.Image, size: Size, shrink: int) -> Picture:
    if isinstance(image, TiffImageFile):  # Pillow turns these as it loads, and drops the tag
        metadata, orientation = read_metadata(image), None
        bits = 12 if image.tag_v2.get(Base.BitsPerSample) == (12,) else 16
        image.load()
    else:
        image.load()
        metadata = read_metadata(image)
        turned = image.info.get("original_orientation")  # by the HEIF plugin
        orientation, bits = None if turned else metadata.orientation, 16
    upright = to_srgb(image, shrink=shrink, bits=bits)
    if orientation in _UPRIGHT:
        upright = upright.transpose(_UPRIGHT[orientation])
    if orientation in _SIDEWAYS:
        size = size[1], size[0]
    if upright is image:
        upright = image.copy()  # a plain image, which holds on to no file
    upright.info = {}  # or the EXIF block, position and all, would follow the pixels
    return Picture(upright, size, metadata)
