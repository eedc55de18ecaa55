"""Training Faster R-CNN on a user's own classes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, check_writable
from img2kg.formats.cocofile import Row, read_rows
from img2kg.photos.decode import Picture, read_picture
from img2kg.photos.formats import UnreadablePhoto
from img2kg.pipeline.given import fitted, say_misfits
from img2kg.progress import track
from img2kg.scene import Scene
from img2kg.tally import Tally, say_count, say_kinds
from img2kg.training.box_scores import box_ap, fitted_threshold, guesses
from img2kg.training.features import in_threads
from img2kg.training.fitting import Epoch, Schedule, resumable
from img2kg.training.ranges import measuring
from img2kg.training.sources import with_split
from img2kg.training.spellings import one_spelling
from img2kg.training.splits import tenth_as_val
from img2kg.vision import geometry, hub, modelfile
from img2kg.vision.configs import DetectorConfig, Ranges
from img2kg.vision.detectors import faster_rcnn
from img2kg.vision.detectors.base import Detections, detect, distinct
from img2kg.vision.detectors.faster_rcnn import FasterRcnn
from img2kg.vision.detectors.registry import faster_rcnn_file
from img2kg.vision.device import choose_device
from img2kg.vision.pixels import to_pixels
from img2kg.vision.sizes import FULL_SIDE, input_size

_RANGE_PHOTOS = 32
_DECODERS = 4


@dataclass(frozen=True)
class DetectorRecipe:
    """`start` is an ImageNet backbone, one of torchvision's COCO detectors, or a detector file."""

    start: str = "resnet18"
    epochs: int = 12
    side: int = 384
    batch: int = 4
    seed: int = 0


