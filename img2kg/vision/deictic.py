"""The deictic MLP of "Identifying Spatial Relations in Images using CNNs" (section IV-B)."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.vision import modelfile
from img2kg.vision.device import choose_device
from img2kg.vision.network import standardise
from img2kg.vision.pixels import normalise, to_pixels
from img2kg.vision.vgg import FC7_WIDTH, STRIDE, Vgg16

DROPOUT = 0.5
IMAGE_SIDE = 224
_CELLS = (IMAGE_SIDE // STRIDE) ** 2
_LAYOUT_GAIN = 10  # or 196 values would be drowned out by 4,096
_FC7_DROPOUT = 0.8


class DeicticMlp(nn.Module):
    """inputs-512-256-classes. `fc0` and `fc1` are the paper's layers FC-0 and FC-1."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.fc0 = nn.Linear(inputs, 512)
        self.fc1 = nn.Linear(512, 256)
        self.out = nn.Linear(256, classes)

    def forward(self, features: Tensor) -> Tensor:
        """Logits: [N, inputs] to [N, classes]."""
        hidden = F.dropout(F.relu(self.fc0(features)), DROPOUT, self.training)
        hidden = F.dropout(F.relu(self.fc1(hidden)), DROPOUT, self.training)
        return F.linear(hidden, self.out.weight, self.out.bias)


def describe_pictures(describe: Callable[[Tensor], Tensor], maps: Tensor) -> Tensor:
    """FC-7 and the mean of each cell, [B, 4096 + 196], from the conv5_3 of 224x224 pictures."""
    return torch.cat([describe(F.max_pool2d(maps, 2)).float(), maps.mean(1).flatten(1)], 1)


class DeicticClassifier(nn.Module):
    """The paper's whole-image model: one relation for a picture, from its FC-7 and no boxes.

    `about` is what the model file says of itself. With `layout`, the MLP also reads how strongly
    each cell of conv5_3 responds: FC-7 keeps what the objects are, and loses much of where.
    """

    def __init__(self, about: dict[str, Any]) -> None:
        super().__init__()
        self.about = about
        self.relations: list[str] = about["relations"]
        self.mlp = DeicticMlp(FC7_WIDTH + _CELLS * about["layout"], len(self.relations))

    @classmethod
    def load(cls, path: StrPath | None = None, device: str = "auto") -> Self:
        """A file from `train_deictic`, by default the shipped one."""
        state, about = modelfile.load(path or modelfile.SHIPPED / "deictic.safetensors", "deictic")
        model = cls(about)
        model.load_state_dict(state)
        return model.to(choose_device(device)).eval().requires_grad_(False)

    def save(self, path: StrPath) -> None:
        modelfile.save(path, "deictic", self.state_dict(), self.about)

    @cached_property
    def vgg(self) -> Vgg16:
        return Vgg16.pretrained().to(self.mlp.out.weight.device)

    def index(self, relation: str) -> int:
        if relation not in self.relations:
            known = ", ".join(self.relations)
            raise Img2kgError(f"the classifier has no relation {relation!r}: it knows {known}")
        return self.relations.index(relation)

    def inputs(self, features: Tensor) -> Tensor:
        """What the MLP reads of `describe_pictures`' output."""
        fc7, layout = features[:, :FC7_WIDTH].float(), features[:, FC7_WIDTH:].float()
        if not self.about["layout"]:
            return fc7
        fc7 = F.dropout(standardise(fc7), _FC7_DROPOUT, self.training)
        return torch.cat([fc7, _LAYOUT_GAIN * F.layer_norm(layout, (_CELLS,))], 1)

    def from_features(self, features: Tensor) -> Tensor:
        logits: Tensor = self.mlp(self.inputs(features))
        return logits

    def forward(self, maps: Tensor) -> Tensor:
        """Logits [B, relations], from the conv5_3 maps of 224x224 pictures."""
        return self.from_features(describe_pictures(self.vgg.describe, maps))

    def classify(self, image: Image.Image) -> dict[str, float]:
        """The probability of each relation in an RGB picture."""
        pixels = to_pixels(image, (IMAGE_SIDE, IMAGE_SIDE)).to(self.mlp.out.weight.device)
        logits = self(self.vgg.convolutions(normalise(pixels)[None]))
        return dict(zip(self.relations, logits[0].softmax(0).tolist(), strict=True))
