"""From any of Pillow's modes to the 8-bit sRGB picture that a viewer would show."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from img2kg.photos.cicp import lookup_table
from img2kg.photos.depth import full_range, guess_levels, to_image

_STATE_THEIR_RANGE = ("PPM", "JPEG2000", "HEIF")  # and Pillow scales it to 16 bits


def to_srgb(image: Image.Image, *, shrink: int = 1) -> Image.Image:
    """The picture in mode RGB, on white where it is transparent, and `shrink` times smaller.

    May return `image` itself.
    """
    profile, codes = image.info.get("icc_profile"), image.info.get("nclx_profile")
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    elif image.has_transparency_data:
        image = _in_mode(image, "RGBA")
    elif image.mode not in ("L", "CMYK"):
        image = _in_mode(image, "RGB")
    if image.mode == "RGBA":
        white = Image.new("RGB", image.size, "white")
        white.paste(image, mask=image)
        image = white
    if shrink > 1:
        image = image.reduce(shrink)
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    image = _in_mode(image, "RGB")
    if codes and not profile:
        table = lookup_table(codes["color_primaries"], codes["transfer_characteristics"])
        return image.filter(table) if table else image
    return image


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)  # `convert` always copies


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep greys down. Pillow's own conversion clips them, which leaves a white picture."""
    samples = np.atleast_3d(np.asarray(image))
    stated = image.mode != "F" and image.format in _STATE_THEIR_RANGE
    return to_image(samples, full_range(16) if stated else guess_levels(samples))


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The way from an embedded profile to sRGB. None if it is sRGB, or of no use."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB"):
            return None
        flags = ImageCms.Flags.NOCACHE  # lets threads share the transform
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags
        )
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
