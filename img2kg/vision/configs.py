"""What the files of the two classifiers say of themselves."""

from typing import ClassVar

from img2kg.vision.modelfile import EncoderConfig


class ObjectConfig(EncoderConfig, kw_only=True):
    KIND: ClassVar[str] = "objects"

    labels: list[str]
    threshold: float = 1.0  # under this chance, a box stays unlabelled


class DeicticConfig(EncoderConfig, kw_only=True):
    KIND: ClassVar[str] = "deictic"

    relations: list[str]
    layout: bool  # whether it also reads how strongly each cell of the feature map responds
