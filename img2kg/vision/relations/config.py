"""What a relation model's file says of itself."""

from typing import ClassVar

from msgspec import Struct

from img2kg.vision.modelfile import EncoderConfig

BRANCHES = ("labels", "masks", "boxes", "pixels")
DEICTIC = ("above", "below", "beside", "inFrontOf", "behind")  # the pair MLP's classes


class HeadConfig(Struct):
    """What one training learned. A fine-tuned model has several heads."""

    relations: list[str | None]  # its outputs. None is one that an earlier head serves better
    branches: list[str]


class PairMlpConfig(Struct):
    weight: float  # of its votes beside the heads' logits


class RelationConfig(EncoderConfig, kw_only=True):
    KIND: ClassVar[str] = "relations"

    heads: list[HeadConfig]
    labels: list[str]  # those whose text vectors the file holds
    thresholds: dict[str, float]  # of the relations that it may assert
    as_spelled: bool = False  # its relations are a data set's predicates, and no axiom holds
    deictic: PairMlpConfig | None = None

    @property
    def outputs(self) -> dict[str, int]:
        """Each relation's place among all heads' outputs: that in the last head to list it."""
        names = (name for head in self.heads for name in head.relations)
        return {name: place for place, name in enumerate(names) if name}

    @property
    def sees_pixels(self) -> bool:
        return self.deictic is not None or any("pixels" in head.branches for head in self.heads)
