"""A second look at the interactions between detected objects.

The pair network takes its boxes as true. A detector's may be wrong, so its scores, the rival pairs
and what SigLIP sees move the log-odds, as in a logistic regression.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from img2kg.scene import SceneObject
from img2kg.vision.configs import RescoringConfig
from img2kg.vision.encoders.siglip import WIDTH
from img2kg.vision.naming.vocabulary import SCALE

ACTOR = "person"  # the subject of every caption
HOPELESS = -4.5  # log-odds that no evidence can save
BLIND, SIGHTED = 6, 10  # how many of the features there are without SigLIP, and with it
_USUAL_MATCH = 10  # a logit near that of a caption which fits


class Sight(NamedTuple):
    """What SigLIP makes of a photo and its N objects."""

    photo: Tensor  # [768]
    objects: Tensor  # [N, 768]
    classes: Tensor  # [N, K] the logit of each class
    labels: Tensor  # [N] the class that the detector gave, as a column of those


class Rescorer(nn.Module):
    """Row 0 of its weights and biases serves where SigLIP has no say, and row 1 where it has."""

    captions: Tensor  # [C, 768] the vectors of `config.captions`
    weights: Tensor  # [2, SIGHTED]
    biases: Tensor  # [2, V]

    def __init__(self, config: RescoringConfig) -> None:
        super().__init__()
        self.relations = config.relations
        self._rows = {caption: row for row, caption in enumerate(config.captions)}
        self.register_buffer("captions", torch.zeros(len(config.captions), WIDTH))
        self.register_buffer("weights", torch.zeros(2, SIGHTED))
        self.register_buffer("biases", torch.zeros(2, len(config.relations)))

    def forward(
        self, log_odds: Tensor, objects: Sequence[SceneObject], usual: float, sight: Sight | None
    ) -> Tensor:
        """What to add to the `log_odds` [N, N, V]. `usual` is the detector's own threshold."""
        features = self.features(log_odds, objects, usual, sight)
        case = torch.tensor([bool(sight) and thing.label == ACTOR for thing in objects]).long()
        added = (features * self.weights[case, None, None]).sum(-1) + self.biases[case, None]
        return added * (log_odds > HOPELESS)

    def features(
        self, log_odds: Tensor, objects: Sequence[SceneObject], usual: float, sight: Sight | None
    ) -> Tensor:
        """[N, N, V, SIGHTED]. With no sight, those after the first BLIND are zero."""
        scores = log_odds.new_tensor([min(thing.certainty, 1) for thing in objects])
        margins = scores.logit(1e-3) - log_odds.new_tensor(usual).logit(1e-3)
        chances = log_odds.sigmoid() * scores[:, None, None] * scores[:, None]
        chances.diagonal().zero_()
        features = [
            log_odds,
            margins[:, None, None],  # of the subject
            margins[:, None],  # of the object
            (margins / 2).tanh()[:, None],
            _best_other(chances, 1),  # the subject may do the same to another object
            _best_other(chances, 0),  # or another subject to this one
        ]
        unseen = log_odds.new_zeros(len(objects), 1, SIGHTED - BLIND)
        seen = self.seen(objects, sight) if sight else unseen
        return torch.stack(torch.broadcast_tensors(*features, *seen.unbind(-1)), -1)

    def seen(self, objects: Sequence[SceneObject], sight: Sight) -> Tensor:
        """[N, V, 4]: how each object's label fits it, and how "a person VERB that" fits."""
        rows = [[self._row(name, thing.label) for name in self.relations] for thing in objects]
        captions = SCALE * self.captions[torch.tensor(rows)]  # [N, V, 768]
        label = sight.classes.gather(1, sight.labels[:, None])
        parts = (
            label - sight.classes.logsumexp(1, True),
            label - _USUAL_MATCH,
            (captions * sight.objects[:, None]).sum(-1) - _USUAL_MATCH,
            captions @ sight.photo - _USUAL_MATCH,
        )
        return torch.stack(torch.broadcast_tensors(*parts), -1).clamp(-12, 12) / 2

    def _row(self, relation: str, label: str) -> int:
        return self._rows.get((relation, label), self._rows[relation, ""])


def _best_other(chances: Tensor, dim: int) -> Tensor:
    """For each entry, the greatest of the others along `dim`."""
    best, second = chances.topk(2, dim).values.chunk(2, dim)
    return torch.where(chances == best, second, best)
