"""HEIC and AVIF: their containers' orientation, deep samples and colour."""

import io

import numpy as np
import pillow_heif
import pytest
from photos.pictures import STORED, difference, half_hidden, saved, scaled, turned
from PIL import Image

from img2kg.photos.decode import decode, read_header

FORMATS = ["HEIF", "AVIF"]
# From linear sRGB, by colour primaries (ITU-R BT.2087, and SMPTE EG 432-1).
GAMUTS = {
    9: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    12: [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
}


def deep_heic(mode, samples, **options):
    stream, size = io.BytesIO(), samples.shape[1::-1]
    pixels = samples.astype("<u2").tobytes()
    pillow_heif.from_bytes(f"{mode};16", size, pixels).save(stream, quality=90, **options)
    return stream


def with_exif(data, orientation):
    """The same file, but for the code in its EXIF block."""
    entry = b"\x01\x12\0\x03\0\0\0\x01\0"
    place = data.index(entry) + len(entry)
    return io.BytesIO(data[:place] + bytes([orientation]) + data[place + 1 :])


@pytest.mark.parametrize("orientation", STORED)
def test_a_heic_whose_container_is_silent_is_turned_by_its_exif(clean, orientation):
    stored = Image.fromarray(STORED[orientation](np.asarray(clean)).copy())
    stream = with_exif(turned(stored, 1, "HEIF", quality=90).getvalue(), orientation)
    assert b"irot" not in stream.getvalue()
    picture = decode(stream)
    assert difference(picture.image, clean) < 5
    assert (picture.size, picture.metadata.orientation) == (clean.size, orientation)
    assert read_header(stream) == picture.metadata


def test_a_heics_container_outranks_its_exif(clean):
    picture = decode(with_exif(turned(clean, 6, "HEIF", quality=90).getvalue(), 3))
    assert difference(picture.image, clean) < 5
    assert picture.metadata.orientation == 6


def test_an_avifs_exif_neither_turns_it_nor_is_recorded(clean):
    exif = Image.Exif()
    exif[0x0113] = 6  # becomes the orientation, behind the encoder's back
    data = saved(clean, "AVIF", exif=exif, quality=90).getvalue()
    picture = decode(io.BytesIO(data.replace(b"\x01\x13\0\x03", b"\x01\x12\0\x03")))
    assert difference(picture.image, clean) < 5
    assert picture.metadata.orientation == 1


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("orientation", list(STORED)[1:])
def test_a_turn_in_the_container_alone_is_made_and_recorded(clean, format, orientation):
    data = turned(clean, orientation, format, quality=90).getvalue()
    picture = decode(io.BytesIO(data.replace(b"\x01\x12\0\x03", b"\x01\x13\0\x03")))
    assert difference(picture.image, clean) < 5
    assert (picture.size, picture.metadata.orientation) == (clean.size, orientation)


def test_thumbnails_and_tiles_are_not_pages(clean):
    picture = decode(turned(clean, 6, "HEIF", thumbnails=[64], tile_size=64, quality=90))
    assert (picture.metadata.pages, picture.metadata.orientation) == (None, 6)
    assert difference(picture.image, clean) < 5


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("brightness", [1, 0.05])
def test_10_bits(clean, mode, brightness):
    image = clean.convert(mode)
    stream = deep_heic(mode, scaled(image, 16) * brightness)
    assert Image.open(stream).info["bit_depth"] == 10
    assert difference(decode(stream).image, image.point(lambda x: round(x * brightness))) < 4


@pytest.mark.parametrize("format", FORMATS)
def test_alpha(clean, format):
    alpha, expected = half_hidden(clean)
    image = Image.merge("RGBA", (*clean.split(), alpha))
    picture = decode(saved(image, format, quality=90))
    assert difference(picture.image, expected) < 3
    assert picture.metadata.pages is None


def display_p3(light):
    return np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def pq(light):
    power = (light * 203 / 10_000) ** (2610 / 16384)
    return ((3424 + 77216 * power) / (4096 + 76544 * power)) ** (2523 / 32)


def hlg(light):
    shown = light * 0.203
    scene = shown / (shown @ [[0.2627], [0.678], [0.0593]] + 1e-9) ** (1 / 6)
    highlights = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene < 1 / 12, np.sqrt(3 * scene), highlights)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("primaries", "transfer", "curve"), [(12, 13, display_p3), (9, 16, pq), (9, 18, hlg)]
)
def test_wide_gamuts_and_hdr_become_srgb(clean, format, primaries, transfer, curve):
    srgb = np.asarray(clean) / 255
    light = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    signal = curve(light @ np.transpose(GAMUTS[primaries]))
    if format == "HEIF":
        codes = {"color_primaries": primaries, "transfer_characteristics": transfer}
        stream = deep_heic("RGB", signal * 65535, chroma=444, matrix_coefficients=9, **codes)
    else:
        image = Image.fromarray(np.round(signal * 255).astype("u1"))
        data = saved(image, format, quality=100, subsampling="4:4:4").getvalue()
        codes = b"nclx" + bytes([0, primaries, 0, transfer])
        stream = io.BytesIO(data.replace(b"nclx\0\x01\0\x0d", codes))
    assert difference(Image.open(stream), clean) > 4
    assert difference(decode(stream).image, clean) < 3
