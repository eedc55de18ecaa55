"""Why a photo got a fact, a concept or a label, or a whole-image relation."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from img2kg.diagnostics.claim_losses import (
    ClaimLoss,
    concept_loss,
    heatmap_of,
    label_losses,
    relation_evidence,
)
from img2kg.diagnostics.explanation import Evidence, FactExplanation, ImageExplanation
from img2kg.diagnostics.occlusion import FLAT, Heatmap, Mask, occlude
from img2kg.diagnostics.wording import names_of
from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.knowledge.terms import one_line
from img2kg.photos.arrays import ImageLike
from img2kg.photos.decode import Picture, read_picture
from img2kg.pipeline.engine import load_models
from img2kg.pipeline.extractor import Extractor
from img2kg.rules import BY_BOXES
from img2kg.scene import Concept, Extraction, Relation, Scene, SceneObject
from img2kg.vision import geometry, modelfile
from img2kg.vision.analyser import Analyser
from img2kg.vision.configs import RelationConfig
from img2kg.vision.deictic import IMAGE_SIDE, DeicticClassifier, describe_pictures
from img2kg.vision.device import choose_device
from img2kg.vision.encoders.base import WHOLE
from img2kg.vision.encoders.registry import load_encoder
from img2kg.vision.pixels import to_pixels
from img2kg.vision.relations.priority import tier
from img2kg.vision.settings import Plan, Settings, encoder_model, plan
from img2kg.vision.sizes import input_size
from img2kg.words import spelling_key

_STRONG = 0.5  # of the greatest E: the regions that are outlined and listed, unless told otherwise


def explain(
    photo: StrPath | ImageLike,
    *,
    fact: int | None = None,
    concept: str | None = None,
    label: str | None = None,
    mask_size: int | None = None,
    stride: int | None = None,
    threshold: float | None = None,
    min_confidence: float | None = None,
    **options: Any,
) -> FactExplanation:
    """Extract a photo's claims, with the options of `Extractor`, and explain one of them.

    Facts are numbered from 1: the learned ones by falling confidence, then those that the boxes
    define. A `concept`, or an object's `label`, is named as the text lists it. The default is the
    first fact, or else the first concept or object. A photo with none gives no heatmap.
    """
    mask = _checked(mask_size, stride, threshold)
    if sum(choice is not None for choice in (fact, concept, label)) > 1:
        raise Img2kgError("choose one of a fact, a concept and a label to explain")
    name, picture = _read(photo)
    extractor = Extractor(min_confidence=min_confidence, **options)
    (whole,) = extractor.candidates(photo)  # the model saw the doubtful objects too
    scene = extractor.decoder(whole)
    facts = sorted(
        scene.relations, key=lambda f: (f.predicate in BY_BOXES, -tier(f.predicate), -f.certainty)
    )
    scene = scene.replace(relations=tuple(facts))
    claim = _chosen(scene, name, fact, concept, label)
    heatmap, evidence = None, None
    if isinstance(claim, Concept):
        losses = [_concept_loss(extractor, whole, claim)]
        heatmap = heatmap_of(losses, picture.image, mask or Mask.to_suit([WHOLE.tolist()]))
    elif claim is not None:
        places = [whole.objects.index(thing) for thing in scene.objects]
        as_seen = claim
        if isinstance(claim, Relation):
            as_seen = claim.replace(subject=places[claim.subject], object=places[claim.object])
        heatmap, evidence = occlude_claim(extractor.models(), picture.image, whole, as_seen, mask)
    least = _least_influence(heatmap, threshold)
    return FactExplanation(
        name, picture.image, picture.size, heatmap, least, scene, claim, evidence
    )


def explain_fact(
    photo: StrPath | ImageLike,
    scene: Scene,
    fact: Relation,
    *,
    relations: StrPath | None = None,
    deictic: str | None = None,
    mask_size: int | None = None,
    stride: int | None = None,
    threshold: float | None = None,
    device: str = "auto",
) -> FactExplanation:
    """Explain one of `scene.relations`, for a scene that is already known. No detector runs.

    `relations` is the model file, by default the shipped one. Where the scene records its
    extraction, other weights than the recorded ones are refused, and the recorded settings are
    followed. Keep all of the photo's objects in the scene: the model weighs rivals.
    """
    mask = _checked(mask_size, stride, threshold)
    if fact not in scene.relations:
        raise Img2kgError(f"{list(fact.fact)} is not one of the scene's relations")
    name, picture = _read(photo)
    recorded = scene.extraction.settings if scene.extraction else {}
    settings = Settings(
        relations=relations,
        device=device,
        deictic=deictic or recorded.get("deictic"),
        papers=recorded.get("pipeline") == "papers",
        given_boxes=True,
    )
    analyser = load_models(_as_recorded(plan(settings), scene.extraction, fact))
    size = scene.width or picture.size[0], scene.height or picture.size[1]
    scene = scene.replace(width=size[0], height=size[1])
    heatmap, evidence = occlude_claim(analyser, picture.image, scene, fact, mask)
    least = _least_influence(heatmap, threshold)
    return FactExplanation(name, picture.image, size, heatmap, least, scene, fact, evidence)


def explain_image(
    photo: StrPath | ImageLike,
    *,
    model: StrPath | None = None,
    relation: str | None = None,
    mask_size: int | None = None,
    stride: int | None = None,
    threshold: float | None = None,
    device: str = "auto",
) -> ImageExplanation:
    """The paper's method: classify the whole picture, and map the change in cross entropy.

    `model` is a file from `train_deictic`, by default the shipped one. `relation` is the label
    that the cross entropy is taken against, by default the predicted one.
    """
    mask = _checked(mask_size, stride, threshold) or Mask()
    threshold = FLAT if threshold is None else threshold
    name, picture = _read(photo)
    device = choose_device(device)
    classifier = DeicticClassifier.load(model, device)
    encoder = load_encoder(classifier.config.encoder, device, exact=True)
    pixels = to_pixels(picture.image, (IMAGE_SIDE, IMAGE_SIDE))
    variants = encoder.for_variants(pixels, WHOLE)

    def log_chances(batch: Tensor) -> Tensor:
        logits = classifier(describe_pictures(encoder, variants.encode(batch)))
        return F.log_softmax(logits.cpu().double(), 1)

    (unmasked,) = log_chances(pixels[None]).exp().tolist()
    chances = dict(zip(classifier.relations, unmasked, strict=True))
    relation = relation or max(chances, key=lambda name: chances[name])
    label = classifier.index(relation)
    heatmap = occlude(lambda batch: -log_chances(batch)[:, label], pixels, mask, variants.reach)
    return ImageExplanation(
        name, picture.image, picture.size, heatmap, threshold, chances, relation
    )


def occlude_claim(
    analyser: Analyser,
    image: Image.Image,
    scene: Scene,
    claim: Relation | SceneObject,
    mask: Mask | None = None,
) -> tuple[Heatmap, Evidence | None]:
    """E for a label, or for a whole fact: both its labels and its relation. Boxes stay fixed."""
    evidence, losses = None, list[ClaimLoss]()
    if isinstance(claim, Relation):
        places = [claim.subject, claim.object]
        evidence, losses = relation_evidence(analyser, image, scene, claim)
    else:
        places = [scene.objects.index(claim)]
    losses += label_losses(analyser, scene, places)
    mask = mask or Mask.to_suit(geometry.unit_boxes(scene)[0][places].tolist())
    return heatmap_of(losses, image, mask), evidence


def _chosen(
    scene: Scene, name: str, fact: int | None, concept: str | None, label: str | None
) -> Relation | Concept | SceneObject | None:
    if fact is not None:
        if not 1 <= fact <= (count := len(scene.relations)):
            raise Img2kgError(f"{name} has no fact {fact}: it has {count}, numbered from 1")
        return scene.relations[fact - 1]
    if concept is not None:
        labels = [claim.label for claim in scene.concepts]
        return scene.concepts[_place_of(concept, labels, f"{name} has no concept")]
    if label is not None:
        return scene.objects[_place_of(label, names_of(scene), f"{name} has no object")]
    claims: list[Relation | Concept | SceneObject] = [*scene.relations, *scene.concepts]
    return next(iter([*claims, *scene.objects]), None)


def _place_of(asked: str, names: Sequence[str], refusal: str) -> int:
    """Where the name stands. "person" is "person 1", if there are several."""
    for spellings in names, [name.rstrip("0123456789") for name in names]:
        keys = list(map(spelling_key, spellings))
        if spelling_key(asked) in keys:
            return keys.index(spelling_key(asked))
    raise Img2kgError(f"{refusal} {asked!r}: it has {', '.join(names) or 'none'}")


def _concept_loss(extractor: Extractor, candidates: Scene, concept: Concept) -> ClaimLoss:
    namer = extractor.models().namer
    assert namer
    if extractor.own_words is None:
        return concept_loss(namer.encoder, namer.concepts, concept)
    own = extractor.own_words.with_concepts
    return concept_loss(namer.encoder, own.scorer, own.scored_as(concept, candidates))


def _as_recorded(planned: Plan, made: Extraction | None, fact: Relation) -> Plan:
    """The plan, with the pixels and the detector that the extraction had. Refuses other weights."""
    if fact.predicate in BY_BOXES:
        return planned
    file = planned.relations
    config = modelfile.read_config(file, RelationConfig)
    for model in made.models if made else ():
        if model.role == "relations" and model.sha256 != modelfile.sha256(file):
            raise Img2kgError(
                f"this fact came from {model.name} with SHA-256 {model.sha256[:12]}…, which "
                f"{file.name} is not: give that model, or extract again"
            )
    if fact.predicate not in config.outputs:
        raise Img2kgError(f"{file.name} does not predict {fact.predicate!r}")
    if made is None:
        return planned
    had_pixels = config.sees_pixels and encoder_model(config.encoder) in made.models
    usual = made.settings.get("usual_threshold") or made.settings.get("object_threshold")
    return replace(
        planned, relation_pixels=had_pixels, usual_threshold=float(usual) if usual else None
    )


def _least_influence(heatmap: Heatmap | None, threshold: float | None) -> float:
    if threshold is not None:
        return threshold
    return max(FLAT, round(_STRONG * float(heatmap.grid.max()), 2)) if heatmap else FLAT


def _checked(mask_size: int | None, stride: int | None, threshold: float | None) -> Mask | None:
    """The mask, if the caller chose one."""
    if not math.isfinite(threshold or 0):
        raise Img2kgError(f"the threshold {threshold} is not a finite number")
    if mask_size is None and stride is None:
        return None
    size = Mask.size if mask_size is None else mask_size
    return Mask(size, size if stride is None else stride)


def _read(photo: StrPath | ImageLike) -> tuple[str, Picture]:
    name = one_line(Path(photo).name) if isinstance(photo, str | os.PathLike) else "image"
    return name, read_picture(photo, input_size)  # the very pixels that `extract` sees
