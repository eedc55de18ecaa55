"""Frozen VGG16 feature maps, computed once for each picture and kept on disk."""

import hashlib

import numpy as np
import torch
from torch import Tensor

from img2kg.files import cache_dir, replacing
from img2kg.vision.pixels import normalise
from img2kg.vision.vgg import Vgg16


def cached_map(vgg: Vgg16, pixels: Tensor) -> Tensor:
    """conv5_3 of uint8 pixels [3, H, W], rounded to fp16, as fp32 [512, H/16, W/16]."""
    key = hashlib.sha256(pixels.contiguous().numpy().tobytes()).hexdigest()
    path = cache_dir("features") / f"{key}.npy"
    device = vgg.fc7.weight.device
    if not path.exists():
        batch = normalise(pixels.to(device))[None].contiguous(memory_format=torch.channels_last)
        with replacing(path) as stream:
            np.save(stream, vgg.convolutions(batch)[0].half().contiguous().cpu().numpy())
    return torch.from_numpy(np.load(path)).to(device).float()
