"""Make a store's photos match a graph's, over SPARQL 1.1 Update.

The store's records of a photo tell which of its triples are ours. Those that the graph no longer
has are deleted by name, in the same request that inserts the ones that the store lacks.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.knowledge import records
from img2kg.knowledge.lines import RECORD, difference, may_be_respelled
from img2kg.knowledge.rdffile import RdfInput
from img2kg.knowledge.sparql import groups
from img2kg.knowledge.stores.connection import RefusedError, shown
from img2kg.knowledge.stores.endpoint import Endpoint
from img2kg.knowledge.stores.prune import Pruning, plan_pruning
from img2kg.knowledge.stores.shared import SharedNodes
from img2kg.knowledge.stores.spool import Spool, photo_of
from img2kg.knowledge.stores.stored import lines_about, records_of
from img2kg.knowledge.stores.union import PROBE, UnionGuard
from img2kg.knowledge.stores.updates import Change, Sender, request
from img2kg.progress import track
from img2kg.tally import log

BATCH_SIZE = 2000  # triples in a request: about half a megabyte


@dataclass
class PushReport:
    """What a push did, or with `dry_run` would do. The first five count photos."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    pruned: int = 0
    amended: int = 0  # the same facts, but a name came or went, or a missing triple was restored
    triples: int = 0  # sent to be inserted
    requests: int = 0
    pruned_names: list[str] = field(default_factory=list)  # also those of photos that stay


def push(
    path: RdfInput,
    url: str | Endpoint,
    *,
    graph: str | None = None,
    with_ontology: bool = False,
    prune: bool = False,
    yes: bool = False,
    ask: Callable[[str], bool] | None = None,
    dry_run: bool = False,
    batch_size: int = BATCH_SIZE,
) -> PushReport:
    """Load a graph file or an rdflib Graph into a store, in place of what img2kg said before.

    `url` is the update URL, or an Endpoint, which carries its own graph, login and timeout.
    `prune` also removes the photos and names under the graph's base IRI that the graph lacks. If
    that hits more than a tenth of the store's photos, it needs `yes`, or True from `ask`, which is
    given a warning to show. `dry_run` only reads the store. Each photo changes in one request, a
    push is safe to repeat, and memory grows only with the names that are pruned.
    """
    if isinstance(url, Endpoint) and graph not in (None, url.graph):
        raise Img2kgError("give the graph to the Endpoint, not to push()")
    store = url if isinstance(url, Endpoint) else Endpoint(url, graph=graph)
    sender = Sender(store, check_store(store, dry_run=dry_run), batch_size, dry_run)
    with closing(Spool(path)) as spool:
        pruning = plan_pruning(store, spool) if prune else Pruning()
        if pruning.is_large() and not (yes or dry_run or (ask and ask(pruning.warning()))):
            raise Img2kgError(
                f"{pruning.warning()} That is more than a tenth, so nothing was changed. "
                "--dry-run lists them all, and --yes (yes=True in Python) goes ahead"
            )
        reader = records.Reader(
            lambda node: spool.records_of(node) or records_of(store, [node])[node]
        )
        shared = SharedNodes(spool, sender, reader, with_ontology)
        shared.insert()
        photos = _Photos(spool, sender, reader, pruning)
        photos.push()
        shared.remove_stale(prune=prune)
    photos.report.triples, photos.report.requests = sender.inserted, sender.requests
    return photos.report


def check_store(store: Endpoint, *, dry_run: bool = False) -> UnionGuard:
    """Raise unless the store takes this user's updates and queries. Leaves it as it was."""
    probe = Change("a probe", delete=[f'{PROBE} {RECORD} "never inserted"'])
    try:
        if not dry_run:
            store.update(request([probe], store.graph))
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
    return UnionGuard(store, dry_run=dry_run)


def _answers_queries(store: Endpoint) -> bool:
    try:
        return bool(store.query("ASK {}"))
    except Img2kgError:
        return False


