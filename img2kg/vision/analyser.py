"""Pictures to scenes, with the models kept loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor

from img2kg.errors import Img2kgError
from img2kg.scene import Relation, RelationRules, Scene, SceneObject
from img2kg.vision import geometry
from img2kg.vision.backbones import CONVOLUTIONS, FC, on_first_use, runtime_for
from img2kg.vision.classifier import ObjectClassifier
from img2kg.vision.detection import Detections, Detector, DetrDetector, detect, distinct
from img2kg.vision.device import is_out_of_memory
from img2kg.vision.pixels import to_batch
from img2kg.vision.relations import LOWEST, BoxScores, RelationModel, pair_features
from img2kg.vision.settings import OBJECT_CLASSIFIER, Plan
from img2kg.vision.vgg import SIDE, roi_pool

Photo = tuple[Image.Image, tuple[int, int]]  # upright RGB at any scale, and its full size

_PAIRS_AT_ONCE = 256  # each has three regions, of 100 kB each once pooled


class Analyser:
    """Call it from `workers` threads at once, with up to `batch_size` photos a call."""

    def __init__(self, plan: Plan, rules: RelationRules) -> None:
        self.plan, self.rules = plan, rules
        device, half = plan.settings.device, plan.precision == "fp16"
        runtime = runtime_for(device, plan.precision)
        self.detector: Detector
        if plan.detector_weights:
            from img2kg.vision import faster_rcnn

            model, about = faster_rcnn.read(plan.detector_weights)
            self.detector = detector = faster_rcnn.FasterRcnn(model.to(device), about, half)
            if plan.precision == "int8" and "ranges" in about:
                detector.run_on(runtime, plan.extraction.models[0].sha256)
        else:
            self.detector = DetrDetector(runtime)
        self.workers, self.batch_size = self.detector.workers, runtime.batch_size
        self.convolutions = on_first_use(runtime, CONVOLUTIONS)
        self.describe = on_first_use(runtime, FC)
        self.relations = RelationModel.load(plan.relation_weights, rules, plan.settings.deictic)
        self.relations.to(device)
        self.classifier = ObjectClassifier.load(OBJECT_CLASSIFIER).to(device)

    def analyse(
        self, photos: Sequence[Photo], given: Sequence[tuple[SceneObject, ...]] | None = None
    ) -> list[Scene]:
        """Each photo's scene, with candidate facts down to low confidence, for `select`.

        `given` has each photo's objects, in place of the detector's.
        When a GPU's memory runs out, the batch is halved, for later calls too.
        """
        scenes: list[Scene] = []
        while batch := photos[len(scenes) : len(scenes) + self.batch_size]:
            try:
                if given is None:
                    found = detect(self.detector, batch)
                    bare = [self.scene_of(d, s) for d, (_, s) in zip(found, batch, strict=True)]
                else:
                    bare = [
                        Scene(width=width, height=height, objects=objects)
                        for (_, (width, height)), objects in zip(
                            batch, given[len(scenes) :], strict=False
                        )
                    ]
                scenes += self.relate(bare, [image for image, _ in batch])
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise Img2kgError(
                        f"the GPU has no room for one photo: use --device cpu. {error}"
                    ) from error
                self.batch_size = len(batch) // 2
        return scenes

    def scene_of(
        self, found: Detections, size: tuple[int, int], threshold: float | None = None
    ) -> Scene:
        least = self.plan.object_threshold if threshold is None else threshold
        objects = distinct(found, self.detector.labels, size, least)
        return Scene(width=size[0], height=size[1], objects=objects)

    def relate(self, scenes: Sequence[Scene], images: Sequence[Image.Image | None]) -> list[Scene]:
        """The scenes, with candidate relations in place of their own, and the models that ran.

        VGG16 runs only on photos with a box to name or a pair worth a look.
        """
        model, related = self.relations, [replace(scene, relations=()) for scene in scenes]
        unnamed = [n for n, scene in enumerate(scenes) if not all(o.label for o in scene.objects)]
        maps = self.feature_maps({n: images[n] for n in unnamed})
        named = set(maps)
        for n, feature_map in maps.items():
            fc7 = self.describe(roi_pool(feature_map, geometry.unit_boxes(scenes[n])[0]))
            related[n] = replace(related[n], objects=self.classifier.name(scenes[n].objects, fc7))
        scores = {n: model.score_boxes(s) for n, s in enumerate(related) if len(s.objects) > 1}
        lists = {n: model.shortlist(scored, related[n]) for n, scored in scores.items()}
        if model.sees_pixels:
            maps |= self.feature_maps({n: images[n] for n in lists if lists[n] and n not in maps})
        for n, scene in enumerate(related):
            facts = self._scored(lists[n], scores[n], maps.get(n)) if lists.get(n) else ()
            extraction = self.plan.extraction_with(
                classifier=n in named,
                features=n in maps,
                text=n in scores and not all(map(model.knows, model.words_for(scene))),
            )
            related[n] = replace(scene, relations=facts, extraction=extraction)
        return related

    def _scored(
        self, facts: Sequence[Relation], scores: BoxScores, feature_map: Tensor | None
    ) -> tuple[Relation, ...]:
        """The facts with their confidences, less the hopeless ones."""
        pairs = sorted({(fact.subject, fact.object) for fact in facts})
        log_odds = self.log_odds(scores, torch.tensor(pairs).to(scores.boxes.device), feature_map)
        chances = dict(zip(pairs, log_odds.sigmoid().tolist(), strict=True))
        scored = []
        for fact in facts:
            chance = chances[fact.subject, fact.object][self.relations.columns[fact.predicate]]
            if chance >= LOWEST:
                scored.append(fact._replace(score=round(min(chance, 0.999), 3)))
        return tuple(scored)

    def feature_maps(self, images: Mapping[int, Image.Image | None]) -> dict[int, Tensor]:
        """conv5_3 of each picture."""
        present = {n: image for n, image in images.items() if image}
        maps: dict[int, Tensor] = {}
        for start in range(0, len(present), self.batch_size):
            numbers = list(present)[start : start + self.batch_size]
            batch = self.convolutions(to_batch([present[n] for n in numbers], (SIDE, SIDE)))
            maps.update(zip(numbers, batch.float(), strict=True))
        return maps

    def log_odds(self, scores: BoxScores, ends: Tensor, feature_map: Tensor | None) -> Tensor:
        """Calibrated log-odds [P, R] for the pairs `ends` [P, 2]."""
        if feature_map is None:
            return self.relations.log_odds(scores, ends, None)
        parts = []
        for some in ends.split(_PAIRS_AT_ONCE):
            fc7 = pair_features(self.describe, feature_map, scores.boxes, some)
            parts.append(self.relations.log_odds(scores, some, fc7))
        return torch.cat(parts)
