"""DETR with a ResNet-50 backbone (Carion et al., 2020), for inference only.

Batch norms are folded into the convolutions and a batch holds one shape, so there is no padding
mask. The same definition runs in fp32, in half precision and, once exported, in int8. The tests
hold its output to that of the `transformers` implementation.
"""

import math
from collections.abc import Mapping
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.vision import hub
from img2kg.vision.detectors.base import Detections
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.pixels import FromPixels
from img2kg.vision.runtimes.base import Runtime, on_first_use
from img2kg.vision.runtimes.spec import NetworkSpec
from img2kg.vision.sizes import input_size

_WIDTH, _HEADS, _LAYERS, _QUERIES, _CLASSES = 256, 8, 6, 100, 91


class _Bottleneck(nn.Module):
    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, width, 1)
        self.conv2 = nn.Conv2d(width, width, 3, stride, padding=1)
        self.conv3 = nn.Conv2d(width, 4 * width, 1)
        same = channels == 4 * width
        self.downsample = nn.Identity() if same else nn.Conv2d(channels, 4 * width, 1, stride)
        self.shortcut = nn.Identity()  # a place at which to quantise

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv3(self.conv2(self.conv1(x).relu_()).relu_())
        return F.relu(y + self.shortcut(self.downsample(x)), inplace=True)