def train_detector(
    data: StrPath,
    output: StrPath,
    recipe: DetectorRecipe = DetectorRecipe(),
    *,
    photos: StrPath | None = None,
    device: str = "auto",
    report: Callable[[Epoch], None] = lambda _: None,
) -> dict[str, Any]:
    """Learn the labels of a scene file or COCO JSON, and return what the file says of itself.

    `test` rows are left alone. With no `val` rows, a tenth of the others choose the best epoch
    and the threshold. After an interruption, the same call goes on from the last whole epoch.
    """
    if not 64 <= recipe.side <= FULL_SIDE:
        raise Img2kgError(f"a side of {recipe.side} pixels is not between 64 and {FULL_SIDE}")
    check_writable(output)
    device = choose_device(device)
    train, val = _scenes(data, photos)
    labels = sorted({thing.label for scene in train for thing in scene.objects})
    with resumable([Path(data)], (recipe, photos), recipe.seed, device, report) as run:
        torch.manual_seed(recipe.seed)
        model, architecture = _started(recipe, labels)
        config = DetectorConfig(architecture=architecture, side=recipe.side, labels=labels)
        trainee = _Trainee(model.to(device), config, frozen_norms=recipe.start not in hub.IMAGENET)
        batch = min(recipe.batch, len(train))
        rate = 2e-4 if trainee.frozen_norms else 2e-3
        body, fine_tuned = ("model.backbone.body",), trainee.frozen_norms
        run.fit(
            "detector",
            trainee,
            Schedule(recipe.epochs, batch, rate, 0.02, pretrained=body, may_keep_start=fine_tuned),
            len(train),
            lambda numbers: trainee.loss(train, numbers),
            lambda: _ap(current := FasterRcnn(model, config), val, _found(current, val))["AP"],
        )
        modelfile.save(run.folder / "draft.safetensors", model.state_dict(), config)
        model, _ = faster_rcnn.read(run.folder / "draft.safetensors")  # as users will get it
        detector = FasterRcnn(model.to(device), config)
        found = _found(detector, val)
        scores = _ap(detector, val, found)
        if scores["AP50"] < 0.01:
            raise Img2kgError(
                f"{data}: the detector finds next to nothing in the {len(val)} validation photos, "
                "so it was not written. Give it more epochs or more photos"
            )
        sure = (distinct(d, detector.labels, s.size, 0.5) for d, s in zip(found, val, strict=True))
        config.threshold = fitted_threshold(val, [Scene(objects=objects) for objects in sure])
        config.ranges = _ranges(detector, train[:: 1 + len(train) // _RANGE_PHOTOS])
        config.training = {
            **asdict(replace(recipe, start=Path(recipe.start).name)),
            "photos": {"train": len(train), "val": len(val)},
            "val": scores,
            "curve": run.curve(),
        }
        modelfile.save(output, model.state_dict(), config)
    return config.as_dict()


def _scenes(data: StrPath, photos: StrPath | None) -> tuple[list[Scene], list[Scene]]:
    """The training and validation rows that have a photo, each checked against it."""
    rows = [with_split(row) for row in read_rows(data, [photos] if photos else [])]
    wanted = [row for row in rows if row.scene.split != "test"]
    say_count(data, len(rows) - len(wanted), "`test` rows, which are left alone")
    rows = [row for row in wanted if row.scene.image]
    say_count(data, len(wanted) - len(rows), "rows left out, as they name no photo")
    spelled = one_spelling(thing.label for _, scene in rows for thing in scene.objects)
    checked = track(in_threads(_checked, rows, _DECODERS), "Checking", "photos", len(rows))
    scenes = []
    with Tally("boxes") as tally:
        for row, scene in zip(rows, checked, strict=True):
            say_misfits(row, scene.size, tally)
            for thing in scene.objects:
                if not thing.label:
                    tally.add(f"the box at {list(thing.box)} ({row.where})", "it has no label")
            labelled = (o.replace(label=spelled[o.label]) for o in scene.objects if o.label)
            scenes.append(scene.replace(objects=tuple(labelled)))
    train, val = tenth_as_val(scenes, [scene.split for scene in scenes])
    if not any(s.objects for s in train) or not any(s.objects for s in val):
        raise Img2kgError(f"{data}: both training and validation need a photo with a labelled box")
    taught = {thing.label for scene in train for thing in scene.objects}
    untaught = Counter(o.label for scene in val for o in scene.objects if o.label not in taught)
    say_kinds(data, untaught, "boxes of classes that are not learned, as only `val` rows have them")
    return train, val


def _checked(row: Row) -> Scene:
    """The row's scene as it fits its photo."""
    try:
        size = _picture(row.scene, 32).size
        objects = fitted(row.scene, size)
    except (UnreadablePhoto, ValueError) as error:
        raise Img2kgError(f"{row.where}: {error}") from error
    return row.scene.replace(width=size[0], height=size[1], objects=objects)


def _started(recipe: DetectorRecipe, labels: Sequence[str]) -> tuple[FasterRCNN, str]:
    if recipe.start in hub.IMAGENET:
        model = faster_rcnn.build(recipe.start, len(labels) + 1, recipe.side)
        state = load_file(hub.IMAGENET[recipe.start].file())
        model.backbone.body.load_state_dict({k: v for k, v in state.items() if k[:3] != "fc."})
        architecture = recipe.start
    else:
        source, config = faster_rcnn.read(faster_rcnn_file(recipe.start))
        architecture, last = config.architecture, source.roi_heads.box_predictor
        if config.labels != labels:
            inputs = last.cls_score.in_features
            source.roi_heads.box_predictor = FastRCNNPredictor(inputs, len(labels) + 1)
        model = faster_rcnn.build(architecture, len(labels) + 1, recipe.side)
        model.load_state_dict(source.state_dict())
    for name, parameter in model.backbone.body.named_parameters():
        parameter.requires_grad_(not re.match(r"(conv1|bn1|layer1|[0-3])\.", name))
    return model.to(memory_format=torch.channels_last), architecture


class _Trainee(nn.Module):
    """The model under random flips and scales."""

    def __init__(self, model: FasterRCNN, config: DetectorConfig, frozen_norms: bool) -> None:
        super().__init__()
        self.model, self.frozen_norms, self.side = model, frozen_norms, config.side
        faster_rcnn.limit_proposals(model)  # for quick validation between epochs
        self.classes = {label: number for number, label in enumerate(config.labels, 1)}
        # torchvision draws from these while training, and otherwise takes the last.
        model.transform.min_size = tuple(round(self.side * s) for s in (0.72, 0.86, 1))

    def loss(self, scenes: Sequence[Scene], numbers: NDArray[np.int64]) -> Tensor:
        for part in self.model.modules():
            if self.frozen_norms and isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d):
                part.eval()
        device, images, targets = next(self.parameters()).device, [], []
        batch = [scenes[number] for number in numbers]
        pictures = in_threads(lambda scene: _picture(scene, self.side), batch, _DECODERS)
        for scene, (image, full, _) in zip(batch, pictures, strict=True):
            size = input_size(*full, self.side)
            pixels, boxes = to_pixels(image, size), geometry.unit_boxes(scene)[0]
            if torch.rand(()) < 0.5:
                pixels, boxes = pixels.flip(2), geometry.mirrored(boxes)
            classes = torch.tensor([self.classes[o.label] for o in scene.objects], dtype=torch.long)
            boxes = boxes * torch.tensor(size * 2)
            images.append(pixels.to(device) / 255)
            targets.append({"boxes": boxes.to(device), "labels": classes.to(device)})
        return torch.stack(list(self.model(images, targets).values())).sum()


def _found(detector: FasterRcnn, scenes: Sequence[Scene]) -> list[Detections]:
    pictures = (_picture(s, detector.config.side) for s in track(scenes, "Validating", "photos"))
    return [detect(detector, [(picture.image, picture.size)])[0] for picture in pictures]


def _ap(detector: FasterRcnn, scenes: Sequence[Scene], found: list[Detections]) -> dict[str, float]:
    pairs = zip(found, scenes, strict=True)
    return box_ap(scenes, [guesses(d, detector.labels, scene.size) for d, scene in pairs])


def _ranges(detector: FasterRcnn, scenes: Sequence[Scene]) -> Ranges:
    parts = {at: detector.model.get_submodule(at) for at in faster_rcnn.HEAVY_PARTS}
    with measuring(parts, lambda _, __, part: isinstance(part, nn.Conv2d | nn.Linear)) as ranges:
        _found(detector, scenes)
    return ranges


def _picture(scene: Scene, side: int) -> Picture:
    assert scene.image
    return read_picture(scene.image, partial(input_size, side=side))
