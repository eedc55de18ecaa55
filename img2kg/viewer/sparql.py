"""A query in a process of its own: Oxigraph cannot be interrupted, and a process can be killed."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.answer import Answer
from img2kg.knowledge.graphfile import GraphFile
from img2kg.knowledge.sparql import check_is_local, check_is_query, form_of

MOST_ROWS = 100_000
_ROW_TYPES = ["application/sparql-results+json", "application/sparql-results+xml", "text/csv"]
_GRAPH_TYPES = [
    "text/turtle",
    "application/n-triples",
    "application/rdf+xml",
    "application/ld+json",
]
_turns = threading.Semaphore(2)


class TooSlow(Img2kgError):
    """The query ran past its time."""


def media_types(query: str) -> list[str]:
    """Those in which the query can be answered, the default first."""
    return _GRAPH_TYPES if form_of(query) in ("CONSTRUCT", "DESCRIBE") else _ROW_TYPES


def answer(
    graph: Path, query: str, dataset: dict[str, list[str]], media_type: str, seconds: float
) -> bytes:
    """`dataset` may have the IRIs of `default_graph` and of `named_graphs`."""
    check_is_query(query)
    job = json.dumps([str(graph), query, dataset, media_type]).encode()
    try:
        with _turns:
            command = [sys.executable, "-P", "-m", __name__]
            done = subprocess.run(command, input=job, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise TooSlow(f"the query was stopped after {seconds:g} seconds") from None
    if done.returncode:
        raise Img2kgError(done.stdout.decode() or "the query failed")
    return done.stdout


def _serialised(found: Answer, media_type: str) -> bytes:
    if found.triples is not None:
        return ox.serialize(found.triples, format=ox.RdfFormat.from_media_type(media_type)) or b""
    if media_type == "text/csv":
        return found.to_csv().encode()
    results = ox.parse_query_results(found.to_json(), ox.QueryResultsFormat.JSON)
    return results.serialize(format=ox.QueryResultsFormat.from_media_type(media_type)) or b""


def _work() -> None:
    graph, query, dataset, media_type = json.load(sys.stdin)
    try:
        check_is_local(query)
        found = GraphFile(graph).query(query, dataset, MOST_ROWS + 1)
        if len(found.rows) > MOST_ROWS:
            raise Img2kgError(f"the answer has over {MOST_ROWS:,} rows: add a LIMIT")
        sys.stdout.buffer.write(_serialised(found, media_type))
    except Img2kgError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(1)


if __name__ == "__main__":
    _work()
