"""An RDF file to query, with the ontology. A large one is indexed once, in the cache."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, cache_dir
from img2kg.knowledge.answer import Answer, Node
from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.ontology import builtin_triples
from img2kg.knowledge.rdffile import reading
from img2kg.knowledge.sparql import syntax_error
from img2kg.knowledge.terms import checked_iri

INDEX_FROM_BYTES = 1_000_000  # a smaller file loads into memory in about a tenth of a second
INDEXES_KEPT = 4
_DAY = 24 * 3600


class GraphFile:
    """A snapshot of a file. Queries see the union of its graphs, or the one named `graph`."""

    def __init__(self, path: StrPath, *, graph: str | None = None) -> None:
        path = Path(path)
        with reading(path) as (stream, syntax):
            if path.stat().st_size < INDEX_FROM_BYTES:
                self._store = _loaded(ox.Store(), stream, syntax)
            else:
                self._store = _indexed(path, stream, syntax)
        named = list(self._store.named_graphs())
        if graph is not None:
            wanted = checked_iri(graph, "graph")
            if wanted not in named:
                raise Img2kgError(f"{path} has no graph named {wanted}")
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


def _loaded(store: ox.Store, stream: BinaryIO, syntax: ox.RdfFormat) -> ox.Store:
    store.bulk_load(stream, syntax)
    store.bulk_extend(ox.Quad(*triple) for triple in builtin_triples())
    return store


def _indexed(path: Path, stream: BinaryIO, syntax: ox.RdfFormat) -> ox.Store:
    """The file's index, built under another name first, so that it is whole or absent."""
    folder = cache_dir("graphs")
    status = path.stat()
    version = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, ox.__version__
    owner = _digest(str(path.resolve()))
    index = folder / f"{owner}-{_digest((version, [str(t) for t in builtin_triples()]))}"
    if index.exists():
        try:
            os.utime(index)
            return ox.Store.read_only(str(index))
        except (OSError, RuntimeError):
            shutil.rmtree(index, ignore_errors=True)  # damaged
    _make_room(folder, owner, index)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        draft = Path(scratch, "index")
        from tqdm import tqdm  # slow to import, and a repeated query has no use for it

        bar = tqdm.wrapattr(
            stream, "read", status.st_size, desc="Indexing", leave=False, disable=None
        )
        with bar as watched:
            _loaded(ox.Store(draft), cast(BinaryIO, watched), syntax).flush()
        try:
            draft.rename(index)
        except OSError:
            if not index.exists():  # else another process was quicker
                raise
    return ox.Store.read_only(str(index))


def _make_room(folder: Path, owner: str, wanted: Path) -> None:
    """Remove the file's outdated indexes, the least recently used, and those of killed builds."""
    entries = sorted(folder.iterdir(), key=lambda entry: -entry.stat().st_mtime)
    drafts = [entry for entry in entries if entry.name.startswith(".")]
    others = [e for e in entries if e.is_dir() and not e.name.startswith((".", owner))]
    kept = [wanted, *others[: INDEXES_KEPT - 1]]
    kept += [draft for draft in drafts if time.time() - draft.stat().st_mtime < _DAY]
    for entry in entries:
        if entry not in kept:
            shutil.rmtree(entry, ignore_errors=True)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
