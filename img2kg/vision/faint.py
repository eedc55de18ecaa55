"""What the models find too unlikely to be a candidate, which can still rank photos."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from img2kg.scene import Box, Relation, Scene, SceneObject
from img2kg.vision.detectors.base import Detections

_LEAST = 0.02  # confidence
_MOST = 20  # objects of a photo, and interactions
_CONSIDERED = 400  # interactions, of which many may repeat a better one's labels


def faint_objects(
    found: Detections, labels: Mapping[int, str], scene: Scene, threshold: float
) -> tuple[SceneObject, ...]:
    """The detector's best guess under its threshold at each class that the scene lacks."""
    order = found.scores.argsort(descending=True, stable=True)
    order = order[(found.scores[order] >= _LEAST) & (found.scores[order] < threshold)]
    boxes = (found.boxes[order].clamp(0, 1) * torch.tensor(scene.size * 2)).round().long()
    rows = zip(
        boxes.tolist(), found.scores[order].tolist(), found.classes[order].tolist(), strict=True
    )
    seen, guesses = {thing.label for thing in scene.objects}, []
    for corners, score, number in rows:
        if number in labels and labels[number] not in seen:
            seen.add(labels[number])
            guesses.append(SceneObject(labels[number], Box(*corners), score=round(score, 3)))
    return tuple(guesses[:_MOST])


def faint_interactions(
    objects: Sequence[SceneObject], log_odds: Tensor, names: Sequence[str]
) -> tuple[Relation, ...]:
    """The best pair for each interaction and two labels, given the `log_odds` [N, N, names]."""
    is_subject = torch.tensor([not thing.weak for thing in objects])
    allowed = is_subject[:, None] & ~torch.eye(len(objects), dtype=torch.bool)
    chances = log_odds.cpu().sigmoid() * allowed[..., None]
    best, places = chances.flatten().topk(min(_CONSIDERED, chances.numel()))
    ends = torch.stack(torch.unravel_index(places[best >= _LEAST], chances.shape), 1)
    guesses: dict[tuple[str, int, str], Relation] = {}
    for (s, o, column), chance in zip(ends.tolist(), best.tolist(), strict=False):
        guess = Relation(s, names[column], o, score=round(min(chance, 0.999), 3))
        guesses.setdefault((objects[s].label, column, objects[o].label), guess)
    return tuple(guesses.values())[:_MOST]