class _ResNet50(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, padding=3)
        self.pool = nn.MaxPool2d(3, 2, padding=1)
        self.layer1 = self._stage(64, 64, blocks=3, stride=1)
        self.layer2 = self._stage(256, 128, blocks=4, stride=2)
        self.layer3 = self._stage(512, 256, blocks=6, stride=2)
        self.layer4 = self._stage(1024, 512, blocks=3, stride=2)

    @staticmethod
    def _stage(channels: int, width: int, blocks: int, stride: int) -> nn.Sequential:
        rest = [_Bottleneck(4 * width, width, 1) for _ in range(blocks - 1)]
        return nn.Sequential(_Bottleneck(channels, width, stride), *rest)

    def forward(self, x: Tensor) -> Tensor:
        x = self.pool(self.conv1(x).relu_())
        maps: Tensor = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return maps


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(_WIDTH, _WIDTH) for _ in range(4)
        )

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        q, k, v = (
            x.unflatten(2, (_HEADS, _WIDTH // _HEADS)).transpose(1, 2)  # [B, heads, N, 32]
            for x in (self.q_proj(queries), self.k_proj(keys), self.v_proj(values))
        )
        mixed: Tensor = self.out_proj(
            F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        )
        return mixed


class _Layer(nn.Module):
    """An encoder layer or, with `decoder`, a layer that also attends to the encoder's output."""

    def __init__(self, decoder: bool) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = _Attention(), nn.LayerNorm(_WIDTH)
        if decoder:
            self.encoder_attn, self.encoder_attn_layer_norm = _Attention(), nn.LayerNorm(_WIDTH)
        self.fc1, self.fc2 = nn.Linear(_WIDTH, 2048), nn.Linear(2048, _WIDTH)
        self.final_layer_norm = nn.LayerNorm(_WIDTH)

    def forward(self, x: Tensor, place: Tensor, memory: tuple[Tensor, ...] = ()) -> Tensor:
        placed = x + place
        x = self.self_attn_layer_norm(x + self.self_attn(placed, placed, x))
        if memory:
            x = self.encoder_attn_layer_norm(x + self.encoder_attn(x + place, *memory))
        out: Tensor = self.final_layer_norm(x + self.fc2(self.fc1(x).relu_()))
        return out


class Detr(nn.Module):
    """Normalised pixels [B, 3, H, W] to class logits [B, 100, 92] and boxes [B, 100, 4].

    The last class means "no object". Boxes are (cx, cy, w, h) as fractions of the picture.
    """

    def __init__(self) -> None:
        super().__init__()
        self.backbone = _ResNet50()
        self.input_projection = nn.Conv2d(2048, _WIDTH, 1)
        self.encoder = nn.ModuleList(_Layer(decoder=False) for _ in range(_LAYERS))
        self.decoder = nn.ModuleList(_Layer(decoder=True) for _ in range(_LAYERS))
        self.queries = nn.Parameter(torch.zeros(_QUERIES, _WIDTH))
        self.norm = nn.LayerNorm(_WIDTH)
        self.classes = nn.Linear(_WIDTH, _CLASSES + 1)
        self.boxes = nn.ModuleList(nn.Linear(_WIDTH, width) for width in (_WIDTH, _WIDTH, 4))

    @classmethod
    def pretrained(cls) -> Self:
        """The COCO weights, frozen."""
        state = {_our_name(key): value for key, value in load_file(hub.DETR.file()).items()}
        with torch.device("meta"):
            model = cls()
        model.load_state_dict(_fold_batch_norms(state), assign=True)
        model.to(memory_format=torch.channels_last)
        return model.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.input_projection(self.backbone(pixels))
        place = _sine_positions(maps).to(maps.dtype)
        memory = maps.flatten(2).transpose(1, 2)  # [B, h * w, 256]
        for layer in self.encoder:
            memory = layer(memory, place)
        keys = memory + place
        x = torch.zeros_like(self.queries).expand(pixels.shape[0], -1, -1)
        for layer in self.decoder:
            x = layer(x, self.queries, (keys, memory))
        x = self.norm(x)
        boxes = self.boxes[2](self.boxes[1](self.boxes[0](x).relu()).relu())
        return self.classes(x), boxes.sigmoid()


def _network() -> nn.Module:
    return FromPixels(Detr.pretrained())


DETR = NetworkSpec.of_pixels("detr", _network, hub.DETR)


class DetrDetector:
    """Each of DETR's queries with its best class, other than "no object"."""

    labels: Mapping[int, str] = CLASSES

    def __init__(self, runtime: Runtime) -> None:
        self.workers, self._network = runtime.workers, on_first_use(runtime, DETR)

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        return input_size(width, height)

    def __call__(self, pixels: Tensor) -> list[Detections]:
        logits, boxes = self._network(pixels)
        scores, classes = logits.float().cpu().softmax(-1)[..., :-1].max(-1)
        centres, sizes = boxes.float().cpu().chunk(2, -1)
        corners = torch.cat([centres - sizes / 2, centres + sizes / 2], -1)
        return [Detections(*parts) for parts in zip(corners, scores, classes, strict=True)]


def _sine_positions(maps: Tensor) -> Tensor:
    """Each cell's row and column as sines and cosines, [1, h * w, 256]."""
    ones = torch.ones_like(maps[:1, 0], dtype=torch.float32)
    rows, columns = ones.cumsum(1), ones.cumsum(2)
    fractions = torch.stack([rows / rows[:, -1:], columns / columns[:, :, -1:]], -1)
    steps = torch.arange(_WIDTH // 4, device=maps.device) / (_WIDTH // 4)
    angles = fractions.flatten(1, 2)[..., None] * (2 * math.pi / 10000**steps)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(2)


def _our_name(key: str) -> str:
    for theirs, ours in (
        ("conv_encoder.model.", ""),
        ("model.", ""),
        (".layers.", "."),
        ("downsample.0", "downsample"),
        ("downsample.1", "bn_downsample"),
        ("decoder.layernorm", "norm"),
        ("query_position_embeddings.weight", "queries"),
        ("class_labels_classifier", "classes"),
        ("bbox_predictor", "boxes"),
    ):
        key = key.replace(theirs, ours)
    return key


def _fold_batch_norms(state: dict[str, Tensor]) -> dict[str, Tensor]:
    folded = {key: value for key, value in state.items() if ".bn" not in key}
    for norm in (key.removesuffix(".running_var") for key in state if "running_var" in key):
        conv = norm.replace("bn_", "").replace("bn", "conv")
        scale = state[f"{norm}.weight"] * (state[f"{norm}.running_var"] + 1e-5).rsqrt()
        folded[f"{conv}.weight"] = state[f"{conv}.weight"] * scale.view(-1, 1, 1, 1)
        folded[f"{conv}.bias"] = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * scale
    return folded
