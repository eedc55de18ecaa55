"""An RDF file or Graph to query, with the ontology. A large file is indexed in the cache."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.answer import Answer, Node
from img2kg.knowledge.graphindex import indexed, loaded
from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.ontology import builtin_triples
from img2kg.knowledge.rdffile import RdfInput, name_of_input, read_quads, reading
from img2kg.knowledge.rdflibgraph import is_graph
from img2kg.knowledge.sparql import syntax_error
from img2kg.knowledge.terms import checked_iri

INDEX_FROM_BYTES = 1_000_000  # a smaller file loads into memory in about a tenth of a second


class GraphFile:
    """A snapshot of a file or Graph. Queries see all its graphs, or the one named `graph`."""

    def __init__(self, source: RdfInput, *, graph: str | None = None) -> None:
        self._store = _store_of(source)
        named = list(self._store.named_graphs())
        if graph is not None:
            wanted = checked_iri(graph, "graph")
            if wanted not in named:
                raise Img2kgError(f"{name_of_input(source)} has no graph named {wanted}")
            named = [wanted]
        # Left as None, the dataset is the query's to choose with FROM.
        self._graphs = [ox.DefaultGraph(), *named] if named else None

    def query(
        self, query: str, dataset: Mapping[str, list[str]] | None = None, most: int | None = None
    ) -> Answer:
        """At most `most` rows. `dataset` may name the `default_graph` and the `named_graphs`."""
        graphs: dict[str, Any] = {"default_graph": self._graphs}
        if dataset and any(dataset.values()):
            graphs = {key: [checked_iri(i, "graph") for i in iris] for key, iris in dataset.items()}
        try:
            return Answer.of(self._store.query(query, prefixes=PREFIXES, **graphs), most)
        except SyntaxError as error:
            raise syntax_error(query, error) from error
        except (OSError, RuntimeError) as error:
            raise Img2kgError(f"the query failed: {error}") from error

    def select(self, columns: str, pattern: str) -> list[tuple[Node | None, ...]]:
        """Every row that matches a graph pattern."""
        return self.query(f"SELECT {columns} WHERE {{{pattern}}}").rows


def _store_of(source: RdfInput) -> ox.Store:
    if is_graph(source):
        store = ox.Store()
        store.bulk_extend(read_quads(source))
        store.bulk_extend(ox.Quad(*triple) for triple in builtin_triples())
        return store
    path = Path(name_of_input(source))
    with reading(path) as (stream, syntax):
        if path.stat().st_size < INDEX_FROM_BYTES:
            return loaded(ox.Store(), stream, syntax)
        return indexed(path, stream, syntax)
