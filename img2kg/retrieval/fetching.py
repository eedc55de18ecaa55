"""From a triple store, the columns of only what one search names."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from img2kg.knowledge.answer import Node, value_of
from img2kg.knowledge.namespaces import expand
from img2kg.knowledge.ontology import Ontology
from img2kg.knowledge.query import OpenGraph
from img2kg.knowledge.sparql import values
from img2kg.retrieval import queries
from img2kg.retrieval.columns import Columns
from img2kg.retrieval.language.pattern import Meaning, Pattern
from img2kg.retrieval.queries import Select
from img2kg.retrieval.results import Match
from img2kg.retrieval.tables import Shape, parts_of, union_of
from img2kg.retrieval.triples import Triples
from img2kg.scene import Box, SceneObject

_COUNTED = 100_000  # past this, all terms count as equally common
_LISTED = 1000  # the most IRIs in one query
_DETAILS = "kg:x ?x ; kg:y ?y ; kg:width ?w ; kg:height ?h OPTIONAL { ?node kg:confidence ?score }"


class Fetcher:
    def __init__(self, source: OpenGraph, ontology: Ontology) -> None:
        self._source, self._ontology = source, ontology
        self._count = cache(self._count_of)

    def columns(self, patterns: tuple[Pattern, ...]) -> tuple[Columns, tuple[str, ...]]:
        """With the queries that ran. Objects have no label or box yet, and most photos no name."""
        fetch = _Fetch(self._source, self._ontology)
        for pattern in patterns:
            photos = self._fetch(pattern, fetch, None)
            for absent in pattern.absent if photos else ():
                self._fetch(absent, fetch, photos)
        fetch.triples.write(stream := io.BytesIO())
        stream.seek(0)
        return Columns(stream), tuple(map(str, fetch.answers))

    def completed(self, matches: list[Match]) -> list[Match]:
        """The matches with their photos' names, and their objects' labels and boxes."""
        names = defaultdict(set)
        for photo, name in self._about((m.photo for m in matches), "?name", "schema:name ?name"):
            names[text(photo)].add(text(name))
        things = self.objects(iri for match in matches for iri in match.object_iris)
        return [
            replace(
                match,
                names=tuple(sorted(names[match.photo])),
                objects=tuple(map(things.get, match.object_iris, match.objects)),
            )
            for match in matches
        ]

    def objects(self, iris: Iterable[str]) -> dict[str, SceneObject]:
        """The label, box and score of each of these objects."""
        things = {}
        rows = self._about(iris, "?label ?x ?y ?w ?h ?score", f"rdfs:label ?label ; {_DETAILS}")
        for node, label, *sides, score in sorted(rows, key=lambda row: text(row[1]), reverse=True):
            x, y, width, height = (number(side) or 0 for side in sides)
            box = Box(x, y, round(x + width, 3), round(y + height, 3))
            things[text(node)] = SceneObject(text(label), box, score=number(score))
        return things

    def _fetch(self, pattern: Pattern, fetch: "_Fetch", within: set[str] | None) -> set[str]:
        """Returns the photos that may match. Each part narrows down those of the next."""
        found = [fetch.topic(topic) for topic in pattern.topics]
        found += [fetch.values(queries.names_like(name), "schema:name") for name in pattern.names]
        found += [fetch.values(queries.DATES, "schema:dateCreated")] if pattern.period else []
        found += [fetch.all_photos()] if queries.asks_only_absence(pattern) else []
        found += [] if within is None else [within]
        photos = set.intersection(*found) if found else None
        for shape in sorted(dict.fromkeys(s for s, _ in parts_of(pattern)), key=self._rarity):
            if photos == set():
                break
            are_few = photos and len(photos) <= min(_LISTED, self._rarity(shape) // 10)
            with_shape: set[str] = set()
            for classes, relation, _ in shape.readings():
                query = queries.objects(classes, relation, photos if are_few else None, self._count)
                with_shape |= fetch.objects(query, classes, relation.iri if relation else None)
            photos = with_shape if photos is None else photos & with_shape
        return photos or set()

    def _rarity(self, shape: Shape) -> int:
        """An upper bound on the work that the shape's query takes."""
        return sum(
            min(map(self._count, queries.tests(arguments, relation)))
            for arguments, relation, _ in shape.readings()
        )

    def _count_of(self, test: str) -> int:
        first = f"{{ SELECT * {{ {test} }} LIMIT {_COUNTED} }}"
        return int(number(self._source.select("(COUNT(*) AS ?n)", first)[0][0]) or 0)

    def _about(
        self, nodes: Iterable[str], columns: str, properties: str
    ) -> Iterator[tuple[Node | None, ...]]:
        for clause in values(nodes, _LISTED):
            yield from self._source.select(f"?node {columns}", f"{clause} ?node {properties}")


class _Fetch:
    """One search's answers, as triples. Each method returns the photos that its rows name."""

    def __init__(self, source: OpenGraph, ontology: Ontology) -> None:
        self.triples = Triples(ontology)
        self.answers: dict[Select, list[list[str]]] = {}
        self._source, self._ontology = source, ontology
        self._added: set[tuple[str, str, str]] = set()

    def all_photos(self) -> set[str]:
        return {photo for (photo,) in self._rows(queries.ALL_PHOTOS)}

    def values(self, query: Select, predicate: str) -> set[str]:
        for photo, value in self._rows(query):
            self._add(photo, predicate, value)
        return {photo for photo, _ in self._rows(query)}

    def topic(self, topic: Meaning) -> set[str]:
        photos = set[str]().union(*(self.values(q, "schema:about") for q in queries.about(topic)))
        for query in queries.claims_about(topic, self._ontology) if photos else ():
            for photo, concept, score in self._rows(query, of_photos=False):
                self._add_claim(photo, expand("schema:about"), concept, score)
        return photos

    def objects(
        self, query: Select, classes: tuple[tuple[Meaning, ...], ...], relation: str | None
    ) -> set[str]:
        unions = [list(map(union_of, kinds)) for kinds in classes]
        for photo, *row in self._rows(query):
            for member, types, score in zip(row, unions, row[len(classes) :], strict=False):
                self._add(photo, "foaf:depicts", member)
                self._add(member, "kg:confidence", score)
                for union in types:
                    self._add(member, "rdf:type", union)
            if relation:
                x, y, _, _, claimed, claimed_back, score = row
                self._add(x, relation, y)
                self._add_claim(x, claimed, y, score)
                self._add_claim(y, claimed_back, x, score)
        return {photo for photo, *_ in self._rows(query)}

    def _rows(self, query: Select, *, of_photos: bool = True) -> list[list[str]]:
        if query not in self.answers:
            self.answers[query] = [list(map(text, row)) for row in self._source.select(*query)]
            for photo, *_ in self.answers[query] if of_photos else ():
                self.triples.add_photo(photo)
        return self.answers[query]

    def _add_claim(self, subject: str, predicate: str, target: str, score: str) -> None:
        if predicate:
            claim = f"{subject} {predicate} {target} {score}"
            self.triples.add(claim, "rdf:subject", subject)
            self.triples.add(claim, "rdf:predicate", predicate)
            self.triples.add(claim, "rdf:object", target)
            self.triples.add(claim, "kg:confidence", score)

    def _add(self, *triple: str) -> None:
        subject, predicate, value = triple
        if (subject, predicate, value) not in self._added:
            self._added.add((subject, predicate, value))
            self.triples.add(subject, predicate, value)


def text(node: Node | None) -> str:
    return getattr(node, "value", "")


def number(node: Node | None) -> float | None:
    value = value_of(node)
    return None if isinstance(value, str) else value
