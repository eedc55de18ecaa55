"""Why a photo got a fact, or why the whole-image classifier gave it a relation."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from img2kg.diagnostics.explanation import Evidence, FactExplanation, ImageExplanation
from img2kg.diagnostics.occlusion import FLAT, Heatmap, Mask, occlude
from img2kg.diagnostics.pictures import read_picture
from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.knowledge.ontology import relation_rules
from img2kg.knowledge.terms import one_line
from img2kg.photos.arrays import ImageLike
from img2kg.photos.decode import Picture
from img2kg.pipeline.extractor import Extractor
from img2kg.scene import Relation, Scene
from img2kg.vision import geometry
from img2kg.vision.decoding import BY_BOXES
from img2kg.vision.deictic import IMAGE_SIDE, DeicticClassifier
from img2kg.vision.pixels import to_pixels
from img2kg.vision.relations import RelationModel
from img2kg.vision.settings import Plan, Settings, plan
from img2kg.vision.vgg import SIDE, STRIDE


def explain(
    photo: StrPath | ImageLike,
    *,
    fact: int | None = None,
    mask_size: int = Mask.size,
    stride: int | None = None,
    threshold: float = FLAT,
    min_confidence: float | None = None,
    **options: Any,
) -> FactExplanation:
    """Extract a photo's facts, with the options of `Extractor`, and explain one of them.

    Facts are numbered from 1: the learned ones by falling confidence, then those that the boxes
    define. The default is the first. A photo with no fact gives an explanation with no heatmap.
    """
    mask = _checked(mask_size, stride, threshold)
    name, picture = _read(photo)
    extractor = Extractor(min_confidence=min_confidence, **options)
    (whole,) = extractor.candidates(photo)  # the model saw the doubtful objects too
    scene = extractor.selection(whole)
    facts = sorted(scene.relations, key=lambda f: (f.predicate in BY_BOXES, -(f.score or 0)))
    if fact is not None and not 1 <= fact <= len(facts):
        raise Img2kgError(f"{name} has no fact {fact}: it has {len(facts)}, numbered from 1")
    number = (fact or 1) if facts else None
    heatmap, evidence = None, None
    if number:
        claim = facts[number - 1]
        subject, target = (whole.objects.index(scene.objects[end]) for end in claim[:3:2])
        claim = claim._replace(subject=subject, object=target)
        heatmap, evidence = _study(extractor.plan, picture.image, whole, claim, mask)
    scene = replace(scene, relations=tuple(facts))
    return FactExplanation(
        name, picture.image, picture.size, heatmap, threshold, scene, number, evidence
    )


def explain_fact(
    photo: StrPath | ImageLike,
    scene: Scene,
    fact: Relation,
    *,
    relations: StrPath | None = None,
    deictic: str | None = None,
    mask_size: int = Mask.size,
    stride: int | None = None,
    threshold: float = FLAT,
    device: str = "auto",
) -> FactExplanation:
    """Explain one of `scene.relations`, for a scene that is already known. No detector runs.

    `relations` is the model file, by default the shipped one. Where the scene records its
    extraction, other weights than the recorded ones are refused, and `deictic` defaults to the
    recorded setting. Keep all of the photo's objects in the scene: the model weighs rivals.
    """
    mask = _checked(mask_size, stride, threshold)
    if fact not in scene.relations:
        raise Img2kgError(f"{list(fact)} is not one of the scene's relations")
    name, picture = _read(photo)
    made = scene.extraction
    deictic = deictic or dict(made.settings if made else ()).get("deictic", Settings.deictic)
    chosen = plan(Settings("detr", relations, device, deictic=deictic))
    ours = {model.sha256 for model in chosen.extraction.models}
    for role, file, sha256 in made.models if made and fact.predicate not in BY_BOXES else ():
        if role == "relations" and sha256 not in ours:
            raise Img2kgError(
                f"this fact came from {file} with SHA-256 {sha256[:12]}…, which "
                f"{chosen.relation_weights.name} is not: give that model, or extract again"
            )
    size = scene.width or picture.size[0], scene.height or picture.size[1]
    scene = replace(scene, width=size[0], height=size[1])
    heatmap, evidence = _study(chosen, picture.image, scene, fact, mask)
    number = scene.relations.index(fact) + 1
    return FactExplanation(name, picture.image, size, heatmap, threshold, scene, number, evidence)


def explain_image(
    photo: StrPath | ImageLike,
    *,
    model: StrPath | None = None,
    relation: str | None = None,
    mask_size: int = Mask.size,
    stride: int | None = None,
    threshold: float = FLAT,
    device: str = "auto",
) -> ImageExplanation:
    """The paper's method: classify the whole picture, and map the change in cross entropy.

    `model` is a file from `train_deictic`, by default the shipped one. `relation` is the label
    that the cross entropy is taken against, by default the predicted one.
    """
    mask = _checked(mask_size, stride, threshold)
    name, picture = _read(photo)
    classifier = DeicticClassifier.load(model, device)
    probabilities = classifier.classify(picture.image)
    relation = relation or max(probabilities, key=lambda name: probabilities[name])
    heatmap = occlude_image(classifier, picture.image, relation, mask)
    return ImageExplanation(
        name, picture.image, picture.size, heatmap, threshold, probabilities, relation
    )


def occlude_image(
    classifier: DeicticClassifier, image: Image.Image, relation: str, mask: Mask
) -> Heatmap:
    """E is the change in the classifier's cross entropy against `relation`."""
    label = classifier.index(relation)

    def loss(maps: Tensor) -> Tensor:
        return -F.log_softmax(classifier(maps).cpu().double(), 1)[:, label]

    pixels = to_pixels(image, (IMAGE_SIDE, IMAGE_SIDE))
    return occlude(classifier.vgg.convolutions, pixels, loss, mask)[0]


