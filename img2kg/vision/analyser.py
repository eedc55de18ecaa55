"""Pictures to scenes, with the models kept loaded."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from torch import Tensor

from img2kg.errors import Img2kgError
from img2kg.rules import RelationRules
from img2kg.scene import Relation, Scene, SceneObject
from img2kg.vision import geometry
from img2kg.vision.analysis import Analysis, Faint
from img2kg.vision.classifier import ObjectClassifier
from img2kg.vision.configs import LOWEST
from img2kg.vision.detectors.base import Detections, detect, distinct, hunches, weak_objects
from img2kg.vision.device import is_out_of_memory
from img2kg.vision.encoders.base import Encoder, PhotoRegions
from img2kg.vision.encoders.registry import SIGLIP, find_encoder
from img2kg.vision.faint import faint_interactions, faint_objects
from img2kg.vision.naming.namer import Namer, regions_of
from img2kg.vision.naming.vocabulary import shipped_vocabulary
from img2kg.vision.pixels import SizedImage
from img2kg.vision.relations.network import PairLogits
from img2kg.vision.relations.rescoring import ACTOR, Sight
from img2kg.vision.relations.scorer import RelationScorer, ScenePairs
from img2kg.vision.relations.shortlist import shortlist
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
        self._encoder_named = cache(lambda name: wrap(find_encoder(name).load(runtime)))
        self.encoder = self._encoder_named(self.scorer.config.encoder)
        self.namer, self.classifier = None, None
        if plan.papers:
            self.classifier = ObjectClassifier.load(OBJECT_CLASSIFIER).to(plan.device)
        else:
            self.namer = Namer(shipped_vocabulary(), self._encoder_named(SIGLIP))
        self.workers, self.batch_size = (self.detector or runtime).workers, runtime.batch_size
        self._weak_labels = self.scorer.config.weak_labels - {ACTOR}
        self._has_run = False

    def analyse(
        self, photos: Sequence[SizedImage], given: Sequence[Objects] | None = None
    ) -> list[Analysis]:
        """What the models make of each photo.

        `given` has each photo's objects, in place of the detector's.
        When a GPU's memory runs out, the batch is halved, for later calls too.
        """
        analyses: list[Analysis] = []
        while len(analyses) < len(photos):
            batch = slice(len(analyses), len(analyses) + self.batch_size)
            try:
                analyses += self._analyse(photos[batch], given and given[batch])
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(photos[batch]) == 1:
                    advice = "the GPU has no room for one photo: use --device cpu"
                    raise Img2kgError(f"{advice}. {error}") from error
                self.batch_size = len(photos[batch]) // 2
        return analyses

    def _analyse(
        self, photos: Sequence[SizedImage], given: Sequence[Objects] | None
    ) -> list[Analysis]:
        regions = PhotoRegions.of([image for image, _ in photos])
        sizes = [size for _, size in photos]
        if given is None:
            named = map(self._with_faint_objects, self._detect(photos, regions[0]), sizes, regions)
        else:
            named = map(self._name_given, given, sizes, regions)
        return list(map(self._related, named, regions))

    def _detect(self, photos: Sequence[SizedImage], first: PhotoRegions) -> list[Detections]:
        """The first time, SigLIP loads and runs meanwhile: one photo leaves a core idle."""
        assert self.detector
        is_first, self._has_run = not self._has_run, True
        if not (is_first and self.namer and self.workers > 1):
            return detect(self.detector, photos)
        with ThreadPoolExecutor(1) as pool:
            encoded = pool.submit(first.whole, self.namer.encoder)
            found = detect(self.detector, photos)
            encoded.result()
        return found

    def _with_faint_objects(
        self, found: Detections, size: tuple[int, int], photo: PhotoRegions
    ) -> Analysis:
        assert self.detector
        named = self.name_detected(found, size, photo)
        faint = faint_objects(found, self.detector.labels, named.scene, self.plan.object_threshold)
        return named._replace(faint=Faint(faint))

    def name_detected(
        self, found: Detections, size: tuple[int, int], photo: PhotoRegions
    ) -> Analysis:
        """A photo's objects and concepts, from the detector's raw guesses."""
        assert self.detector and self.plan.detector
        labels = self.detector.labels
        objects = distinct(found, labels, size, self.plan.object_threshold)
        if not (self.namer and self.plan.detector.knows_coco):
            return self._name_given(objects, size, photo)
        scene = Scene(width=size[0], height=size[1], objects=objects)
        if not self.plan.follows_hunches:
            return self.namer.of_detected(scene, (), photo)
        named = self.namer.of_detected(scene, hunches(found, labels, size, objects), photo)
        objects = named.scene.objects
        if any(thing.label == ACTOR for thing in objects):
            wanted = {n: label for n, label in labels.items() if label in self._weak_labels}
            objects += weak_objects(found, wanted, size, self.plan.object_threshold, objects)
        return named._replace(scene=named.scene.replace(objects=objects))

    def _name_given(self, objects: Objects, size: tuple[int, int], photo: PhotoRegions) -> Analysis:
        scene = Scene(width=size[0], height=size[1], objects=objects)
        if self.namer:
            return self.namer.of_given(scene, photo)
        if self.classifier and not all(thing.label for thing in objects):
            encoder = self._encoder_named(self.classifier.config.encoder)
            vectors = photo.vectors(encoder, geometry.unit_boxes(scene)[0])
            scene = scene.replace(objects=self.classifier.name(objects, vectors))
            photo.classified = True
        return Analysis(scene)

    def relate(self, scene: Scene, photo: PhotoRegions | None = None) -> Scene:
        """The scene, with candidate relations in place of its own, and the models that ran.

        The relation model's encoder runs only for a pair worth a look. A weak box that has no
        candidate is left out.
        """
        return self._related(Analysis(scene), photo).scene

    def _related(self, named: Analysis, photo: PhotoRegions | None) -> Analysis:
        scene = named.scene
        pairs = self.scorer.pairs_of(scene) if len(scene.objects) > 1 else None
        candidates, interactions = self._scored(scene, pairs, photo) if pairs else ((), ())
        faint = Faint(scene.objects + named.faint.objects, interactions)
        extraction = self.plan.extraction_with(
            encoders=photo.encoders if photo else (),
            classifier=bool(photo and photo.classified),
            text=bool(pairs and pairs.needed_text_model),
        )
        scene = scene.replace(relations=candidates, extraction=extraction).less_idle_weak()
        return Analysis(scene, named.embedding, faint)

    def log_odds(self, pairs: ScenePairs, index: Tensor, photo: PhotoRegions | None) -> Tensor:
        """Calibrated log-odds [P, R] for the pairs `index` [P, 2], with any pixels that help."""
        parts = []
        for some in index.to(self.plan.device).split(_PAIRS_AT_ONCE):
            regions = None
            if photo and self.plan.relation_pixels:
                regions = photo.vectors(self.encoder, pairs.regions(some))
            parts.append(self.scorer.log_odds(pairs, some, regions))
        return torch.cat(parts)

    def rescoring(self, scene: Scene, log_odds: Tensor, sight: Sight | None) -> Tensor:
        """What to add to the `log_odds` [N, N, R] where the objects are the detector's."""
        usual = self._usual_threshold(scene)
        if usual is None:
            return torch.zeros_like(log_odds)
        return self.scorer.rescoring(log_odds, scene.objects, usual, sight)

    def sight(self, scene: Scene, photo: PhotoRegions | None) -> Sight | None:
        """What SigLIP sees of the objects, if it runs and a rescorer has use for that."""
        if not (self.namer and photo and self._usual_threshold(scene)):
            return None
        tree, labels = self.namer.checker.tree, [thing.label for thing in scene.objects]
        if ACTOR not in labels or not tree.columns.keys() >= set(labels):
            return None
        _, vectors, whole = regions_of(scene, photo, self.namer.encoder)
        columns = torch.tensor([tree.columns[label] for label in labels])
        parts = whole, vectors, tree.logits(vectors), columns
        return Sight(*(part.to(self.plan.device) for part in parts))

    def _usual_threshold(self, scene: Scene) -> float | None:
        """That of the detector, if it found these objects and the model rescores."""
        is_detected = any(thing.author == "model" for thing in scene.objects)
        return self.plan.usual_threshold if is_detected and self.scorer.model.rescored else None

    def _scored(
        self, scene: Scene, pairs: ScenePairs, photo: PhotoRegions | None
    ) -> tuple[tuple[Relation, ...], tuple[Relation, ...]]:
        """The candidates, and the faint interactions."""
        logits = self.scorer.score_all(pairs)
        rescoring = self.rescoring(scene, logits.truth, self.sight(scene, photo))
        logits = logits._replace(truth=logits.truth + rescoring)
        names = [n for n in self.scorer.config.thresholds if n in self.scorer.model.rescored]
        columns = [self.scorer.model.columns[name] for name in names]
        faint = faint_interactions(scene.objects, logits.truth[..., columns], names)
        return self._candidates(scene, pairs, photo, logits, rescoring), faint

    def _candidates(
        self,
        scene: Scene,
        pairs: ScenePairs,
        photo: PhotoRegions | None,
        logits: PairLogits,
        rescoring: Tensor,
    ) -> tuple[Relation, ...]:
        """The shortlisted facts with their confidences, less the hopeless ones."""
        facts = shortlist(self.scorer, scene, logits)
        if not facts:
            return ()
        chosen = sorted({(subject, target) for subject, _, target in facts})
        index = torch.tensor(chosen, device=self.plan.device)
        rows = logits.truth[index.unbind(1)]
        if photo and self.plan.relation_pixels:
            rows = self.log_odds(pairs, index, photo) + rescoring[index.unbind(1)]
        chances = dict(zip(chosen, rows.sigmoid().tolist(), strict=True))
        columns = self.scorer.model.columns
        return tuple(
            Relation(subject, name, target, score=round(min(chance, 0.999), 3))
            for subject, name, target in facts
            if (chance := chances[subject, target][columns[name]]) >= LOWEST
        )
