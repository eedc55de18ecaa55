"""Which files img2kg reads as photos, and how large they may be."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pi_heif import register_heif_opener
from PIL import Image, UnidentifiedImageError

from img2kg.errors import Img2kgError

MAX_PIXELS = 250_000_000
MAX_BYTES = 2_000_000_000

# Pillow's names. Its other readers are not for photos, and one of them runs Ghostscript.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000")

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit is below what phones shoot
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class UnreadablePhoto(Img2kgError):
    """A file that gives no picture: `path` names it, and `reason` says why."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        name = str(self.path)
        return f"{name if name.isprintable() else repr(name)}: {self.reason}"


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes. Any failure to read or decode them in the block is an UnreadablePhoto."""
    with blaming(path):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("not a regular file")  # opening a pipe would wait for ever
        if not status.st_size:
            raise ValueError("the file is empty")
        if status.st_size > MAX_BYTES:
            raise ValueError(f"the file is over the limit of {MAX_BYTES / 1e9:g} GB")
        with path.open("rb") as stream:
            yield stream


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn the block's failure into an UnreadablePhoto. Decoders raise all manner of types."""
    try:
        yield
    except Img2kgError:
        raise
    except Exception as error:
        raise UnreadablePhoto(path, _reason(error)) from error


def _reason(error: Exception) -> str:
    match error:
        case UnidentifiedImageError():
            return "damaged, or not in a picture format that img2kg reads"
        case Image.DecompressionBombError():
            return f"over the limit of {MAX_PIXELS // 10**6} megapixels"
        case MemoryError():
            return "not enough memory to decode it"
        case OSError(errno=int(number)):
            return os.strerror(number)
    return " ".join(str(error).split()) or "damaged"
