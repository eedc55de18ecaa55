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
from img2kg.knowledge.search.pattern import Pattern
from img2kg.knowledge.search.phrases import read_phrase
from img2kg.knowledge.search.results import Match, Matches
from img2kg.knowledge.search.tables import Shape, Table, Tables, number, text
from img2kg.knowledge.search.words import Lexicon
from img2kg.knowledge.sparql import values
from img2kg.knowledge.terms import predicate_of
from img2kg.scene import Box, Relation, SceneObject

MAX_LENGTH = 100_000
_LISTED = 1000  # the most IRIs in one query
_SEARCHES_KEPT = 8
_ALL_PHOTOS = " ?photo a schema:ImageObject "
_DETAILS = "kg:x ?x ; kg:y ?y ; kg:width ?w ; kg:height ?h OPTIONAL { ?node kg:confidence ?score }"


class _Ranking(NamedTuple):
    solutions: list[tuple[str, Solution]]
    tables: dict[Shape, Table]
    undecided: tuple[str, ...] = ()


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

        Only objects and relations that score at least `min_confidence` count.
        """
        if not 0 <= min_confidence <= 1:
            raise Img2kgError("the least confidence must be between 0 and 1")
        if offset < 0 or (limit or 0) < 0:
            raise Img2kgError("the limit and the offset cannot be negative")
        pattern = self._read(search)
        solutions, tables, undecided = self._ranking(pattern, min_confidence)
        page = solutions[offset:][:limit]
        names = self._names(photo for photo, _ in page)
        things = self.objects(member for _, solution in page for member in solution.objects)
        matches = (
            Match(
                photo,
                tuple(sorted(names[photo])),
                confidence,
                tuple(
                    things.get(member) or SceneObject(kinds[0].label, Box(0, 0, 0, 0))
                    for member, kinds in zip(objects, pattern.classes, strict=True)
                ),
                objects,
                tuple(dict.fromkeys(_claims(pattern, objects, tables))),
            )
            for photo, (confidence, objects) in page
        )
        sparql = tuple(t.sparql for t in tables.values()) or (f"SELECT ?photo {{{_ALL_PHOTOS}}}",)
        return Matches(tuple(matches), len(solutions), str(pattern), sparql, undecided)

    def _read(self, search: str) -> Pattern:
        if not isinstance(search, str):
            raise Img2kgError(f"a search is text, not {type(search).__name__}")
        if len(search) > MAX_LENGTH:
            raise Img2kgError(f"the search is longer than {MAX_LENGTH:,} characters")
        search = unicodedata.normalize("NFC", search).removeprefix("\ufeff")
        if is_formula(search):
            return read_formula(search, self.lexicon)
        return read_phrase(search, self.lexicon)

    def _rank(self, pattern: Pattern, floor: float) -> _Ranking:
        if not pattern.classes:
            everything = {text(photo) for (photo,) in self.source.select("?photo", _ALL_PHOTOS)}
            return _Ranking([(photo, Solution(1.0, ())) for photo in sorted(everything)], {})
        parts = list(self._parts(pattern))
        tables: dict[Shape, Table] = {}
        photos: set[str] = set()
        for shape in sorted(dict.fromkeys(shape for shape, *_ in parts), key=self.tables.rarity):
            few = tables and len(photos) <= min(_LISTED, self.tables.rarity(shape) // 10)
            table = self.tables.fetch(shape, floor, photos if few else None)
            photos = photos & table.rows.keys() if tables else set(table.rows)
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
        solutions.sort(key=lambda found: -found[1].confidence)
        return _Ranking(solutions, tables, tuple(undecided))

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


def _claims(
    pattern: Pattern, objects: Sequence[str], tables: dict[Shape, Table]
) -> Iterator[Relation]:
    for s, relation, o in pattern.links:
        table = tables[Shape((pattern.classes[s], pattern.classes[o]), relation)]
        claimed, reverse, score = table.supports[objects[s], objects[o]]
        yield Relation(o if reverse else s, predicate_of(claimed), s if reverse else o, score=score)