class _Target(NamedTuple):
    """What a photo is to become."""

    photo: str
    before: set[str]  # its records
    after: set[str]
    wanted: set[str]  # lines
    stale: set[str]

    def has_other_facts(self) -> bool:
        return bool(records.of_facts(self.photo, self.before ^ self.after))

    def to_look_up(self) -> Iterable[str]:
        """New facts are quicker to send whole than to compare with what the store has."""
        lines = self.wanted | self.stale if self.before else ()
        return filter(may_be_respelled, lines) if self.has_other_facts() else lines


class _Photos:
    """The part of a push that is about photos."""

    def __init__(
        self, spool: Spool, sender: Sender, reader: records.Reader, pruning: Pruning
    ) -> None:
        self.report = PushReport(pruned_names=sorted(chain(*pruning.names.values())))
        self._spool, self._sender, self._reader, self._pruning = spool, sender, reader, pruning
        self._store = sender.store
        self._incomplete = 0

    def push(self) -> None:
        gone: list[str] = self._pruning.photos
        photos = chain(self._spool.photos(), ((photo, set[str]()) for photo in gone))
        total = self._spool.photo_count + len(gone)
        for group in groups(track(photos, "Pushing", "photos", total)):
            self._replace(dict(group))
        if self._incomplete:
            log.warning(
                "%s was edited or cut short. Photos that lack triples which their records list: "
                "%d. Where the store has those triples, it keeps them",
                self._spool.name,
                self._incomplete,
            )

    def _replace(self, photos: dict[str, set[str]]) -> None:
        """Give each photo exactly these triples of ours. With none, it is removed."""
        stored = records_of(self._store, photos)
        targets = [self._target(photo, lines, stored[photo]) for photo, lines in photos.items()]
        held = defaultdict(set)
        for line in lines_about(self._store, chain.from_iterable(map(_Target.to_look_up, targets))):
            held[photo_of(line)].add(line)
        self._sender.send([self._change(target, held[target.photo]) for target in targets])
        if not self._sender.dry_run:
            self._verify({t.photo: t.after for t in targets if t.after != t.before})

    def _target(self, photo: str, lines: set[str], stored: set[str]) -> _Target:
        given = self._spool.records_of(photo)
        # A name that the graph lacks may be another collection's, so only pruning removes it.
        names = records.names_in(photo, stored) - records.names_in(photo, given)
        kept = set(map(records.of_name, names - self._pruning.names.get(photo, set())))
        wanted = lines | self._reader.lines(photo, kept)
        stale = self._lines(photo, stored - given - kept) - wanted
        if stale:
            # Only a photo that was cut or edited lacks triples which its own record lists.
            listed = self._lines(photo, given)
            self._incomplete += not stale.isdisjoint(listed)
            stale -= listed
        return _Target(photo, stored, given | kept, wanted, stale)

    def _lines(self, photo: str, found: set[str]) -> set[str]:
        """A record that was copied from another photo says nothing about this one."""
        starts = f"<{photo}>", f"<{photo}/"
        return {line for line in self._reader.lines(photo, found) if line.startswith(starts)}

    def _change(self, target: _Target, held: set[str]) -> Change:
        if not target.before:
            self.report.added += 1
            return Change(target.photo, insert=sorted(target.wanted))
        delete, insert = difference(held, target.stale, target.wanted)
        if not target.after:
            self.report.pruned += 1
        elif target.has_other_facts():
            self.report.replaced += 1
        elif delete or insert:
            self.report.amended += 1
        else:
            self.report.unchanged += 1
        insert += self._reader.term_records(target.photo, target.before - target.after)
        return Change(target.photo, delete, insert)

    def _verify(self, expected: records.Records) -> None:
        now = records_of(self._store, expected)
        for photo in expected:
            if now[photo] != expected[photo]:
                raise Img2kgError(
                    f"{shown(self._store.url)} accepted the update, but {photo} did not change at "
                    f"{shown(self._store.query_url)}: is the first the store's update URL? If the "
                    "store's queries see only named graphs, pass --graph"
                )
