"""The label check: does each box show what the detector says, and if not, what does it show?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from img2kg.scene import SceneObject
from img2kg.vision import geometry
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.naming.classes import ClassTree
from img2kg.vision.naming.vocabulary import VocabularyVectors

LEAST_AREA = 0.01  # of the photo. A smaller box is less than two cells, and gets no other class
_FULL_AREA = 0.06  # each halving of this costs a rival one logit

# In logits.
PLAIN_SIGHT = 10.0  # of a class that a region plainly shows
NAMEABLE = 9.0  # under this, no class fits well enough to replace a wrong one
_MARGIN = 4.5  # by which a rival must beat a label. A box shows much besides its object
_PERSON_MARGIN = 6.0  # detectors are seldom wrong about people
_ANIMAL_MARGIN = 1.5  # where the rival is an animal, which is seldom mere background
_HUNCH_MARGIN = 2.5
_NOT_A_PERSON = 4.0  # by which a primate must beat "person"

_WORN = ("clothing", "accessory")
_PICTURES = ("artwork", "painting", "drawing", "photograph", "poster", "tapestry", "mosaic")
_TOUCHING, SAME_THING = 0.3, 0.7  # the share of the smaller of two boxes that lies in the other


class Regions(NamedTuple):
    """Some boxes of one photo, as SigLIP sees them."""

    boxes: Tensor  # [N, 4] as fractions of the photo
    vectors: Tensor  # [N, 768]
    photo: Tensor  # [768]


class LabelChecker:
    """Checks labels of COCO's 80 against all the shipped classes."""

    def __init__(self, vocabulary: VocabularyVectors) -> None:
        self.tree = tree = ClassTree(vocabulary)
        self._in_coco = tree.kinds_of(CLASSES.values())
        self._coco_lineage = tree.under[self._in_coco].any(0)
        self._animals = tree.kinds_of(["animal"])
        self._pictures = [tree.columns[label] for label in _PICTURES]

    def checked(
        self, objects: Sequence[SceneObject], hunches: Sequence[SceneObject], regions: Regions
    ) -> tuple[SceneObject, ...]:
        """The objects, each as it stands or with a better class, less those that are nothing known.

        `hunches` are the detector's guesses under its threshold, and their regions come last. One
        joins the objects only if it plainly shows something that the detector has no word for.
        """
        count, logits = len(objects), self.logits(regions)
        labels = [thing.label for thing in objects]
        kept: dict[int, SceneObject] = dict(enumerate(objects))
        renamed: dict[int, SceneObject | None] = {}
        for at in self.overruled(labels, regions.boxes[:count], logits[:count]):
            renamed[at] = self._renamed(kept.pop(at), logits[at], NAMEABLE)
        for at, hunch in enumerate(hunches, count):
            renamed[at] = self._promoted(hunch, logits[at])
        shared = geometry.shared(regions.boxes[:, None], regions.boxes[None]).tolist()
        for at, thing in renamed.items():
            repeated = (kept[n] for n in kept if shared[at][n] > SAME_THING)
            if thing and not any(self.tree.related(thing.label, o.label) for o in repeated):
                kept[at] = thing
        return tuple(kept[at] for at in sorted(kept))

    def logits(self, regions: Regions) -> Tensor:
        """[N, K]. Each part of a painting looks like a painting, which says nothing of the part."""
        logits = self.tree.logits(regions.vectors)
        whole = self.tree.logits(regions.photo[None])[:, self._pictures]
        pictures = logits[:, self._pictures]
        logits[:, self._pictures] = pictures.where(pictures > whole + 1, -torch.inf)
        return logits

    def overruled(self, labels: Sequence[str], boxes: Tensor, logits: Tensor) -> Iterator[int]:
        """The places of the labels that another class clearly beats.

        What another box accounts for is no rival: a bed is no less a bed for the dog on it. Nor is
        another of COCO's classes, animals aside, as the detector knows those better.
        """
        tree, areas = self.tree, geometry.size(boxes).prod(1)
        families = [tree.family(label) for label in labels]
        touching = geometry.shared(boxes[:, None], boxes[None]) > _TOUCHING
        for at in (areas >= LEAST_AREA).nonzero()[:, 0].tolist():
            label, row = labels[at], logits[at]
            near = {families[other] for other in touching[at].nonzero()[:, 0].tolist()}
            near.update(_WORN if "person" in near else ())
            accounted = tree.kinds_of(near - {families[at]})
            itself = tree.kinds_of([label])
            related = itself | tree.under[tree.columns[label]]
            margins = torch.full_like(row, _PERSON_MARGIN if label == "person" else _MARGIN)
            margins[accounted | self._coco_lineage] = torch.inf
            if families[at] == "animal":
                margins[self._animals] = _ANIMAL_MARGIN
            elif label != "person":
                margins[self._animals & margins.isfinite()] = _ANIMAL_MARGIN + 1
            leads = row - row[itself].max() - handicap(row, areas[at])
            if ((leads > margins) & ~related).any():
                yield at

    def chances_without(self, label: str, logits: Tensor) -> Tensor:
        """[K] for a region that `label` does not fit. No person is ever taken for an animal."""
        tree = self.tree
        chances = tree.chances(logits.masked_fill(tree.kinds_of([label]), -torch.inf))
        primates = tree.kinds_of(["primate"])
        if label == "person" and chances[tree.columns["mammal"]] > 0.5:
            return torch.zeros_like(chances)
        if logits[primates].max() - logits[tree.columns["person"]] < _NOT_A_PERSON:
            return chances * (chances[tree.columns["primate"]] < 0.1)
        return chances

    def _renamed(self, thing: SceneObject, logits: Tensor, least: float) -> SceneObject | None:
        if logits.max() < least:
            return None
        return self.tree.named(thing, self.chances_without(thing.label, logits))

    def _promoted(self, hunch: SceneObject, logits: Tensor) -> SceneObject | None:
        thing = self._renamed(hunch, logits, PLAIN_SIGHT)
        if thing is None or logits.max() - logits[self.tree.columns[hunch.label]] < _HUNCH_MARGIN:
            return None
        column = self.tree.columns[thing.label]
        is_new = not (self._in_coco[column] or self._coco_lineage[column])
        return thing if is_new else None


def handicap(logits: Tensor, area: Tensor) -> Tensor:
    """What a rival loses for being only dimly seen, or seen in a small box."""
    return F.relu(PLAIN_SIGHT - logits) / 2 + F.relu(torch.log2(_FULL_AREA / area))
