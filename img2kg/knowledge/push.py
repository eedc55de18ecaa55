"""Make a store's photos match a graph file's, over SPARQL 1.1 Update.

The store's kg:record of a photo tells which of its triples are ours. Those that the file no
longer has are deleted by name, in the same request that inserts the photo's new triples.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import NamedTuple, TypeVar

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.knowledge.answer import Node, value_of
from img2kg.knowledge.connection import RefusedError, TooLargeError, shown
from img2kg.knowledge.endpoint import Endpoint
from img2kg.knowledge.ontology import builtin, builtin_triples
from img2kg.knowledge.records import ontology_of_record, read_ontology_record
from img2kg.knowledge.spool import PHOTO, RECORD, Spool, is_record, line_of
from img2kg.knowledge.turtle import Turtle
from img2kg.progress import track

BATCH_SIZE = 2000  # triples in a request: about half a megabyte
_OPERATION_SIZE = 500  # triples in one INSERT DATA; Virtuoso fails on a few thousand
_PHOTOS_A_LOOKUP = 100

T = TypeVar("T")


@dataclass
class PushReport:
    """What a push did, or with `dry_run` would do. The first four count photos."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    pruned: int = 0
    triples: int = 0  # sent to be inserted, whether or not the store had them
    requests: int = 0


class _Change(NamedTuple):
    """Triples to delete and to insert, which are never parted between requests."""

    name: str
    delete: Sequence[str] = ()
    insert: Sequence[str] = ()

    def size(self) -> int:
        return len(self.delete) + len(self.insert)


def push(
    path: StrPath,
    url: str | Endpoint,
    *,
    graph: str | None = None,
    with_ontology: bool = False,
    prune: bool = False,
    dry_run: bool = False,
    batch_size: int = BATCH_SIZE,
) -> PushReport:
    """Load a graph file into a store, replacing what img2kg said of its photos before.

    `url` is the update URL, or an Endpoint, which carries its own graph, login and timeout.
    `prune` also removes the photos under the file's base IRI that the file lacks. `dry_run` only
    reads the store. Each photo changes in one request, a push is safe to repeat, and memory is
    flat.
    """
    if isinstance(url, Endpoint) and graph not in (None, url.graph):
        raise Img2kgError("give the graph to the Endpoint, not to push()")
    store = url if isinstance(url, Endpoint) else Endpoint(url, graph=graph)
    check_store(store, dry_run=dry_run)
    with closing(Spool(path)) as spool:
        if prune and not spool.photo_count:
            raise Img2kgError(f"{path} has no photos, so pruning would empty the store: refused")
        job = _Push(store, batch_size, dry_run)
        shared = chain(map(line_of, builtin_triples() if with_ontology else ()), spool.others())
        job.send(_Change("a triple", insert=[line]) for line in shared)
        photos = track(spool.photos(), "Pushing", "photos", spool.photo_count)
        for group in _batches(photos, lambda _: 1, _PHOTOS_A_LOOKUP):
            job.replace(dict(group))
        for base in sorted(spool.bases):
            if prune:
                job.prune(base, spool.has)
            job.drop_unused_extractions(base)
        return job.report


def check_store(store: Endpoint, *, dry_run: bool = False) -> None:
    """Raise unless the store takes this user's updates and queries. Changes nothing."""
    probe = _Change("a probe", delete=[f'<urn:img2kg:probe> {RECORD} "never inserted"'])
    try:
        if not dry_run:
            store.update(_update([probe], store.graph))
    except RefusedError as refusal:
        if store.query_url == store.url and _answers_queries(store):
            raise Img2kgError(
                f"{shown(store.url)} is a query URL: push needs the store's update URL, which "
                f"often ends in /update, /statements or /sparql-auth. {refusal}"
            ) from refusal
        raise
    try:
        store.query("ASK {}")
    except RefusedError as refusal:
        raise Img2kgError(f"push also reads the store: give --query-url. {refusal}") from refusal


def _answers_queries(store: Endpoint) -> bool:
    try:
        return bool(store.query("ASK {}"))
    except Img2kgError:
        return False


