"""Photos that match a phrase or a formula, ranked by confidence."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.knowledge.answer import Node
from img2kg.knowledge.query import GraphInput, ontology_of, open_graph
from img2kg.knowledge.search.formulas import is_formula, read_formula
from img2kg.knowledge.search.matching import Constraint, Solution, UndecidedError, best_solution
from img2kg.knowledge.search.pattern import Pattern, either
from img2kg.knowledge.search.phrases import read_phrase
from img2kg.knowledge.search.results import Match, Matches
from img2kg.knowledge.search.tables import Shape, Table, Tables, certainty, number, text
from img2kg.knowledge.search.topics import photos_about
from img2kg.knowledge.search.words import Lexicon
from img2kg.knowledge.sparql import values
from img2kg.knowledge.terms import predicate_of
from img2kg.scene import Box, Concept, Relation, SceneObject

MAX_LENGTH = 100_000
_LISTED = 1000  # the most IRIs in one query
_SEARCHES_KEPT = 8
_ALL_PHOTOS = " ?photo a schema:ImageObject "
_DETAILS = "kg:x ?x ; kg:y ?y ; kg:width ?w ; kg:height ?h OPTIONAL { ?node kg:confidence ?score }"


class _Solved(NamedTuple):
    solutions: list[tuple[str, Solution]]
    tables: dict[Shape, Table]
    undecided: tuple[str, ...] = ()


class _Hit(NamedTuple):
    photo: str
    confidence: float
    objects: tuple[str, ...]
    concepts: tuple[Concept, ...]
    pattern: Pattern  # the one that matched
    tables: dict[Shape, Table]


class _Ranking(NamedTuple):
    hits: list[_Hit]
    sparql: tuple[str, ...]
    undecided: tuple[str, ...]


class Finder:
    """Searches one graph: a file, an rdflib Graph, an endpoint URL, or an `open_graph`.

    It remembers its last few searches, so turning a page is quick; a new Finder sees a store's
    later changes. On a file, several threads may use it at once.
    """

    def __init__(self, source: GraphInput, tables: type[Tables] = Tables) -> None:
        self.source = open_graph(source)
        self.ontology = ontology_of(self.source)
        self.lexicon = Lexicon(self.ontology)
        self.tables = tables(self.source, self.ontology)
        self._ranking = lru_cache(_SEARCHES_KEPT)(self._rank)

    def find(
        self, search: str, *, min_confidence: float = 0, limit: int | None = None, offset: int = 0
    ) -> Matches:
        """The photos that show a phrase or satisfy a formula. "true" gives all photos.

        Only objects, relations and concepts that score at least `min_confidence` count.
        """
        if not 0 <= min_confidence <= 1:
            raise Img2kgError("the least confidence must be between 0 and 1")
        if offset < 0 or (limit or 0) < 0:
            raise Img2kgError("the limit and the offset cannot be negative")
        patterns = self._read(search)
        hits, sparql, undecided = self._ranking(patterns, min_confidence)
        page = hits[offset:][:limit]
        names = self._names(hit.photo for hit in page)
        things = self.objects(member for hit in page for member in hit.objects)
        matches = tuple(_match(hit, names[hit.photo], things) for hit in page)
        return Matches(matches, len(hits), either(patterns), sparql, undecided)

    def _read(self, search: str) -> tuple[Pattern, ...]:
        if not isinstance(search, str):
            raise Img2kgError(f"a search is text, not {type(search).__name__}")
        if len(search) > MAX_LENGTH:
            raise Img2kgError(f"the search is longer than {MAX_LENGTH:,} characters")
        search = unicodedata.normalize("NFC", search).removeprefix("\ufeff")
        if is_formula(search):
            return read_formula(search, self.lexicon)
        return read_phrase(search, self.lexicon)

    def _rank(self, patterns: tuple[Pattern, ...], floor: float) -> _Ranking:
        """Each photo once, by the pattern that it matches most confidently."""
        topics = dict.fromkeys(topic for pattern in patterns for topic in pattern.topics)
        about = {topic: photos_about(self.source, self.ontology, topic, floor) for topic in topics}
        sparql = [query for found in about.values() for query in found.sparql]
        best: dict[str, _Hit] = {}
        undecided: list[str] = []
        for pattern in patterns:
            claims = [about[topic].claims for topic in pattern.topics]
            within = set(claims[0]).intersection(*claims[1:]) if claims else None
            solved = self._solve(pattern, floor, within)
            sparql += [table.sparql for table in solved.tables.values()]
            undecided += solved.undecided
            for photo, (confidence, objects) in solved.solutions:
                concepts = tuple(by_photo[photo] for by_photo in claims)
                weakest = min([confidence, *(certainty(claim.score) for claim in concepts)])
                if photo not in best or weakest > best[photo].confidence:
                    best[photo] = _Hit(photo, weakest, objects, concepts, pattern, solved.tables)
        hits = sorted(best.values(), key=lambda hit: (-hit.confidence, hit.photo))
        queries = tuple(dict.fromkeys(sparql)) or (f"SELECT ?photo {{{_ALL_PHOTOS}}}",)
        return _Ranking(hits, queries, tuple(sorted(set(undecided) - best.keys())))

    def _solve(self, pattern: Pattern, floor: float, within: set[str] | None) -> _Solved:
        """The pattern's objects in each photo that has them: of these photos, or of all."""
        if within is None and not pattern.classes:
            within = {text(photo) for (photo,) in self.source.select("?photo", _ALL_PHOTOS)}
        if within is not None and not (within and pattern.classes):
            return _Solved([(photo, Solution(1.0, ())) for photo in within], {})
        parts = list(self._parts(pattern))
        tables: dict[Shape, Table] = {}
        photos = within or set()  # empty until something narrows them
        for shape in sorted(dict.fromkeys(shape for shape, *_ in parts), key=self.tables.rarity):
            few = photos and len(photos) <= min(_LISTED, self.tables.rarity(shape) // 10)
            table = self.tables.fetch(shape, floor, photos if few else None)
            photos = photos & table.rows.keys() if photos else set(table.rows)
            tables[shape] = table
            if not photos:
                break
        solutions, undecided = [], []
        wanted = [
            (tables[shape].rows, arguments, roles) for shape, arguments, roles in parts if photos
        ]
        for photo in sorted(photos):
            constraints = [
                Constraint(variables, roles, rows[photo]) for rows, variables, roles in wanted
            ]
            try:
                if solution := best_solution(len(pattern.classes), constraints):
                    solutions.append((photo, solution))
            except UndecidedError:
                undecided.append(photo)
        return _Solved(solutions, tables, tuple(undecided))

    def _parts(self, pattern: Pattern) -> Iterator[tuple[Shape, tuple[int, ...], tuple[str, ...]]]:
        """Each link, and each object that is in none: its shape, variables and roles."""
        for s, relation, o in pattern.links:
            converse = self.ontology.rules.converse(relation.name) or f"^{relation.name}"
            shape = Shape((pattern.classes[s], pattern.classes[o]), relation)
            yield shape, (s, o), (relation.name, converse)
        linked = {end for s, _, o in pattern.links for end in (s, o)}
        for variable, kinds in enumerate(pattern.classes):
            if variable not in linked:
                yield Shape((kinds,)), (variable,), ()

    def _names(self, photos: Iterable[str]) -> dict[str, set[str]]:
        names = defaultdict(set)
        for photo, name in self._about(photos, "?name", "schema:name ?name"):
            names[text(photo)].add(text(name))
        return names

    def objects(self, iris: Iterable[str]) -> dict[str, SceneObject]:
        """The label, box and score of each of these objects."""
        things = {}
        rows = self._about(iris, "?label ?x ?y ?w ?h ?score", f"rdfs:label ?label ; {_DETAILS}")
        for node, label, *sides, score in sorted(rows, key=lambda row: text(row[1]), reverse=True):
            x, y, width, height = (number(side) or 0 for side in sides)
            box = Box(x, y, round(x + width, 3), round(y + height, 3))
            things[text(node)] = SceneObject(text(label), box, score=number(score))
        return things

    def _about(
        self, nodes: Iterable[str], columns: str, properties: str
    ) -> Iterator[tuple[Node | None, ...]]:
        for clause in values(nodes, _LISTED):
            yield from self.source.select(f"?node {columns}", f"{clause} ?node {properties}")


def find(
    source: GraphInput,
    search: str,
    *,
    min_confidence: float = 0,
    limit: int | None = None,
    offset: int = 0,
) -> Matches:
    """One search, such as `find("graph.ttl", "dog beside person")`. For many, keep a Finder."""
    return Finder(source).find(search, min_confidence=min_confidence, limit=limit, offset=offset)


def _match(hit: _Hit, names: set[str], things: dict[str, SceneObject]) -> Match:
    objects = tuple(
        things.get(member) or SceneObject(kinds[0].label, Box(0, 0, 0, 0))
        for member, kinds in zip(hit.objects, hit.pattern.classes, strict=True)
    )
    return Match(
        photo=hit.photo,
        names=tuple(sorted(names)),
        confidence=hit.confidence,
        objects=objects,
        object_iris=hit.objects,
        relations=tuple(dict.fromkeys(_claims(hit.pattern, hit.objects, hit.tables))),
        concepts=tuple(dict.fromkeys(hit.concepts)),
    )


def _claims(
    pattern: Pattern, objects: Sequence[str], tables: dict[Shape, Table]
) -> Iterator[Relation]:
    for s, relation, o in pattern.links:
        table = tables[Shape((pattern.classes[s], pattern.classes[o]), relation)]
        claimed, reverse, score = table.supports[objects[s], objects[o]]
        yield Relation(o if reverse else s, predicate_of(claimed), s if reverse else o, score=score)
