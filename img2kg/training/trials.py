"""A predictor's confidences beside people's verdicts: the evidence for calibration and scores."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from img2kg.knowledge.ontology import relation_rules
from img2kg.photos.decode import open_photo
from img2kg.pipeline.decoding import Decoder
from img2kg.progress import track
from img2kg.scene import Fact, Relation, Scene
from img2kg.training.features import CachedEncoder, cached, in_threads
from img2kg.training.labelling import Labelling
from img2kg.training.metrics import MATCH, Triple, match
from img2kg.vision import geometry
from img2kg.vision.analyser import Analyser
from img2kg.vision.detectors.base import Detections, detect, distinct
from img2kg.vision.encoders.base import PhotoRegions
from img2kg.vision.settings import Settings, plan
from img2kg.words import plain

# One row a fact. A true fact that the predictor never offered has confidence 0.
TRIAL = np.dtype([("photo", "i4"), ("relation", "i2"), ("confidence", "f8"), ("true", "?")])
Trials = NDArray[Any]
Photos = list[tuple[Scene, Scene]]  # each as people labelled it, and as a model sees it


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

    def __init__(self, settings: Settings) -> None:
        self.plan = plan(settings)
        cache = partial(CachedEncoder, device=self.plan.device)
        self.analyser = Analyser(self.plan, relation_rules(), wrap=cache)
        if self.analyser.detector is None:
            raise ValueError("scoring needs a detector, and takes the true boxes from the data")
        self.detector, self.scorer = self.analyser.detector, self.analyser.scorer
        self.names = self.scorer.model.names

    def score(self, scene: Scene, pairs: Sequence[tuple[int, int]]) -> Scored:
        inputs, index = self.scorer.pairs_of(scene), torch.tensor(pairs)
        log_odds = self.analyser.log_odds(inputs, index, photo_of(scene))
        confidence = log_odds.cpu().double().sigmoid()
        mention = self.scorer.model(inputs.at(index.to(self.plan.device)), inputs.text).mention
        return Scored(confidence, confidence * mention.sigmoid().cpu())

    def relate(self, scene: Scene) -> Scene:
        """The facts that `extract` asserts, and those that only a lower floor would add."""
        thresholds = self.plan.thresholds
        candidates = self.analyser.relate(scene, photo_of(scene))
        asserted = _decoded(Decoder(thresholds), candidates)
        offered = _decoded(Decoder(thresholds, min_confidence=0), candidates)
        doubtful = [fact for fact in offered if fact.certainty < thresholds.get(fact.predicate, 0)]
        return candidates.replace(relations=(*asserted, *doubtful))

    def detections(self, scene: Scene) -> Detections:
        """The detector's raw guesses for a row's photo, which are cached."""
        assert scene.image
        image, made = open_photo(scene.image), self.plan.extraction

        def compute() -> Tensor:
            (found,) = detect(self.detector, [(image, image.size)])
            return torch.column_stack(tuple(found))

        models = [model for model in made.models if model.role in ("detector", "int8 ranges")]
        shape = self.detector.input_size(*image.size)
        recipe = repr((made.version, models, self.plan.precision, shape))
        table = cached(compute, torch.from_numpy(np.array(image)), recipe)
        return Detections(table[:, :4], table[:, 4], table[:, 5].long())

    def detect_all(self, scenes: Sequence[Scene], threshold: float | None = None) -> Photos:
        """Each row, beside one with the objects that `extract` finds in place of its own.

        With a `threshold`, they are the detector's alone, and no label is checked.
        """

        def detected(scene: Scene) -> Scene:
            assert scene.image
            size = (scene.width, scene.height) if scene.width and scene.height else None
            size = size or open_photo(scene.image).size
            found, photo = self.detections(scene), photo_of(scene)
            if threshold is None and photo:
                objects = self.analyser.name_detected(found, size, photo).scene.objects
            else:
                objects = distinct(found, self.detector.labels, size, threshold or 0)
            return Scene(image=scene.image, width=size[0], height=size[1], objects=objects)

        found = in_threads(detected, scenes, self.analyser.workers)
        return list(zip(scenes, track(found, "Detecting", "photos", len(scenes)), strict=True))


def _decoded(decoder: Decoder, candidates: Scene) -> list[Relation]:
    """The facts that it keeps, with the candidates' own numbers for their objects."""
    scene = decoder(candidates)
    places = [candidates.objects.index(thing) for thing in scene.objects]
    return [r.replace(subject=places[r.subject], object=places[r.object]) for r in scene.relations]


def photo_of(scene: Scene) -> PhotoRegions | None:
    return PhotoRegions.of([open_photo(scene.image)])[0] if scene.image else None


