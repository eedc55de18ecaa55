"""A graph file in Oxigraph, with the ontology. A large one is indexed once, in the cache."""

import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, cast

import pyoxigraph as ox

from img2kg.cache import cache_dir, cache_root, entries, is_writable, writing_cache
from img2kg.knowledge.ontology import builtin_triples
from img2kg.knowledge.rdffile import input_syntax, reading

INDEXES_KEPT = 4
_DAY = 24 * 3600


def loaded(store: ox.Store, stream: BinaryIO, syntax: ox.RdfFormat) -> ox.Store:
    store.bulk_load(stream, syntax)
    return with_ontology(store)


def with_ontology(store: ox.Store) -> ox.Store:
    store.bulk_extend(ox.Quad(*triple) for triple in builtin_triples())
    return store


def can_index(path: Path) -> bool:
    """False where the cache is read-only, and lacks the file's index."""
    return is_writable("graphs") or index_of(path).exists()


def index_of(path: Path) -> Path:
    """Its name has a hash of the file's place, and one of all that decides its content."""
    status = path.stat()
    version = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, ox.__version__
    content = digest((version, [str(triple) for triple in builtin_triples()]))
    return cache_root() / "graphs" / f"{digest(str(path.resolve()))}-{content}"


def indexed(path: Path) -> ox.Store:
    """The file's index, built under another name first, so that it is whole or absent."""
    syntax = input_syntax(path)
    folder, index = cache_dir("graphs"), index_of(path)
    if index.exists():
        with suppress(OSError):  # the cache may be read-only
            os.utime(index)
        try:
            return ox.Store.read_only(str(index))
        except (OSError, RuntimeError):
            shutil.rmtree(index, ignore_errors=True)  # damaged
    _make_room(index)
    with writing_cache("graphs"):
        building = tempfile.TemporaryDirectory(dir=folder, prefix=f"{index.name}.part")
    with building as scratch, reading(path) as (stream, _):
        draft = Path(scratch, "index")
        from tqdm import tqdm  # slow to import, and a repeated query has no use for it

        bar = tqdm.wrapattr(
            stream, "read", path.stat().st_size, desc="Indexing", leave=False, disable=None
        )
        with bar as watched:
            loaded(ox.Store(draft), cast(BinaryIO, watched), syntax).flush()
        try:
            draft.rename(index)
        except OSError:
            if not index.exists():  # else another process was quicker
                raise
    return ox.Store.read_only(str(index))


def _make_room(wanted: Path) -> None:
    """Remove the file's outdated indexes, the least recently used, and those of killed builds."""
    owner = wanted.name.partition("-")[0]
    ours = sorted(entries("graphs"), key=lambda entry: -entry.stat().st_mtime)
    drafts = [entry for entry in ours if entry.suffix]
    others = [entry for entry in ours if not entry.suffix and not entry.name.startswith(owner)]
    kept = [wanted, *others[: INDEXES_KEPT - 1]]
    kept += [draft for draft in drafts if time.time() - draft.stat().st_mtime < _DAY]
    for entry in ours:
        if entry not in kept:
            shutil.rmtree(entry, ignore_errors=True)


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
