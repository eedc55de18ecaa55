"""From a TIFF's samples to a picture, by the colour model that its tags name."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from img2kg.photos.colour import to_srgb
from img2kg.photos.depth import (
    Levels,
    Samples,
    eight_bit,
    from_channels,
    full_range,
    guess_levels,
    opacity,
    subsample,
)

_CMYK_INKS = 1  # the InkSet tag
_LAB = Levels((0, -128, -128), (100, 127, 127))  # the ends of Pillow's 8-bit L*, a* and b*
_BT601 = (0.299, 0.587, 0.114)


class UnknownVariant(Exception):
    """A TIFF that may well be sound, but whose samples we cannot turn into a picture."""


def interpret(samples: Samples, page: TiffPage) -> Image.Image:
    """The 8-bit picture. Extra samples are left out, except the first that is alpha."""
    if page.photometric not in _MODELS:
        raise UnknownVariant
    count, convert = _MODELS[page.photometric]
    if convert in (_lab, _ycbcr) and samples.shape[2] < count:  # lightness alone
        count = 1
    if (extras := samples.shape[2] - count) < 0:
        raise UnknownVariant
    if samples.dtype.kind == "i" and convert is not _lab:
        samples = _smoother_reading(samples, count)
    colour = samples[..., :count]
    image = convert(colour, page)
    image.info["icc_profile"] = page.iccprofile
    # Writers of RGBA often leave out the tag that says what the fourth sample is.
    kinds = page.extrasamples or [EXTRASAMPLE.UNASSALPHA] * (count == 3 and extras == 1)
    for place, kind in enumerate(kinds[:extras], count):
        if kind != EXTRASAMPLE.UNSPECIFIED:
            alpha = opacity(samples[..., place : place + 1], _levels(colour, page))
            return _with_alpha(image, from_channels(alpha), page, kind == EXTRASAMPLE.ASSOCALPHA)
    return image


def _smoother_reading(samples: Samples, count: int) -> Samples:
    """Some writers call unsigned samples signed. Read the wrong way, they jump at mid-grey."""

    def roughness(reading: Samples) -> float:
        grid = subsample(reading)[..., :count].astype(float)
        return float(np.abs(np.diff(grid, axis=0)).sum() + np.abs(np.diff(grid, axis=1)).sum())

    return min(samples, _unsigned(samples), key=roughness)


def _unsigned(samples: Samples) -> Samples:
    return samples.view(f"u{samples.dtype.itemsize}")


def _with_alpha(
    image: Image.Image, alpha: Image.Image, page: TiffPage, premultiplied: bool
) -> Image.Image:
    if premultiplied and page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED):
        return image  # ink times alpha is on white already
    bands = (*to_srgb(image).split(), alpha)
    return Image.merge("RGBa" if premultiplied else "RGBA", bands)


def _levels(colour: Samples, page: TiffPage) -> Levels:
    """Black and white, as the tags state them or else as the samples suggest."""
    bits = page.bitspersample
    if colour.dtype.kind in "if":
        return guess_levels(colour)
    if isinstance(bits, tuple):  # such as 5, 6 and 5, which tifffile scales up
        return full_range(8 * colour.dtype.itemsize)
    light = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
    if bits not in (16, 32, 64) or not light:
        return full_range(bits)
    stated = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
    if stated >= 255 and stated.bit_count() == stated.bit_length() and colour.max() <= stated:
        return Levels(0, stated)
    return full_range(16) if bits == 16 and page.iccprofile else guess_levels(colour)


def _grey_or_rgb(colour: Samples, page: TiffPage) -> Image.Image:
    return from_channels(eight_bit(colour, _levels(colour, page)))


def _min_is_white(colour: Samples, page: TiffPage) -> Image.Image:
    return ImageOps.invert(_grey_or_rgb(colour, page))


def _palette(indices: Samples, page: TiffPage) -> Image.Image:
    if page.colormap is None or indices.dtype.kind not in "bu":
        raise UnknownVariant
    colours = page.colormap.T[None]  # (1, entries, 3)
    palette = eight_bit(colours, full_range(8 if colours.max() < 256 else 16))[0]
    entries = indices[..., 0]
    return Image.fromarray(palette[entries.view(np.uint8) if entries.dtype == bool else entries])


def _cmyk(inks: Samples, page: TiffPage) -> Image.Image:
    if page.tags.valueof("InkSet", _CMYK_INKS) != _CMYK_INKS:
        raise UnknownVariant
    return _merge("CMYK", eight_bit(inks, _levels(inks, page)))


def _ycbcr(colour: Samples, page: TiffPage) -> Image.Image:
    is_one_jpeg = page.compression == COMPRESSION.JPEG and page.shaped[0] == 1  # not one a plane
    now_rgb = is_one_jpeg and not page.extrasamples
    if now_rgb or colour.shape[2] == 1:
        return _grey_or_rgb(colour, page)
    if colour.dtype.kind != "u":
        raise UnknownVariant
    top, middle = 2**page.bitspersample - 1, 2 ** (page.bitspersample - 1)
    reference = _rationals(page, "ReferenceBlackWhite", (0, top, middle, top, middle, top))
    zero, full = reference[0::2], reference[1::2]
    black = zero - (full - zero) * (0, 128 / 127, 128 / 127)  # no colour becomes 128
    red, green, blue = _rationals(page, "YCbCrCoefficients", _BT601)
    to_red, to_blue = np.array([1, 0, 2 - 2 * red]), np.array([1, 2 - 2 * blue, 0])
    to_green = ((1, 0, 0) - red * to_red - blue * to_blue) / green
    matrix = [x for row in (to_red, to_green, to_blue) for x in (*row, -128 * row[1:].sum())]
    return from_channels(eight_bit(colour, Levels(black, full))).convert("RGB", tuple(matrix))


def _lab(colour: Samples, page: TiffPage) -> Image.Image:
    low, high = np.array(_LAB, float)
    bits = page.bitspersample
    if colour.dtype.kind == "f" and colour.min() >= 0 and colour.max() <= 1:
        colour, bits = np.round(colour * np.float32(65535)).astype(np.uint16), 16  # ImageMagick's
    if colour.dtype.kind != "f":
        colour, top = _unsigned(colour), 2**bits - 1
        if page.photometric == PHOTOMETRIC.CIELAB:  # a* and b* are signed
            colour[..., 1:] ^= top // 2 + 1
        first, last = _lab_range(page, top)
        low, high = ((end - first) * top / (last - first) for end in (low, high))
    lab = np.full((*colour.shape[:2], 3), 128, np.uint8)
    count = colour.shape[2]
    lab[..., :count] = eight_bit(colour, Levels(low[:count], high[:count]))
    return _merge("LAB", lab)


def _lab_range(page: TiffPage, top: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The L*, a* and b* for which the samples 0 and `top` stand."""
    if page.photometric == PHOTOMETRIC.ITULAB:  # RFC 2301
        a, b = -170 * (top + 1) / 2 / top, -200 * (top + 1) * 3 / 8 / top
        ends = _rationals(page, "Decode", (0, 100, a, a + 170, b, b + 200))
        return ends[0::2], ends[1::2]
    chroma = 256 * top / (top + 1) - 128
    return np.array([0.0, -128, -128]), np.array([100, chroma, chroma])


