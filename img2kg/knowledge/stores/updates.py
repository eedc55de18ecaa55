"""Changes to a store, sent as SPARQL 1.1 Update requests of a size that it takes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.knowledge.lines import is_record
from img2kg.knowledge.sparql import groups
from img2kg.knowledge.stores.connection import TooLargeError
from img2kg.knowledge.stores.endpoint import Endpoint
from img2kg.knowledge.stores.union import UnionGuard

_OPERATION_SIZE = 500  # triples in one INSERT DATA; Virtuoso fails on a few thousand


class Change(NamedTuple):
    """Triples to delete and to insert, which are never parted between requests."""

    name: str
    delete: Sequence[str] = ()
    insert: Sequence[str] = ()

    def size(self) -> int:
        return len(self.delete) + len(self.insert)


class Sender:
    """Sends changes in their order, and counts. With `dry_run` it only counts."""

    def __init__(self, store: Endpoint, guard: UnionGuard, batch_size: int, dry_run: bool) -> None:
        self.store = store
        self.dry_run = dry_run
        self.requests = 0
        self.inserted = 0
        self._batch_size = batch_size
        self._guard = guard

    def send(self, changes: Iterable[Change]) -> None:
        for batch in self._batches(changes):
            self._guard.check_deletion([line for change in batch for line in change.delete])
            try:
                if not self.dry_run:
                    self.store.update(request(batch, self.store.graph))
            except TooLargeError as refusal:
                size = sum(map(Change.size, batch))
                if len(batch) == 1:
                    raise Img2kgError(
                        f"{refusal}. It held only {batch[0].name} ({size:,} triples), and a photo "
                        "is never sent in parts: raise the store's limit"
                    ) from refusal
                self._batch_size = min(self._batch_size, size // 2)
                self.send(batch)
            else:
                self.requests += 1
                self.inserted += sum(len(change.insert) for change in batch)

    def _batches(self, changes: Iterable[Change]) -> Iterator[list[Change]]:
        """Runs of changes that fit the batch size. A larger change goes alone."""
        batch: list[Change] = []
        total = 0
        for change in filter(Change.size, changes):
            if batch and total + change.size() > self._batch_size:
                yield batch
                batch, total = [], 0
            batch.append(change)
            total += change.size()
        if batch:
            yield batch


def request(batch: Sequence[Change], graph: str | None) -> str:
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
        for group in groups(lines, _OPERATION_SIZE):
            triples = _statements(group)
            data = f"GRAPH <{graph}> {{\n{triples} .\n}}" if graph else f"\n{triples} .\n"
            operations.append(f"{verb} DATA {{ {data} }}")
    return " ;\n".join(operations)


def _statements(lines: Iterable[str]) -> str:
    """Neighbours share their subject, so the store has less to parse."""
    runs = groupby([line.split(" ", 1) for line in lines], itemgetter(0))
    return " .\n".join(f"{node} {' ; '.join(map(itemgetter(1), run))}" for node, run in runs)
