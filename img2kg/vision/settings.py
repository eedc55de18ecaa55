"""What a run will use, settled before any model loads."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.scene import Extraction, Model
from img2kg.version import __version__
from img2kg.vision import hub, modelfile
from img2kg.vision.configs import ObjectConfig, RelationConfig, VocabularyConfig
from img2kg.vision.detectors.registry import DetectorSpec, find_detector
from img2kg.vision.device import choose_device, choose_precision
from img2kg.vision.encoders.registry import SIGLIP, find_encoder
from img2kg.vision.modelfile import VOCABULARY

RELATIONS = modelfile.SHIPPED / "relations.safetensors"
OBJECT_CLASSIFIER = modelfile.SHIPPED / "objects.safetensors"
MOST_OBJECTS = 500  # in one photo: every pair of them is scored
DEICTIC_MODES = ("both", "boxes", "mlp")


@dataclass(frozen=True)
class Settings:
    """The choices that change which facts a photo gets. None takes the default."""

    detector: StrPath | None = None
    relations: StrPath | None = None
    device: str = "auto"
    exact: bool = False
    deictic: str | None = None
    object_threshold: float | None = None
    papers: bool = False  # the two papers' pipeline, with no SigLIP
    given_boxes: bool = False  # the caller brings the objects, and no detector runs


@dataclass(frozen=True)
class Plan:
    """Settings with every default filled in, and the weights that they stand for."""

    detector: DetectorSpec | None  # None where the boxes are given
    object_threshold: float
    usual_threshold: float | None  # the detector's own, which puts its scores in proportion
    follows_hunches: bool  # a box under the threshold may stand, if SigLIP or a fact bears it out
    papers: bool
    concept_threshold: float
    relations: Path
    relation_pixels: bool  # whether the relation model is shown any
    thresholds: Mapping[str, float]  # of the relations that the model may assert
    deictic: str
    device: str
    precision: str
    extraction: Extraction  # with every model that a photo may need

    @property
    def summary(self) -> str:
        name = self.detector.name if self.detector else "none (given boxes)"
        return f"Detector: {name} on {self.device} ({self.precision})"

    def extraction_with(
        self, *, encoders: Collection[str], classifier: bool, text: bool
    ) -> Extraction:
        """The extraction of one photo, less the optional models that did not run on it."""
        detector_has_ranges = bool(self.detector and self.detector.has_shipped_ranges)
        ran = {
            "object classifier": classifier,
            "label vectors": text,
            "int8 ranges": detector_has_ranges or bool(set(encoders) - {SIGLIP}),
        }
        encoded = set(map(encoder_model, encoders))
        models = tuple(
            model
            for model in self.extraction.models
            if (model in encoded if model.role == "features" else ran.get(model.role, True))
        )
        return self.extraction.replace(models=models)


def plan(settings: Settings) -> Plan:
    """Check the settings and fill in their defaults. Loads no model."""
    _check(settings)
    deictic = settings.deictic or ("mlp" if settings.papers else "both")
    relations, config = relation_model(settings.relations, deictic)
    device = choose_device(settings.device)
    precision = choose_precision(device, settings.exact)
    # The shipped model gains nothing measurable from VGG16, so a CPU spares itself that.
    spared = device == "cpu" and relations == RELATIONS and deictic != "mlp"
    relation_pixels = config.sees_pixels and not spared
    recorded = {"deictic": deictic, "device": device, "precision": precision}
    encoders, models = [config.encoder] if relation_pixels else [], []

    detector, threshold = None, settings.object_threshold
    if settings.given_boxes:
        recorded["objects"] = "given"
    else:
        default = "faster-rcnn" if settings.papers or device == "cuda" else "detr"
        detector = find_detector(str(settings.detector or default))
        threshold = detector.threshold if threshold is None else threshold
        recorded["object_threshold"] = str(threshold)
        if threshold != detector.threshold:
            recorded["usual_threshold"] = str(detector.threshold)
        models.append(Model("detector", detector.name, detector.sha256))

    concept_threshold, follows_hunches = 1.0, False
    if settings.papers:
        recorded["pipeline"] = "papers"
        models.append(_file_model("object classifier", OBJECT_CLASSIFIER))
        encoders.append(modelfile.read_config(OBJECT_CLASSIFIER, ObjectConfig).encoder)
    else:
        concept_threshold = modelfile.read_config(VOCABULARY, VocabularyConfig).threshold
        follows_hunches = (
            bool(detector and detector.knows_coco) and settings.object_threshold is None
        )
        recorded |= {"hunches": "followed"} if follows_hunches else {}
        models.append(_file_model("vocabulary", VOCABULARY))
        encoders.append(SIGLIP)

    models += map(encoder_model, dict.fromkeys(encoders))
    models.append(_file_model("relations", relations))
    models.append(Model("label vectors", hub.MINILM.repository, hub.MINILM.sha256))
    if precision == "int8":
        models.append(_file_model("int8 ranges", modelfile.INT8_RANGES))
    return Plan(
        detector=detector,
        object_threshold=threshold or 0,
        usual_threshold=detector.threshold if detector else None,
        follows_hunches=follows_hunches,
        papers=settings.papers,
        concept_threshold=concept_threshold,
        relations=relations,
        relation_pixels=relation_pixels,
        thresholds=config.thresholds,
        deictic=deictic,
        device=device,
        precision=precision,
        extraction=Extraction(__version__, tuple(models), dict(sorted(recorded.items()))),
    )


def _check(settings: Settings) -> None:
    threshold = settings.object_threshold
    if not 0 <= (threshold or 0) <= 1:
        raise Img2kgError(f"object threshold {threshold} is not between 0 and 1")
    if settings.given_boxes and (settings.detector or threshold is not None):
        raise Img2kgError("given boxes replace the detector: leave out its name and its threshold")
    if settings.papers and settings.deictic not in (None, "mlp"):
        raise Img2kgError("in the papers' pipeline the MLP decides: leave out --deictic")


def relation_model(file: StrPath | None, deictic: str) -> tuple[Path, RelationConfig]:
    """A model that can work in this deictic mode: the file, by default the shipped one."""
    if deictic not in DEICTIC_MODES:
        raise Img2kgError(f"deictic is {deictic!r}: choose from {DEICTIC_MODES}")
    path = Path(file or RELATIONS)
    config = modelfile.read_config(path, RelationConfig)
    if deictic == "mlp" and not config.deictic:
        raise Img2kgError(f"{path} was trained without a deictic MLP: use --deictic boxes")
    return path, config


def _file_model(role: str, path: Path) -> Model:
    return Model(role, path.name, modelfile.sha256(path))


def encoder_model(name: str) -> Model:
    weights = find_encoder(name).weights
    return Model("features", weights.repository, weights.sha256)
