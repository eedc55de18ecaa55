"""What the relation networks read of a pair of objects."""

from typing import NamedTuple

from torch import Tensor

TEXT_WIDTH = 384


class Pairs(NamedTuple):
    """Ordered pairs of objects."""

    boxes: Tensor  # [P, 2, 4] subject and object, as fractions of the photo
    aspect: Tensor  # [P] the photo's width over its height
    labels: Tensor  # [P, 2] rows of a table of text vectors
    rivalry: Tensor  # [P, RIVALRY]
    context: Tensor  # [P, CONTEXT]

    def at(self, rows: slice | Tensor) -> "Pairs":
        return Pairs(*(part[rows] for part in self))
