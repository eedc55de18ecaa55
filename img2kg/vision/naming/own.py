"""The user's own concepts and classes, tried on a photo's cached vectors. No photo is read."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from img2kg.scene import Box, Concept, Scene, SceneObject
from img2kg.vision import geometry
from img2kg.vision.analysis import Analysis
from img2kg.vision.configs import PromptedTerm
from img2kg.vision.naming.classes import ClassTree
from img2kg.vision.naming.concepts import ConceptScorer
from img2kg.vision.naming.labels import NAMEABLE, PLAIN_SIGHT, SAME_THING, handicap
from img2kg.vision.naming.vocabulary import mean_of_prompts, shipped_vocabulary

# In logits, by which a user's class must beat the label that a box has.
_KIND_MARGIN = 1.5  # where it is a kind of that label's class
_MARGIN = 3.0


class OwnConcepts:
    """Adds the user's concepts to a scene. One that has a shipped `twin` takes over its score."""

    def __init__(self, entries: Sequence[PromptedTerm], prompts: Tensor) -> None:
        vocabulary = shipped_vocabulary()
        scored = [entry for entry in entries if entry.prompts]
        self.scorer = ConceptScorer(vocabulary, scored, mean_of_prompts(scored, prompts))
        shipped = vocabulary.config.concepts
        self._start = len(shipped)
        self._lineages = {entry.label: (entry.label, *entry.above) for entry in shipped}
        self._twins: dict[str, list[PromptedTerm]] = {}
        for entry in entries:
            if entry.twin:
                self._twins.setdefault(entry.twin, []).append(entry)

    def __call__(self, analysis: Analysis) -> Scene:
        scene, photo = analysis.scene, _vectors(analysis)[0]
        own = (*self._of_twins(scene.concepts), *self.scorer.candidates(photo, self._start))
        concepts = sorted((*scene.concepts, *own), key=lambda concept: -concept.certainty)
        return scene.replace(concepts=tuple(concepts))

    def scored_as(self, concept: Concept, scene: Scene) -> Concept:
        """The concept whose score this one has: itself, or a shipped one of the scene."""
        for twin, entries in self._twins.items():
            if any(entry.iri == concept.iri for entry in entries):
                shipped = (c for c in scene.concepts if not c.iri)
                return next(c for c in shipped if twin in self._lineages.get(c.label, ()))
        return concept

    def _of_twins(self, shipped: Sequence[Concept]) -> Iterator[Concept]:
        scores: dict[str, float | None] = {}
        for concept in shipped:  # the surest first
            for label in self._lineages.get(concept.label, ()):
                scores.setdefault(label, concept.score)
        for label, score in scores.items():
            for entry in self._twins.get(label, ()):
                yield Concept(entry.label, iri=entry.iri, score=score)


class OwnClasses:
    """Gives a box one of the user's classes, where that fits it best of all, and clearly."""

    def __init__(self, entries: Sequence[PromptedTerm], prompts: Tensor) -> None:
        vocabulary = shipped_vocabulary()
        self._tree = ClassTree(vocabulary, entries, prompts)
        self._start = len(vocabulary.config.classes)
        self._keys = {entry.label: entry.key for entry in entries}

    def __call__(self, analysis: Analysis) -> Scene:
        """A box that was no object becomes one, after the others, so relations keep their ends."""
        scene, embedding, _ = analysis
        assert embedding
        objects = list(scene.objects)
        places = {thing.box: at for at, thing in enumerate(objects)}
        width, height = scene.size
        logits = self._tree.logits(_vectors(analysis)[1:])
        for number in logits[:, self._start :].amax(1).argsort(descending=True).tolist():
            box = embedding.boxes[number]
            at = places.get(box)
            thing = SceneObject("", box) if at is None else objects[at]
            area = torch.tensor(box.width * box.height / (width * height))
            named = self._named(
                thing, logits[number], area, PLAIN_SIGHT if at is None else NAMEABLE
            )
            if named is None or self._is_accounted_for(named, thing, objects):
                continue
            if at is None:
                objects.append(named)
            else:
                objects[at] = named
        return scene.replace(objects=tuple(objects))

    def _is_accounted_for(
        self, named: SceneObject, before: SceneObject, objects: Sequence[SceneObject]
    ) -> bool:
        """Whether another box is the thing that was seen: the cup, and not the table under it."""
        if self._are_related(named.label, before.label):
            return False
        near = (other for other in objects if _repeats(named.box, other.box))
        return any(self._are_related(named.label, other.label) for other in near)

    def _are_related(self, *labels: str) -> bool:
        keys = [self._keys.get(label, label) for label in labels]
        return all(key in self._tree.columns for key in keys) and self._tree.related(*keys)

    def _named(
        self, thing: SceneObject, logits: Tensor, area: Tensor, least: float
    ) -> SceneObject | None:
        tree = self._tree
        column = self._start + int(logits[self._start :].argmax())
        if logits[column] < least or thing.label == "person":
            return None
        if (now := tree.columns.get(thing.label)) is not None:
            lead = logits[column] - logits[now] - handicap(logits[column], area)
            margin = _KIND_MARGIN if tree.under[column, now] else _MARGIN
            if tree.under[now, column] or lead < margin:
                return None
        chances = tree.chances(logits)
        chances[: self._start] = 0
        return tree.named(thing, chances)


def _vectors(analysis: Analysis) -> Tensor:
    assert analysis.embedding
    flat = torch.frombuffer(bytearray(analysis.embedding.vectors), dtype=torch.float16)
    return flat.view(1 + len(analysis.embedding.boxes), -1).float()


def _repeats(a: Box, b: Box) -> bool:
    return bool(geometry.shared(torch.tensor(a), torch.tensor(b)) > SAME_THING)
