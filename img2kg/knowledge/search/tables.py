"""The SPARQL of a search: one query for each kind of object or linked pair that it names."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from img2kg.knowledge.answer import Node, value_of
from img2kg.knowledge.namespaces import shorten
from img2kg.knowledge.ontology import Ontology, Term
from img2kg.knowledge.query import OpenGraph
from img2kg.knowledge.search.pattern import Meaning

_COUNTED = 100_000  # past this, all terms count as equally common

# A pair alone, with its claims, and with those the other way round: the branches of a UNION. As
# OPTIONALs, they would make Oxigraph read every claim in the graph, and Virtuoso lose some.
_CLAIMS = (
    "?claim rdf:subject ?x ; rdf:object ?y ; rdf:predicate ?relation .",
    "?claim rdf:subject ?y ; rdf:object ?x ; rdf:predicate ?backRelation .",
)


Arguments = tuple[tuple[Meaning, ...], ...]  # the classes of one object, or of each of two


class Shape(NamedTuple):
    """An object of some classes, or two such objects and a relation from the first."""

    arguments: Arguments
    relation: Meaning | None = None

    def readings(self) -> Iterator[tuple[Arguments, Term | None, bool]]:
        """For each relation that is meant: its arguments, itself, and whether those are swapped."""
        if self.relation is None:
            yield self.arguments, None, False
            return
        for term in _in_order(self.relation.terms):
            yield self.arguments, term, False
        for term in _in_order(self.relation.reverse_terms):
            yield self.arguments[::-1], term, True


class Support(NamedTuple):
    """The best claim that makes a relation true of a pair."""

    relation: Term
    reverse: bool
    score: float | None


class Link(NamedTuple):
    """A pair that has a relation, with one of the claims between the two."""

    photo: str
    pair: tuple[str, str]
    confidence: float  # of the less certain object
    claimed: str  # the IRI of the claim's relation, or "" if there is no claim
    reverse: bool
    score: float | None


class Table(NamedTuple):
    rows: dict[str, dict[tuple[str, ...], float]]  # by photo: objects, and their least confidence
    supports: dict[tuple[str, ...], Support]
    sparql: str


class Tables:
    def __init__(self, source: OpenGraph, ontology: Ontology) -> None:
        self._source = source
        self._ontology = ontology
        self._count = cache(self._count_of)

    def rarity(self, shape: Shape) -> int:
        """An upper bound on the work that the shape's query takes."""
        return sum(
            min(map(self._count, _tests(arguments, relation)))
            for arguments, relation, _ in shape.readings()
        )

    def fetch(self, shape: Shape, floor: float, photos: Collection[str] | None) -> Table:
        """The shape's rows with at least this confidence, in these photos or in all."""
        tables = [
            (self._fetch(arguments, relation, floor, photos), swapped)
            for arguments, relation, swapped in shape.readings()
        ]
        return tables[0][0] if len(tables) == 1 else _merged(tables)

    def _fetch(
        self,
        classes: Arguments,
        relation: Term | None,
        floor: float,
        photos: Collection[str] | None,
    ) -> Table:
        arguments = ["?x", "?y"][: len(classes)]
        # Stores without statistics join in the order written, so the rarest term goes first.
        lines = sorted(_tests(classes, relation), key=self._count)
        if photos is None:
            lines.append("?photo foaf:depicts ?x .")
        else:
            listed = " ".join(f"<{photo}>" for photo in sorted(photos))
            lines[:0] = [f"VALUES ?photo {{ {listed} }}", "?photo foaf:depicts ?x ."]
        scores = [
            f"OPTIONAL {{ {variable} kg:confidence {variable}Score }}" for variable in arguments
        ]
        columns = ["?photo", *arguments, *(f"{variable}Score" for variable in arguments)]
        branches = [[*lines, *scores]]
        if relation:
            columns += ["?relation", "?backRelation", "?score"]
            scores.append("OPTIONAL { ?claim kg:confidence ?score }")
            branches += [[*lines, claims, *scores] for claims in _CLAIMS]
        pattern = " UNION".join("\n  { " + "\n    ".join(branch) + " }" for branch in branches)
        selected, pattern = " ".join(columns), f"{pattern}\n"
        table = Table(defaultdict(dict), {}, f"SELECT {selected} WHERE {{{pattern}}}")
        found = self._source.select(selected, pattern)
        if relation:
            self._add_pairs(table, _links(found), relation, floor)
        else:
            for photo, x, score in found:
                if (confidence := certainty(number(score))) >= floor:
                    table.rows[text(photo)][text(x),] = confidence
        return table

    def _add_pairs(self, table: Table, links: Iterable[Link], wanted: Term, floor: float) -> None:
        rules, entailing = self._ontology.rules, {}
        for term in self._ontology.relations.values():
            for s, name, _ in rules.entailed(0, term.name, 1):
                if name == wanted.name:
                    entailing[term.iri, bool(s)] = term
        arguments = {}
        for link in links:
            arguments[link.pair] = link.photo, link.confidence
            if claimed := entailing.get((link.claimed, link.reverse)):
                support = Support(claimed, link.reverse, link.score)
                held = table.supports.get(link.pair)
                if not held or _strength(support, wanted) > _strength(held, wanted):
                    table.supports[link.pair] = support
        for pair, (photo, confidence) in arguments.items():
            # A triple with no claim behind it was added by a person.
            support = table.supports.setdefault(pair, Support(wanted, False, None))
            confidence = min(confidence, certainty(support.score))
            if confidence >= floor and pair[0] != pair[1]:
                table.rows.setdefault(photo, {})[pair] = confidence

    def _count_of(self, test: str) -> int:
        first = f"{{ SELECT * {{ {test} }} LIMIT {_COUNTED} }}"
        return int(number(self._source.select("(COUNT(*) AS ?n)", first)[0][0]) or 0)