def occlude_fact(
    model: RelationModel, image: Image.Image, scene: Scene, fact: Relation, mask: Mask
) -> tuple[Heatmap, Evidence]:
    """E is the change in -log p(fact), with the boxes and labels held fixed."""
    scorer = model.fact_scorer(scene, fact)
    if not model.sees_pixels:
        return Heatmap.zeros(mask), Evidence(scorer.without_pixels, 0.0)

    def loss(maps: Tensor) -> Tensor:
        return F.softplus(-scorer(maps).cpu().double())

    pixels, wanted = to_pixels(image, (SIDE, SIDE)), _cells_read(scene, fact)
    heatmap, unmasked = occlude(model.vgg.convolutions, pixels, loss, mask, wanted)
    added = scorer(unmasked[None]).item() - scorer.without_pixels
    return heatmap, Evidence(scorer.without_pixels, added)


def _study(
    chosen: Plan, image: Image.Image, scene: Scene, fact: Relation, mask: Mask
) -> tuple[Heatmap, Evidence | None]:
    if fact.predicate in BY_BOXES:
        return Heatmap.zeros(mask), None
    model = RelationModel.load(chosen.relation_weights, relation_rules(), chosen.settings.deictic)
    if fact.predicate not in model.names:
        raise Img2kgError(f"{chosen.relation_weights.name} does not predict {fact.predicate!r}")
    return occlude_fact(model.to(chosen.settings.device), image, scene, fact, mask)


def _cells_read(scene: Scene, fact: Relation) -> Tensor:
    """The cells of conv5_3 that the union of the fact's two boxes touches."""
    cells, (boxes, _) = SIDE // STRIDE, geometry.unit_boxes(scene)
    around = geometry.union(boxes[fact.subject], boxes[fact.object])
    x1, y1, x2, y2 = (around * cells).long().clamp(0, cells - 1).tolist()
    wanted = torch.zeros(cells, cells, dtype=torch.bool)
    wanted[y1 : y2 + 1, x1 : x2 + 1] = True
    return wanted


def _checked(mask_size: int, stride: int | None, threshold: float) -> Mask:
    if not math.isfinite(threshold):
        raise Img2kgError(f"the threshold {threshold} is not a finite number")
    return Mask(mask_size, mask_size if stride is None else stride)


def _read(photo: StrPath | ImageLike) -> tuple[str, Picture]:
    name = one_line(Path(photo).name) if isinstance(photo, str | os.PathLike) else "image"
    return name, read_picture(photo)
