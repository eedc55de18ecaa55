"""Reading the photo that is to be explained or drawn."""

import os
from pathlib import Path

from img2kg.files import StrPath
from img2kg.photos.arrays import ImageLike, as_image
from img2kg.photos.decode import Picture, decode, from_image
from img2kg.photos.formats import reading
from img2kg.vision.sizes import input_size


def read_picture(photo: StrPath | ImageLike) -> Picture:
    """The very pixels that `extract` gives its models."""
    if not isinstance(photo, str | os.PathLike):
        return from_image(as_image(photo), input_size)
    with reading(Path(photo)) as stream:
        return decode(stream, input_size)
