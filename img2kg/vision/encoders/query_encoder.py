"""A search's text as a SigLIP 2 vector, in int8. It does without torch, which is slow to import."""

import threading
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from img2kg.vision.encoders.siglip_tokens import TOKENS, token_vectors
from img2kg.vision.hub import SIGLIP
from img2kg.vision.runtimes.prepared import compiled
from img2kg.vision.runtimes.spec import NetworkSpec

if TYPE_CHECKING:
    from torch import nn

_one_thread = threading.Lock()


def embed_query(text: str) -> NDArray[np.float32]:
    """A unit vector [768]. The model loads on the first call."""
    with _one_thread:
        vector: NDArray[np.float32] = _request().infer(token_vectors([text]))[0][0]
    return vector


def _build() -> "nn.Module":
    from img2kg.vision.encoders.siglip_text import text_tower

    return text_tower()


@cache
def _request() -> Any:
    spec = NetworkSpec("siglip-text", _build, (1, TOKENS, 768), "float32", {}, SIGLIP, "layers")
    return compiled(spec, streams=1).create_infer_request()
