"""Calibrated log-odds that a photo is about each concept, from its SigLIP vector."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from img2kg.scene import Concept
from img2kg.vision.configs import LOWEST, PromptedTerm
from img2kg.vision.naming.vocabulary import SCALE, VocabularyVectors, hierarchy_of

MEDIA, MONOCHROME = "media", "black and white"
_USUAL = 0.66  # how much of a concept's likeness to the usual photo is taken off
CLEAR_LEAD = 2.0  # in logits: a longer lead says no more
_RIVALS = 64  # only the best concepts of a photo can take the lead from another
_SHORT_LIST = 20  # of a user's terms
_SYNONYMS = 0.7  # the cosine over which a user's term is no rival of a concept
_MOST_FROM_PROBE = 4.5  # in logits, so that a probe can't fire on pictures unlike those it knows


class ConceptScorer:
    """Scores the shipped concepts, and after them any of the user's `own`, whose vectors are given.

    A concept needs to match the photo, and to do so better than its rivals: the other concepts of
    its facet, less the narrower ones. The fitted concepts have a linear probe each.
    """

    def __init__(
        self,
        vocabulary: VocabularyVectors,
        own: Sequence[PromptedTerm] = (),
        vectors: Tensor | None = None,
    ) -> None:
        self._vocabulary, shipped = vocabulary, vocabulary.config.concepts
        self.entries = [*shipped, *own]
        self.columns, under = hierarchy_of(self.entries)
        self._fitted = [self.columns[label] for label in vocabulary.config.fitted]
        text = vocabulary.concepts if vectors is None else torch.cat([vocabulary.concepts, vectors])
        self.directions = SCALE * (text - vocabulary.concepts.mean(0))  # [C, 768]
        # A concept that is unlike most photos gets no credit for that: it is also a rare one.
        self._usual_match = (self.directions @ vocabulary.usual_photo).clamp(min=0)
        self._from_photograph = SCALE * (text - vocabulary.photograph)
        self._cautions = torch.full((len(text),), vocabulary.config.shared.caution)
        # A short list has what its user expects to see. In a long one, each term is rarer.
        self._cautions[len(shipped) :] /= 2
        self._cautions[len(shipped) :] += math.log(max(1, len(own) / _SHORT_LIST)) / 2
        self._medium_bars = F.pad(vocabulary.medium_bars, (0, len(own)))
        self._facets, self._is_medium = self._facets_of(shipped)
        self._rivals = (self._facets[:, None] == self._facets) & ~under.T  # [concept, rival]
        units = F.normalize(self.directions)
        self._rivals[len(shipped) :] &= units[len(shipped) :] @ units.T < _SYNONYMS

    def column_of(self, concept: Concept) -> int:
        return self.columns[concept.iri or concept.label]

    def evidence(self, photos: Tensor) -> tuple[Tensor, Tensor]:
        """[B, C] each: how well the concept matches, and its lead over its best rival."""
        match = photos @ self.directions.T - _USUAL * self._usual_match
        best, places = match.topk(_RIVALS)
        is_rival = self._rivals[:, places].permute(1, 2, 0)  # [B, 64, C]
        rivals = torch.where(is_rival, best[..., None], -torch.inf)
        return match, match - rivals.amax(1).maximum(best[:, -1:])

    def over_photograph(self, photos: Tensor) -> Tensor:
        """[B, C]: by how many logits each concept matches better than "a photograph" does."""
        return photos @ self._from_photograph.T

    def log_odds(self, photos: Tensor) -> Tensor:
        """[B, C], of unit vectors [B, 768]."""
        vocabulary, shared = self._vocabulary, self._vocabulary.config.shared
        match, lead = self.evidence(photos)
        unfitted = shared.match * match + shared.lead * lead.clamp(max=CLEAR_LEAD) + shared.bias
        # A picture has one medium, which has only to beat the others, and a photograph.
        as_medium = lead.minimum(self.over_photograph(photos) - self._medium_bars)
        log_odds = torch.where(self._is_medium, as_medium, unfitted - self._cautions)
        ceilings = torch.where(self._is_medium, as_medium, unfitted) + _MOST_FROM_PROBE
        probed = F.linear(photos, vocabulary.probes, vocabulary.probe_biases)
        log_odds[:, self._fitted] = probed.minimum(ceilings[:, self._fitted])
        return log_odds

    def candidates(self, photo: Tensor, start: int = 0) -> tuple[Concept, ...]:
        """The concepts from column `start` on, down to a low confidence, the surest first."""
        chances, order = self.log_odds(photo[None])[0, start:].sigmoid().sort(descending=True)
        likely = chances >= LOWEST
        entries = (self.entries[start + column] for column in order[likely].tolist())
        return tuple(
            Concept(entry.label, iri=entry.iri, score=round(min(chance, 0.999), 3))
            for entry, chance in zip(entries, chances[likely].tolist(), strict=True)
        )

    def _facets_of(self, shipped: Sequence[PromptedTerm]) -> tuple[Tensor, Tensor]:
        """Each concept's facet by number, and whether it is a medium.

        A user's term joins the facet of the shipped concept that is most like it.
        """
        names = list(dict.fromkeys(entry.facet for entry in shipped))
        facets = torch.tensor([names.index(entry.facet) for entry in shipped])
        is_medium = facets == names.index(MEDIA)
        likeness = self.directions[len(shipped) :] @ F.normalize(self.directions[: len(shipped)]).T
        nearest = likeness.masked_fill(is_medium, -1).argmax(1)
        return torch.cat([facets, facets[nearest]]), F.pad(is_medium, (0, len(nearest)))
