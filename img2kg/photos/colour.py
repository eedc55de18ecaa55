"""From any of Pillow's modes to the 8-bit sRGB picture that a viewer would show."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms


def to_srgb(image: Image.Image, *, shrink: int = 1, bits: int = 16) -> Image.Image:
    """The picture in mode RGB, on white where it is transparent, and `shrink` times smaller.

    `bits` is how many bits of a 16-bit sample are in use. May return `image` itself.
    """
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image, bits)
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
    return _in_mode(image, "RGB")


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)  # `convert` always copies


def _eight_bit(image: Image.Image, bits: int) -> Image.Image:
    """Scale deep greys down. Pillow's own conversion clips them, which leaves a white picture."""
    samples = np.asarray(image)
    if image.mode.startswith("I;16"):
        return Image.fromarray((samples >> (bits - 8)).astype(np.uint8))
    # 32-bit samples state no range, so take the first usual one that holds them. Floats that
    # run from 0 to 1 often overshoot a little in the highlights.
    samples = np.nan_to_num(samples, posinf=0, neginf=0)
    peak = float(samples.max())
    white = 1 if peak < 2 else 255 if peak < 256 else max(peak, 65535)
    return Image.fromarray((samples * np.float32(255 / white) + 0.5).clip(0, 255).astype(np.uint8))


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
