"""Why a photo got a fact, or why the whole-image classifier gave it a relation."""

import math
import os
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
from img2kg.photos.arrays import ImageLike
from img2kg.photos.decode import Picture, read_picture
from img2kg.pipeline.extractor import Extractor
from img2kg.rules import BY_BOXES
from img2kg.scene import Relation, Scene
from img2kg.vision import modelfile
from img2kg.vision.configs import DEICTIC
from img2kg.vision.deictic import IMAGE_SIDE, WHOLE, DeicticClassifier, describe_pictures
from img2kg.vision.device import choose_device
from img2kg.vision.encoders.registry import load_encoder
from img2kg.vision.pixels import to_pixels
from img2kg.vision.relations.scorer import RelationScorer
from img2kg.vision.settings import Settings, relation_model
from img2kg.vision.sizes import input_size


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
    scene = extractor.decoder(whole)
    facts = sorted(scene.relations, key=lambda f: (f.predicate in BY_BOXES, -f.certainty))
    if fact is not None and not 1 <= fact <= len(facts):
        raise Img2kgError(f"{name} has no fact {fact}: it has {len(facts)}, numbered from 1")
    number = (fact or 1) if facts else None
    heatmap, evidence = None, None
    if number:
        claim = facts[number - 1]
        places = [whole.objects.index(thing) for thing in scene.objects]
        claim = claim.replace(subject=places[claim.subject], object=places[claim.object])
        plan = extractor.plan
        scorer = RelationScorer.load(plan.relations, relation_rules(), plan.deictic, plan.device)
        heatmap, evidence = occlude_fact(scorer, picture.image, whole, claim, mask)
    scene = scene.replace(relations=tuple(facts))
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
        raise Img2kgError(f"{list(fact.fact)} is not one of the scene's relations")
    name, picture = _read(photo)
    made = scene.extraction
    deictic = deictic or (made.settings if made else {}).get("deictic", Settings.deictic)
    file, config = relation_model(relations, deictic)
    if fact.predicate not in BY_BOXES:
        for model in made.models if made else ():
            if model.role == "relations" and model.sha256 != modelfile.sha256(file):
                raise Img2kgError(
                    f"this fact came from {model.name} with SHA-256 {model.sha256[:12]}…, which "
                    f"{file.name} is not: give that model, or extract again"
                )
        if fact.predicate not in config.outputs:
            raise Img2kgError(f"{file.name} does not predict {fact.predicate!r}")
    size = scene.width or picture.size[0], scene.height or picture.size[1]
    scene = scene.replace(width=size[0], height=size[1])
    scorer = RelationScorer.load(file, relation_rules(), deictic, choose_device(device))
    heatmap, evidence = occlude_fact(scorer, picture.image, scene, fact, mask)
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


def occlude_fact(
    scorer: RelationScorer, image: Image.Image, scene: Scene, fact: Relation, mask: Mask
) -> tuple[Heatmap, Evidence | None]:
    """E is the change in -log p(fact), with the boxes and labels held fixed."""
    if fact.predicate in BY_BOXES:
        return Heatmap.zeros(mask), None
    pairs, column = scorer.pairs_of(scene), scorer.model.columns[fact.predicate]
    index = torch.tensor([[fact.subject, fact.object]], device=scorer.device)
    by_mlp_alone = scorer.deictic == "mlp" and fact.predicate in DEICTIC
    without_pixels = 0.0 if by_mlp_alone else scorer.log_odds(pairs, index, None)[0, column].item()
    if not scorer.config.sees_pixels:
        return Heatmap.zeros(mask), Evidence(without_pixels, 0.0)

    encoder = load_encoder(scorer.config.encoder, scorer.device.type, exact=True)
    pixels = to_pixels(image, (encoder.side, encoder.side))
    (boxes,) = pairs.regions(index)  # of the subject, the object and their union
    variants = encoder.for_variants(pixels, boxes[2])

    def log_odds(batch: Tensor) -> Tensor:
        regions = encoder.describe(variants.encode(batch), boxes)
        scores = scorer.log_odds(pairs, index.expand(len(batch), 2), regions)
        return scores[:, column].cpu().double()

    heatmap = occlude(lambda batch: F.softplus(-log_odds(batch)), pixels, mask, variants.reach)
    return heatmap, Evidence(without_pixels, log_odds(pixels[None]).item() - without_pixels)


def _checked(mask_size: int, stride: int | None, threshold: float) -> Mask:
    if not math.isfinite(threshold):
        raise Img2kgError(f"the threshold {threshold} is not a finite number")
    return Mask(mask_size, mask_size if stride is None else stride)


def _read(photo: StrPath | ImageLike) -> tuple[str, Picture]:
    name = one_line(Path(photo).name) if isinstance(photo, str | os.PathLike) else "image"
    return name, read_picture(photo, input_size)  # the very pixels that `extract` sees
