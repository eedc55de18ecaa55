"""The SPARQL of a search: a query for each object, linked pair or concept that it names."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import pyoxigraph as ox

from img2kg.knowledge.namespaces import shorten
from img2kg.knowledge.ontology import Ontology, Term
from img2kg.knowledge.sparql import values
from img2kg.retrieval.language.pattern import Meaning, Pattern
from img2kg.retrieval.tables import Arguments, in_order, parts_of

# A pair alone, with its claims, and with those the other way round: the branches of a UNION. As
# OPTIONALs, they would make Oxigraph read every claim in the graph, and Virtuoso lose some.
_CLAIMS = (
    "?claim rdf:subject ?x ; rdf:object ?y ; rdf:predicate ?relation .",
    "?claim rdf:subject ?y ; rdf:object ?x ; rdf:predicate ?backRelation .",
)
_ABOUT = "?photo schema:about ?node ; a schema:ImageObject"
_TOPIC_CLAIMS = (
    "?claim rdf:object ?node ; rdf:predicate schema:about ; rdf:subject ?photo "
    "OPTIONAL { ?claim kg:confidence ?score }"
)


class Select(NamedTuple):
    columns: str
    pattern: str

    def __str__(self) -> str:
        return f"SELECT {self.columns} WHERE {{{self.pattern}}}"


ALL_PHOTOS = Select("?photo", " ?photo a schema:ImageObject ")
DATES = Select("?photo ?taken", " ?photo schema:dateCreated ?taken ; a schema:ImageObject ")


def queries_of(patterns: tuple[Pattern, ...], ontology: Ontology) -> tuple[str, ...]:
    """Those whose rows decide the search."""
    queries: list[Select] = []
    for pattern in (one for p in patterns for one in (p, *p.absent)):
        for topic in pattern.topics:
            queries += [*about(topic), *claims_about(topic, ontology)]
        for part in parts_of(pattern):
            queries += [objects(classes, term) for classes, term, _ in part.shape.readings()]
        queries += [*[DATES] * bool(pattern.period), *map(names_like, pattern.names)]
        queries += [ALL_PHOTOS] * asks_only_absence(pattern)
    return tuple(map(str, dict.fromkeys(queries)))


def asks_only_absence(pattern: Pattern) -> bool:
    return not (pattern.classes or pattern.topics or pattern.period or pattern.names)


def about(topic: Meaning) -> list[Select]:
    iris = [term.iri for term in in_order(topic.terms)]
    return [Select("?photo ?node", f" {clause} {_ABOUT} ") for clause in values(iris)]


def claims_about(topic: Meaning, ontology: Ontology) -> list[Select]:
    """The claims of the word's concepts, and of the narrower ones."""
    iris = [
        term.iri
        for term in ontology.concepts.values()
        if term in topic.terms or not topic.terms.isdisjoint(ontology.broader(term))
    ]
    return [Select("?photo ?node ?score", f" {clause} {_TOPIC_CLAIMS} ") for clause in values(iris)]


def names_like(name: str) -> Select:
    """It asks only for the name's longest run of ASCII, on whose lower case all stores agree."""
    runs = "".join(c if c.isascii() and c.isalnum() else " " for c in name).lower().split()
    test = f"CONTAINS(LCASE(STR(?name)), {ox.Literal(max(runs, key=len, default=''))})"
    pattern = f" ?photo a schema:ImageObject ; schema:name ?name FILTER({test}) "
    return Select("?photo ?name", pattern)


def objects(
    classes: Arguments,
    relation: Term | None,
    photos: Collection[str] | None = None,
    rarity: Callable[[str], int] = lambda test: test.startswith("?x a"),
) -> Select:
    """The objects of some classes, or the pairs that have a relation, and their claims."""
    arguments = ["?x", "?y"][: len(classes)]
    # Stores without statistics join in the order written, so the rarest term goes first.
    lines = sorted(tests(classes, relation), key=rarity)
    if photos is None:
        lines.append("?photo foaf:depicts ?x .")
    else:
        listed = " ".join(f"<{photo}>" for photo in sorted(photos))
        lines[:0] = [f"VALUES ?photo {{ {listed} }}", "?photo foaf:depicts ?x ."]
    scores = [f"OPTIONAL {{ {variable} kg:confidence {variable}Score }}" for variable in arguments]
    columns = ["?photo", *arguments, *(f"{variable}Score" for variable in arguments)]
    branches = [[*lines, *scores]]
    if relation:
        columns += ["?relation", "?backRelation", "?score"]
        scores.append("OPTIONAL { ?claim kg:confidence ?score }")
        branches += [[*lines, claims, *scores] for claims in _CLAIMS]
    pattern = " UNION".join("\n  { " + "\n    ".join(branch) + " }" for branch in branches)
    return Select(" ".join(columns), f"{pattern}\n")


def tests(arguments: Arguments, relation: Term | None) -> Iterator[str]:
    for variable, classes in zip(("?x", "?y"), arguments, strict=False):
        for kind in classes:
            options = [f"{variable} a {shorten(term.iri)} ." for term in in_order(kind.terms)]
            yield " UNION ".join(f"{{ {o} }}" for o in options) if options[1:] else options[0]
    if relation:
        yield f"?x {shorten(relation.iri)} ?y ."
