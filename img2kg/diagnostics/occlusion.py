"""Occlusion: slide a mask over a picture, and record how a loss changes (section III-D)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from img2kg.errors import Img2kgError
from img2kg.progress import track
from img2kg.scene import Box
from img2kg.vision.deictic import IMAGE_SIDE

GREY = 128
FLAT = 0.01  # nats: a map is flat if no mask changes the probability by even about 1%
LEAST_STRIDE = 4  # at most 56 x 56 regions
_BATCH = 28
_SIZES = 16, 19, 23, 28, 32, 38  # of a mask that is chosen to suit a claim
_MOST_PLACES = 36  # each costs a pass of SigLIP


@dataclass(frozen=True)
class Mask:
    """The mask's side and step, in pixels of a 224x224 picture. They scale to any other size."""

    size: int = 16
    stride: int = 16

    def __post_init__(self) -> None:
        if not LEAST_STRIDE <= self.stride <= self.size <= IMAGE_SIDE:
            raise Img2kgError(
                f"a mask of size {self.size} cannot move by {self.stride}: "
                f"keep to {LEAST_STRIDE} <= stride <= size <= {IMAGE_SIDE}"
            )

    @classmethod
    def to_suit(cls, boxes: Sequence[Sequence[float]]) -> Self:
        """The finest mask that has few places on these boxes, which are fractions of the photo."""
        for size in _SIZES:
            starts = np.arange(0, IMAGE_SIDE, size) / IMAGE_SIDE
            ends = starts + size / IMAGE_SIDE
            touched = np.zeros((len(starts),) * 2, bool)
            for x1, y1, x2, y2 in boxes:
                touched |= np.outer((starts < y2) & (ends > y1), (starts < x2) & (ends > x1))
            if touched.sum() <= _MOST_PLACES:
                break
        return cls(size, size)

    def spans(self, length: int) -> list[tuple[int, int]]:
        """Where each position starts and ends along a side. The last may be cut short."""
        steps = math.ceil((IMAGE_SIDE - self.size) / self.stride)
        scale = length / IMAGE_SIDE
        return [
            (round(start * scale), min(length, round((start + self.size) * scale)))
            for start in range(0, steps * self.stride + 1, self.stride)
        ]


class Region(NamedTuple):
    """One position of the mask, and its influence E."""

    row: int
    column: int
    box: Box
    influence: float


@dataclass(frozen=True)
class Heatmap:
    """`grid[row, column]` is E: the loss with the mask there, minus the loss without it.

    E > 0 marks a region that supported the answer, and E < 0 one that spoke against it.
    """

    grid: NDArray[np.float64]
    mask: Mask

    @classmethod
    def zeros(cls, mask: Mask) -> Self:
        """The map of a claim that reads no pixels."""
        return cls(np.zeros((len(mask.spans(IMAGE_SIDE)),) * 2), mask)

    @property
    def peak(self) -> float:
        return float(np.abs(self.grid).max())

    @property
    def flat(self) -> bool:
        return self.peak < FLAT

    def regions(self, size: tuple[int, int], above: float = -math.inf) -> list[Region]:
        """Those with E above a threshold, strongest first, on a photo of `size` (width, height)."""
        rows, columns = enumerate(self.mask.spans(size[1])), enumerate(self.mask.spans(size[0]))
        regions = [
            Region(row, column, Box(x1, y1, x2, y2), float(self.grid[row, column]))
            for (row, (y1, y2)), (column, (x1, x2)) in product(rows, columns)
        ]
        return sorted((r for r in regions if r.influence > above), key=lambda r: -r.influence)

    def by_pixel(self) -> NDArray[np.float64]:
        """[224, 224]: the mean E of the masks that cover each pixel."""
        pixel = np.arange(IMAGE_SIDE)[:, None]
        starts, ends = np.array(self.mask.spans(IMAGE_SIDE)).T
        covered = (starts <= pixel) & (pixel < ends)
        weights: NDArray[np.float64] = covered / covered.sum(1, keepdims=True)
        return weights @ self.grid @ weights.T


@torch.no_grad()
def occlude(
    loss: Callable[[Tensor], Tensor],
    pixels: Tensor,
    mask: Mask,
    reach: Tensor | None = None,
    *,
    blended: bool = False,
) -> Heatmap:
    """The heatmap of uint8 pixels [3, H, W], under any `loss` from pictures [B, 3, H, W] to [B].

    A mask that misses `reach` [H, W] is not tried, and has an E of 0. A `blended` mask is not
    grey, but has the mean colour of what it covers.
    """
    unmasked = loss(pixels[None])
    rows, columns = ([slice(*span) for span in mask.spans(n)] for n in pixels.shape[1:])
    places = [
        (row, column)
        for row, column in product(range(len(rows)), range(len(columns)))
        if reach is None or reach[rows[row], columns[column]].any()
    ]
    grid = np.zeros((len(rows), len(columns)))
    for start in track(range(0, len(places), _BATCH), "Masking", "batches"):
        batch = places[start : start + _BATCH]
        variants = pixels.repeat(len(batch), 1, 1, 1)
        for variant, (row, column) in zip(variants, batch, strict=True):
            covered = variant[:, rows[row], columns[column]]
            covered[:] = covered.float().mean((1, 2), keepdim=True).round() if blended else GREY
        grid[*np.transpose(batch)] = (loss(variants) - unmasked).cpu().numpy()
    return Heatmap(grid, mask)
