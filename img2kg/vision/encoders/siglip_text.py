"""SigLIP 2's text tower. Only a user's own words need it: the shipped ones come with vectors."""

from collections.abc import Sequence
from functools import cache

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.vision.encoders.siglip import LAYERS, WIDTH, Layer, tower_weights
from img2kg.vision.hub import SIGLIP

_TOKENS = 64  # it was trained on text padded to this length, and reads the padding too
_WORDS = 256_000


class TextTower(nn.Module):
    """Token ids [B, 64] to unit vectors [B, 768]."""

    def __init__(self) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding(_WORDS, WIDTH)
        self.position_embedding = nn.Parameter(torch.empty(_TOKENS, WIDTH))
        self.layers = nn.Sequential(*(Layer() for _ in range(LAYERS)))
        self.final_layer_norm = nn.LayerNorm(WIDTH, 1e-6)
        self.head = nn.Linear(WIDTH, WIDTH)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.layers(self.token_embedding(ids) + self.position_embedding)
        return F.normalize(self.head(self.final_layer_norm(x[:, -1])))


def embed_captions(captions: Sequence[str]) -> Tensor:
    """Unit vectors [N, 768], in fp32 on the CPU. The model loads on the first call."""
    tokenizer, tower = _text_model()
    encodings = tokenizer.encode_batch([caption.lower() for caption in captions])
    vectors: Tensor = tower(torch.tensor([encoding.ids for encoding in encodings]))
    return vectors


@cache
def _text_model() -> tuple[Tokenizer, TextTower]:
    tokenizer = Tokenizer.from_file(str(SIGLIP.file("tokenizer.json")))
    tokenizer.enable_truncation(_TOKENS)
    tokenizer.enable_padding(length=_TOKENS, pad_id=0, pad_token="<pad>")
    with torch.device("meta"):
        tower = TextTower()
    tower.load_state_dict(tower_weights("text_model."), assign=True)
    return tokenizer, tower.eval().requires_grad_(False)
