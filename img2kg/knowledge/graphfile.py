"""An RDF file or Graph to query, with the ontology. A large file is indexed in the cache."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.answer import Answer, Node
from img2kg.knowledge.graphindex import can_index, digest, index_of, indexed, loaded, with_ontology
from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.rdffile import RdfInput, is_graph, name_of_input, read_quads, reading
from img2kg.knowledge.sparql import check_is_query, syntax_error
from img2kg.knowledge.terms import checked_iri
from img2kg.knowledge.worker import QueryJob, Worker

INDEX_FROM_BYTES = 1_000_000  # a smaller file loads into memory in about a tenth of a second
_DAY = 24 * 3600


class GraphFile:
    """A snapshot of a file or Graph. Queries see all its graphs, or the one named `graph`."""

    def __init__(self, source: RdfInput, *, graph: str | None = None) -> None:
        name = name_of_input(source)
        path = Path(name)
        large = not is_graph(source) and path.is_file() and path.stat().st_size >= INDEX_FROM_BYTES
        self._indexed_file = path.absolute() if large and can_index(path) else None
        self._index = index_of(path) if self._indexed_file else None
        self._graph = graph
        self._store = indexed(path) if self._indexed_file else _in_memory(source)
        self._idle: dict[int, list[Worker]] = defaultdict(list)
        named = list(self._store.named_graphs())
        if graph is not None:
            wanted = checked_iri(graph, "graph")
            if wanted not in named:
                raise Img2kgError(f"{name} has no graph named {wanted}")
            named = [wanted]
        # Left as None, the dataset is the query's to choose with FROM.
        self._graphs = [ox.DefaultGraph(), *named] if named else None

    def query(
        self,
        query: str,
        dataset: Mapping[str, list[str]] | None = None,
        *,
        allow_service: bool = False,
        timeout: float | None = None,
        most_rows: int | None = None,
    ) -> Answer:
        """A user's query. `dataset` may name the `default_graph` and the `named_graphs`."""
        check_is_query(query)
        if timeout is not None and not 0 < timeout <= _DAY:
            raise Img2kgError(f"the timeout must be above 0, and at most {_DAY:,} seconds")
        graphs: dict[str, Any] = {"default_graph": self._graphs}
        if dataset and any(dataset.values()):
            graphs = {key: [checked_iri(i, "graph") for i in iris] for key, iris in dataset.items()}
        with self._worker() as worker:
            return worker.answer(QueryJob(query, graphs, allow_service, timeout, most_rows))

    def select(self, columns: str, pattern: str) -> list[tuple[Node | None, ...]]:
        """Every row that matches one of img2kg's own graph patterns, which need no worker."""
        query = f"SELECT {columns} WHERE {{{pattern}}}"
        try:
            found = self._store.query(query, prefixes=PREFIXES, default_graph=self._graphs)
            return Answer.of(found).rows
        except SyntaxError as error:
            raise syntax_error(query, error) from error
        except (OSError, RuntimeError) as error:
            raise Img2kgError(f"the query failed: {error}") from error

    def quads(self) -> Iterator[ox.Quad]:
        """All that queries see, in no set order. A large file's may lack the ontology."""
        file = self._indexed_file
        is_unchanged = file and file.is_file() and index_of(file) == self._index
        # Parsing the file again is several times as quick as reading its index.
        quads = read_quads(file) if file and is_unchanged else iter(self._store)
        if self._graph is None:
            return quads
        return (quad for quad in quads if quad.graph_name in (self._graphs or ()))

    def cache_path(self, name: str) -> Path | None:
        """Where to keep what is made from the `quads` of a large file, as long as its index is."""
        return self._index and self._index / f"{digest(self._graph)}-{name}"

    @contextmanager
    def _worker(self) -> Iterator[Worker]:
        """An idle worker, or a new one. It is kept for the next query."""
        idle = self._idle[os.getpid()]  # a forked process must not share its parent's pipes
        try:
            worker = idle.pop()
        except IndexError:
            worker = None
        if not (worker and worker.alive):
            worker = Worker(self._opener())
        try:
            yield worker
        finally:
            idle.append(worker)

    def _opener(self) -> Callable[[], ox.Store]:
        """How a worker gets the store: from the index if there is one, and else as a copy."""
        if self._indexed_file:
            return partial(indexed, self._indexed_file)
        return partial(_copy, self._store.dump(format=ox.RdfFormat.N_QUADS) or b"")


def _in_memory(source: RdfInput) -> ox.Store:
    if is_graph(source):
        store = ox.Store()
        store.bulk_extend(read_quads(source))
        return with_ontology(store)
    with reading(Path(name_of_input(source))) as (stream, syntax):
        return loaded(ox.Store(), stream, syntax)


def _copy(quads: bytes) -> ox.Store:
    store = ox.Store()
    store.bulk_load(quads, ox.RdfFormat.N_QUADS)
    return store
