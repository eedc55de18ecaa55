"""What Pillow leaves out of a PNG: the lower half of 16-bit samples, and how colour is coded."""

import io
import struct
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image

from img2kg.photos.depth import colour_of, full_range, guess_levels, to_image

_SIGNATURE_SIZE = 8
_WANTED = (b"IHDR", b"sBIT", b"cICP")
_COLOUR_SPACES = {"icc_profile", "nclx_profile", "srgb"}  # keys of Pillow's `info`
_DISPLAY_GAMMA = 2.2


def load(image: Image.Image, stream: BinaryIO) -> Image.Image:
    """The pixels of the PNG that `image` was opened from."""
    image.load()
    chunks, info = _chunks(stream), dict(image.info)
    if len(codes := chunks.get(b"cICP", b"")) == 4:
        info["nclx_profile"] = {"color_primaries": codes[0], "transfer_characteristics": codes[1]}
    managed = not _COLOUR_SPACES.isdisjoint(info)
    if chunks[b"IHDR"][8] == 16:
        stream.seek(0)
        samples = np.atleast_3d(imagecodecs.png_decode(stream.read()))  # tRNS has become alpha
        info.pop("transparency", None)
        bits = max([8, *chunks.get(b"sBIT", b"")[: colour_of(samples).shape[2]]])
        guess = guess_levels(colour_of(samples), significant_bits=bits)
        image = to_image(samples, full_range(16) if managed else guess)
    image.info = info
    return image if managed else _for_display(image, info.get("gamma"))


def _chunks(stream: BinaryIO) -> dict[bytes, bytes]:
    """The small chunks that we want, which all come before the pixels."""
    chunks: dict[bytes, bytes] = {}
    stream.seek(_SIGNATURE_SIZE)
    while True:
        size, kind = struct.unpack(">I4s", stream.read(8))
        if kind in (b"IDAT", b"fdAT"):
            return chunks
        if kind in _WANTED:
            chunks[kind], size = stream.read(size), 0
        stream.seek(size + 4, io.SEEK_CUR)  # and the checksum


def _for_display(image: Image.Image, gamma: float | None) -> Image.Image:
    """Undo a gAMA that is far from the usual one, such as that of linear light."""
    if not gamma or abs(gamma * _DISPLAY_GAMMA - 1) < 0.05:
        return image
    curve = [round(255 * (level / 255) ** (1 / (gamma * _DISPLAY_GAMMA))) for level in range(256)]
    return image.convert("RGBA").point(curve * 3 + list(range(256)))
