"""Frozen VGG16: its convolutions run once a photo, and FC-6 and FC-7 describe any region."""

from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.vision.encoders.base import Encoder, Variants
from img2kg.vision.encoders.incremental import IncrementalConvolutions
from img2kg.vision.hub import VGG16
from img2kg.vision.pixels import FromPixels, normalise
from img2kg.vision.runtimes.base import Runtime, on_first_use
from img2kg.vision.runtimes.spec import SHIPPED_RANGES, NetworkSpec

_STRIDE = 16
_REGIONS_AT_ONCE = 768  # each takes 100 kB once it is pooled
_BLOCKS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))


class _FullyConnected(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc6 = nn.Linear(512 * 7 * 7, 4096)
        self.fc7 = nn.Linear(4096, 4096)

    def forward(self, pooled: Tensor) -> Tensor:
        """FC-7 of pooled maps: [N, 512, 7, 7] to [N, 4096]."""
        return F.relu(self.fc7(F.relu(self.fc6(pooled.flatten(1)))))


class Vgg16(nn.Module):
    """VGG16 up to FC-7. `convolutions` maps normalised pixels to conv5_3, [B, 512, H/16, W/16]."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        channels = 3
        for block in _BLOCKS:
            for width in block:
                layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)]
                channels = width
            layers.append(nn.MaxPool2d(2))
        self.convolutions = nn.Sequential(*layers[:-1])  # RoI pooling replaces the last pool
        self.describe = _FullyConnected()

    @classmethod
    def pretrained(cls) -> Self:
        """The ImageNet weights, frozen. FC-6 stays memory-mapped until it is used."""
        stored = load_file(VGG16.file())
        state = {
            key.replace("features", "convolutions"): value
            for key, value in stored.items()
            if key.startswith("features")
        }
        for ours, theirs in (
            ("describe.fc6", "pre_logits.fc1"),
            ("describe.fc7", "pre_logits.fc2"),
        ):
            state[f"{ours}.weight"] = stored[f"{theirs}.weight"].flatten(1)
            state[f"{ours}.bias"] = stored[f"{theirs}.bias"]
        with torch.device("meta"):
            model = cls()
        model.load_state_dict(state, assign=True)
        model.convolutions.to(memory_format=torch.channels_last)
        return model.eval().requires_grad_(False)


def _convolutions() -> nn.Module:
    return FromPixels(Vgg16.pretrained().convolutions)


def _fully_connected() -> nn.Module:
    return Vgg16.pretrained().describe


CONVOLUTIONS = NetworkSpec.of_pixels("convolutions", _convolutions, VGG16)
FC = NetworkSpec("fc", _fully_connected, (-1, 512, 7, 7), "float32", SHIPPED_RANGES["fc"], VGG16)


class Vgg16Encoder(Encoder):
    """The feature map is conv5_3, and a region's vector is the FC-7 of its pooled cells."""

    name, side = "vgg16", 288

    def __init__(self, runtime: Runtime) -> None:
        self.workers, self._device = runtime.workers, runtime.device
        networks = [spec.identity(runtime.precision) for spec in (CONVOLUTIONS, FC)]
        self.identity = repr((self.name, networks))
        self.convolutions = on_first_use(runtime, CONVOLUTIONS)
        self.fully_connected = on_first_use(runtime, FC)

    def encode(self, pixels: Tensor) -> Tensor:
        maps: Tensor = self.convolutions(pixels)
        return maps

    def describe(self, maps: Tensor, boxes: Tensor) -> Tensor:
        distinct, rows = boxes.unique(dim=0, return_inverse=True)
        parts = []
        for some in distinct.split(_REGIONS_AT_ONCE):
            pooled = torch.cat([roi_pool(feature_map, some) for feature_map in maps])
            parts.append(self.fully_connected(pooled).unflatten(0, (len(maps), -1)))
        return torch.cat(parts, 1)[:, rows]

    def for_variants(self, pixels: Tensor, region: Tensor) -> Variants:
        """Computes, in fp32, only the cells that a change reaches and that the region touches."""
        cells = pixels.shape[-1] // _STRIDE
        x1, y1, x2, y2 = (region * cells).long().clamp(0, cells - 1).tolist()
        wanted = torch.zeros(cells, cells, dtype=torch.bool)
        wanted[y1 : y2 + 1, x1 : x2 + 1] = True
        layers = Vgg16.pretrained().convolutions.to(self._device)
        shortcut = IncrementalConvolutions(layers, normalise(pixels.to(self._device)), wanted)
        return Variants(lambda batch: shortcut(normalise(batch.to(self._device))), shortcut.reach)


def roi_pool(feature_map: Tensor, boxes: Tensor) -> Tensor:
    """Fast R-CNN's 7x7 max pooling over the cells that each box touches: [N, C, 7, 7].

    The map is [C, h, w], and the boxes are [N, 4] as fractions of the photo.
    torchvision has the same operation, but importing it takes longer than a photo does.
    """
    channels, height, width = feature_map.shape
    boxes = boxes.to(feature_map.device)
    rows = _bin_cells(boxes[:, 1], boxes[:, 3], height)  # [N, 7, K]
    columns = _bin_cells(boxes[:, 0], boxes[:, 2], width)
    cells = feature_map.permute(1, 2, 0).reshape(-1, channels)
    index = rows[:, :, None, :, None] * width + columns[:, None, :, None, :]  # [N, 7, 7, K, K]
    pooled = F.embedding_bag(index.flatten(3).flatten(0, 2), cells, mode="max")
    return pooled.view(len(boxes), 7, 7, channels).permute(0, 3, 1, 2)


def _bin_cells(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """The cells in each of 7 bins along one axis. Short bins repeat their last cell."""
    first = (start * cells).floor().long().clamp(0, cells - 1)[:, None]
    span = ((end * cells).ceil().long().clamp(max=cells)[:, None] - first).clamp(min=1)
    bins = torch.arange(7, device=start.device)
    low, high = first + bins * span // 7, first + ((bins + 1) * span + 6) // 7 - 1
    steps = torch.arange(-(-cells // 7) + 1, device=start.device)
    return torch.minimum(low[..., None] + steps, high[..., None])
