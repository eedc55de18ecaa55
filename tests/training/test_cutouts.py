"""Cut-outs are read as photos are, and keep their transparency."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from img2kg.training.cutouts import read_cutouts


@pytest.mark.parametrize("channels", [3, 4])
def test_a_tiff_that_pillow_cannot_open_is_a_cutout(tmp_path, channels):
    rgba = np.full((30, 40, 4), 255, np.uint8)
    rgba[..., :3] = 200, 30, 90
    rgba[:10, :, 3] = 0 if channels == 4 else 255
    floats = rgba[..., :channels].astype(np.float32) / 255
    tifffile.imwrite(tmp_path / "a.tif", floats, photometric="rgb")
    Image.fromarray(rgba).save(tmp_path / "b.png")
    (load_tiff,) = read_cutouts(tmp_path, "train")["a"]
    (load_png,) = read_cutouts(tmp_path, "test")["b"]
    assert np.array_equal(load_tiff(), rgba)
    assert np.array_equal(load_png(), rgba)
