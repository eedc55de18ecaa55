"""SPARQL on a graph file or a store."""

from typing import Protocol, runtime_checkable

import pyoxigraph as ox

from img2kg.knowledge.answer import Answer, Node
from img2kg.knowledge.graphfile import GraphFile
from img2kg.knowledge.ontology import Ontology, builtin
from img2kg.knowledge.rdffile import RdfInput
from img2kg.knowledge.sparql import check_is_query, values

# What a search has no use for.
_UNREAD = "kg:record, kg:prompt, kg:riddenOn, skos:definition, skos:closeMatch, skos:inScheme"
_STATED = f". ?node ?p ?o FILTER(?p NOT IN ({_UNREAD}))"


@runtime_checkable
class OpenGraph(Protocol):
    """An open graph: a GraphFile or an Endpoint."""

    def query(self, query: str) -> Answer: ...

    def select(self, columns: str, pattern: str) -> list[tuple[Node | None, ...]]: ...


type GraphInput = RdfInput | OpenGraph  # a path may also be an endpoint's URL


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def open_graph(source: GraphInput, *, graph: str | None = None) -> OpenGraph:
    """A file, an rdflib Graph or an endpoint URL, opened once for many queries and searches."""
    if isinstance(source, OpenGraph):
        return source
    if is_url(source):
        from img2kg.knowledge.stores.endpoint import Endpoint  # a query on a file needs no HTTP

        return Endpoint(str(source), graph=graph)
    return GraphFile(source, graph=graph)


def ontology_of(source: OpenGraph) -> Ontology:
    """The built-in ontology, with the terms and axioms that the graph declares."""
    ours = [*builtin().classes.values(), *builtin().relations.values()]  # a store may lack them
    concepts = "?node a skos:Concept"
    if not isinstance(source, GraphFile):  # a store may also hold a vast thesaurus
        concepts += " FILTER EXISTS { ?photo schema:about ?node }"
    terms = ["?node a owl:Class", "?node a owl:ObjectProperty", concepts]
    terms += values(term.iri for term in ours)
    rows = (row for term in terms for row in source.select("?node ?p ?o", f"{term} {_STATED}"))
    declared = (
        ox.Triple(term, p, o)
        for term, p, o in rows
        if isinstance(term, ox.NamedNode) and isinstance(p, ox.NamedNode) and o
    )
    return Ontology(declared)


def query(
    source: GraphInput, sparql: str, *, allow_service: bool = False, timeout: float | None = None
) -> Answer:
    """Answer a SPARQL query, in which our prefixes need no declaration.

    A file or a Graph is queried together with the ontology, within any `timeout` in seconds, and
    with no network call unless `allow_service` lets a SERVICE clause make one. An Endpoint has its
    own timeout. The whole answer is held in memory.
    """
    check_is_query(sparql)
    opened = open_graph(source)
    if isinstance(opened, GraphFile):
        return opened.query(sparql, allow_service=allow_service, timeout=timeout)
    return opened.query(sparql)
