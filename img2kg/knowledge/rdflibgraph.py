"""An rdflib Graph's statements as Oxigraph's terms. Only a caller who has one imports rdflib."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeGuard

import pyoxigraph as ox

from img2kg.errors import Img2kgError

if TYPE_CHECKING:
    import rdflib

NAME = "the rdflib Graph"


def is_graph(value: object) -> TypeGuard["rdflib.Graph"]:
    module = sys.modules.get("rdflib.graph")
    return isinstance(value, getattr(module, "Graph", ()))


def quads_of(graph: "rdflib.Graph") -> Iterator[ox.Quad]:
    """Term by term, since rdflib's own Turtle rounds doubles. A Dataset keeps its named graphs."""
    import rdflib
    from rdflib.graph import DATASET_DEFAULT_GRAPH_ID

    blanks: dict[object, ox.BlankNode] = defaultdict(ox.BlankNode)

    def term(node: object) -> Any:
        if isinstance(node, rdflib.Literal):
            datatype = ox.NamedNode(node.datatype) if node.datatype else None
            return ox.Literal(str(node), language=node.language, datatype=datatype)
        return blanks[node] if isinstance(node, rdflib.BNode) else ox.NamedNode(str(node))

    parts = graph.store.contexts() if isinstance(graph, rdflib.ConjunctiveGraph) else [graph]
    for part in parts:
        name = part.identifier
        unnamed = part is graph or name == DATASET_DEFAULT_GRAPH_ID or type(name) is rdflib.BNode
        for triple in part:
            try:
                subject, predicate, value = map(term, triple)
                yield ox.Quad(subject, predicate, value, None if unnamed else term(name))
            except (TypeError, ValueError) as error:
                shown = " ".join(repr(str(node)[:100]) for node in triple)
                raise Img2kgError(f"{NAME} has a triple that is not RDF: {shown}") from error
