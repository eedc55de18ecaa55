"""SigLIP 2's text tower in PyTorch. The shipped words come with vectors, and do not need it."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.vision.encoders.siglip import LAYERS, WIDTH, Layer, tower_weights
from img2kg.vision.encoders.siglip_tokens import TOKENS, token_vectors


class TextTower(nn.Module):
    """The vectors of tokens [B, 64, 768] to unit vectors [B, 768]."""

    def __init__(self) -> None:
        super().__init__()
        self.position_embedding = nn.Parameter(torch.empty(TOKENS, WIDTH))
        self.layers = nn.Sequential(*(Layer() for _ in range(LAYERS)))
        self.final_layer_norm = nn.LayerNorm(WIDTH, 1e-6)
        self.head = nn.Linear(WIDTH, WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.layers(tokens + self.position_embedding)
        return F.normalize(self.head(self.final_layer_norm(x[:, -1])))


def embed_captions(captions: Sequence[str]) -> Tensor:
    """Unit vectors [N, 768], in fp32 on the CPU. The model loads on the first call."""
    vectors: Tensor = text_tower()(torch.from_numpy(token_vectors(captions)))
    return vectors


@cache
def text_tower() -> TextTower:
    state = tower_weights("text_model.")
    del state["token_embedding.weight"]
    with torch.device("meta"):
        tower = TextTower()
    tower.load_state_dict(state, assign=True)
    return tower.eval().requires_grad_(False)
