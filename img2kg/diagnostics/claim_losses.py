"""What occlusion watches for each kind of claim: a loss that rises as its evidence is covered."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from img2kg.diagnostics.explanation import Evidence
from img2kg.diagnostics.occlusion import Heatmap, Mask, occlude
from img2kg.pipeline.entries import label_prompts
from img2kg.pipeline.own_words import prompt_vectors
from img2kg.rules import BY_BOXES
from img2kg.scene import Concept, Relation, Scene
from img2kg.vision import geometry
from img2kg.vision.analyser import Analyser
from img2kg.vision.configs import DEICTIC
from img2kg.vision.encoders.base import WHOLE, Encoder
from img2kg.vision.encoders.registry import SIGLIP, load_encoder
from img2kg.vision.naming.concepts import ConceptScorer
from img2kg.vision.naming.vocabulary import SCALE
from img2kg.vision.pixels import to_pixels


class ClaimLoss(NamedTuple):
    """One part of a claim's evidence, as one encoder sees it."""

    encoder: Encoder
    of_maps: Callable[[Tensor], Tensor]  # feature maps [B, C, h, w] to [B], in nats
    boxes: Tensor  # [N, 4] the fractions of the photo that it looks at


def heatmap_of(losses: Sequence[ClaimLoss], image: Image.Image, mask: Mask) -> Heatmap:
    """E for the sum of the losses. A mask that touches none of their boxes is not tried."""
    grid = Heatmap.zeros(mask).grid
    for encoder in {loss.encoder for loss in losses}:
        own = [loss for loss in losses if loss.encoder is encoder]
        grid = grid + _occluded(encoder, own, image, mask).grid
    return Heatmap(grid, mask)


def _occluded(
    encoder: Encoder, losses: Sequence[ClaimLoss], image: Image.Image, mask: Mask
) -> Heatmap:
    pixels = to_pixels(image, (encoder.side, encoder.side))
    boxes = torch.cat([loss.boxes.cpu() for loss in losses])
    variants = encoder.for_variants(pixels, torch.cat([boxes[:, :2].amin(0), boxes[:, 2:].amax(0)]))
    reach = _inside(boxes, encoder.side) if variants.reach is None else variants.reach

    def total(batch: Tensor) -> Tensor:
        maps = variants.encode(batch)
        return torch.stack([loss.of_maps(maps).cpu().double() for loss in losses]).sum(0)

    # SigLIP takes a grey square for a thing in the photo, wherever it lies.
    return occlude(total, pixels, mask, reach, blended=encoder.name == SIGLIP)


def _inside(boxes: Tensor, side: int) -> Tensor:
    inside = torch.zeros(side, side, dtype=torch.bool)
    for x1, y1, x2, y2 in (boxes.clamp(0, 1) * side).tolist():
        inside[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)] = True
    return inside


def concept_loss(encoder: Encoder, scorer: ConceptScorer, concept: Concept) -> ClaimLoss:
    """Minus the log-odds, as the cross entropy of a sure concept is too near zero to move."""
    column = scorer.column_of(concept)
    return ClaimLoss(
        encoder,
        lambda maps: -scorer.log_odds(encoder.describe_photos(maps).cpu())[:, column],
        WHOLE[None],
    )


def label_losses(analyser: Analyser, scene: Scene, places: Sequence[int]) -> list[ClaimLoss]:
    """For each of these objects that a model named. What a person says rests on no pixels."""
    boxes, _ = geometry.unit_boxes(scene)
    named = [at for at in places if scene.objects[at].label and scene.objects[at].author == "model"]
    losses = (_label_loss(analyser, scene.objects[at].label, boxes[at][None]) for at in named)
    return [loss for loss in losses if loss]


def _label_loss(analyser: Analyser, label: str, box: Tensor) -> ClaimLoss | None:
    """Minus the label's logit over the mean class's or, with --papers, the classifier's loss."""
    if namer := analyser.namer:
        tree = namer.checker.tree
        shipped = label in tree.columns
        prompts = tree.prompts_of(label) if shipped else prompt_vectors(label_prompts(label))

        def mismatch(maps: Tensor) -> Tensor:
            vectors = namer.encoder.describe(maps, box)[:, 0].cpu()
            return tree.logits(vectors).mean(1) - SCALE * (vectors @ prompts.T).amax(1)

        return ClaimLoss(namer.encoder, mismatch, box)
    classifier = analyser.classifier
    if classifier is None or label not in classifier.config.labels:
        return None
    encoder = _exact_encoder(classifier.config.encoder, analyser.plan.device)
    column = classifier.config.labels.index(label)

    def cross_entropy(maps: Tensor) -> Tensor:
        return -F.log_softmax(classifier(encoder.describe(maps, box)[:, 0]), 1)[:, column]

    return ClaimLoss(encoder, cross_entropy, box)


def relation_evidence(
    analyser: Analyser, image: Image.Image, scene: Scene, fact: Relation
) -> tuple[Evidence | None, list[ClaimLoss]]:
    """The parts of a relation's log-odds and, if the model reads pixels, -log p(relation)."""
    if fact.predicate in BY_BOXES:
        return None, []
    scorer = analyser.scorer
    pairs, column = scorer.pairs_of(scene), scorer.model.columns[fact.predicate]
    index = torch.tensor([[fact.subject, fact.object]], device=scorer.device)
    by_mlp_alone = scorer.deictic == "mlp" and fact.predicate in DEICTIC
    without_pixels = 0.0 if by_mlp_alone else scorer.log_odds(pairs, index, None)[0, column].item()
    if not analyser.plan.relation_pixels:
        return Evidence(without_pixels, 0.0), []

    encoder = _exact_encoder(scorer.config.encoder, analyser.plan.device)
    (boxes,) = pairs.regions(index)  # of the subject, the object and their union

    def log_odds(maps: Tensor) -> Tensor:
        regions = encoder.describe(maps, boxes)
        return scorer.log_odds(pairs, index.expand(len(maps), 2), regions)[:, column].cpu().double()

    unmasked = log_odds(encoder.encode(to_pixels(image, (encoder.side, encoder.side))[None]))
    loss = ClaimLoss(encoder, lambda maps: F.softplus(-log_odds(maps)), boxes)
    return Evidence(without_pixels, unmasked.item() - without_pixels), [loss]


@cache
def _exact_encoder(name: str, device: str) -> Encoder:
    """In fp32, as what a mask does to these small heads could drown in int8's rounding."""
    return load_encoder(name, device, exact=True)