def with_true_boxes(predictor: Predictor, labelling: Labelling, scenes: Iterable[Scene]) -> Trials:
    """Every fact that people judged, scored for the boxes that they drew."""
    columns = {name: column for column, name in enumerate(predictor.names)}
    parts = [np.zeros(0, TRIAL)]
    for photo, scene in enumerate(scenes):
        if verdicts := labelling.verdicts(scene, predictor.names):
            pairs = sorted({(s, o) for s, _, o in verdicts})
            chances = predictor.score(scene, pairs).confidence.tolist()
            scored = dict(zip(pairs, chances, strict=True))
            rows = [
                (photo, columns[name], scored[s, o][columns[name]], true)
                for (s, name, o), true in verdicts.items()
            ]
            parts.append(np.array(rows, TRIAL))
    return np.concatenate(parts)


def related(predictor: Predictor, photos: Iterable[tuple[Scene, Scene]]) -> Photos:
    """Each (labelled, detected) photo, with the predictor's facts about the detected objects."""
    return [(labelled, predictor.relate(detected)) for labelled, detected in photos]


def end_to_end(names: Sequence[str], labelling: Labelling, photos: Photos) -> Trials:
    """The facts of `related` photos, matched one to one with the true ones.

    Only relations that the source names count. Where it labels only some subjects, so does a
    fact only if its subject's box is one of theirs.
    """
    columns = {name: c for c, name in enumerate(names) if name in labelling.named}
    rows = []
    for photo, (labelled, detected) in enumerate(photos):
        true = true_facts(labelling, labelled, list(columns))
        claimed = _claimed(labelling, detected)
        subjects = judged_subjects(labelling, labelled, detected)
        facts = [fact for fact in claimed if fact[1] in columns and fact[0] in subjects]
        facts.sort(key=lambda fact: (-claimed[fact], fact))
        taken = match_facts(detected, facts, labelled, true)
        rows += [
            (photo, columns[f[1]], claimed[f], t >= 0) for f, t in zip(facts, taken, strict=True)
        ]
        rows += [(photo, columns[f[1]], 0, True) for n, f in enumerate(true) if n not in taken]
    return np.array(rows, TRIAL)


def by_photo(names: Sequence[str], labelling: Labelling, photos: Photos) -> Trials:
    """As a search sees it: does the photo show someone doing this to a thing of that class?

    No box has to match, and the facts of every subject count, labelled or not.
    """
    columns = {name: c for c, name in enumerate(names) if name in labelling.named}
    rows = []
    for photo, (labelled, detected) in enumerate(photos):
        facts = true_facts(labelling, labelled, list(columns))
        true = {triple.names for triple in triples(labelled, facts)}
        claimed = _claimed(labelling, detected)
        surest = dict.fromkeys(sorted(true), 0.0)
        for triple, confidence in zip(triples(detected, claimed), claimed.values(), strict=True):
            surest[triple.names] = max(confidence, surest.get(triple.names, 0))
        rows += [(photo, columns[k[1]], p, k in true) for k, p in surest.items() if k[1] in columns]
    return np.array(rows, TRIAL)


def true_facts(labelling: Labelling, scene: Scene, relations: Sequence[str]) -> list[Fact]:
    return [fact for fact, truth in labelling.verdicts(scene, relations).items() if truth]


def match_facts(ours: Scene, facts: list[Fact], theirs: Scene, true: list[Fact]) -> list[int]:
    """For each of our facts in turn, the true one that it takes, or -1."""
    return match(triples(ours, facts), triples(theirs, true))


def _claimed(labelling: Labelling, scene: Scene) -> dict[Fact, float]:
    """Each fact that the scene states or entails, with its best confidence."""
    claimed: dict[Fact, float] = {}
    for claim in sorted(scene.relations, key=lambda claim: claim.certainty):
        claimed |= dict.fromkeys(labelling.predicates.rules.entailed(*claim.fact), claim.certainty)
    return claimed


def triples(scene: Scene, facts: Iterable[Fact]) -> list[Triple]:
    things = [(plain(thing.label), thing.box) for thing in scene.objects]
    return [
        Triple((things[s][0], p, things[o][0]), things[s][1], things[o][1]) for s, p, o in facts
    ]


def judged_subjects(labelling: Labelling, labelled: Scene, detected: Scene) -> set[int]:
    """The detected objects whose facts the labels can judge."""
    if labelling.negatives == "all":
        return set(range(len(detected.objects)))
    theirs = [labelled.objects[relation.subject] for relation in labelled.relations]
    return {
        number
        for number, ours in enumerate(detected.objects)
        for thing in theirs
        if plain(ours.label) == plain(thing.label)
        and geometry.iou(torch.tensor(ours.box), torch.tensor(thing.box)) >= MATCH
    }
