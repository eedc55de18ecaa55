"""How well a detector finds labelled objects, and the score from which to believe it."""

import contextlib
import io
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from img2kg.scene import Box, Scene, SceneObject
from img2kg.training.metrics import Triple, lowest_threshold, match
from img2kg.vision.detectors.base import Detections
from img2kg.words import plain

OBJECT_PRECISION = 0.8


def guesses(found: Detections, labels: Mapping[int, str], size: tuple[int, int]) -> Scene:
    """All that a detector offers, best first, as AP is meant to see it."""
    boxes = (found.boxes.clamp(0, 1) * torch.tensor(size * 2)).tolist()
    rows = zip(found.scores.tolist(), found.classes.tolist(), boxes, strict=True)
    return Scene(
        objects=tuple(
            SceneObject(labels[class_id], Box(*box), score=score)
            for score, class_id, box in sorted(rows, reverse=True)
            if class_id in labels
        )
    )


def box_ap(labelled: Sequence[Scene], found: Sequence[Scene]) -> dict[str, float]:
    """COCO's AP and AP50, by pycocotools."""
    names = sorted({plain(thing.label) for scene in labelled for thing in scene.objects})
    classes = {name: number for number, name in enumerate(names)}

    def as_coco(scenes: Sequence[Scene]) -> COCO:
        things = [(n, o) for n, s in enumerate(scenes) for o in s.objects]
        coco = COCO()
        coco.dataset = {
            "images": [{"id": number} for number in range(len(scenes))],
            "categories": [{"id": number} for number in classes.values()],
            "annotations": [
                {"id": number, "image_id": photo, "category_id": classes.get(plain(o.label), -1)}
                | {"bbox": [o.box.x1, o.box.y1, o.box.width, o.box.height]}
                | {"area": o.box.width * o.box.height, "score": o.score, "iscrowd": 0}
                for number, (photo, o) in enumerate(things, 1)
            ],
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        scoring = COCOeval(as_coco(labelled), as_coco(found), "bbox")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return {"AP": float(scoring.stats[0]), "AP50": float(scoring.stats[1])}


def fitted_threshold(labelled: Sequence[Scene], found: Sequence[Scene]) -> float:
    """The lowest score, from 0.5 to 0.99, at which the found objects reach OBJECT_PRECISION."""
    scores, right = [], []
    for scenes in zip(found, labelled, strict=True):
        ours, theirs = (
            [Triple((plain(o.label), "", ""), o.box, o.box) for o in s.objects] for s in scenes
        )
        scores += [thing.score or 0 for thing in scenes[0].objects]
        right += [taken >= 0 for taken in match(ours, theirs)]
    return min(0.99, lowest_threshold(np.array(scores), np.array(right), OBJECT_PRECISION))
