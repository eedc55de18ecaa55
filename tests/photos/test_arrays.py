import numpy as np
import pytest

from img2kg.errors import Img2kgError
from img2kg.photos.arrays import as_image

STORED = {
    "uint8": lambda a: a,
    "uint16": lambda a: a.astype("u2") * 257,
    "12 bits in 16": lambda a: np.round(a * (4095 / 255)).astype("u2"),
    "big-endian": lambda a: (a.astype("u2") * 257).astype(">u2"),
    "float16": lambda a: (a / 255).astype("f2"),
    "float32": lambda a: (a / 255).astype("f4"),
    "float64": lambda a: a / 255 + 1e-7,
    "column-major": np.asfortranarray,
}


@pytest.mark.parametrize("store", STORED.values(), ids=STORED)
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_arrays_give_their_picture(clean, mode, store):
    image = clean.convert(mode)
    for array in np.asarray(image), np.atleast_3d(image):
        made = as_image(store(array))
        assert (made.mode, made.size, made.tobytes()) == (mode, image.size, image.tobytes())


def test_true_is_white():
    assert as_image(np.array([[True, False]])).tobytes() == b"\xff\0"


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((3, 20, 30), 77, "u1"), r"transpose\(1, 2, 0\)"),
        (np.full((2, 20, 30, 3), 77, "u1"), "batch"),
        (np.full((20, 30, 2), 77, "u1"), "channels"),
        (np.full(20, 77, "u1"), "height x width"),
        (np.full((0, 30, 3), 77, "u1"), "no pixels"),
        (np.full((20, 30), 77), "must be uint8"),
        (np.full((20, 30), "77"), "must be uint8"),
        (np.full((20, 30), 77.0), "between 0 and 1"),
        (np.full((20, 30), -0.77), "between 0 and 1"),
        (np.full((20, 30), np.nan), "NaN"),
    ],
)
def test_other_arrays_are_refused_without_their_pixels(array, cause):
    with pytest.raises(Img2kgError, match=cause) as refusal:
        as_image(array)
    assert f"shape {array.shape} and dtype {array.dtype}" in str(refusal.value)
    assert "77" not in str(refusal.value)
