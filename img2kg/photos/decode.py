"""From a photo's bytes to its upright sRGB picture."""

import os
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from PIL import Image
from PIL.MpoImagePlugin import MpoImageFile

from img2kg.files import StrPath
from img2kg.photos import heif, jpeg, png
from img2kg.photos.arrays import ImageLike, as_image
from img2kg.photos.colour import to_srgb
from img2kg.photos.formats import FORMATS, MAX_PIXELS, is_tiff, reading
from img2kg.photos.metadata import read_metadata
from img2kg.photos.tiff import Tiff
from img2kg.scene import Metadata

# Part of the result cache's key: raise it when a file's pixels or metadata would change.
DECODING_VERSION = 2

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
_MPO_ENTRIES = 0xB002

# Pictures of more pixels than this take turns, so that memory holds only one of them.
_HUGE = 50_000_000
_huge_lock = threading.Lock()


class Picture(NamedTuple):
    """A decoded photo. `image` is upright RGB, and may be smaller than the upright `size`."""

    image: Image.Image
    size: Size
    metadata: Metadata


def read_picture(photo: StrPath | ImageLike, least: SizeRule | None = None) -> Picture:
    """A file's picture, or a caller's. Raises Img2kgError with the file and the cause."""
    if not isinstance(photo, str | os.PathLike):
        return from_image(as_image(photo), least)
    with reading(Path(photo)) as stream:
        return decode(stream, least)


def open_photo(path: StrPath) -> Image.Image:
    """The photo, upright, in RGB and at full size."""
    return read_picture(path).image


def decode(stream: BinaryIO, least: SizeRule | None = None, *, keep_alpha: bool = False) -> Picture:
    """The first page or frame, as small as `least` allows. Call it inside `reading`.

    With `keep_alpha`, a picture that has transparency comes in RGBA, at its full size.
    """
    stored = _open(stream)
    size, shrink = stored.size, _shrink(stored.size, least)
    with _huge_lock if size[0] * size[1] > _HUGE else nullcontext():
        if isinstance(stored, Tiff):
            metadata, turned = stored.metadata(), False
            pixels = stored.load()
        else:
            pixels = _load(stored, stream, shrink)
            shrink //= round(size[0] / pixels.width)
            turned = stored.format == "HEIF" and heif.orientation(stream) is not None
            metadata = _metadata(stored, stream)
        return _picture(pixels, size, shrink, metadata, turned=turned, keep_alpha=keep_alpha)


def from_image(image: Image.Image, least: SizeRule | None = None) -> Picture:
    """The picture in a caller's image, at its current frame. It shares no pixels with `image`."""
    _check(image.size)
    turned = image.format == "TIFF"  # by Pillow as it loads, which drops the tag
    if not turned:
        image.load()
    metadata = read_metadata(image.getexif)
    image.load()
    return _picture(image, image.size, _shrink(image.size, least), metadata, turned=turned)


def read_header(stream: BinaryIO) -> Metadata:
    """The metadata alone. Call it inside `reading`."""
    stored = _open(stream)
    return stored.metadata() if isinstance(stored, Tiff) else _metadata(stored, stream)


def _open(stream: BinaryIO) -> Image.Image | Tiff:
    stored = Tiff(stream) if is_tiff(stream) else Image.open(stream, formats=FORMATS)
    _check(stored.size)
    return stored


def _check(size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise Image.DecompressionBombError
    if not size[0] * size[1]:
        raise ValueError("the picture has no pixels")


def _shrink(size: Size, least: SizeRule | None) -> int:
    """The largest power of two by which the picture can shrink: JPEG decodes at these scales."""
    if least is None:
        return 1
    width, height = least(*size)
    room = min(size[0] // max(width, 1), size[1] // max(height, 1))
    return 1 << max(room.bit_length() - 1, 0)


def _load(image: Image.Image, stream: BinaryIO, shrink: int) -> Image.Image:
    """The pixels, which a JPEG gives up to `shrink` times smaller."""
    if image.format in ("JPEG", "MPO"):
        return jpeg.load(image, stream, shrink)
    if image.format == "PNG":
        return png.load(image, stream)
    image.load()
    if image.format == "AVIF":
        image.info["nclx_profile"] = heif.colour_codes(stream)
    return image


def _metadata(image: Image.Image, stream: BinaryIO) -> Metadata:
    metadata = read_metadata(image.getexif, _count_pages(image, stream))
    if image.format == "HEIF":  # the plugin resets EXIF's code, and keeps it in `info`
        code = heif.orientation(stream) or image.info["original_orientation"]
        return metadata.replace(orientation=code) if code in range(1, 9) else metadata
    return metadata


def _count_pages(image: Image.Image, stream: BinaryIO) -> int:
    if isinstance(image, MpoImageFile) and image.mpinfo:  # also lists previews and gain maps
        kinds = [entry["Attribute"]["MPType"] for entry in image.mpinfo[_MPO_ENTRIES]]
        return 1 + sum(kind.startswith("Multi-Frame") for kind in kinds[1:])
    if image.format == "GIF":  # counting walks through the file, and would unload `image`
        with suppress(Exception):  # damage further on does not cost the first frame
            return getattr(Image.open(stream, formats=["GIF"]), "n_frames", 1)
        return 1
    return getattr(image, "n_frames", 1)


def _picture(
    image: Image.Image,
    size: Size,
    shrink: int,
    metadata: Metadata,
    *,
    turned: bool,
    keep_alpha: bool = False,
) -> Picture:
    """`turned` says that the decoder has made the picture upright."""
    orientation = None if turned else metadata.orientation
    transparent = keep_alpha and image.has_transparency_data
    upright = image.convert("RGBA") if transparent else to_srgb(image, shrink=shrink)
    if orientation in _UPRIGHT:
        upright = upright.transpose(_UPRIGHT[orientation])
    if orientation in _SIDEWAYS:
        size = size[1], size[0]
    if upright is image:
        upright = image.copy()  # a plain image, which holds on to no file
    upright.info = {}  # or the EXIF block, position and all, would follow the pixels
    return Picture(upright, size, metadata)
