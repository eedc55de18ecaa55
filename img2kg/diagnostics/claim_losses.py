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
from img2kg.vision.encoders.base import WHOLE, Encoder, PhotoRegions
from img2kg.vision.encoders.registry import SIGLIP, load_encoder
from img2kg.vision.naming.concepts import ConceptScorer
from img2kg.vision.naming.vocabulary import SCALE
from img2kg.vision.pixels import to_pixels
from img2kg.vision.relations.rescoring import Sight
from img2kg.vision.relations.scorer import ScenePairs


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
    """The parts of a relation's log-odds, and -log p(relation) for each encoder that has a say."""
    if fact.predicate in BY_BOXES:
        return None, []
    scorer, fact = analyser.scorer, _as_scored(fact, scene)
    pairs, column = scorer.pairs_of(scene), scorer.model.columns[fact.predicate]
    index = torch.tensor([[fact.subject, fact.object]], device=scorer.device)
    by_mlp_alone = scorer.deictic == "mlp" and fact.predicate in DEICTIC
    by_boxes = 0.0 if by_mlp_alone else scorer.log_odds(pairs, index, None)[0, column].item()
    by_scores, by_pixels, losses = 0.0, 0.0, list[ClaimLoss]()
    if fact.predicate in scorer.model.rescored:
        by_scores, by_pixels, losses = _rescoring_evidence(analyser, image, scene, pairs, fact)
    if not analyser.plan.relation_pixels:
        return Evidence(by_boxes + by_scores, by_pixels), losses

    encoder = _exact_encoder(scorer.config.encoder, analyser.plan.device)
    (boxes,) = pairs.regions(index)  # of the subject, the object and their union

    def log_odds(maps: Tensor) -> Tensor:
        regions = encoder.describe(maps, boxes)
        scored = scorer.log_odds(pairs, index.expand(len(maps), 2), regions)
        return scored[:, column].cpu().double() + by_scores + by_pixels

    unmasked = log_odds(encoder.encode(to_pixels(image, (encoder.side, encoder.side))[None]))
    losses.append(ClaimLoss(encoder, lambda maps: F.softplus(-log_odds(maps)), boxes))
    return Evidence(by_boxes + by_scores, unmasked.item() - by_boxes - by_scores), losses


def _as_scored(fact: Relation, scene: Scene) -> Relation:
    """That a rider is on a horse rests on the evidence for riding it."""
    ride = fact.replace(predicate="rides")
    return ride if fact.predicate == "on" and ride in scene.relations else fact


def _rescoring_evidence(
    analyser: Analyser, image: Image.Image, scene: Scene, pairs: ScenePairs, fact: Relation
) -> tuple[float, float, list[ClaimLoss]]:
    """What the detector's scores add to the log-odds, what SigLIP adds to that, and its loss."""
    log_odds = analyser.scorer.score_all(pairs).truth
    cell = fact.subject, fact.object, analyser.scorer.model.columns[fact.predicate]
    by_scores = analyser.rescoring(scene, log_odds, None)[cell].item()
    sight = analyser.sight(scene, PhotoRegions.of([image])[0])
    if sight is None or analyser.namer is None:
        return by_scores, 0.0, []
    encoder, tree = analyser.namer.encoder, analyser.namer.checker.tree

    def loss_of(photo: Tensor, objects: Tensor) -> Tensor:
        seen = Sight(photo, objects, tree.logits(objects.cpu()).to(objects.device), sight.labels)
        return F.softplus(-(log_odds + analyser.rescoring(scene, log_odds, seen))[cell])

    def losses(maps: Tensor) -> Tensor:
        vectors = encoder.describe_photos(maps), encoder.describe(maps, pairs.boxes)
        return torch.stack(list(map(loss_of, *vectors)))

    by_sight = analyser.rescoring(scene, log_odds, sight)[cell].item() - by_scores
    return by_scores, by_sight, [ClaimLoss(encoder, losses, pairs.boxes[list(cell[:2])])]


@cache
def _exact_encoder(name: str, device: str) -> Encoder:
    """In fp32, as what a mask does to these small heads could drown in int8's rounding."""
    return load_encoder(name, device, exact=True)
