"""Pictures that a caller holds in memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from img2kg.errors import Img2kgError
from img2kg.photos import arrays

ImageLike = Image.Image | NDArray[Any]


def as_image(value: object) -> Image.Image:
    """A PIL image as it is, or the picture in a NumPy array."""
    if isinstance(value, Image.Image):
        return value
    if isinstance(value, np.ndarray):
        return arrays.as_image(value)
    kind = type(value).__name__
    raise Img2kgError(f"a photo is a path, a PIL image or a NumPy array, and this is a {kind}")
