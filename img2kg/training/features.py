"""What frozen networks say of a picture, computed once and kept on disk."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from img2kg.cache import cache_dir
from img2kg.files import replacing
from img2kg.vision.deictic import describe_pictures
from img2kg.vision.encoders.base import Encoder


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


def in_threads[A, B](work: Callable[[A], B], items: Iterable[A], workers: int) -> Iterator[B]:
    """`map`, with only a few items in memory."""
    with ThreadPoolExecutor(workers) as pool:
        for batch in batched(items, 16 * workers):
            yield from pool.map(work, batch)


def region_vectors(encoder: Encoder, pixels: Tensor, boxes: Tensor) -> Tensor:
    """[N, width] in fp16, of uint8 pixels [3, H, W] and boxes [N, 4] in fractions."""

    def compute() -> Tensor:
        return encoder.describe(encoder.encode(pixels[None]), boxes)[0].half()

    return cached(compute, "regions", encoder.identity, pixels, boxes)


def picture_vector(encoder: Encoder, pixels: Tensor) -> Tensor:
    """`describe_pictures` in fp16, for one picture."""

    def compute() -> Tensor:
        return describe_pictures(encoder, encoder.encode(pixels[None])).half()

    return cached(compute, "whole", encoder.identity, pixels)


class CachedEncoder(Encoder):
    """Keeps the feature maps on disk, for when each photo is scored in several ways."""

    def __init__(self, encoder: Encoder, device: str) -> None:
        self._encoder, self._device = encoder, device
        self.name, self.side = encoder.name, encoder.side
        self.identity, self.workers = encoder.identity, encoder.workers

    def encode(self, pixels: Tensor) -> Tensor:
        maps = cached(lambda: self._encoder.encode(pixels).half(), "maps", self.identity, pixels)
        return maps.to(self._device).float()

    def describe(self, maps: Tensor, boxes: Tensor) -> Tensor:
        return self._encoder.describe(maps, boxes)

    def describe_photos(self, maps: Tensor) -> Tensor:
        return self._encoder.describe_photos(maps)