def text(node: Node | None) -> str:
    return getattr(node, "value", "")


def number(node: Node | None) -> float | None:
    value = value_of(node)
    return None if isinstance(value, str) else value


def certainty(score: float | None) -> float:
    """What a person supplied has no score, and counts as certain."""
    return 1.0 if score is None else score


def _links(rows: Iterable[tuple[Node | None, ...]]) -> Iterator[Link]:
    for photo, x, y, x_score, y_score, relation, back, score in rows:
        pair, sure = (text(x), text(y)), min(certainty(number(s)) for s in (x_score, y_score))
        yield Link(text(photo), pair, sure, text(relation or back), back is not None, number(score))


def _strength(support: Support, wanted: Term) -> tuple[float, bool, str, bool]:
    name = support.relation.name
    return certainty(support.score), name == wanted.name, name, not support.reverse


def _tests(arguments: Arguments, relation: Term | None) -> Iterator[str]:
    for variable, classes in zip(("?x", "?y"), arguments, strict=False):
        for kind in classes:
            options = [f"{variable} a {shorten(term.iri)} ." for term in _in_order(kind.terms)]
            yield " UNION ".join(f"{{ {o} }}" for o in options) if options[1:] else options[0]
    if relation:
        yield f"?x {shorten(relation.iri)} ?y ."


def _in_order(terms: Iterable[Term]) -> list[Term]:
    return sorted(terms, key=lambda term: term.iri)


def _merged(tables: list[tuple[Table, bool]]) -> Table:
    """The pairs of all these tables, some swapped, each with its best support."""
    merged = Table(defaultdict(dict), {}, "\n\n".join(table.sparql for table, _ in tables))
    for table, swapped in tables:
        for photo, rows in table.rows.items():
            for row, confidence in rows.items():
                pair = row[::-1] if swapped else row
                if confidence > merged.rows[photo].get(pair, -1):
                    relation, reverse, score = table.supports[row]
                    merged.rows[photo][pair] = confidence
                    merged.supports[pair] = Support(relation, reverse != swapped, score)
    return merged
