"""Labels as text embeddings, so that "bike" and "bicycle" share what they learn."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from img2kg.vision.hub import MINILM

_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def plain(text: str) -> str:
    """One spelling for "Dining_Table", "dining table" and "diningTable"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text).lower().split())


def embed(labels: Sequence[str]) -> Tensor:
    """Unit vectors [N, 384] from all-MiniLM-L6-v2, which loads on the first call."""
    tokenizer, model = _text_model()
    vectors = []
    for start in range(0, len(labels), 256):
        batch = list(labels[start : start + 256])
        tokens = tokenizer(batch, padding=True, truncation=True, max_length=32, return_tensors="pt")
        with torch.no_grad():
            states = model(**tokens).last_hidden_state
        vectors.append((states * tokens["attention_mask"][..., None]).sum(1))
    return F.normalize(torch.cat(vectors))


@cache
def _text_model() -> tuple[Any, Any]:
    folder = [MINILM.file(name) for name in _FILES][0].parent  # noqa: RUF015
    from transformers import AutoModel, AutoTokenizer, logging

    logging.disable_progress_bar()
    return AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder).eval()
