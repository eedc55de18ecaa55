"""What each of some ranked photos has of a search: what the graph states, and what is a guess."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from img2kg.retrieval.claims import ClaimReader
from img2kg.retrieval.columns import Column
from img2kg.retrieval.evidence import pieces_of
from img2kg.retrieval.hits import Clue
from img2kg.retrieval.index import Index
from img2kg.retrieval.language.paraphrase import denial
from img2kg.retrieval.language.pattern import Pattern
from img2kg.retrieval.solving import rank
from img2kg.retrieval.tables import Tables


class ClueFinder:
    """For these photos alone."""

    def __init__(self, index: Index, photos: Column) -> None:
        self._ontology, self._photos = index.ontology, np.sort(photos)
        columns = index.columns.only(self._photos)
        self._reader = ClaimReader(columns, index.ontology)
        self._facts, self._guesses = Tables(columns), Tables(columns, with_guesses=True)

    def stated(self, patterns: tuple[Pattern, ...]) -> dict[int, list[Clue]]:
        """For the photos of which the graph states one of the patterns whole."""
        return {
            photo: [*[clue] * bool(clue.text), *map(_absence, pattern.absent)]
            for photo, pattern, clue in self._matches(patterns, stated=True)
        }

    def in_pieces(self, pattern: Pattern) -> dict[int, list[Clue]]:
        """An object that is in a relation's clue gets none of its own."""
        clues: dict[int, list[Clue]] = defaultdict(list)
        told: dict[int, set[object]] = defaultdict(set)
        pieces = sorted(pieces_of(pattern), key=lambda piece: piece.kind == "class")
        for kind, piece in pieces:
            for photo, clue in self._of_piece(kind, piece).items():
                if kind != "class" or piece.classes[0] not in told[photo]:
                    clues[photo].append(clue)
                    told[photo].update(piece.classes if kind != "absence" else ())
        return clues

    def _of_piece(self, kind: str, piece: Pattern) -> dict[int, Clue]:
        facts = {photo: clue for photo, _, clue in self._matches((piece,), stated=True)}
        if kind == "absence":
            lacking = np.setdiff1d(self._photos, list(facts)).tolist()
            return dict.fromkeys(lacking, _absence(piece))
        return {photo: clue for photo, _, clue in self._matches((piece,), stated=False)} | facts

    def _matches(
        self, patterns: tuple[Pattern, ...], *, stated: bool
    ) -> Iterator[tuple[int, Pattern, Clue]]:
        ranking = rank(patterns, self._facts if stated else self._guesses, self._ontology)
        matches = self._reader.matches(patterns, ranking, slice(None))
        photos = self._photos[ranking.photos].tolist()
        rows = zip(photos, ranking.patterns.tolist(), matches, strict=True)
        for photo, place, match in rows:
            iris = tuple(filter(None, match.object_iris))
            text = match.evidence or ("its name" if patterns[place].names else "")
            yield photo, patterns[place], Clue(text, match.confidence, stated, iris)


def _absence(pattern: Pattern) -> Clue:
    return Clue(denial(pattern), 1.0, stated=True)
