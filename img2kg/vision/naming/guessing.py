"""A trained layer that guesses which of COCO's classes a box holds, whatever the detector says.

It names boxes that have no label, and tells which detections nothing in the picture bears out.
"""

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
# In logits. Paintings and old film fool a detector more often, other than about people.
_LEAST_SUPPORT, _LEAST_IN_ARCHIVES = -3.0, 3.0
_BEYOND_DOUBT = 0.99  # a detector's score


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
        in_coco = self._logits(regions)
        labels = [GUESSED[column] for column in in_coco.argmax(1).tolist()]
        chances = in_coco.softmax(1) @ self._lineages
        logits = self._checker.logits(regions)
        for at in list(self._checker.overruled(labels, regions.boxes, logits)):
            best, column = logits[at].max(0)
            chances[at] = self._checker.chances_without(labels[at], logits[at]) * (best >= NAMEABLE)
            labels[at] = self._tree.entries[column].label
        return chances, labels

    def baseless(
        self, detected: Sequence[SceneObject], regions: Regions, *, is_archival: bool
    ) -> set[SceneObject]:
        """The detections with too little support, such as a film's sprocket hole as a sign.

        Support is the sum of what the detector, this layer and the class's prompt each say.
        """
        guessed = self._logits(regions).log_softmax(1)
        matches = self._tree.logits(regions.vectors)
        matches -= matches.mean(1, keepdim=True)
        found = set()
        for at, thing in enumerate(detected):
            support = torch.tensor(thing.certainty).logit(1e-3)
            support += guessed[at, GUESSED.index(thing.label)]
            support += matches[at, self._tree.columns[thing.label]]
            is_suspect = is_archival and thing.label != "person"
            least = _LEAST_IN_ARCHIVES if is_suspect else _LEAST_SUPPORT
            if support < least and thing.certainty < _BEYOND_DOUBT:
                found.add(thing)
        return found

    def _logits(self, regions: Regions) -> Tensor:
        inputs = guesser_inputs(regions.vectors, regions.boxes)
        return F.linear(inputs, self._vocabulary.guesser, self._vocabulary.guesser_biases)


def guesser_inputs(vectors: Tensor, boxes: Tensor) -> Tensor:
    """[N, 768 + 2]: a region's vector, and the logarithms of its width and height."""
    return torch.cat([vectors, geometry.size(boxes).log()], 1)
