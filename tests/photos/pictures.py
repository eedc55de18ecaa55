"""Making picture files in memory, and comparing what comes out of them."""

import io
import struct
import zlib

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

# How a camera stores an upright picture, for each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def saved(image, format, **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    stream.seek(0)
    return stream


def turned(image, orientation, format, **options):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    stored = Image.fromarray(STORED[orientation](np.asarray(image)).copy())
    return saved(stored, format, exif=exif.tobytes(), **options)


def difference(first, second):
    """Mean absolute difference, in levels of 255."""
    assert (first.mode, first.size) == ("RGB", second.size)
    return np.abs(np.asarray(first, float) - np.asarray(second.convert("RGB"), float)).mean()


def packed(samples, bits):
    """Each row's samples as big-endian numbers of this many bits, padded to whole bytes."""
    rows = samples.reshape(len(samples), -1).astype(np.uint64)
    digits = rows[..., None] >> np.arange(bits - 1, -1, -1, dtype=np.uint64) & 1
    return [row.tobytes() for row in np.packbits(digits.reshape(len(rows), -1), axis=1)]


def png(width, height, bits, colour_type, rows, **chunks):
    def chunk(kind, data):
        body = kind.encode() + data
        return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    parts = {"IHDR": header, **chunks, "IDAT": data, "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts.items())


def scaled(image, bits):
    """The picture's samples with white at the top of this many bits."""
    return np.atleast_3d(np.round(np.asarray(image, float) * ((2**bits - 1) / 255)))


def tolerance(bits):
    """What rounding to this many bits and back costs on average, at most."""
    return 0.01 if bits >= 8 else 255 / (2**bits - 1) / 2.5


def half_hidden(image):
    """An alpha channel that runs from clear to solid, and the picture on white through it."""
    alpha = Image.linear_gradient("L").resize(image.size)
    return alpha, Image.composite(
        image.convert("RGB"), Image.new("RGB", image.size, "white"), alpha
    )
