"""Which files img2kg reads as photos, and how large they may be."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError
from pillow_heif.as_plugin import register_heif_opener

from img2kg.errors import Img2kgError

MAX_PIXELS = 250_000_000
MAX_BYTES = 2_000_000_000

# Pillow's names. Its other readers are not for photos, and one of them runs Ghostscript.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000")

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit is below what phones shoot
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Kind(Enum):
    """What a file is to us."""

    PHOTO = "a photo"
    RAW = "camera RAW, which img2kg does not read"
    UNSUPPORTED = "a picture format that img2kg does not read"
    IGNORED = "a sidecar, a video or a system file"
    OTHER = "not a picture"


_SUFFIXES = {
    Kind.PHOTO: "avif bmp dib gif heic heics heif hif j2k jfif jp2 jpe jpeg jpf jpg jpx mpo pbm "
    "pgm png pnm ppm tif tiff webp",
    Kind.RAW: "3fr ari arw cr2 cr3 crw dcr dng erf fff gpr iiq k25 kdc mef mos mrw nef nrw orf "
    "ori pef raf raw rw2 rwl sr2 srf srw x3f",
    Kind.UNSUPPORTED: "bpg dcm dds djvu eps exr fpx hdp hdr jls jxl jxr pcd pct pcx pict psb psd "
    "qoi sgi svg tga wdp xcf",
    Kind.IGNORED: "3g2 3gp aae avi cof comask cop cos cot db dop flv ini json lrv m2ts m4v mkv mod "
    "moi mov mp4 mpeg mpg mts pp3 thm wav webm wmv xml xmp",
}
_KIND_OF = {f".{suffix}": kind for kind, words in _SUFFIXES.items() for suffix in words.split()}


def kind_of(path: Path) -> Kind:
    """Judged by the extension, or where that says nothing, by how the file begins."""
    if path.name.startswith("._") or path.name == ".DS_Store":
        return Kind.IGNORED
    if kind := _KIND_OF.get(path.suffix.lower()):
        return kind
    try:
        with reading(path) as stream:
            if not is_tiff(stream):
                Image.open(stream, formats=FORMATS)
    except UnreadablePhoto as error:
        # These may well be photos, so reading them should fail aloud.
        doubtful = Image.DecompressionBombError, PermissionError
        return Kind.PHOTO if isinstance(error.__cause__, doubtful) else Kind.OTHER
    return Kind.PHOTO


def is_tiff(stream: BinaryIO) -> bool:
    """Whether the file begins like a TIFF or a BigTIFF, of a kind that Pillow knows or not."""
    stream.seek(0)
    magic = stream.read(4)
    stream.seek(0)
    return magic in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class UnreadablePhoto(Img2kgError):
    """A file that gives no picture: `path` is where it is, and `reason` says why.

    `name` is the one that it would have had in the graph. It also stands for all the names below
    it, as a folder or a link may hold photos, so "" stands for every name.
    """

    def __init__(self, path: Path, reason: str, name: str | None = None) -> None:
        super().__init__(path, reason, name)
        self.path, self.reason, self.name = path, reason, name

    def __str__(self) -> str:
        name = str(self.path)
        return f"{name if name.isprintable() else repr(name)}: {self.reason}"


@contextmanager
def reading(path: Path) -> Iterator[BufferedReader]:
    """The file's bytes. Any failure to read or decode them in the block is an UnreadablePhoto."""
    with as_unreadable(path):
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
def as_unreadable(path: Path) -> Iterator[None]:
    """Turn the block's failure into an UnreadablePhoto. Decoders raise all manner of types."""
    try:
        yield
    except Img2kgError:
        raise
    except Exception as error:
        raise UnreadablePhoto(path, explain(error)) from error


def explain(error: Exception) -> str:
    """The cause of a failure to read a file, in a few words."""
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
