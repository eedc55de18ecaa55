"""A predictor's confidences beside people's verdicts: the evidence for calibration and scores."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from img2kg.photos.decode import open_photo
from img2kg.progress import track
from img2kg.scene import Scene
from img2kg.training.features import cached, in_threads
from img2kg.training.judgements import Judge
from img2kg.training.metrics import MATCH, Triple, match
from img2kg.vision import geometry
from img2kg.vision.analyser import Analyser
from img2kg.vision.backbones import CONVOLUTIONS
from img2kg.vision.decoding import Fact, select
from img2kg.vision.detection import Detections, detect
from img2kg.vision.text import plain

# One row a fact. A true fact that the predictor never offered has confidence 0.
TRIAL = np.dtype([("photo", "i4"), ("relation", "i2"), ("confidence", "f8"), ("true", "?")])
Trials = NDArray[Any]


class Scored(NamedTuple):
    """[P, R] for some pairs: the chance that each relation is true, and a score to rank by."""

    confidence: Tensor
    rank: Tensor


class Predictor(Protocol):
    names: list[str]

    def score(self, scene: Scene, pairs: Sequence[tuple[int, int]]) -> Scored: ...

    def relate(self, scene: Scene) -> Scene: ...


class ModelPredictor:
    """Our models, which read the pixels of the rows that have a photo."""

    def __init__(self, analyser: Analyser) -> None:
        self.analyser, self.names = analyser, analyser.relations.names
        convolutions = analyser.convolutions
        identity = CONVOLUTIONS.identity(analyser.plan.precision)

        def remembered(pixels: Tensor) -> Tensor:  # each photo is scored in several ways
            maps = cached(lambda: convolutions(pixels).half(), "conv5_3", identity, pixels)
            return maps.to(analyser.plan.settings.device)

        analyser.convolutions = remembered

    def score(self, scene: Scene, pairs: Sequence[tuple[int, int]]) -> Scored:
        scores = self.analyser.relations.score_boxes(scene)
        ends = torch.tensor(pairs, device=scores.boxes.device)
        seen = scene.image if self.analyser.relations.sees_pixels else None
        maps = self.analyser.feature_maps({0: open_photo(seen) if seen else None})
        confidence = self.analyser.log_odds(scores, ends, maps.get(0)).cpu().double().sigmoid()
        return Scored(confidence, confidence * scores.mention[ends[:, 0], ends[:, 1]].cpu())

    def relate(self, scene: Scene) -> Scene:
        """The facts that `extract` asserts, and those that only a lower floor would add."""
        rules, thresholds = self.analyser.rules, self.analyser.plan.thresholds
        image = open_photo(scene.image) if scene.image else None
        (candidates,) = self.analyser.relate([scene], [image])
        asserted = select(candidates, rules, thresholds).relations
        doubtful = [
            fact
            for fact in select(candidates, rules, thresholds, min_confidence=0).relations
            if (fact.score or 0) < thresholds.get(fact.predicate, 0)
        ]
        return replace(candidates, relations=(*asserted, *doubtful))

    def detections(self, scene: Scene) -> Detections:
        """The detector's raw guesses for a row's photo, which are cached."""
        assert scene.image
        image, made = open_photo(scene.image), self.analyser.plan.extraction

        def compute() -> Tensor:
            (found,) = detect(self.analyser.detector, [(image, image.size)])
            return torch.column_stack(tuple(found))

        models = [model for model in made.models if model.role in ("detector", "int8 ranges")]
        shape = self.analyser.detector.input_size(*image.size)
        recipe = repr((made.version, models, self.analyser.plan.precision, shape))
        table = cached(compute, torch.from_numpy(np.array(image)), recipe)
        return Detections(table[:, :4], table[:, 4], table[:, 5].long())

    def detect_all(
        self, scenes: Sequence[Scene], threshold: float | None = None
    ) -> list[tuple[Scene, Scene]]:
        """Each row, beside one with the detector's objects in place of its own."""

        def detected(scene: Scene) -> Scene:
            assert scene.image
            size = (scene.width, scene.height) if scene.width and scene.height else None
            size = size or open_photo(scene.image).size
            found = self.analyser.scene_of(self.detections(scene), size, threshold)
            return replace(found, image=scene.image)

        found = in_threads(detected, scenes, self.analyser.workers)
        return list(zip(scenes, track(found, "Detecting", "photos", len(scenes)), strict=True))


def with_true_boxes(predictor: Predictor, judge: Judge, scenes: Iterable[Scene]) -> Trials:
    """Every fact that people judged, scored for the boxes that they drew."""
    columns = {name: column for column, name in enumerate(predictor.names)}
    parts = [np.zeros(0, TRIAL)]
    for photo, scene in enumerate(scenes):
        if verdicts := judge.verdicts(scene, predictor.names):
            pairs = sorted({(s, o) for s, _, o in verdicts})
            scored = dict(
                zip(pairs, predictor.score(scene, pairs).confidence.tolist(), strict=True)
            )
            rows = [
                (photo, columns[name], scored[s, o][columns[name]], true)
                for (s, name, o), true in verdicts.items()
            ]
            parts.append(np.array(rows, TRIAL))
    return np.concatenate(parts)


def end_to_end(predictor: Predictor, judge: Judge, photos: Iterable[tuple[Scene, Scene]]) -> Trials:
    """The decoded facts of each (labelled, detected) photo, matched one to one with the true ones.

    Only relations that the source names count. Where it labels only some subjects, so does a
    fact only if its subject's box is one of theirs.
    """
    columns = {name: c for c, name in enumerate(predictor.names) if name in judge.named}
    rows = []
    for photo, (labelled, detected) in enumerate(photos):
        true = [fact for fact, truth in judge.verdicts(labelled, list(columns)).items() if truth]
        claimed: dict[Fact, float] = {}
        for s, p, o, score in sorted(
            predictor.relate(detected).relations, key=lambda r: r.score or 0
        ):
            claimed |= dict.fromkeys(judge.vocabulary.rules.entailed(s, p, o), score or 0)
        subjects = _judged_subjects(judge, labelled, detected)
        facts = [fact for fact in claimed if fact[1] in columns and fact[0] in subjects]
        facts.sort(key=lambda fact: (-claimed[fact], fact))
        taken = match(triples(detected, facts), triples(labelled, true))
        rows += [
            (photo, columns[f[1]], claimed[f], t >= 0) for f, t in zip(facts, taken, strict=True)
        ]
        rows += [(photo, columns[f[1]], 0, True) for n, f in enumerate(true) if n not in taken]
    return np.array(rows, TRIAL)


def triples(scene: Scene, facts: Iterable[Fact]) -> list[Triple]:
    things = [(plain(thing.label), thing.box) for thing in scene.objects]
    return [
        Triple((things[s][0], p, things[o][0]), things[s][1], things[o][1]) for s, p, o in facts
    ]


def _judged_subjects(judge: Judge, labelled: Scene, detected: Scene) -> set[int]:
    if judge.negatives == "all":
        return set(range(len(detected.objects)))
    theirs = [labelled.objects[relation.subject] for relation in labelled.relations]
    return {
        number
        for number, ours in enumerate(detected.objects)
        for thing in theirs
        if plain(ours.label) == plain(thing.label)
        and geometry.iou(torch.tensor(ours.box), torch.tensor(thing.box)) >= MATCH
    }
