"""A search's text or example as a SigLIP 2 vector. Text needs no torch, which is slow to import."""

import threading
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from img2kg.vision.encoders import registry
from img2kg.vision.encoders.siglip_tokens import TOKENS, token_vectors
from img2kg.vision.hub import SIGLIP
from img2kg.vision.runtimes.prepared import compiled
from img2kg.vision.runtimes.spec import NetworkSpec

if TYPE_CHECKING:
    from PIL import Image
    from torch import nn

    from img2kg.vision.encoders.base import Encoder

_one_thread = threading.Lock()


def embed_text(text: str) -> NDArray[np.float32]:
    """A unit vector [768]. The model loads on the first call."""
    with _one_thread:
        vector: NDArray[np.float32] = _request().infer(token_vectors([text]))[0][0]
    return vector


def embed_example(image: "Image.Image") -> NDArray[np.float32]:
    """A unit vector [768], as `extract` gives a photo."""
    from img2kg.vision.encoders.base import PhotoRegions

    with _one_thread:
        return PhotoRegions.of([image])[0].whole(_image_encoder()).numpy()


@cache
def _image_encoder() -> "Encoder":
    return registry.load_encoder(registry.SIGLIP, "cpu")


def _build() -> "nn.Module":
    from img2kg.vision.encoders.siglip_text import text_tower

    return text_tower()


@cache
def _request() -> Any:
    spec = NetworkSpec("siglip-text", _build, (1, TOKENS, 768), "float32", {}, SIGLIP, "layers")
    return compiled(spec, streams=1, keep=True).create_infer_request()
