"""One photo's concepts and checked labels, from one pass of SigLIP."""

from collections.abc import Sequence

import torch

from img2kg.scene import Concept, Scene, SceneObject
from img2kg.vision import geometry
from img2kg.vision.analysis import Analysis, Embedding
from img2kg.vision.encoders.base import Encoder, PhotoRegions
from img2kg.vision.naming.concepts import MEDIA, MONOCHROME, ConceptScorer
from img2kg.vision.naming.guessing import LabelGuesser
from img2kg.vision.naming.labels import LEAST_AREA, LabelChecker, Regions
from img2kg.vision.naming.vocabulary import VocabularyVectors
from img2kg.vision.pixels import is_monochrome


class Namer:
    """It works on the CPU, as a photo gives it only a few vectors."""

    def __init__(self, vocabulary: VocabularyVectors, encoder: Encoder) -> None:
        self.encoder = encoder
        self.concepts = ConceptScorer(vocabulary)
        self.checker = LabelChecker(vocabulary)
        self.guesser = LabelGuesser(vocabulary, self.checker)
        self._media = {entry.label for entry in vocabulary.config.concepts if entry.facet == MEDIA}

    def of_detected(
        self, scene: Scene, hunches: Sequence[SceneObject], photo: PhotoRegions
    ) -> Analysis:
        """The scene with its concepts, and with the detector's labels checked."""
        guesses = (*scene.objects, *hunches)
        regions = regions_of(scene.replace(objects=guesses), photo, self.encoder)
        concepts = self.concepts_of(photo)
        is_archival = any(c.label in self._media and c.certainty > 0.5 for c in concepts)
        baseless = self.guesser.baseless(scene.objects, regions, is_archival=is_archival)
        checked = self.checker.checked(scene.objects, hunches, regions)
        objects = tuple(thing for thing in checked if thing not in baseless)
        large = (geometry.size(regions.boxes).prod(1) >= LEAST_AREA).nonzero()[:, 0].tolist()
        scene = scene.replace(objects=objects, concepts=concepts)
        return Analysis(scene, _embedding(regions, guesses, large))

    def of_given(self, scene: Scene, photo: PhotoRegions) -> Analysis:
        """The scene with its concepts, and with names for boxes that have none. Labels stay."""
        regions = regions_of(scene, photo, self.encoder)
        unnamed = [at for at, thing in enumerate(scene.objects) if not thing.label]
        objects = self.guesser.named(scene.objects, regions) if unnamed else scene.objects
        scene = scene.replace(objects=objects, concepts=self.concepts_of(photo))
        return Analysis(scene, _embedding(regions, objects, unnamed))

    def concepts_of(self, photo: PhotoRegions) -> tuple[Concept, ...]:
        """To SigLIP a faded colour slide looks black and white, so the pixels have a say."""
        found = self.concepts.candidates(photo.whole(self.encoder).cpu())
        return tuple(c for c in found if c.label != MONOCHROME or is_monochrome(photo.image))


def _embedding(regions: Regions, things: Sequence[SceneObject], nameable: list[int]) -> Embedding:
    vectors = torch.cat([regions.photo[None], regions.vectors[nameable]])
    return Embedding(vectors.half().numpy().tobytes(), tuple(things[at].box for at in nameable))


def regions_of(scene: Scene, photo: PhotoRegions, encoder: Encoder) -> Regions:
    boxes, _ = geometry.unit_boxes(scene)
    return Regions(boxes, photo.vectors(encoder, boxes).cpu(), photo.whole(encoder).cpu())
