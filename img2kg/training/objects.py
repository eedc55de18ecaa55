"""Training the shipped RoI object classifier: `python -m img2kg.training.objects DATA`."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from img2kg.files import StrPath
from img2kg.photos.decode import open_photo
from img2kg.progress import track
from img2kg.training.features import region_vectors
from img2kg.training.fitting import Schedule, TrainingRun
from img2kg.training.metrics import lowest_threshold
from img2kg.training.sources import Source, find_sources
from img2kg.vision import geometry, modelfile
from img2kg.vision.classifier import ObjectClassifier
from img2kg.vision.configs import ObjectConfig
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.encoders.base import Encoder
from img2kg.vision.encoders.registry import load_encoder
from img2kg.vision.pixels import to_pixels
from img2kg.vision.settings import OBJECT_CLASSIFIER

PRECISION = 0.92  # of the labels that are given, on `val`
_LABELS = list(CLASSES.values())


def train_classifier(sources: Sequence[Source], output: StrPath) -> dict[str, float]:
    """Learn COCO's classes from the `train` rows with a photo, and return the figures on `val`."""
    config = ObjectConfig(labels=_LABELS)
    encoder = load_encoder(config.encoder, "cpu")
    vectors, classes = _boxes(encoder, sources, "train")
    val_vectors, val_classes = _boxes(encoder, sources, "val")
    torch.manual_seed(0)
    model = ObjectClassifier(config)
    with tempfile.TemporaryDirectory() as folder:
        TrainingRun(Path(folder), 0, "cpu", lambda _: None).fit(
            "objects",
            model,
            Schedule(epochs=12, batch=128, rate=3e-4, decay=3.0),
            len(classes),
            lambda batch: F.cross_entropy(model(vectors[batch]), classes[batch]),
            lambda: -F.cross_entropy(model(val_vectors), val_classes).item(),
        )
    chances, guesses = model(val_vectors).detach().softmax(1).max(1)
    right = (guesses == val_classes).numpy()
    config.threshold = threshold = lowest_threshold(chances.numpy(), right, PRECISION)
    modelfile.save(output, model.state_dict(), config)
    return {
        "train boxes": len(classes),
        "val boxes": len(right),
        "accuracy": float(right.mean()),
        "threshold": threshold,
        "labelled": (chances >= threshold).float().mean().item(),
    }


def _boxes(encoder: Encoder, sources: Sequence[Source], split: str) -> tuple[Tensor, Tensor]:
    """The vector and the class of each box that has a COCO label."""
    vectors, classes = [], []
    scenes = [scene for source in sources for scene in source.scenes(split) if scene.image]
    for scene in track(scenes, f"Encoding {split}", "photos"):
        known = [n for n, thing in enumerate(scene.objects) if thing.label in _LABELS]
        if scene.image and known:
            pixels = to_pixels(open_photo(scene.image), (encoder.side, encoder.side))
            vectors.append(region_vectors(encoder, pixels, geometry.unit_boxes(scene)[0][known]))
            classes += [_LABELS.index(scene.objects[n].label) for n in known]
    return torch.cat(vectors), torch.tensor(classes)


if __name__ == "__main__":
    print(json.dumps(train_classifier(find_sources(sys.argv[1:]), OBJECT_CLASSIFIER)))
