"""From any of Pillow's modes to the 8-bit sRGB picture that a viewer would show."""

import io
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms
from PIL.ImageFilter import Color3DLUT

from img2kg.photos.depth import full_range, guess_levels, to_image

Light = NDArray[np.float64]  # (..., 3)

_STATE_THEIR_RANGE = ("PPM", "JPEG2000", "HEIF")  # and Pillow scales it to 16 bits

# The code points of ITU-T H.273, by which a file may name its colour in place of an ICC profile.
_LINEAR, _PQ, _HLG = 8, 16, 18  # transfer characteristics; the others are close to sRGB's
_P3 = ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0982))
_BT2020 = ((1.6605, -0.5876, -0.0729), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1188))
_TO_SRGB = {9: _BT2020, 11: _P3, 12: _P3}  # by colour primaries

_WHITE_NITS = 203  # a sheet of paper in an HDR picture (ITU-R BT.2408)
_KNEE = 0.75  # HDR's highlights are squeezed in between this and white
_STEPS = 52  # every fifth level of 8 bits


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
        table = _lookup_table(codes["color_primaries"], codes["transfer_characteristics"])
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


@lru_cache(maxsize=8)
def _lookup_table(primaries: int, transfer: int) -> Color3DLUT | None:
    """The filter that gives sRGB. None if the picture is sRGB, or as good as."""
    if primaries not in _TO_SRGB and transfer not in (_LINEAR, _PQ, _HLG):
        return None
    blue, green, red = np.indices((_STEPS,) * 3) / (_STEPS - 1)
    light = _light(np.stack([red, green, blue], axis=-1), transfer)
    light = (light @ np.transpose(_TO_SRGB.get(primaries, np.eye(3)))).clip(0)
    if transfer in (_PQ, _HLG):
        squeezed = _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE))
        light = np.where(light > _KNEE, squeezed, light)
    srgb = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Color3DLUT(_STEPS, srgb.clip(0, 1).astype(np.float32))


def _light(signal: Light, transfer: int) -> Light:
    """Linear light, where white is 1. The curves of PQ and HLG are those of ITU-R BT.2100."""
    if transfer == _LINEAR:
        return signal
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        return np.asarray(10_000 * ratio ** (1 / 0.1593017578125) / _WHITE_NITS)
    if transfer == _HLG:  # on a display of 1,000 nits
        highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, highlights)
        luminance = scene @ np.array([[0.2627], [0.6780], [0.0593]])
        return np.asarray(1000 * luminance**0.2 * scene / _WHITE_NITS)
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
