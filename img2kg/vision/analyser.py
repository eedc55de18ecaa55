"""Pictures to scenes, with the models kept loaded."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor

from img2kg.scene import RelationRules, Scene
from img2kg.vision.backbones import Runtime, TorchRuntime, on_first_use
from img2kg.vision.decoding import decode, left_of
from img2kg.vision.detection import Detections, Detector, detect, distinct, from_detr
from img2kg.vision.pixels import to_pixels
from img2kg.vision.relations import BoxScores, RelationModel, pair_features
from img2kg.vision.settings import Plan
from img2kg.vision.vgg import SIDE

Photo = tuple[Image.Image, tuple[int, int]]  # upright RGB at any scale, and its full size


class Analyser:
    """Call it from `workers` threads at once, with up to `batch_size` photos a call."""

    def __init__(self, plan: Plan, rules: RelationRules) -> None:
        self.plan, self.rules = plan, rules
        device, half = plan.settings.device, plan.precision == "fp16"
        runtime: Runtime
        if plan.precision == "int8":
            from img2kg.vision.int8 import Int8Runtime

            runtime = Int8Runtime()
        else:
            runtime = TorchRuntime(device, half)
        self.workers, self.batch_size = runtime.workers, runtime.batch_size
        self.detector: Detector
        if plan.detector_weights:
            from img2kg.vision.faster_rcnn import FasterRcnn

            self.detector = FasterRcnn(plan.detector_weights, device, half)
            self.workers = 1  # torch spreads one photo over the cores
        else:
            detr = on_first_use(runtime, "detr")
            self.detector = lambda pixels: from_detr(*detr(pixels))
        self.convolutions = on_first_use(runtime, "convolutions")
        self.describe = on_first_use(runtime, "fc")
        self.relations = RelationModel.load(plan.relation_weights, rules, plan.settings.deictic)
        self.relations.to(device)

    def analyse(self, photos: Sequence[Photo]) -> list[Scene]:
        """Each photo's scene, with facts down to low confidence: `Plan.keep` picks from them.

        When a GPU's memory runs out, the batch is halved, for later calls too.
        """
        scenes: list[Scene] = []
        while batch := photos[len(scenes) : len(scenes) + self.batch_size]:
            try:
                found = detect(self.detector, batch)
                bare = [self.scene_of(d, size) for d, (_, size) in zip(found, batch, strict=True)]
                scenes += self.relate(bare, [image for image, _ in batch])
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.batch_size = len(batch) // 2
        return scenes

    def scene_of(self, found: Detections, size: tuple[int, int]) -> Scene:
        objects = distinct(found, size, self.plan.object_threshold)
        return Scene(width=size[0], height=size[1], objects=objects)

    def relate(self, scenes: Sequence[Scene], images: Sequence[Image.Image | None]) -> list[Scene]:
        """The scenes, with predicted relations in place of their own.

        VGG16 runs only on photos with a pair worth a look, and FC-6 only on those pairs.
        """
        model, related = self.relations, [replace(scene, relations=()) for scene in scenes]
        scores = {n: model.score_boxes(s) for n, s in enumerate(scenes) if len(s.objects) > 1}
        lists = {n: model.shortlist(scored) for n, scored in scores.items()}
        maps = self.feature_maps({n: images[n] for n, (ends, _) in lists.items() if len(ends)})
        for n, (ends, wanted) in lists.items():
            log_odds = self.log_odds(scores[n], ends, maps.get(n))
            defined = left_of([thing.box for thing in scenes[n].objects])
            facts = decode([*model.candidates(ends, log_odds, wanted), *defined], self.rules)
            related[n] = replace(related[n], relations=tuple(facts))
        return related

    def feature_maps(self, images: dict[int, Image.Image | None]) -> dict[int, Tensor]:
        """conv5_3 of each picture, if the relation model reads pixels at all."""
        if not self.relations.sees_pixels:
            return {}
        pixels = {n: to_pixels(image, (SIDE, SIDE)) for n, image in images.items() if image}
        maps: dict[int, Tensor] = {}
        for start in range(0, len(pixels), self.batch_size):
            numbers = list(pixels)[start : start + self.batch_size]
            batch = self.convolutions(torch.stack([pixels[n] for n in numbers]))
            maps.update(zip(numbers, batch.float(), strict=True))
        return maps

    def log_odds(self, scores: BoxScores, ends: Tensor, feature_map: Tensor | None) -> Tensor:
        """Calibrated log-odds [P, R] for the pairs `ends` [P, 2]."""
        if feature_map is None:
            return self.relations.log_odds(scores, ends, None)
        fc7 = pair_features(self.describe, feature_map, scores.boxes, ends)
        return self.relations.log_odds(scores, ends, fc7)
