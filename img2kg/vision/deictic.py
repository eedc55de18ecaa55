"""The whole-image model of "Identifying Spatial Relations in Images using CNNs" (section IV-B)."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.vision import modelfile
from img2kg.vision.configs import DeicticConfig
from img2kg.vision.encoders.base import Encoder
from img2kg.vision.encoders.registry import find_encoder
from img2kg.vision.layers import DeicticMlp, standardise

IMAGE_SIDE = 224
_LAYOUT_GAIN = 10  # or 196 values would be drowned out by 4,096
_VECTOR_DROPOUT = 0.8


def describe_pictures(encoder: Encoder, maps: Tensor) -> Tensor:
    """Each picture's vector and the mean of each of its cells, [B, width + cells]."""
    return torch.cat([encoder.describe_photos(maps), maps.mean(1).flatten(1)], 1)


class DeicticClassifier(nn.Module):
    """One relation for a 224x224 picture, from its vector and no boxes.

    The vector keeps what the objects are, and loses much of where: the layout makes up for that.
    """

    def __init__(self, config: DeicticConfig) -> None:
        super().__init__()
        self.config, self.relations = config, config.relations
        encoder = find_encoder(config.encoder)
        self._width = encoder.width
        cells = (IMAGE_SIDE // encoder.stride) ** 2 if config.layout else 0
        self.mlp = DeicticMlp(encoder.width + cells, len(self.relations))

    @classmethod
    def load(cls, path: StrPath | None = None, device: str = "cpu") -> Self:
        """A file from `train_deictic`, by default the shipped one."""
        path = path or modelfile.SHIPPED / "deictic.safetensors"
        state, config = modelfile.load(path, DeicticConfig)
        model = cls(config)
        model.load_state_dict(state)
        return model.to(device).eval().requires_grad_(False)

    def save(self, path: StrPath) -> None:
        modelfile.save(path, self.state_dict(), self.config)

    def index(self, relation: str) -> int:
        if relation not in self.relations:
            known = ", ".join(self.relations)
            raise Img2kgError(f"the classifier has no relation {relation!r}: it knows {known}")
        return self.relations.index(relation)

    def inputs(self, features: Tensor) -> Tensor:
        """What the MLP reads of `describe_pictures`' output."""
        vectors, layout = features[:, : self._width].float(), features[:, self._width :]
        if not self.config.layout:
            return vectors
        vectors = F.dropout(standardise(vectors), _VECTOR_DROPOUT, self.training)
        return torch.cat([vectors, _LAYOUT_GAIN * standardise(layout)], 1)

    def forward(self, features: Tensor) -> Tensor:
        """Logits [B, relations], from `describe_pictures`' output."""
        logits: Tensor = self.mlp(self.inputs(features))
        return logits
