"""Rows of the columns as a scene's objects, relations and concepts."""

from collections.abc import Iterator
from datetime import date
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np

from img2kg.knowledge.namespaces import OURS
from img2kg.knowledge.ontology import Ontology, Term
from img2kg.knowledge.terms import is_minted, predicate_of
from img2kg.retrieval.columns import Column, Columns
from img2kg.retrieval.language.pattern import Pattern
from img2kg.retrieval.results import Match
from img2kg.retrieval.solving import Ranking, Witnesses
from img2kg.scene import Box, Concept, Relation, SceneObject


class ClaimReader:
    """It reads many rows at once, which is far quicker than one by one."""

    def __init__(self, columns: Columns, ontology: Ontology) -> None:
        self._columns, self._ontology = columns, ontology
        self._predicates = {term.iri: predicate_of(term) for term in ontology.relations.values()}
        self._concept = cache(self._concept_with)

    def matches(self, patterns: tuple[Pattern, ...], ranking: Ranking, page: slice) -> list[Match]:
        photos, confidence, which = (column[page] for column in ranking[:3])
        matches: list[Any] = [None] * len(photos)
        for number in np.unique(which).tolist():
            places = np.flatnonzero(which == number)
            witnesses = ranking.witnesses[number]
            witnesses = witnesses.at(np.searchsorted(witnesses.photos, photos[places]))
            found = self._matches(patterns[number], witnesses, confidence[places])
            for place, match in zip(places.tolist(), found, strict=True):
                matches[place] = match
        return matches

    def objects(self, rows: Column, label: str) -> list[SceneObject]:
        """`label` is for an object that has none."""
        columns, labels = self._columns, self._columns.header["labels"]
        corners = columns["object.box"][rows]
        is_whole = corners == corners.round()
        boxes = np.where(is_whole, corners.astype(int).astype(object), corners).tolist()
        places, scores = columns["object.label"][rows].tolist(), self._scores("object", rows)
        return [
            SceneObject(labels[place] or label, Box._make(box), score=score)
            for place, box, score in zip(places, boxes, scores, strict=True)
        ]

    def relations(self, rows: Column, is_swapped: Column, ends: tuple[int, int]) -> list[Relation]:
        """The claims behind these links, each between the objects at `ends`."""
        columns, terms = self._columns, self._columns.header["terms"]
        reverse = (columns["link.reverse"][rows] != is_swapped).tolist()
        claimed = columns["link.claimed"][rows].tolist()

        @cache
        def relation(term: int, is_reverse: bool, score: float | None) -> Relation:
            subject, target = ends[::-1] if is_reverse else ends
            return Relation(subject, self._predicates[terms[term]], target, score=score)

        return list(map(relation, claimed, reverse, self._scores("link", rows)))

    def concepts(self, rows: Column) -> list[Concept]:
        claimed = self._columns["topic.claimed"][rows].tolist()
        return list(map(self._concept, claimed, self._scores("topic", rows)))

    def _matches(self, pattern: Pattern, found: Witnesses, confidence: Column) -> Iterator[Match]:
        photos = self._columns.photos.at(found.photos)
        things, iris = [], []
        for rows, kinds in zip(found.objects.T, pattern.classes, strict=True):
            things.append(self.objects(rows, kinds[0].label))
            ends = zip(photos, self._columns.objects.at(rows), strict=True)
            iris.append([photo + iri if iri[:1] == "/" else iri for photo, iri in ends])
        relations = [
            self.relations(found.links[:, at], found.is_swapped[:, at], (s, o))
            for at, (s, _, o) in enumerate(pattern.links)
        ]
        concepts = [self.concepts(rows) for rows in found.topics.T]
        return map(
            Match,
            photos,
            self._columns.names_of(found.photos),
            confidence.tolist(),
            _by_photo(things, len(photos)),
            _by_photo(iris, len(photos)),
            _distinct_by_photo(relations, len(photos)),
            _distinct_by_photo(concepts, len(photos)),
            self._dates(found.photos) if pattern.period else repeat(None),
        )

    def _dates(self, photos: Column) -> Iterator[str]:
        days = (self._columns[f"photo.{end}_day"][photos].tolist() for end in ("first", "last"))
        return map(_iso_date, *days)

    def _scores(self, table: str, rows: Column) -> list[float | None]:
        scores = self._columns[f"{table}.score"][rows]
        return list(np.where(np.isnan(scores), np.array(None), scores))

    def _concept_with(self, place: int, score: float | None) -> Concept:
        term = self._ontology.concept_at(self._columns.header["terms"][place])
        assert term
        return claim_of(term, score)


def claim_of(concept: Term, score: float | None) -> Concept:
    """The claim as a scene has it, in which only a user's own SKOS concept has an IRI."""
    by_label = concept.iri.startswith(OURS) or is_minted(concept)
    return Concept(concept.label, None if by_label else concept.iri, score=score)


def _iso_date(first_day: int, last_day: int) -> str:
    days = last_day - first_day + 1
    return date.fromordinal(first_day).isoformat()[: 10 if days == 1 else 7 if days <= 31 else 4]


def _by_photo[T](lists: list[list[T]], photos: int) -> list[tuple[T, ...]]:
    return list(zip(*lists, strict=True)) if lists else [()] * photos


def _distinct_by_photo[T](lists: list[list[T]], photos: int) -> list[tuple[T, ...]]:
    claims = _by_photo(lists, photos)
    return [tuple(dict.fromkeys(some)) for some in claims] if lists[1:] else claims
