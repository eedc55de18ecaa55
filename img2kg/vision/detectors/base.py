"""What a detector is, and the way from its raw guesses to one box an object."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from img2kg.scene import Box, SceneObject
from img2kg.vision import geometry
from img2kg.vision.pixels import SizedImage, to_batch

_SAME_CLASS_IOU = 0.55
_LEAST_VOTE = 0.3
_ANY_CLASS_IOU = 0.9  # one vehicle found as both a car and a truck
_LEAST_HUNCH, _HUNCH_AREA, _HUNCH_IOU, _MOST_HUNCHES = 0.1, 0.05, 0.3, 4
_WEAK_IOU, _MOST_WEAK = 0.7, 20
_SURFACES = ("dining table", "bed", "couch")  # their box is far larger than what lies on them


class Detections(NamedTuple):
    """All of a detector's guesses for a photo, on the CPU."""

    boxes: Tensor  # [N, 4] corners, as fractions of the photo
    scores: Tensor  # [N]
    classes: Tensor  # [N] keys of the detector's `labels`


class Detector(Protocol):
    """It may be called from `workers` threads at once."""

    labels: Mapping[int, str]
    workers: int

    def input_size(self, width: int, height: int) -> tuple[int, int]: ...

    def __call__(self, pixels: Tensor) -> list[Detections]:
        """The guesses for uint8 pixels [B, 3, H, W]."""


def detect(detector: Detector, photos: Sequence[SizedImage]) -> list[Detections]:
    """Run photos of one shape together. Nothing is padded, so batch-mates change nothing."""
    groups: dict[tuple[int, int], list[int]] = {}
    for number, (_, size) in enumerate(photos):
        groups.setdefault(detector.input_size(*size), []).append(number)
    found: dict[int, Detections] = {}
    for shape, numbers in groups.items():
        batch = to_batch([photos[number][0] for number in numbers], shape)
        found.update(zip(numbers, detector(batch), strict=True))
    return [found[number] for number in range(len(photos))]


def distinct(
    found: Detections, labels: Mapping[int, str], size: tuple[int, int], threshold: float
) -> tuple[SceneObject, ...]:
    """The sure detections, best first, one an object, in whole pixels.

    An object's box is the weighted mean of all the likely guesses at it.
    """
    order = found.scores.argsort(descending=True, stable=True)
    likely = order[found.scores[order] >= min(threshold, _LEAST_VOTE)]
    boxes, scores, classes = (part[likely] for part in found)
    alike = classes[:, None] == classes
    votes = (alike & (geometry.iou(boxes[:, None], boxes[None]) > _SAME_CLASS_IOU)) * scores**2
    votes += 1e-9 * torch.eye(len(scores))  # an empty box overlaps nothing, not even itself
    boxes = ((votes @ boxes / votes.sum(1, True)).clamp(0, 1) * torch.tensor(size * 2)).round()
    limits = torch.where(alike, _SAME_CLASS_IOU, _ANY_CLASS_IOU)
    repeats = (geometry.iou(boxes[:, None], boxes[None]) > limits).tolist()
    objects: dict[int, SceneObject] = {}
    rows = zip(boxes.long().tolist(), scores.tolist(), classes.tolist(), strict=True)
    for number, (corners, score, class_id) in enumerate(rows):
        box = Box(*corners)
        repeat = any(repeats[number][earlier] for earlier in objects)
        if score >= threshold and class_id in labels and box.width and box.height and not repeat:
            objects[number] = SceneObject(labels[class_id], box, score=round(score, 3))
    return tuple(objects.values())


def hunches(
    found: Detections,
    labels: Mapping[int, str],
    size: tuple[int, int],
    objects: Sequence[SceneObject],
) -> tuple[SceneObject, ...]:
    """The best few large guesses, however unsure, that are none of the objects.

    A detector that meets a thing outside its classes often finds the box, and hedges on the label.
    """
    boxes = [torch.tensor(thing.box) for thing in objects]
    large = geometry.size(found.boxes).prod(1) >= _HUNCH_AREA
    guesses = distinct(Detections(*(part[large] for part in found)), labels, size, _LEAST_HUNCH)
    return tuple(
        guess
        for guess in guesses
        if all(geometry.iou(torch.tensor(guess.box), box) < _HUNCH_IOU for box in boxes)
        and guess.label not in _SURFACES
    )[:_MOST_HUNCHES]


def weak_objects(
    found: Detections,
    labels: Mapping[int, str],
    size: tuple[int, int],
    threshold: float,
    objects: Sequence[SceneObject],
) -> tuple[SceneObject, ...]:
    """The best few guesses under the threshold that are none of the objects."""
    boxes = torch.tensor([thing.box for thing in objects]).view(-1, 4)
    return tuple(
        guess.replace(weak=True)
        for guess in distinct(found, labels, size, _LEAST_VOTE)
        if guess.certainty < threshold
        and (geometry.iou(torch.tensor(guess.box), boxes) < _WEAK_IOU).all()
    )[:_MOST_WEAK]
