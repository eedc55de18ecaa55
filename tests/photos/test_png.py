"""Every colour type and depth of PNG, written by hand."""

import io
import struct

import numpy as np
import pytest
from photos.pictures import difference, half_hidden, packed, png, scaled, tolerance
from PIL import Image

from img2kg.photos.decode import decode

COLOUR_TYPES = {"L": 0, "RGB": 2, "P": 3, "LA": 4, "RGBA": 6}


def read(samples, bits, mode, **chunks):
    height, width = samples.shape[:2]
    data = png(width, height, bits, COLOUR_TYPES[mode], packed(samples, bits), **chunks)
    return decode(io.BytesIO(data)).image


@pytest.mark.parametrize(
    ("mode", "bits"), [*(("L", bits) for bits in (1, 2, 4, 8, 16)), ("RGB", 8), ("RGB", 16)]
)
def test_depths_and_their_transparent_colour(clean, mode, bits):
    image = clean.convert(mode)
    samples = scaled(image, bits).astype(int)
    plain = read(samples, bits, mode)
    assert difference(plain, image) <= tolerance(bits)

    key = samples[0, 0]
    hidden = (samples == key).all(axis=2, keepdims=True)
    expected = Image.fromarray(np.where(hidden, 255, plain).astype("u1"))
    assert difference(read(samples, bits, mode, tRNS=key.astype(">u2").tobytes()), expected) == 0


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_palettes(clean, bits):
    image = clean.quantize(2**bits)
    indices, palette = np.asarray(image), bytes(image.getpalette())
    assert difference(read(indices, bits, "P", PLTE=palette), image) == 0
    expected = image.convert("RGB")
    expected.paste("white", mask=Image.fromarray(indices == 0))
    assert difference(read(indices, bits, "P", PLTE=palette, tRNS=b"\0"), expected) == 0


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    ("bits", "colour_bits", "alpha_bits"), [(8, 8, 8), (16, 16, 16), (16, 12, 12), (16, 12, 16)]
)
def test_alpha(clean, mode, bits, colour_bits, alpha_bits):
    image = clean.convert(mode)
    alpha, expected = half_hidden(image)
    samples = np.dstack([scaled(image, colour_bits), scaled(alpha, alpha_bits)])
    assert difference(read(samples, bits, f"{mode}A"), expected) < 0.1


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_fewer_bits_in_16_shifted_or_not(clean, mode, bits):
    image = clean.convert(mode)
    samples, stated = scaled(image, bits), bytes([bits] * len(mode))
    for stored in samples, samples * 2 ** (16 - bits):
        assert difference(read(stored, 16, mode), image) < 0.6
        assert difference(read(stored, 16, mode, sBIT=stated), image) < 0.6


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_dark_photo_stays_dark(clean, mode):
    image = clean.convert(mode)
    dark = image.point(lambda level: round(level / 20))
    fine = scaled(image, 16) // 20
    lamp = fine.copy()
    lamp[0, 0] = 40_000
    with_evidence = [
        read(lamp, 16, mode),
        read(scaled(dark, 16), 16, mode),
        read(scaled(dark, 8) * 256, 16, mode),
        read(fine, 16, mode, sRGB=b"\0"),
        read(fine, 16, mode, sBIT=bytes([16] * len(mode))),
        read(fine // 16 * 16, 16, mode, sBIT=bytes([12] * len(mode))),
    ]
    assert max(difference(picture, dark) for picture in with_evidence) < 0.2


@pytest.mark.parametrize("bits", [8, 16])
def test_a_missing_end_chunk_costs_nothing(clean, bits):
    data = png(*clean.size, bits, 2, packed(scaled(clean, bits), bits))
    assert difference(decode(io.BytesIO(data[:-12])).image, clean) == 0


def test_linear_light(clean):
    linear = np.round((np.asarray(clean) / 255) ** 2.2 * 65535)
    assert difference(read(linear, 16, "RGB", gAMA=struct.pack(">I", 100_000)), clean) < 3
    assert difference(read(linear, 16, "RGB", cICP=bytes([1, 8, 0, 1])), clean) < 4
    assert difference(read(scaled(clean, 8), 8, "RGB", gAMA=struct.pack(">I", 45455)), clean) == 0
