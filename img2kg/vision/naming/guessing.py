"""Naming boxes that have no label. A trained layer guesses, and its guess is checked like any."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from img2kg.scene import SceneObject
from img2kg.vision import geometry
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.naming.labels import NAMEABLE, LabelChecker, Regions
from img2kg.vision.naming.vocabulary import VocabularyVectors

GUESSED = list(CLASSES.values())


class LabelGuesser:
    def __init__(self, vocabulary: VocabularyVectors, checker: LabelChecker) -> None:
        self._vocabulary, self._checker, self._tree = vocabulary, checker, checker.tree
        self._lineages = self._tree.under[[self._tree.columns[c] for c in GUESSED]].float()

    def named(self, objects: Sequence[SceneObject], regions: Regions) -> tuple[SceneObject, ...]:
        """The objects, with the narrowest sure class for each that has no label."""
        chances, _ = self.guesses(regions)
        return tuple(
            thing if thing.label else self._tree.named(thing, row) or thing
            for thing, row in zip(objects, chances, strict=True)
        )

    def guesses(self, regions: Regions) -> tuple[Tensor, list[str]]:
        """The chances [N, K] of all classes, and each box's first choice."""
        weights, biases = self._vocabulary.guesser, self._vocabulary.guesser_biases
        in_coco = F.linear(guesser_inputs(regions.vectors, regions.boxes), weights, biases)
        labels = [GUESSED[column] for column in in_coco.argmax(1).tolist()]
        chances = in_coco.softmax(1) @ self._lineages
        logits = self._checker.logits(regions)
        for at in list(self._checker.overruled(labels, regions.boxes, logits)):
            best, column = logits[at].max(0)
            chances[at] = self._checker.chances_without(labels[at], logits[at]) * (best >= NAMEABLE)
            labels[at] = self._tree.entries[column].label
        return chances, labels


def guesser_inputs(vectors: Tensor, boxes: Tensor) -> Tensor:
    """[N, 768 + 2]: a region's vector, and the logarithms of its width and height."""
    return torch.cat([vectors, geometry.size(boxes).log()], 1)
