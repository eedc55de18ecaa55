"""The detectors that `--detector` can name. Finding one imports no torch, and loads no model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from img2kg.errors import Img2kgError
from img2kg.vision import hub, modelfile
from img2kg.vision.configs import DetectorConfig

if TYPE_CHECKING:
    from img2kg.vision.detectors.base import Detector
    from img2kg.vision.runtimes.base import Runtime


class DetectorSpec(NamedTuple):
    """A detector's weights, and how to load them."""

    name: str
    sha256: str
    threshold: float  # the least score at which a detection is an object
    load: Callable[["Runtime"], "Detector"]
    has_shipped_ranges: bool = False  # for int8
    knows_coco: bool = True  # and so has its labels checked. One that the user trained has not


def find_detector(name_or_file: str) -> DetectorSpec:
    if name_or_file in DETECTORS:
        return DETECTORS[name_or_file]()
    return _faster_rcnn(name_or_file)


def faster_rcnn_file(name_or_file: str) -> Path:
    if name_or_file in hub.TORCHVISION:
        return hub.torchvision_file(name_or_file)
    if not Path(name_or_file).is_file():
        names = ", ".join(DETECTORS)
        raise Img2kgError(f"detector {name_or_file!r} is neither a file nor one of {names}")
    return Path(name_or_file)


def _detr() -> DetectorSpec:
    def load(runtime: "Runtime") -> "Detector":
        from img2kg.vision.detectors.detr import DetrDetector

        return DetrDetector(runtime)

    fitted = 0.89  # by `evaluate --calibrate`
    return DetectorSpec("detr", hub.DETR.sha256, fitted, load, has_shipped_ranges=True)


def _faster_rcnn(name_or_file: str) -> DetectorSpec:
    def load(runtime: "Runtime") -> "Detector":
        from img2kg.vision.detectors.faster_rcnn import FasterRcnn, read

        return FasterRcnn(*read(file)).run_on(runtime, sha256)

    file = faster_rcnn_file(name_or_file)
    threshold, knows_coco = DetectorConfig.USUAL_THRESHOLD, True
    if modelfile.is_ours(file):
        config = modelfile.read_config(file, DetectorConfig)
        threshold, knows_coco = config.threshold, not config.labels
    sha256 = modelfile.sha256(file)
    return DetectorSpec(Path(name_or_file).name, sha256, threshold, load, knows_coco=knows_coco)


DETECTORS: dict[str, Callable[[], DetectorSpec]] = {
    "detr": _detr,
    **{name: partial(_faster_rcnn, name) for name in hub.TORCHVISION},
}
