"""What a Faster R-CNN's file says of itself."""

from typing import ClassVar

from img2kg.vision.modelfile import Config

Ranges = dict[str, dict[str, list[float]]]  # by network and module: its input's least and greatest


class DetectorConfig(Config, kw_only=True):
    KIND: ClassVar[str] = "detector"
    USUAL_THRESHOLD: ClassVar[float] = 0.7

    architecture: str
    side: int  # the shorter side at which it reads a photo
    labels: tuple[str, ...] = ()  # none means COCO's
    threshold: float = USUAL_THRESHOLD
    ranges: Ranges | None = None  # for int8
