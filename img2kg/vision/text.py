"""Labels as text embeddings, so that "bike" and "bicycle" share what they learn."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from img2kg.vision.hub import MINILM
from img2kg.vision.naming.vocabulary import shipped_vocabulary
from img2kg.words import plain

_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
# Two threads may neither import transformers at once, nor use one tokenizer.
_one_thread = threading.Lock()


def embed(labels: Sequence[str]) -> Tensor:
    """Unit vectors [N, 384] from all-MiniLM-L6-v2, which loads on the first call."""
    with _one_thread:
        batches = [_embed(labels[start : start + 256]) for start in range(0, len(labels), 256)]
    return torch.cat(batches)


@lru_cache(4096)
def vector_of(label: str) -> Tensor:
    """One label's vector, which does not depend on the labels that come with it."""
    shipped = shipped_vectors().get(label)
    return embed([label])[0] if shipped is None else shipped


@cache
def shipped_vectors() -> dict[str, Tensor]:
    """Those of the ontology's classes, so that a lion's relations need no text model."""
    vocabulary = shipped_vocabulary()
    labels = (plain(entry.label) for entry in vocabulary.config.classes)
    return dict(zip(labels, vocabulary.label_vectors, strict=True))


@torch.no_grad()
def _embed(labels: Sequence[str]) -> Tensor:
    tokenizer, model = _text_model()
    tokens = tokenizer(
        list(labels), padding=True, truncation=True, max_length=32, return_tensors="pt"
    )
    states = model(**tokens).last_hidden_state
    return F.normalize((states * tokens["attention_mask"][..., None]).sum(1))


@cache
def _text_model() -> tuple[Any, Any]:
    folder = [MINILM.file(name) for name in _FILES][0].parent  # noqa: RUF015
    from transformers import AutoModel, AutoTokenizer, logging

    logging.disable_progress_bar()
    return AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder).eval()
