"""A graph's objects and relations in memory, so that a search runs no query."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import reduce
from operator import or_
from sys import intern

from img2kg.knowledge.namespaces import shorten
from img2kg.knowledge.ontology import Ontology, Term
from img2kg.knowledge.query import OpenGraph
from img2kg.knowledge.search.pattern import Meaning
from img2kg.knowledge.search.tables import (
    Arguments,
    Link,
    Shape,
    Table,
    Tables,
    certainty,
    number,
    text,
)


class LoadedTables(Tables):
    """Reads each kind of triple in one scan, which is far quicker than a store's joins."""

    def __init__(self, source: OpenGraph, ontology: Ontology) -> None:
        super().__init__(source, ontology)
        self.photo_of = {x: photo for photo, x in self._scan("?s foaf:depicts ?o")}
        self._scores = {
            text(node): number(score)
            for node, score in source.select("?s ?o", "?s kg:confidence ?o")
        }
        subjects, objects = (dict(self._scan(f"?s rdf:{end} ?o")) for end in ("subject", "object"))
        self._claims = defaultdict(list)
        for claim, relation in self._scan("?s rdf:predicate ?o FILTER(?o != schema:about)"):
            s, o, score = subjects.get(claim), objects.get(claim), self._scores.get(claim)
            self._claims[s, o].append((relation, False, score))
            self._claims[o, s].append((relation, True, score))
        self._members = {kind: self._instances(kind) for kind in ontology.classes.values()}
        self._pairs = {term: Table({}, {}, "") for term in ontology.relations.values()}
        for term, table in self._pairs.items():
            self._add_pairs(table, self._links(term), term, 0)
        del self._claims, self._scores

    def photos_with(self, term: Term) -> int:
        """How many photos show a class or a relation."""
        if term in self._pairs:
            return len(self._pairs[term].rows)
        return len({self.photo_of[x] for x in self._members[term]})

    def rarity(self, shape: Shape) -> int:
        meanings = (kind for kinds in shape.arguments for kind in kinds)
        return min(sum(len(self._members[term]) for term in kind.terms) for kind in meanings)

    def _fetch(
        self,
        classes: Arguments,
        relation: Term | None,
        floor: float,
        photos: Collection[str] | None,
    ) -> Table:
        first, last = (self._having(kinds) for kinds in (classes[0], classes[-1]))
        rows: dict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
        if relation is None:
            for x, confidence in first.items():
                if confidence >= floor:
                    rows[self.photo_of[x]][x,] = confidence
            return Table(rows, {}, "")
        whole = self._pairs[relation]
        if not floor and len(first) == len(last) == len(self.photo_of):  # any two objects
            return whole
        if photos is None and len(rarer := min(first, last, key=len)) < len(whole.rows):
            photos = {self.photo_of[x] for x in rarer}
        for photo in whole.rows if photos is None else whole.rows.keys() & photos:
            for pair, confidence in whole.rows[photo].items():
                if confidence >= floor and pair[0] in first and pair[1] in last:
                    rows[photo][pair] = confidence
        return Table(rows, whole.supports, "")

    def _having(self, kinds: tuple[Meaning, ...]) -> dict[str, float]:
        members, *others = (reduce(or_, (self._members[t] for t in kind.terms)) for kind in kinds)
        for other in others:
            members = {x: score for x, score in members.items() if x in other}
        return members

    def _scan(self, pattern: str) -> Iterator[tuple[str, str]]:
        return (
            (intern(text(s)), intern(text(o))) for s, o in self._source.select("?s ?o", pattern)
        )

    def _instances(self, kind: Term) -> dict[str, float]:
        found = (intern(text(x)) for (x,) in self._source.select("?x", f"?x a {shorten(kind.iri)}"))
        return {x: certainty(self._scores.get(x)) for x in found if x in self.photo_of}

    def _links(self, relation: Term) -> Iterator[Link]:
        for x, y in self._scan(f"?s {shorten(relation.iri)} ?o"):
            if x in self.photo_of:
                sure = min(certainty(self._scores.get(x)), certainty(self._scores.get(y)))
                for claim in self._claims.get((x, y)) or [("", False, None)]:
                    yield Link(self.photo_of[x], (x, y), sure, *claim)
