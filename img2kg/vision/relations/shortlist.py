"""Which of a scene's possible facts are candidates, and in what order."""

from collections.abc import Collection

import torch
from torch import Tensor

from img2kg.scene import Fact, Scene
from img2kg.vision import geometry
from img2kg.vision.configs import DEICTIC, LOWEST
from img2kg.vision.relations.budget import leading_pairs
from img2kg.vision.relations.network import PairLogits
from img2kg.vision.relations.priority import (
    DEPTH_ORDER,
    HEIGHT_ORDER,
    SPECIFIC,
    VAGUE,
    minor_objects,
    tier,
)
from img2kg.vision.relations.scorer import RelationScorer

LEAST_MENTION = 0.3
# The log-odds that the room layer must give: with a person's boxes, and with a detector's.
LEAST_IN_ROOM = {
    **dict.fromkeys(("on", "inside", "contains"), (0.4, 0.4)),
    **dict.fromkeys(DEPTH_ORDER, (-0.6, 1.2)),
    **dict.fromkeys(HEIGHT_ORDER, (1.7, 1.7)),
    "beside": (0.4, 1.2),
    "near": (1.7, 2.5),
}
# The gap between two boxes, over their sides, beyond which depth order is no news, and
# `beside` and `near` are often false.
FURTHEST = 0.12


def shortlist(scorer: RelationScorer, scene: Scene, logits: PairLogits) -> list[Fact]:
    """The facts, from the one most worth stating, given the logits [N, N, R] of all pairs.

    They are of the pairs that decoding could take, with any `min_confidence` or none. Of two
    wordings of a fact, only the more usual is listed.
    """
    names, thresholds = scorer.model.names, scorer.config.thresholds
    truth, mention, room = (part.cpu() for part in logits)
    if scorer.deictic == "mlp":  # boxes say nothing of these
        by_mlp = _among(names, DEICTIC)
        truth, room = truth.masked_fill(by_mlp, torch.inf), room.masked_fill(by_mlp, torch.nan)
    confidence, converse = truth.sigmoid(), scorer.converse.cpu()
    usual = (converse < 0) | (mention >= mention.transpose(0, 1)[..., converse])
    possible = _plausible(scene, names, mention, room) & (confidence >= LOWEST)

    boxes, _ = geometry.unit_boxes(scene)
    sides = geometry.size(boxes).prod(1).sqrt()
    gaps = geometry.overlap(boxes[:, None], boxes[None]).clamp(max=0).norm(dim=-1)
    gaps /= sides[:, None] + sides
    tiers = torch.tensor([tier(name) for name in names])
    # Where two things may be in contact, as a bag and its bearer are, neither is in front.
    in_contact = (possible & (tiers == SPECIFIC)).any(-1, keepdim=True)
    idle = (in_contact | in_contact.transpose(0, 1)) & _among(names, DEPTH_ORDER)
    idle |= (gaps[..., None] > FURTHEST) & _among(names, VAGUE + DEPTH_ORDER)
    wanted = possible & usual & _allowed(scorer, scene) & (room.isnan() | ~idle)

    # The tier comes first. Within it, a likely fact about large things that are close wins.
    prominence = (sides[:, None] * sides).clamp(max=1) ** 0.25 / (1 + 4 * gaps)
    worth = tiers + mention.where(room.isnan(), room).sigmoid() * prominence[..., None]
    order = worth[wanted].argsort(descending=True, stable=True)
    facts = [(s, names[column], o) for s, o, column in wanted.nonzero()[order].tolist()]
    offers = list(zip(facts, confidence[wanted][order].tolist(), strict=True))
    kept = leading_pairs((s, o, min(p, scene.objects[o].certainty)) for (s, _, o), p in offers)
    kept |= leading_pairs((s, o, 1) for (s, name, o), p in offers if p >= thresholds[name])
    return [(s, name, o) for s, name, o in facts if (s, o) in kept]


def _plausible(scene: Scene, names: list[str], mention: Tensor, room: Tensor) -> Tensor:
    """[N, N, R]: it holds in the room or, where rooms taught nothing, a person might mention it."""
    detected = torch.tensor([thing.author == "model" for thing in scene.objects])
    given, loose = torch.tensor([LEAST_IN_ROOM.get(name, (0.0, 0.0)) for name in names]).T
    in_room = room >= torch.where((detected[:, None] | detected)[..., None], loose, given)
    return torch.where(room.isnan(), mention.sigmoid() >= LEAST_MENTION, in_room)


def _allowed(scorer: RelationScorer, scene: Scene) -> Tensor:
    """[N, N, R]. A minor object gets only telling facts, and a weak one only an interaction."""
    names = scorer.model.names
    weak = torch.tensor([thing.weak for thing in scene.objects])[:, None]
    trivial = torch.tensor(minor_objects(scene))[:, None] & _among(names, VAGUE + DEPTH_ORDER)
    as_subject = ~trivial & ~weak & _among(names, scorer.config.thresholds)  # [N, R]
    as_object = ~trivial & (~weak | _among(names, scorer.model.rescored))
    others = ~torch.eye(len(weak), dtype=torch.bool)[..., None]
    return as_subject[:, None] & as_object & others


def _among(names: list[str], wanted: Collection[str]) -> Tensor:
    return torch.tensor([name in wanted for name in names])
