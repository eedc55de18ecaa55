"""What frozen networks say of a picture, computed once and kept on disk."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from img2kg.cache import cache_dir
from img2kg.files import replacing
from img2kg.vision.backbones import CONVOLUTIONS, FC, on_first_use, runtime_for
from img2kg.vision.deictic import describe_pictures
from img2kg.vision.device import choose_precision
from img2kg.vision.vgg import roi_pool

A = TypeVar("A")
B = TypeVar("B")


def cached(compute: Callable[[], Tensor], *inputs: Tensor | str) -> Tensor:
    """The result of `compute` on the CPU, stored under a hash of all that it depends on."""
    key = hashlib.sha256()
    for part in inputs:
        if isinstance(part, Tensor):
            key.update(repr((part.shape, part.dtype)).encode())
            key.update(part.cpu().numpy().tobytes())
        else:
            key.update(repr(part).encode())
    path = cache_dir("features") / f"{key.hexdigest()}.npy"
    if not path.exists():
        with replacing(path) as stream:
            np.save(stream, compute().contiguous().cpu().numpy())
    return torch.from_numpy(np.load(path))


def in_threads(work: Callable[[A], B], items: Iterable[A], workers: int) -> Iterator[B]:
    """`map`, with only a few items in memory."""
    remaining = iter(items)
    with ThreadPoolExecutor(workers) as pool:
        while batch := list(islice(remaining, 16 * workers)):
            yield from pool.map(work, batch)


class Features:
    """VGG16 at the precision that `extract` uses. Call it from `workers` threads at once."""

    def __init__(self, device: str, exact: bool = False) -> None:
        precision = choose_precision(device, exact)
        self._identity = CONVOLUTIONS.identity(precision) + FC.identity(precision)
        runtime = runtime_for(device, precision)
        self.workers = runtime.workers
        self._convolutions = on_first_use(runtime, CONVOLUTIONS)
        self._describe = on_first_use(runtime, FC)

    def __call__(self, pixels: Tensor, boxes: Tensor) -> Tensor:
        """FC-7 in fp16, [N, 4096], of uint8 pixels [3, H, W] and boxes [N, 4] in fractions."""

        def compute() -> Tensor:
            distinct, rows = boxes.unique(dim=0, return_inverse=True)
            feature_map = self._convolutions(pixels[None])[0].float()
            fc7: Tensor = self._describe(roi_pool(feature_map, distinct))
            return fc7.cpu()[rows].half()

        return cached(compute, "regions", self._identity, pixels, boxes)

    def whole(self, pixels: Tensor) -> Tensor:
        """`describe_pictures` in fp16, for one picture."""

        def compute() -> Tensor:
            maps = self._convolutions(pixels[None]).float()
            return describe_pictures(self._describe, maps).half()

        return cached(compute, "whole", self._identity, pixels)
