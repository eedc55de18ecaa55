"""How far the facts and guesses of each photo bear out a pattern, piece by piece."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from img2kg.knowledge.ontology import ROOT
from img2kg.retrieval.columns import Column
from img2kg.retrieval.language.pattern import Pattern
from img2kg.retrieval.language.request import Request
from img2kg.retrieval.language.words import is_spatial
from img2kg.retrieval.tables import Tables, parts_of


class Weight(NamedTuple):
    """Evidence of confidence p adds `logits` * log((p + doubt) / (1 + doubt)) to a score."""

    logits: float
    doubt: float  # how far the lack of it may be the models' oversight
    discount: float = 0  # `logits` is divided by 1 + this, times the words that were not read


WEIGHTS = {
    # From `benchmarks/search.py tune`.
    "class": Weight(2, 0.3, 1),
    "count": Weight(2, 0.3, 0.3),
    "action": Weight(6, 0.3, 3),
    "concept": Weight(2, 0.3, 3),
    # Its queries hardly test these, which are set to put what fits first.
    "place": Weight(3, 0.3, 3),
    "absence": Weight(4, 0.05),
    "date": Weight(5, 0.05),
    "name": Weight(15, 0.05),
}


class Piece(NamedTuple):
    kind: str  # a key of WEIGHTS
    pattern: Pattern  # of an absence, what must be absent


def pieces_of(pattern: Pattern) -> list[Piece]:
    """A photo that has only some of them is still better than one with none."""
    return list(_pieces(pattern))


def _pieces(pattern: Pattern) -> Iterator[Piece]:
    shapes = Counter(part.shape for part in parts_of(pattern))
    for (arguments, relation), count in shapes.items():
        if relation:
            links = tuple((2 * n, relation, 2 * n + 1) for n in range(count))
            yield Piece(
                "place" if is_spatial(relation) else "action", Pattern(arguments * count, links)
            )
    for kinds, count in Counter(pattern.classes).items():
        if kinds[0].name != ROOT:
            yield Piece("class", Pattern((kinds,)))
            if count > 1:
                yield Piece("count", Pattern((kinds,) * count))
    yield from (Piece("concept", Pattern(topics=(topic,))) for topic in pattern.topics)
    yield from (Piece("name", Pattern(names=(name,))) for name in pattern.names)
    yield from (Piece("absence", absent) for absent in pattern.absent)
    if pattern.period:
        yield Piece("date", Pattern(period=pattern.period))


class EvidenceScorer:
    """It keeps what it has worked out, so make one for each search."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.confidence = cache(self._confidence)
        self._logits, self._pieces = cache(self._logits_of), cache(pieces_of)

    def logits(self, request: Request) -> Column:
        """[patterns, photos]: 0 where all of a pattern is certain, and less elsewhere."""
        sums = [self._zeros() for _ in request.patterns or [None]]
        for total, pattern in zip(sums, request.patterns, strict=False):
            for piece in self._pieces(pattern):
                logits, doubt, discount = WEIGHTS[piece.kind]
                total += logits / (1 + discount * len(request.unread)) * self._logits(piece, doubt)
        return np.stack(sums)

    def _logits_of(self, piece: Piece, doubt: float) -> Column:
        logits: Column = np.log((self.confidence(piece) + doubt) / (1 + doubt))
        return logits

    def _confidence(self, piece: Piece) -> Column:
        tables, pattern = self._tables, piece.pattern
        if piece.kind == "absence":
            shown = [self.confidence(part) for part in pieces_of(pattern)]
            absent: Column = 1 - np.min(shown, 0) if shown else self._zeros()
            return absent
        if pattern.topics:
            best = tables.of_topic(pattern.topics[0]).nth_of_each_photo()
        elif parts := parts_of(pattern):
            best = tables.of_shape(parts[0].shape).nth_of_each_photo(len(parts) - 1)
        else:
            return tables.filed_as(pattern).astype(np.float32)
        confidence = self._zeros()
        confidence[best.photo] = best.confidence
        return confidence

    def _zeros(self) -> Column:
        return np.zeros(len(self._tables.columns), np.float32)
