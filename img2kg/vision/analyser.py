"""Pictures to scenes, with the models kept loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import torch
from PIL import Image
from torch import Tensor

from img2kg.scene import RelationRules, Scene, SceneObject
from img2kg.vision import geometry
from img2kg.vision.backbones import CONVOLUTIONS, FC, on_first_use, runtime_for
from img2kg.vision.classifier import ObjectClassifier
from img2kg.vision.decoding import decode, left_of
from img2kg.vision.detection import Detections, Detector, DetrDetector, detect, distinct
from img2kg.vision.pixels import to_batch
from img2kg.vision.relations import BoxScores, RelationModel, pair_features
from img2kg.vision.settings import OBJECT_CLASSIFIER, Plan
from img2kg.vision.vgg import SIDE, roi_pool

Photo = tuple[Image.Image, tuple[int, int]]  # upright RGB at any scale, and its full size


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

    @cached_property
    def classifier(self) -> ObjectClassifier:
        return ObjectClassifier.load(OBJECT_CLASSIFIER).to(self.plan.settings.device)

    def analyse(
        self, photos: Sequence[Photo], given: Sequence[tuple[SceneObject, ...]] | None = None
    ) -> list[Scene]:
        """Each photo's scene, with facts down to low confidence: `Plan.keep` picks from them.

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
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.batch_size = len(batch) // 2
        return scenes

    def scene_of(
        self, found: Detections, size: tuple[int, int], threshold: float | None = None
    ) -> Scene:
        least = self.plan.object_threshold if threshold is None else threshold
        objects = distinct(found, self.detector.labels, size, least)
        return Scene(width=size[0], height=size[1], objects=objects)

    def relate(self, scenes: Sequence[Scene], images: Sequence[Image.Image | None]) -> list[Scene]:
        """The scenes, with predicted relations in place of their own.

        VGG16 runs only on photos with a pair worth a look, and FC-6 only on those pairs.
        """
        model, related = self.relations, [replace(scene, relations=()) for scene in scenes]
        unnamed = [n for n, scene in enumerate(scenes) if not all(o.label for o in scene.objects)]
        maps = self.feature_maps({n: images[n] for n in unnamed})
        for n, feature_map in maps.items():
            fc7 = self.describe(roi_pool(feature_map, geometry.unit_boxes(scenes[n])[0]))
            related[n] = replace(related[n], objects=self.classifier.name(scenes[n].objects, fc7))
        scores = {n: model.score_boxes(s) for n, s in enumerate(related) if len(s.objects) > 1}
        lists = {n: model.shortlist(scored) for n, scored in scores.items()}
        if model.sees_pixels:
            paired = {n for n, (ends, _) in lists.items() if len(ends)}
            maps |= self.feature_maps({n: images[n] for n in sorted(paired - maps.keys())})
        for n, (ends, wanted) in lists.items():
            log_odds = self.log_odds(scores[n], ends, maps.get(n) if len(ends) else None)
            defined = left_of([thing.box for thing in scenes[n].objects])
            facts = decode([*model.candidates(ends, log_odds, wanted), *defined], self.rules)
            related[n] = replace(related[n], relations=tuple(facts))
        return related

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
        fc7 = pair_features(self.describe, feature_map, scores.boxes, ends)
        return self.relations.log_odds(scores, ends, fc7)
