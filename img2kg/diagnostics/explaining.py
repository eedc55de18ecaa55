"""Why a photo got a fact, or why the whole-image classifier gave it a relation."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from img2kg.diagnostics.explanation import Evidence, FactExplanation, ImageExplanation
from img2kg.diagnostics.occlusion import FLAT, Heatmap, Mask, occlude
from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.knowledge.ontology import relation_rules
from img2kg.knowledge.terms import one_line
from img2kg.photos.decode import Picture, decode, from_image
from img2kg.photos.formats import reading
from img2kg.pipeline.extractor import Extractor
from img2kg.scene import Relation, Scene
from img2kg.vision import geometry
from img2kg.vision.decoding import BY_BOXES
from img2kg.vision.deictic import IMAGE_SIDE, DeicticClassifier
from img2kg.vision.pixels import to_pixels
from img2kg.vision.relations import RelationModel
from img2kg.vision.settings import input_size
from img2kg.vision.vgg import SIDE, STRIDE


def explain(
    photo: StrPath | Image.Image,
    *,
    fact: int | None = None,
    mask_size: int = Mask.size,
    stride: int | None = None,
    threshold: float = FLAT,
    **options: Any,
) -> FactExplanation:
    """Extract a photo's facts, with the options of `Extractor`, and explain one of them.

    Facts are numbered from 1: the learned ones by falling confidence, then those that the boxes
    define. The default is the first. A photo with no fact gives an explanation with no heatmap.
    """
    mask = _checked(mask_size, stride, threshold)
    name, picture = _read(photo)
    extractor = Extractor(**options)
    (scene,) = extractor.extract(photo)
    facts = sorted(scene.relations, key=lambda f: (f.predicate in BY_BOXES, -(f.score or 0)))
    if fact is not None and not 1 <= fact <= len(facts):
        raise Img2kgError(f"{name} has no fact {fact}: it has {len(facts)}, numbered from 1")
    number = (fact or 1) if facts else None
    heatmap, evidence = None, None
    if number and facts[number - 1].predicate in BY_BOXES:
        heatmap = Heatmap.zeros(mask)
    elif number:
        plan = extractor.plan
        model = RelationModel.load(plan.relation_weights, relation_rules(), plan.settings.deictic)
        model.to(plan.settings.device)
        heatmap, evidence = occlude_fact(model, picture.image, scene, facts[number - 1], mask)
    return FactExplanation(
        name=name,
        image=picture.image,
        size=picture.size,
        heatmap=heatmap,
        threshold=threshold,
        scene=replace(scene, relations=tuple(facts)),
        number=number,
        evidence=evidence,
    )


def explain_image(
    photo: StrPath | Image.Image,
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
    return ImageExplanation(
        name=name,
        image=picture.image,
        size=picture.size,
        heatmap=occlude_image(classifier, picture.image, relation, mask),
        threshold=threshold,
        probabilities=probabilities,
        relation=relation,
    )


def occlude_image(
    classifier: DeicticClassifier, image: Image.Image, relation: str, mask: Mask
) -> Heatmap:
    """E is the change in the classifier's cross entropy against `relation`."""
    label = classifier.index(relation)

    def loss(maps: Tensor) -> Tensor:
        return -classifier.logits(maps).cpu().double().log_softmax(1)[:, label]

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


def _read(photo: StrPath | Image.Image) -> tuple[str, Picture]:
    """The photo's name, and the very pixels that `extract` gives its models."""
    if isinstance(photo, Image.Image):
        return "image", from_image(photo, input_size)
    with reading(Path(photo)) as stream:
        return one_line(Path(photo).name), decode(stream, input_size)
