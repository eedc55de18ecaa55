"""Pictures that a caller holds in memory: Pillow images, and NumPy arrays of pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from img2kg.errors import Img2kgError
from img2kg.photos.depth import colour_of, guess_levels, to_image

ImageLike = Image.Image | NDArray[Any]

_CHANNELS = (1, 3, 4)  # grey, RGB, RGBA
_ROUNDING = 1e-3  # how far arithmetic may leave a float outside 0 to 1


def as_image(value: object) -> Image.Image:
    """A Pillow image as it is, or that in an H×W, H×W×1, H×W×3 (RGB) or H×W×4 (RGBA) array.

    Samples are uint8, uint16, bool, or floats from 0 to 1. Anything else raises Img2kgError.
    """
    if isinstance(value, Image.Image):
        return value
    if not isinstance(value, np.ndarray):
        kind = type(value).__name__
        raise Img2kgError(f"a photo is a path, a PIL image or a NumPy array, and this is a {kind}")
    if problem := _wrong_shape(value.shape) or _wrong_samples(value):
        raise Img2kgError(
            f"cannot read an array of shape {value.shape} and dtype {value.dtype}: {problem}"
        )
    samples = np.atleast_3d(np.asarray(value))
    return to_image(samples, guess_levels(colour_of(samples)))


def _wrong_shape(shape: tuple[int, ...]) -> str | None:
    if 0 in shape:
        return "it has no pixels"
    if len(shape) == 2 or (len(shape) == 3 and shape[2] in _CHANNELS):
        return None
    if len(shape) == 3 and shape[0] in _CHANNELS:
        return "the channels must come last, so pass array.transpose(1, 2, 0)"
    if len(shape) == 4:
        return "if it is a batch of pictures, pass list(array)"
    return "a picture is height x width, or height x width x 1, 3 or 4 channels"


def _wrong_samples(samples: NDArray[Any]) -> str | None:
    if samples.dtype.kind == "f":
        in_range = samples.min() >= -_ROUNDING and samples.max() <= 1 + _ROUNDING
        return None if in_range else "floats must lie between 0 and 1, with no NaN"
    if samples.dtype.kind in "bu" and samples.dtype.itemsize <= 2:
        return None
    return "samples must be uint8, uint16, bool, or floats from 0 to 1"