class _Push:
    def __init__(self, store: Endpoint, batch_size: int, dry_run: bool) -> None:
        self.store = store
        self.batch_size = batch_size
        self.dry_run = dry_run
        self.report = PushReport()
        self._turtle = cache(self._turtle_for)

    def replace(self, photos: dict[str, list[str]]) -> None:
        """Give each photo exactly these triples of ours. With none, it is removed."""
        stored = self._records(photos)
        wanted = {photo: _record_lines(photo, lines) for photo, lines in photos.items()}
        changes = []
        for photo, lines in photos.items():
            stale: list[str] = []
            if stored[photo].keys() == wanted[photo]:
                self.report.unchanged += 1
            elif not stored[photo]:
                self.report.added += 1
            else:
                ours = _written_from(self._photo_triples, photo, stored[photo])
                stale = sorted(ours.difference(lines))
                self.report.replaced += bool(lines)
                self.report.pruned += not lines
            changes.append(_Change(photo, stale, lines))
        self.send(changes)
        if not self.dry_run:
            now = self._records(photos)
            for photo in photos:
                if now[photo].keys() != wanted[photo]:
                    raise Img2kgError(
                        f"{shown(self.store.url)} accepted the update, but {photo} did not change "
                        f"at {shown(self.store.query_url)}: is the first the store's update URL?"
                    )

    def prune(self, base: str, keep: Callable[[str], bool]) -> None:
        for digit in track("0123456789abcdef", "Pruning", "parts"):  # a sixteenth at a time
            rows = self.store.select("?photo", _under(f"{base}photo/{digit}", "?photo"))
            found = {str(value_of(photo)) for (photo,) in rows}
            gone = [p for p in sorted(found) if PHOTO.fullmatch(p) and not keep(p)]
            for group in _batches(gone, lambda _: 1, _PHOTOS_A_LOOKUP):
                self.replace({photo: [] for photo in group})

    def drop_unused_extractions(self, base: str) -> None:
        start = f"{base}extraction/"
        rows = self.store.select(
            "?node ?record",
            "?node a kg:Extraction ; kg:record ?record "
            "FILTER NOT EXISTS { ?photo kg:extraction ?node }",
        )
        for node, records in _by_subject(rows).items():
            if node.removeprefix(start).isalnum():
                ours = _written_from(self._extraction_triples, node, records)
                self.send([_Change(node, delete=sorted(ours))])

    def send(self, changes: Iterable[_Change]) -> None:
        for batch in _batches(changes, _Change.size, lambda: self.batch_size):
            try:
                if not self.dry_run:
                    self.store.update(_update(batch, self.store.graph))
            except TooLargeError as refusal:
                size = sum(map(_Change.size, batch))
                if len(batch) == 1:
                    raise Img2kgError(
                        f"{refusal}. It held only {batch[0].name} ({size:,} triples), and a photo "
                        "is never sent in parts: raise the store's limit"
                    ) from refusal
                self.batch_size = min(self.batch_size, size // 2)
                self.send(batch)
            else:
                self.report.requests += 1
                self.report.triples += sum(len(change.insert) for change in batch)

    def _photo_triples(self, photo: str, record: str) -> Iterator[ox.Quad]:
        base, _, photo_id = photo.rpartition("photo/")
        turtle = self._turtle(base, ontology_of_record(record))
        return turtle.quads(turtle.photo_from_record(photo_id, record))

    def _extraction_triples(self, node: str, record: str) -> Iterator[ox.Quad]:
        base, _, extraction_id = node.rpartition("extraction/")
        turtle = self._turtle(base, None)
        return turtle.quads(turtle.extraction_from_record(extraction_id, record))

    def _turtle_for(self, base: str, ontology_id: str | None) -> Turtle:
        """A writer with the ontology that the stored photo was written under."""
        if ontology_id is None:
            return Turtle(builtin(), base)
        node = ox.NamedNode(f"{base}ontology/{ontology_id}").value
        for record in self._records([node])[node].values():
            return Turtle(read_ontology_record(record), base)
        raise ValueError(f"its ontology, {node}, is not in the store")

    def _records(self, photos: Iterable[str]) -> dict[str, dict[str, str]]:
        nodes = " ".join(f"<{photo}>" for photo in photos)
        pattern = f"VALUES ?photo {{ {nodes} }} ?photo kg:record ?record"
        return _by_subject(self.store.select("?photo ?record", pattern))


def _under(start: str, variable: str) -> str:
    return f"{variable} kg:record [] FILTER(STRSTARTS(STR({variable}), {ox.Literal(start)}))"


def _by_subject(rows: Iterable[tuple[Node | None, ...]]) -> dict[str, dict[str, str]]:
    """For each node, its records: each one's triple, and its text."""
    records: dict[str, dict[str, str]] = defaultdict(dict)
    for node, record in rows:
        records[str(value_of(node))][f"{node} {RECORD} {record}"] = str(value_of(record))
    return records


def _record_lines(photo: str, lines: Iterable[str]) -> set[str]:
    start = f"<{photo}> {RECORD} "
    return {line for line in lines if line.startswith(start)}


def _written_from(
    write: Callable[[str, str], Iterator[ox.Quad]], node: str, records: dict[str, str]
) -> set[str]:
    """The triples that these records gave, and the records themselves."""
    lines = set(records)
    for record in records.values():
        try:
            lines.update(line_of(quad.triple) for quad in write(node, record))
        except (ValueError, TypeError, LookupError, AttributeError, SyntaxError) as error:
            raise Img2kgError(
                f"the store's kg:record of {node} is damaged ({error}): delete that triple"
            ) from error
    return lines


def _update(batch: Sequence[_Change], graph: str | None) -> str:
    """One request. A store that runs its operations one by one may stop between two of them, so
    new records go in first and old ones go out last: no triple of ours is ever without its record.
    """
    delete = [line for change in batch for line in change.delete]
    insert = [line for change in batch for line in change.insert]
    steps = [
        ("DELETE", [line for line in delete if not is_record(line)]),
        ("INSERT", sorted(insert, key=is_record, reverse=True)),
        ("DELETE", [line for line in delete if is_record(line)]),
    ]
    operations = []
    for verb, lines in steps:
        for start in range(0, len(lines), _OPERATION_SIZE):
            triples = " .\n".join(lines[start : start + _OPERATION_SIZE])
            data = f"GRAPH <{graph}> {{\n{triples} .\n}}" if graph else f"\n{triples} .\n"
            operations.append(f"{verb} DATA {{ {data} }}")
    return " ;\n".join(operations)


def _batches(
    items: Iterable[T], size: Callable[[T], int], limit: int | Callable[[], int]
) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to at most the limit. A larger item goes alone."""
    batch: list[T] = []
    total = 0
    for item in items:
        if batch and total + size(item) > (limit() if callable(limit) else limit):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size(item)
    if batch:
        yield batch
