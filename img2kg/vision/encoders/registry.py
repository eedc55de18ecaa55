"""The encoders that a model file can name. Finding one imports no torch, and loads no model."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from img2kg.errors import Img2kgError
from img2kg.vision import hub
from img2kg.vision.device import choose_precision
from img2kg.vision.runtimes.registry import runtime_for

if TYPE_CHECKING:
    from img2kg.vision.encoders.base import Encoder
    from img2kg.vision.runtimes.base import Runtime

SIGLIP = "siglip2"  # the encoder that concepts and labels rest on


class EncoderSpec(NamedTuple):
    """An encoder's weights, the shape of what it gives, and how to load it."""

    weights: hub.Pretrained
    width: int  # of a region's vector
    stride: int  # the pixels along one cell of its feature map
    load: Callable[["Runtime"], "Encoder"]


def find_encoder(name: str) -> EncoderSpec:
    if name not in ENCODERS:
        known = ", ".join(ENCODERS)
        raise Img2kgError(f"there is no encoder {name!r}, only {known}: a later img2kg may have it")
    return ENCODERS[name]


def load_encoder(name: str, device: str, exact: bool = False) -> "Encoder":
    """The encoder, at the precision that `extract` uses."""
    return find_encoder(name).load(runtime_for(device, choose_precision(device, exact)))


def _load_vgg16(runtime: "Runtime") -> "Encoder":
    from img2kg.vision.encoders.vgg16 import Vgg16Encoder

    return Vgg16Encoder(runtime)


def _load_siglip(runtime: "Runtime") -> "Encoder":
    from img2kg.vision.encoders.siglip import SiglipEncoder

    return SiglipEncoder(runtime)


ENCODERS = {
    "vgg16": EncoderSpec(hub.VGG16, width=4096, stride=16, load=_load_vgg16),
    SIGLIP: EncoderSpec(hub.SIGLIP, width=768, stride=16, load=_load_siglip),
}
