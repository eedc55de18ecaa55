"""What a run will use, settled before any model loads."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from img2kg import __version__
from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.scene import Extraction, Model
from img2kg.vision import hub, modelfile
from img2kg.vision.device import choose_device, choose_precision

# The least score at which a detection is an object. DETR's was fitted by `evaluate --calibrate`.
DETR_THRESHOLD = 0.89
FASTER_RCNN_THRESHOLD = 0.7
INT8_RANGES = modelfile.SHIPPED / "int8-ranges.json"
RELATIONS = modelfile.SHIPPED / "relations.safetensors"
OBJECT_CLASSIFIER = modelfile.SHIPPED / "objects.safetensors"
MOST_OBJECTS = 500  # in one photo: every pair of them is scored
DEICTIC_MODES = ("both", "boxes", "mlp")
FULL_SIDE = 800  # the shorter side at which the COCO detectors were trained


@dataclass(frozen=True)
class Settings:
    """The choices that change which facts a photo gets. None takes the default."""

    detector: StrPath | None = None
    relations: StrPath | None = None
    device: str = "auto"
    exact: bool = False
    deictic: str = "both"
    object_threshold: float | None = None
    given_boxes: bool = False  # the caller brings the objects, and no detector runs


@dataclass(frozen=True)
class Plan:
    """Settings with every default filled in, and the weights that they stand for."""

    settings: Settings
    detector_weights: Path | None  # of a Faster R-CNN
    relation_weights: Path
    object_threshold: float
    thresholds: Mapping[str, float]  # of the relations that the model may assert
    precision: str
    extraction: Extraction  # with every model that a photo may need

    @property
    def summary(self) -> str:
        name = "none (given boxes)" if self.settings.given_boxes else self.extraction.models[0].name
        return f"Detector: {name} on {self.settings.device} ({self.precision})"

    def extraction_with(self, *, classifier: bool, features: bool, text: bool) -> Extraction:
        """The extraction of one photo, less the optional models that did not run on it."""
        ran = {
            "object classifier": classifier,
            "features": features,
            "label vectors": text,
            "int8 ranges": features or self.settings.detector == "detr",
        }
        models = tuple(model for model in self.extraction.models if ran.get(model.role, True))
        return replace(self.extraction, models=models)


def plan(settings: Settings) -> Plan:
    """Check the settings and fill in their defaults. Loads no model."""
    if settings.deictic not in DEICTIC_MODES:
        raise Img2kgError(f"deictic is {settings.deictic!r}: choose from {DEICTIC_MODES}")
    if not 0 <= (settings.object_threshold or 0) <= 1:
        raise Img2kgError(f"object threshold {settings.object_threshold} is not between 0 and 1")
    device = choose_device(settings.device)
    detector = str(settings.detector or ("faster-rcnn" if device == "cuda" else "detr"))
    if settings.given_boxes and (settings.detector or settings.object_threshold is not None):
        raise Img2kgError("given boxes replace the detector: leave out its name and its threshold")
    weights = None if settings.given_boxes or detector == "detr" else faster_rcnn_weights(detector)
    threshold = settings.object_threshold
    if threshold is None and weights and modelfile.is_ours(weights):
        threshold = modelfile.describe(weights, "detector")["threshold"]
    elif threshold is None:
        threshold = FASTER_RCNN_THRESHOLD if weights else DETR_THRESHOLD
    relations = Path(settings.relations or RELATIONS)
    about = modelfile.describe(relations, "relations")
    if settings.deictic == "mlp" and not about["deictic"]:
        raise Img2kgError(f"{relations} was trained without a deictic MLP: use --deictic boxes")
    precision = choose_precision(device, settings.exact)
    models: tuple[Model, ...] = (
        Model("object classifier", OBJECT_CLASSIFIER.name, _sha256(OBJECT_CLASSIFIER))
        if settings.given_boxes
        else Model(
            "detector", Path(detector).name, _sha256(weights) if weights else hub.DETR.sha256
        ),
        Model("features", hub.VGG16.repository, hub.VGG16.sha256),
        Model("relations", relations.name, _sha256(relations)),
        Model("label vectors", hub.MINILM.repository, hub.MINILM.sha256),
    )
    if precision == "int8":
        models += (Model("int8 ranges", INT8_RANGES.name, _sha256(INT8_RANGES)),)
    recorded = {
        "deictic": settings.deictic,
        "device": device,
        **({"objects": "given"} if settings.given_boxes else {"object_threshold": str(threshold)}),
        "precision": precision,
    }
    return Plan(
        replace(settings, detector=None if settings.given_boxes else detector, device=device),
        weights,
        relations,
        threshold,
        about["thresholds"],
        precision,
        Extraction(__version__, models, tuple(recorded.items())),
    )


def input_size(width: int, height: int, side: int = FULL_SIDE) -> tuple[int, int]:
    """The size at which a detector reads a photo: `side` on its shorter side, 5/3 of it at most."""
    scale = min(side / min(width, height), side * 5 // 3 / max(width, height))
    return max(32, round(width * scale)), max(32, round(height * scale))


def faster_rcnn_weights(detector: str) -> Path:
    if detector in hub.TORCHVISION:
        return hub.torchvision_file(detector)
    if not Path(detector).is_file():
        raise Img2kgError(
            f"detector {detector!r} is neither a file nor one of detr, {', '.join(hub.TORCHVISION)}"
        )
    return Path(detector)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