def _rationals(page: TiffPage, tag: str, default: tuple[float, ...]) -> NDArray[np.float64]:
    """A tag's fractions. The default stands in for those that are missing or have no value."""
    values = np.array(default, float)
    pairs = np.ravel(page.tags.valueof(tag, ()))[: 2 * len(values)].reshape(-1, 2)
    np.divide(pairs[:, 0], pairs[:, 1], out=values[: len(pairs)], where=pairs[:, 1] != 0)
    return values


def _merge(mode: str, samples: NDArray[np.uint8]) -> Image.Image:
    return Image.merge(mode, [Image.fromarray(band) for band in np.moveaxis(samples, 2, 0)])


# How many samples of a pixel are its colour, and what makes a picture of them.
_MODELS: dict[int, tuple[int, Callable[[Samples, TiffPage], Image.Image]]] = {
    PHOTOMETRIC.MINISWHITE: (1, _min_is_white),
    PHOTOMETRIC.MINISBLACK: (1, _grey_or_rgb),
    PHOTOMETRIC.MASK: (1, _grey_or_rgb),
    PHOTOMETRIC.RGB: (3, _grey_or_rgb),
    PHOTOMETRIC.PALETTE: (1, _palette),
    PHOTOMETRIC.SEPARATED: (4, _cmyk),
    PHOTOMETRIC.YCBCR: (3, _ycbcr),
    PHOTOMETRIC.CIELAB: (3, _lab),
    PHOTOMETRIC.ICCLAB: (3, _lab),
    PHOTOMETRIC.ITULAB: (3, _lab),
}
