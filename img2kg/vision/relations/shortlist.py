"""Which of a scene's possible facts are worth a look at the pixels."""

import torch

from img2kg.scene import Fact, Scene
from img2kg.vision.configs import DEICTIC, LOWEST
from img2kg.vision.relations.budget import leading_pairs
from img2kg.vision.relations.scorer import RelationScorer, ScenePairs

LEAST_MENTION = 0.3


def shortlist(scorer: RelationScorer, scene: Scene, pairs: ScenePairs) -> list[Fact]:
    """The facts, by falling chance that a person mentions them.

    They are of the pairs that decoding could take, with any `min_confidence` or none. Of two
    wordings of a fact, only the more usual is listed.
    """
    names, thresholds = scorer.model.names, scorer.config.thresholds
    log_odds, mention = scorer.score_all(pairs)
    confidence = log_odds.sigmoid()
    if scorer.deictic == "mlp":  # boxes say nothing of these
        confidence[..., [scorer.model.columns[name] for name in DEICTIC]] = 1
    allowed = torch.tensor([name in thresholds for name in names], device=scorer.device)
    usual = (scorer.converse < 0) | (mention >= mention.transpose(0, 1)[..., scorer.converse])
    others = ~torch.eye(len(mention), dtype=torch.bool, device=scorer.device)[..., None]
    wanted = allowed & usual & others & (confidence >= LOWEST) & (mention >= LEAST_MENTION)

    order = mention[wanted].argsort(descending=True, stable=True)
    facts = [(s, names[column], o) for s, o, column in wanted.nonzero()[order].tolist()]
    offers = list(zip(facts, confidence[wanted][order].tolist(), strict=True))
    kept = leading_pairs((s, o, min(p, scene.objects[o].certainty)) for (s, _, o), p in offers)
    kept |= leading_pairs((s, o, 1) for (s, name, o), p in offers if p >= thresholds[name])
    return [(s, name, o) for s, name, o in facts if (s, o) in kept]
