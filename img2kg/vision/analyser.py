"""Pictures to scenes, with the models kept loaded."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from img2kg.errors import Img2kgError
from img2kg.rules import RelationRules
from img2kg.scene import Fact, Relation, Scene, SceneObject
from img2kg.vision import geometry
from img2kg.vision.classifier import ObjectClassifier
from img2kg.vision.detectors.base import detect, distinct
from img2kg.vision.device import is_out_of_memory
from img2kg.vision.encoders.base import Encoder, PhotoRegions
from img2kg.vision.encoders.registry import find_encoder
from img2kg.vision.pixels import SizedImage
from img2kg.vision.relations.scorer import RelationScorer, ScenePairs
from img2kg.vision.relations.shortlist import LOWEST, shortlist
from img2kg.vision.runtimes.registry import runtime_for
from img2kg.vision.settings import OBJECT_CLASSIFIER, Plan

_PAIRS_AT_ONCE = 256  # bounds the memory of their regions' vectors

Objects = tuple[SceneObject, ...]


class Analyser:
    """Call it from `workers` threads at once, with up to `batch_size` photos a call.

    `wrap` may put something around each encoder, such as a cache.
    """

    def __init__(
        self, plan: Plan, rules: RelationRules, wrap: Callable[[Encoder], Encoder] = lambda e: e
    ) -> None:
        self.plan = plan
        runtime = runtime_for(plan.device, plan.precision)
        self.detector = plan.detector.load(runtime) if plan.detector else None
        self.scorer = RelationScorer.load(plan.relations, rules, plan.deictic, plan.device)
        self.classifier = ObjectClassifier.load(OBJECT_CLASSIFIER).to(plan.device)
        encoder_named = cache(lambda name: wrap(find_encoder(name).load(runtime)))
        self.encoder = encoder_named(self.scorer.config.encoder)
        self._classifier_encoder = encoder_named(self.classifier.config.encoder)
        self.workers, self.batch_size = (self.detector or runtime).workers, runtime.batch_size

    def analyse(
        self, photos: Sequence[SizedImage], given: Sequence[Objects] | None = None
    ) -> list[Scene]:
        """Each photo's scene, with candidate facts down to low confidence, for decoding.

        `given` has each photo's objects, in place of the detector's.
        When a GPU's memory runs out, the batch is halved, for later calls too.
        """
        scenes: list[Scene] = []
        while len(scenes) < len(photos):
            batch = slice(len(scenes), len(scenes) + self.batch_size)
            try:
                scenes += self._analyse(photos[batch], given and given[batch])
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(photos[batch]) == 1:
                    advice = "the GPU has no room for one photo: use --device cpu"
                    raise Img2kgError(f"{advice}. {error}") from error
                self.batch_size = len(photos[batch]) // 2
        return scenes

    def _analyse(
        self, photos: Sequence[SizedImage], objects: Sequence[Objects] | None
    ) -> list[Scene]:
        sizes = [size for _, size in photos]
        if objects is None:
            assert self.detector
            labels, threshold = self.detector.labels, self.plan.object_threshold
            found = zip(detect(self.detector, photos), sizes, strict=True)
            objects = [distinct(guesses, labels, size, threshold) for guesses, size in found]
        regions = PhotoRegions.of([image for image, _ in photos])
        return [
            self.relate(Scene(width=width, height=height, objects=things), photo)
            for (width, height), things, photo in zip(sizes, objects, regions, strict=True)
        ]

    def relate(self, scene: Scene, photo: PhotoRegions | None = None) -> Scene:
        """The scene, with candidate relations in place of its own, and the models that ran.

        An encoder runs only for a box to name, or a pair worth a look.
        """
        unnamed = not all(thing.label for thing in scene.objects)
        if photo and unnamed:
            vectors = photo.vectors(self._classifier_encoder, geometry.unit_boxes(scene)[0])
            scene = scene.replace(objects=self.classifier.name(scene.objects, vectors))
        pairs = self.scorer.pairs_of(scene) if len(scene.objects) > 1 else None
        facts = shortlist(self.scorer, scene, pairs) if pairs else []
        candidates = self._scored(facts, pairs, photo) if pairs and facts else ()
        extraction = self.plan.extraction_with(
            encoders=photo.encoders if photo else (),
            classifier=bool(photo and unnamed),
            text=bool(pairs and pairs.needed_text_model),
        )
        return scene.replace(relations=candidates, extraction=extraction)

    def log_odds(self, pairs: ScenePairs, index: Tensor, photo: PhotoRegions | None) -> Tensor:
        """Calibrated log-odds [P, R] for the pairs `index` [P, 2], with any pixels that help."""
        parts = []
        for some in index.to(self.plan.device).split(_PAIRS_AT_ONCE):
            regions = None
            if photo and self.scorer.config.sees_pixels:
                regions = photo.vectors(self.encoder, pairs.regions(some))
            parts.append(self.scorer.log_odds(pairs, some, regions))
        return torch.cat(parts)

    def _scored(
        self, facts: Sequence[Fact], pairs: ScenePairs, photo: PhotoRegions | None
    ) -> tuple[Relation, ...]:
        """The facts with their confidences, less the hopeless ones."""
        index = sorted({(subject, target) for subject, _, target in facts})
        rows = self.log_odds(pairs, torch.tensor(index), photo).sigmoid().tolist()
        chances, columns = dict(zip(index, rows, strict=True)), self.scorer.model.columns
        return tuple(
            Relation(subject, name, target, score=round(min(chance, 0.999), 3))
            for subject, name, target in facts
            if (chance := chances[subject, target][columns[name]]) >= LOWEST
        )
