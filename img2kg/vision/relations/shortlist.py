"""Which of a scene's possible facts are candidates, and in what order."""

import torch
from torch import Tensor

from img2kg.scene import Fact, Scene
from img2kg.vision import geometry
from img2kg.vision.configs import DEICTIC, LOWEST
from img2kg.vision.relations.budget import leading_pairs
from img2kg.vision.relations.network import PairLogits
from img2kg.vision.relations.priority import VAGUE, specks, tier
from img2kg.vision.relations.scorer import RelationScorer

LEAST_MENTION = 0.3
LEAST_IN_ROOM = 0.6


def shortlist(scorer: RelationScorer, scene: Scene, logits: PairLogits) -> list[Fact]:
    """The facts, from the one most worth stating, given the logits [N, N, R] of all pairs.

    They are of the pairs that decoding could take, with any `min_confidence` or none. Of two
    wordings of a fact, only the more usual is listed.
    """
    names, thresholds = scorer.model.names, scorer.config.thresholds
    confidence, mention, room = (part.cpu().sigmoid() for part in logits)
    if scorer.deictic == "mlp":  # boxes say nothing of these
        columns = [scorer.model.columns[name] for name in DEICTIC]
        confidence[..., columns], room[..., columns] = 1, torch.nan
    converse = scorer.converse.cpu()
    usual = (converse < 0) | (mention >= mention.transpose(0, 1)[..., converse])
    plausible = torch.where(room.isnan(), mention >= LEAST_MENTION, room >= LEAST_IN_ROOM)
    wanted = _allowed(scorer, scene) & usual & plausible & (confidence >= LOWEST)

    worth = _worth(scene, names, mention.where(room.isnan(), room))
    order = worth[wanted].argsort(descending=True, stable=True)
    facts = [(s, names[column], o) for s, o, column in wanted.nonzero()[order].tolist()]
    offers = list(zip(facts, confidence[wanted][order].tolist(), strict=True))
    kept = leading_pairs((s, o, min(p, scene.objects[o].certainty)) for (s, _, o), p in offers)
    kept |= leading_pairs((s, o, 1) for (s, name, o), p in offers if p >= thresholds[name])
    return [(s, name, o) for s, name, o in facts if (s, o) in kept]


def _allowed(scorer: RelationScorer, scene: Scene) -> Tensor:
    """[N, N, R]. A speck gets no vague fact, and a weak box is only an interaction's object."""
    names, things = scorer.model.names, scene.objects
    assertable = torch.tensor([name in scorer.config.thresholds for name in names])
    vague = torch.tensor([tier(name) <= VAGUE for name in names])
    rescored = torch.tensor([name in scorer.model.rescored for name in names])
    weak = torch.tensor([thing.weak for thing in things])[:, None]
    tiny = torch.tensor(specks([thing.box for thing in things], scene.size))[:, None]
    as_subject = assertable & ~(tiny & vague) & ~weak  # [N, R]
    as_object = ~(tiny & vague) & (rescored | ~weak)
    others = ~torch.eye(len(things), dtype=torch.bool)[..., None]
    return as_subject[:, None] & as_object & others


def _worth(scene: Scene, names: list[str], chance: Tensor) -> Tensor:
    """[N, N, R]. The tier comes first. Within it, a likely fact about large, close things wins."""
    boxes, _ = geometry.unit_boxes(scene)
    a, b = boxes[:, None], boxes[None]
    sides = geometry.size(boxes).prod(1).sqrt()
    gap = (-geometry.overlap(a, b)).clamp(min=0).norm(dim=-1) / (sides[:, None] + sides)
    prominence = (sides[:, None] * sides) ** 0.25 / (1 + 4 * gap)
    tiers = torch.tensor([tier(name) for name in names])
    return tiers.add(chance * prominence[..., None].clamp(max=1))
