"""Keeps a push to the default graph out of a store's named graphs.

In RDF4J and GraphDB the default graph is the union of all graphs, and a deletion from it is a
deletion from each. That does no harm until a named graph holds some of our triples.
"""

from collections.abc import Sequence

from img2kg.errors import Img2kgError
from img2kg.knowledge.lines import canonical, subject_of
from img2kg.knowledge.sparql import values
from img2kg.knowledge.stores.connection import RefusedError, shown
from img2kg.knowledge.stores.endpoint import Endpoint
from img2kg.tally import log

PROBE = "<urn:img2kg:probe>"

# Blazegraph and QLever show what was inserted without a graph under these names.
_IS_NAMED = (
    "FILTER(?graph != <http://www.bigdata.com/rdf#nullGraph> && "
    "?graph != <http://qlever.cs.uni-freiburg.de/builtin-functions/default-graph>)"
)


class UnionGuard:
    """Raises if the store's default graph is a union, and a named graph has our photos."""

    def __init__(self, store: Endpoint, *, dry_run: bool) -> None:
        self._store, self._dry_run = store, dry_run
        self._settled = store.graph is not None or not self._first("?p")
        if not self._settled and (found := self._first("kg:record")):
            graph, node = found
            self._settled = True
            if store.query(f"ASK {{ {node} kg:record [] }}"):
                self._settle(graph)

    def check_deletion(self, lines: Sequence[str]) -> None:
        """Also raise if a named graph has one of these triples, as a user's selection may."""
        if self._settled:
            return
        deleted = set(map(canonical, lines))
        for clause in values(set(map(subject_of, lines))):
            pattern = f"{clause} GRAPH ?graph {{ ?node ?p ?o }} {_IS_NAMED}"
            for graph, node, predicate, value in self._store.select("?graph ?node ?p ?o", pattern):
                if canonical(f"{node} {predicate} {value}") in deleted:
                    self._settle(str(graph))
                    return

    def _first(self, predicate: str) -> list[str]:
        """A named graph that has this predicate, and a subject of it there. Empty if none has."""
        pattern = f"GRAPH ?graph {{ ?node {predicate} [] }} {_IS_NAMED}"
        try:
            rows = self._store.query(f"SELECT ?graph ?node {{ {pattern} }} LIMIT 1").rows
        except RefusedError:  # a store of triples, which has no named graphs
            return []
        return [str(node) for row in rows for node in row]

    def _settle(self, graph: str) -> None:
        """A triple is in both graphs. Only a probe can tell a union from a copy."""
        self._settled = True
        if self._dry_run:
            log.warning("%s has our triples too: a real push may need --graph", graph)
        elif self._is_union():
            raise Img2kgError(
                f"the default graph of {shown(self._store.url)} is the union of its graphs, so "
                f"this push could delete from {graph}: refused. Pass --graph with the IRI of the "
                "graph to update, or of a new one"
            )

    def _is_union(self) -> bool:
        triple = f"{PROBE} {PROBE} {PROBE}"
        try:
            self._store.update(f"INSERT DATA {{ GRAPH {PROBE} {{ {triple} }} }}")
            return bool(self._store.query(f"ASK {{ {triple} }}"))
        finally:
            self._store.update(f"DROP SILENT GRAPH {PROBE}")
