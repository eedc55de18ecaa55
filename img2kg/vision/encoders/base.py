"""What an encoder is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

from PIL import Image
from torch import Tensor

from img2kg.vision.pixels import to_batch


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

    def for_variants(self, pixels: Tensor, region: Tensor) -> Variants:
        """For occlusion, which describes only boxes within `region`. Override for a shortcut."""
        return Variants(self.encode)


class PhotoRegions:
    """Gives any region of one photo its vector, and knows which encoders that took."""

    def __init__(self, batch: Sequence[Image.Image], maps: dict[str, Tensor], place: int) -> None:
        self._batch, self._maps, self._place = batch, maps, place
        self.encoders: set[str] = set()

    @classmethod
    def of(cls, images: Sequence[Image.Image]) -> list[Self]:
        """The photos are encoded together and once, when a region of one is first asked for."""
        maps: dict[str, Tensor] = {}
        return [cls(images, maps, place) for place in range(len(images))]

    def vectors(self, encoder: Encoder, boxes: Tensor) -> Tensor:
        """[..., width] for boxes [..., 4]."""
        self.encoders.add(encoder.name)
        if encoder.name not in self._maps:
            pixels = to_batch(self._batch, (encoder.side, encoder.side))
            self._maps[encoder.name] = encoder.encode(pixels)
        feature_map = self._maps[encoder.name][self._place]
        vectors = encoder.describe(feature_map[None], boxes.flatten(0, -2))
        return vectors.view(*boxes.shape[:-1], -1)
