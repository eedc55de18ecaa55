"""A TIFF's pages, tags and samples. Pillow refuses many kinds of TIFF, and misreads others."""

import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image, UnidentifiedImageError
from tifffile import COMPRESSION, PHOTOMETRIC, SAMPLEFORMAT, TIFF, TiffFile, TiffFileError, TiffPage

from img2kg.photos.depth import Samples
from img2kg.photos.formats import MAX_BYTES
from img2kg.photos.metadata import read_metadata
from img2kg.photos.photometric import UnknownVariant, interpret
from img2kg.scene import Metadata

# The fax codes and old codes, of which libtiff has the tried decoders.
_LIBTIFF_CODES = {
    *(COMPRESSION.CCITTRLE, COMPRESSION.CCIRLEW, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4),
    *(COMPRESSION.OJPEG, COMPRESSION.THUNDERSCAN, COMPRESSION.NEXT),
    *(COMPRESSION.SGILOG, COMPRESSION.SGILOG24),
}
# The axes along which libtiff flips a picture, for each orientation. It never transposes one.
_LIBTIFF_FLIPS = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}

for _library in ("tifffile", "imagecodecs"):  # their remarks on odd tags name no file
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Tiff:
    """The first picture in a TIFF file. `size` is as stored, before any orientation."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        try:  # a microscope's own conventions would have all pages read at once
            self._file = TiffFile(stream, is_lsm=False, is_ndpi=False, is_scanimage=False)
            first = self._file.pages.first
        except OSError:
            raise
        except Exception as error:
            raise UnidentifiedImageError from error
        pictures = self._pictures()
        page = next(pictures, None)
        if page is None or first.is_dng:  # most RAW files are TIFFs with a thumbnail in front
            raise ValueError("camera RAW, or a TIFF that holds only a preview")
        if "PhotometricInterpretation" not in page.tags and page.bitspersample != 1:
            colour = page.samplesperpixel >= 3
            page.photometric = PHOTOMETRIC.RGB if colour else PHOTOMETRIC.MINISBLACK
        self._page, self.size = page, (page.imagewidth, page.imagelength)
        self._count = page.imagedepth + sum(not _is_level(other, page) for other in pictures)

    def metadata(self) -> Metadata:
        return read_metadata(self._exif, self._count)

    def load(self) -> Image.Image:
        """The 8-bit picture, not yet turned."""
        page = self._page
        try:
            self._check()
            if _needs_libtiff(page):
                return self._load_with_libtiff()
            return interpret(self._samples(), page)
        except (UnknownVariant, NotImplementedError) as error:
            raise ValueError(
                f"a kind of TIFF that img2kg does not read: {_variant(page)}"
            ) from error
        except (RuntimeError, TypeError, LookupError, ArithmeticError, TiffFileError) as error:
            raise ValueError(f"a damaged TIFF: {error}") from error

    def _pictures(self) -> Iterator[TiffPage]:
        """The pages that are neither previews nor masks, up to a loop or to damage."""
        seen = set()
        with suppress(Exception):
            for page in self._file.pages:
                if page.offset in seen:
                    return
                seen.add(page.offset)
                if isinstance(page, TiffPage) and not (page.is_reduced or page.is_mask):
                    yield page

    def _exif(self) -> Image.Exif:
        exif = Image.Exif()
        exif.endian, exif.bigtiff = self._file.byteorder, self._file.is_bigtiff
        exif.load_from_fp(self._stream, self._page.offset)
        return exif

    def _check(self) -> None:
        page = self._page
        if page.dtype and max(page.size, math.prod(page.chunks)) * page.dtype.itemsize > MAX_BYTES:
            raise ValueError(f"its samples are over the limit of {MAX_BYTES / 1e9:g} GB")
        # The decoders would fill in what is missing.
        ends = list(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
        end: float
        if page.is_contiguous and not page.is_subsampled:  # its byte counts are often wrong
            end = page.dataoffsets[0] + page.nbytes
        else:
            end = max(ends) if len(ends) >= math.prod(page.chunked) else math.inf
        if end > self._file.filehandle.size:
            raise ValueError("the file is truncated")

    def _samples(self) -> Samples:
        page = self._page
        decodable = page.compression in TIFF.DECOMPRESSORS and page.predictor in TIFF.UNPREDICTORS
        if not decodable or page.dtype is None or page.dtype.kind == "c":
            raise UnknownVariant
        if page.bitspersample == 24 and page.dtype.kind == "u" and self._file.byteorder == ">":
            raise UnknownVariant  # imagecodecs would take these for little-endian
        stored = page.asarray(squeeze=False, maxworkers=1)  # (planes, depth, h, w, channels)
        return np.moveaxis(stored[:, 0], 0, -1).reshape(*stored.shape[2:4], -1)

    def _load_with_libtiff(self) -> Image.Image:
        page = self._page
        self._stream.seek(0)
        try:
            rgba = imagecodecs.tiff_decode(self._stream.read(), index=page.index, asrgb=True)
        except imagecodecs.TiffError as error:
            raise UnknownVariant from error
        flips = _LIBTIFF_FLIPS.get(page.tags.valueof("Orientation"), ())
        image = Image.fromarray(np.flip(rgba[..., :3], flips))
        image.info["icc_profile"] = page.iccprofile
        return image


def _needs_libtiff(page: TiffPage) -> bool:
    if page.compression == COMPRESSION.JPEG:
        return False  # tifffile reads these, subsampled or in planes
    ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.samplesperpixel >= 3
    return page.compression in _LIBTIFF_CODES or (ycbcr and page.is_subsampled)


def _is_level(page: TiffPage, first: TiffPage) -> bool:
    """Whether it is a level of a pyramid of tiles, which not all writers mark as reduced."""
    return first.is_tiled and page.is_tiled and 2 * page.imagewidth <= first.imagewidth + 1


def _variant(page: TiffPage) -> str:
    def name(kind: type[Enum], code: object) -> str:
        return next((member.name for member in kind if member == code), str(code))

    return (
        f"photometric {name(PHOTOMETRIC, page.photometric)}, "
        f"{page.samplesperpixel} samples of {page.bitspersample} bits, "
        f"format {name(SAMPLEFORMAT, page.sampleformat)}, "
        f"compression {name(COMPRESSION, page.compression)}"
    )
