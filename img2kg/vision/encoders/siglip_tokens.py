"""Text as SigLIP 2's text tower takes it. Of the 786 MB word table, only a few rows are read."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor

from img2kg.vision.hub import SIGLIP, SIGLIP_TOKENIZER

TOKENS = 64  # it was trained on text padded to this length, and reads the padding too


def token_vectors(captions: Sequence[str]) -> NDArray[np.float32]:
    """[N, 64, 768]. A longer caption is cut short."""
    table = _word_table()
    return np.stack([np.concatenate([table[n : n + 1] for n in _ids(c)]) for c in captions])


def _ids(caption: str) -> list[int]:
    tokenizer = _tokenizer()
    ids = tokenizer.encode(caption.lower().encode(errors="replace"))[: TOKENS - 1]
    return [*ids, tokenizer.eos_id(), *[tokenizer.pad_id()] * TOKENS][:TOKENS]


@cache
def _tokenizer() -> Any:
    return SentencePieceProcessor(model_proto=SIGLIP.file(SIGLIP_TOKENIZER).read_bytes())


@cache
def _word_table() -> Any:
    file = safe_open(SIGLIP.file(), "numpy")
    return file.get_slice("text_model.embeddings.token_embedding.weight")
