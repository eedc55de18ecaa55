"""From pictures to the tensors that ImageNet backbones read."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

SizedImage = tuple[Image.Image, tuple[int, int]]  # upright RGB at any scale, and its full size

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
_MOST_TONING = 3  # in levels of 255


def to_pixels(image: Image.Image, size: tuple[int, int]) -> Tensor:
    """An RGB picture stretched to `size` (width, height), as uint8 [3, H, W]."""
    resized = image.resize(size, Image.Resampling.BILINEAR)
    return torch.from_numpy(np.array(resized)).permute(2, 0, 1)


def to_batch(images: Sequence[Image.Image], size: tuple[int, int]) -> Tensor:
    """[B, 3, H, W]. Several are resized in parallel, or a GPU would wait for them."""
    if len(images) == 1:
        return to_pixels(images[0], size)[None]
    with ThreadPoolExecutor() as pool:
        return torch.stack(list(pool.map(to_pixels, images, repeat(size))))


def is_monochrome(image: Image.Image) -> bool:
    """Whether an RGB picture's colours lie along one line, as in a grey or faintly toned print."""
    colours = np.asarray(image.resize((64, 64), Image.Resampling.NEAREST)).reshape(-1, 3)
    variances = np.linalg.eigvalsh(np.cov(colours.T))  # in rising order
    return bool(variances[1] < _MOST_TONING**2)


def normalise(pixels: Tensor) -> Tensor:
    """Values of 0 to 255, [..., 3, H, W], as fp32 with ImageNet's mean and deviation."""
    mean = torch.tensor(MEAN, device=pixels.device).view(3, 1, 1)
    std = torch.tensor(STD, device=pixels.device).view(3, 1, 1)
    return (pixels.float() - 255 * mean) / (255 * std)


class FromPixels(nn.Module):
    """A network that reads uint8 pixels [B, 3, H, W]."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, pixels: Tensor) -> Any:
        return self.body(normalise(pixels).contiguous(memory_format=torch.channels_last))
