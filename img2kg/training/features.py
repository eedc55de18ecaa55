"""What frozen networks say of a picture, computed once and kept on disk."""

import hashlib
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from img2kg.files import cache_dir, replacing
from img2kg.vision.pixels import normalise
from img2kg.vision.vgg import Vgg16, roi_pool


def cached(compute: Callable[[], Tensor], *inputs: Tensor | str) -> Tensor:
    """The result of `compute` on the CPU, stored under a hash of all that it depends on."""
    key = hashlib.sha256()
    for part in inputs:
        key.update(part.encode() if isinstance(part, str) else part.cpu().numpy().tobytes())
    path = cache_dir("features") / f"{key.hexdigest()}.npy"
    if not path.exists():
        with replacing(path) as stream:
            np.save(stream, compute().contiguous().cpu().numpy())
    return torch.from_numpy(np.load(path))


def cached_map(vgg: Vgg16, pixels: Tensor) -> Tensor:
    """conv5_3 of uint8 pixels [3, H, W], rounded to fp16, as fp32 [512, H/16, W/16]."""
    device = next(vgg.parameters()).device

    def compute() -> Tensor:
        batch = normalise(pixels.to(device))[None].contiguous(memory_format=torch.channels_last)
        maps: Tensor = vgg.convolutions(batch)
        return maps[0].half()

    return cached(compute, pixels).to(device).float()


def cached_regions(vgg: Vgg16, pixels: Tensor, boxes: Tensor) -> Tensor:
    """FC-7 in fp16, [N, 4096], of boxes [N, 4] that are given as fractions of the picture."""

    def compute() -> Tensor:
        distinct, rows = boxes.unique(dim=0, return_inverse=True)
        fc7: Tensor = vgg.describe(roi_pool(cached_map(vgg, pixels), distinct))
        return fc7.cpu()[rows].half()

    return cached(compute, "regions", pixels, boxes)
