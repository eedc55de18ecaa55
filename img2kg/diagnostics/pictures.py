"""Reading the photo that is to be explained or drawn."""

from pathlib import Path

from PIL import Image

from img2kg.files import StrPath
from img2kg.photos.decode import Picture, decode, from_image
from img2kg.photos.formats import reading
from img2kg.vision.settings import input_size


def read_picture(photo: StrPath | Image.Image) -> Picture:
    """The very pixels that `extract` gives its models."""
    if isinstance(photo, Image.Image):
        return from_image(photo, input_size)
    with reading(Path(photo)) as stream:
        return decode(stream, input_size)
