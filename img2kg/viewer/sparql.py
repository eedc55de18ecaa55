"""The viewer's SPARQL endpoint: its limits, and the formats of its answers."""

import threading

import pyoxigraph as ox

from img2kg.knowledge.answer import Answer
from img2kg.knowledge.graphfile import GraphFile
from img2kg.knowledge.sparql import form_of

MOST_ROWS = 100_000
_ROW_TYPES = ["application/sparql-results+json", "application/sparql-results+xml", "text/csv"]
_GRAPH_TYPES = [
    "text/turtle",
    "application/n-triples",
    "application/rdf+xml",
    "application/ld+json",
]
_turns = threading.Semaphore(2)


def media_types(query: str) -> list[str]:
    """Those in which the query can be answered, the default first."""
    return _GRAPH_TYPES if form_of(query) in ("CONSTRUCT", "DESCRIBE") else _ROW_TYPES


def answer(
    graph: GraphFile, query: str, dataset: dict[str, list[str]], media_type: str, seconds: float
) -> bytes:
    """`dataset` may have the IRIs of `default_graph` and of `named_graphs`."""
    with _turns:
        found = graph.query(query, dataset, timeout=seconds, most_rows=MOST_ROWS)
    return _serialised(found, media_type)


def _serialised(found: Answer, media_type: str) -> bytes:
    if found.triples is not None:
        return ox.serialize(found.triples, format=ox.RdfFormat.from_media_type(media_type)) or b""
    if media_type == "text/csv":
        return found.to_csv().encode()
    results = ox.parse_query_results(found.to_json(), ox.QueryResultsFormat.JSON)
    return results.serialize(format=ox.QueryResultsFormat.from_media_type(media_type)) or b""
