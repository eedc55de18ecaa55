"""From samples of any depth to 8 bits. Many files do not say which value is white."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

Samples = NDArray[Any]  # (height, width, channels)

# What sensors and programs really use. They often store it, unscaled, in a wider sample.
_USUAL_BITS = (8, 10, 12, 14, 16, 24, 32, 64)
_BAND = 1 << 16  # samples that are converted at once, and stay in the processor's cache
_GRID = 512  # rows and columns, at most


class Levels(NamedTuple):
    """The values that become 0 and 255: one for all channels, or one for each."""

    black: ArrayLike
    white: ArrayLike


def eight_bit(samples: Samples, levels: Levels) -> NDArray[np.uint8]:
    """The samples scaled and clipped. NaN is black."""
    black, white = (np.asarray(level, np.float32) for level in levels)
    if samples.dtype == np.uint8 and np.all(black == 0) and np.all(white == 255):
        return samples
    scaled = np.empty(samples.shape, np.uint8)
    rows = max(_BAND // samples[0].size, 1)
    for top in range(0, len(samples), rows):
        with np.errstate(all="ignore"):
            band = (samples[top : top + rows] - black) * (255 / (white - black))
        if samples.dtype.kind == "f":
            band[np.isnan(band)] = 0
        scaled[top : top + rows] = band.clip(0, 255) + 0.5
    return scaled


def to_image(samples: Samples, levels: Levels) -> Image.Image:
    """The 8-bit picture of grey or RGB samples, either of which may be followed by alpha."""
    colours = colour_of(samples).shape[2]
    bands = [eight_bit(samples[..., :colours], levels)]
    if samples.shape[2] > colours:
        bands.append(opacity(samples[..., colours:], levels))
    return from_channels(np.dstack(bands))


def colour_of(samples: Samples) -> Samples:
    """Grey or RGB samples without their alpha."""
    return samples[..., : 1 if samples.shape[2] < 3 else 3]


def from_channels(samples: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def opacity(alpha: Samples, colour: Levels) -> NDArray[np.uint8]:
    """Alpha shares the levels of the colour, unless it goes beyond them."""
    beyond = alpha.dtype.kind != "f" and alpha.max() > np.asarray(colour.white).max()
    return eight_bit(alpha, guess_levels(alpha) if beyond else colour)


def full_range(bits: int) -> Levels:
    return Levels(0, 2**bits - 1)


def guess_levels(samples: Samples, *, significant_bits: int = 8) -> Levels:
    """The narrowest usual range that holds the samples.

    16-bit samples that were scaled up from `significant_bits` have the full range, however dark.
    """
    kind, bits = samples.dtype.kind, 8 * samples.dtype.itemsize
    if kind == "b":
        return full_range(1)
    grid = subsample(samples)
    if kind == "u" and (bits == 8 or (bits == 16 and _scaled_up(grid, significant_bits))):
        return full_range(bits)
    if kind == "f":
        finite = grid[np.isfinite(grid) & (grid != 0)]
        if not finite.size or np.median(np.abs(finite)) < 2:  # highlights may go far over 1
            return Levels(0, 1)
        low, high = np.percentile(finite, (1, 99))
    else:
        low, high = int(samples.min()), int(samples.max())
    whites = (2**used - 1 for used in _USUAL_BITS)
    white = next((white for white in whites if white >= max(high, -low - 1)), high)
    if kind == "i":
        white = min(white, np.iinfo(samples.dtype).max)
    return Levels(-white - 1 if low < -white / 4 else 0, white)


def subsample(samples: Samples) -> Samples:
    """An even grid of pixels, which stands for the whole picture."""
    height, width = samples.shape[:2]
    return samples[:: height // _GRID + 1, :: width // _GRID + 1]


def _scaled_up(samples: Samples, bits: int) -> bool:
    """Whether the lower of the 16 bits are only what shifting or multiplying leaves there."""
    lower = samples & (0xFFFF >> bits)
    return bool(samples.any() and np.all(lower <= (samples >> bits) + 1))
