"""What an encoder is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

import torch
from PIL import Image
from torch import Tensor

from img2kg.vision.pixels import to_batch

WHOLE = torch.tensor([0.0, 0.0, 1.0, 1.0])  # the box of a whole picture


class Variants(NamedTuple):
    """How to encode pictures that differ from a known one in a few places."""

    encode: Callable[[Tensor], Tensor]
    reach: Tensor | None = None  # [H, W]: the pixels that can matter, if not all can


class Encoder(Protocol):
    """A frozen image model. It may be called from `workers` threads at once."""

    name: str  # in the registry
    side: int  # photos are stretched to this square
    identity: str  # all that decides its output, for the key of anything cached from it
    workers: int

    def encode(self, pixels: Tensor) -> Tensor:
        """Feature maps [B, C, h, w] of uint8 pixels [B, 3, H, W]."""

    def describe(self, maps: Tensor, boxes: Tensor) -> Tensor:
        """Vectors [B, N, width] of the boxes [N, 4], as fractions of the photo, in each map."""

    def describe_photos(self, maps: Tensor) -> Tensor:
        """The vector [B, width] of each whole photo."""
        return self.describe(maps, WHOLE[None])[:, 0]

    def for_variants(self, pixels: Tensor, region: Tensor) -> Variants:
        """For occlusion, which describes only boxes within `region`. Override for a shortcut."""
        return Variants(self.encode)


class PhotoRegions:
    """Gives any region of one photo its vector, and knows which encoders that took."""

    def __init__(self, batch: Sequence[Image.Image], maps: dict[str, Tensor], place: int) -> None:
        self._batch, self._maps, self._place = batch, maps, place
        self._wholes: dict[str, Tensor] = {}
        self.encoders: set[str] = set()
        self.classified = False  # whether the RoI object classifier read any of them

    @classmethod
    def of(cls, images: Sequence[Image.Image]) -> list[Self]:
        """The photos are encoded together and once, when a region of one is first asked for."""
        maps: dict[str, Tensor] = {}
        return [cls(images, maps, place) for place in range(len(images))]

    @property
    def image(self) -> Image.Image:
        return self._batch[self._place]

    def vectors(self, encoder: Encoder, boxes: Tensor) -> Tensor:
        """[..., width] for boxes [..., 4]."""
        vectors = encoder.describe(self._map(encoder), boxes.flatten(0, -2))
        return vectors.view(*boxes.shape[:-1], vectors.shape[-1])

    def whole(self, encoder: Encoder) -> Tensor:
        """[width] for the whole photo."""
        if encoder.name not in self._wholes:
            self._wholes[encoder.name] = encoder.describe_photos(self._map(encoder))[0]
        return self._wholes[encoder.name]

    def _map(self, encoder: Encoder) -> Tensor:
        self.encoders.add(encoder.name)
        if encoder.name not in self._maps:
            pixels = to_batch(self._batch, (encoder.side, encoder.side))
            self._maps[encoder.name] = encoder.encode(pixels)
        return self._maps[encoder.name][self._place][None]
