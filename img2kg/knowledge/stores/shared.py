"""The part of a push that is about what photos share: extractions, terms and ontologies."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

import pyoxigraph as ox

from img2kg.knowledge import records
from img2kg.knowledge.lines import difference, is_record, subject_of
from img2kg.knowledge.namespaces import OURS, expand
from img2kg.knowledge.ontology import builtin_triples
from img2kg.knowledge.records import Reader, Records, base_of
from img2kg.knowledge.release_0_1.vocabulary import builtin_ontology
from img2kg.knowledge.sparql import groups
from img2kg.knowledge.stores.spool import Spool
from img2kg.knowledge.stores.stored import lines_about, records_of, records_where
from img2kg.knowledge.stores.updates import Change, Sender

_BUILTIN = "https://w3id.org/img2kg/core"  # the node that has the built-in ontology's record
_ONTOLOGY = re.compile("ontology/[0-9a-f]{16}$")
_EXTRACTION = re.compile("extraction/[0-9a-f]{16}$")
_ONTOLOGIES = f'?node kg:record ?record FILTER(REGEX(STR(?node), "{_ONTOLOGY.pattern}"))'
_CONCEPTS = "?node a skos:Concept ; kg:record ?record"
_UNUSED_CONCEPTS = f"{_CONCEPTS} FILTER NOT EXISTS {{ ?photo schema:about ?node }}"
_IS_CONCEPT = f"<{expand('rdf:type')}> <{expand('skos:Concept')}>"
_UNUSED = " UNION ".join(
    f"{{ ?node a {kind} ; kg:record ?record FILTER NOT EXISTS {{ {use} }} }}"
    for kind, use in (
        ("kg:Extraction", "?photo kg:extraction ?node"),
        ("owl:Class", "?thing a ?node"),
        ("owl:ObjectProperty", "?thing ?node ?other"),
    )
)
_DELETED_TOGETHER = 50  # triples: an extraction or a term goes whole, and an ontology in parts


class SharedNodes:
    """New triples go in before the photos that need them, and old ones go out afterwards."""

    def __init__(self, spool: Spool, sender: Sender, reader: Reader, with_ontology: bool) -> None:
        self._spool, self._sender, self._reader = spool, sender, reader
        self._store = sender.store
        self._given = spool.shared_records()
        self._builtin = self._with_builtin() if with_ontology else set()
        self._ours = self._lines(self._given)

    def insert(self) -> None:
        """Add what the store lacks of our triples, and all that users put in the graph."""
        wanted = set()

        def unrecorded() -> Iterator[str]:
            for line in chain(self._builtin, self._spool.others()):
                if line in self._ours:
                    wanted.add(line)
                else:
                    yield line

        self._insert(unrecorded())
        _, lacking = difference(lines_about(self._store, wanted), set(), wanted)
        self._insert(sorted(lacking, key=is_record, reverse=True))

    def remove_stale(self, *, prune: bool) -> None:
        """Delete the earlier forms of the graph's nodes, and the nodes that nothing uses now."""
        stored = records_of(self._store, self._given)
        stale = {node: stored[node] - given for node, given in self._given.items()}
        stale |= self._not_given(records_where(self._store, _UNUSED))
        stale |= self._unused_ontologies(prune)
        concepts = self._stale_concepts()
        stale |= concepts
        kept = self._ours
        if any(stale[node] for node in stale if not _EXTRACTION.search(node)):
            # An ontology or a concept that stays may state the same triples.
            others = self._ontologies | self._concepts | records_of(self._store, [_BUILTIN])
            kept = kept | self._lines({n: others[n] for n in others.keys() - stale.keys()})
            kept |= self._loaded_by_others(concepts, kept | self._lines(stale))
        for node, outdated in stale.items():
            if lines := self._reader.lines(node, outdated) - kept:
                delete, _ = difference(lines_about(self._store, lines), lines, kept)
                parts = groups(sorted(delete, key=is_record), _DELETED_TOGETHER)
                self._sender.send(Change(node, delete=part) for part in parts)
        self._remove_unread()

    def _with_builtin(self) -> set[str]:
        """The built-in ontology and its record. The one that 0.1.0 pushed gets a record too."""
        lines = set(map(str, builtin_triples()))
        own = records.packed(_BUILTIN, "".join(f"{line} .\n" for line in sorted(lines)))
        self._given[_BUILTIN] = {own}
        needed = [own]
        unrecorded = (
            f"<{_BUILTIN}> a owl:Ontology FILTER NOT EXISTS {{ <{_BUILTIN}> kg:record ?r }}"
        )
        if self._store.query(f"ASK {{ {unrecorded} }}"):
            needed.append(records.packed(_BUILTIN, builtin_ontology()))
        return lines | records.record_lines(_BUILTIN, needed)

    def _unused_ontologies(self, prune: bool) -> Records:
        """The user wrote these, so one goes only by `prune`, or when a revision replaces it."""
        given = {n: r for n, r in self._given.items() if _ONTOLOGY.search(n)}
        if not (given or prune):
            return {}
        described = set(map(subject_of, self._lines(given)))
        unused = {}
        for node, stored in self._not_given(self._ontologies).items():
            revised = described.intersection(map(subject_of, self._reader.lines(node, stored)))
            if (prune or revised) and not self._is_used(node):
                unused[node] = stored
        return unused

    def _stale_concepts(self) -> Records:
        """Those that no photo is about, and those that the graph's own ontology now declares.

        A concept may lie under no base, since all collections share it.
        """
        if not (left := self._concepts.keys() - self._given.keys()):
            return {}
        unused = records_where(self._store, _UNUSED_CONCEPTS)
        own = {node for node in left if not node.startswith(OURS)}
        declared = {node for node in own if f"<{node}> {_IS_CONCEPT}" in self._ours}
        return {node: self._concepts[node] for node in left if node in unused or node in declared}

    def _loaded_by_others(self, concepts: Records, ours: set[str]) -> set[str]:
        """The declarations to keep, as someone loaded a vocabulary that has those concepts too.

        It shows in the triples about them that are in no record. Only our record then goes.
        """
        shared = {n: r for n, r in concepts.items() if base_of(n) not in self._spool.bases}
        lines = self._lines(shared)
        described = set(map(subject_of, lines_about(self._store, lines) - ours))
        return {line for line in lines if subject_of(line) in described and not is_record(line)}

    def _is_used(self, ontology: str) -> bool:
        mention = ox.Literal(f'"ontology":"{ontology.rpartition("/")[2]}"')
        start = ox.Literal(f"{base_of(ontology)}photo/")
        test = f"STRSTARTS(STR(?photo), {start}) && CONTAINS(?record, {mention})"
        return bool(self._store.query(f"ASK {{ ?photo kg:record ?record FILTER({test}) }}"))

    def _remove_unread(self) -> None:
        """A push never sends the names of unread files, but a store's own loader does."""
        for base in self._spool.bases:
            start = f"<{base}unread> <{expand('kg:unread')}>"
            names = self._store.select("?name", f"{start} ?name")
            self._sender.send(Change("a name", delete=[f"{start} {name}"]) for (name,) in names)

    @cached_property
    def _ontologies(self) -> Records:
        """Finding these takes the store a pass over all its records."""
        return records_where(self._store, _ONTOLOGIES)

    @cached_property
    def _concepts(self) -> Records:
        return records_where(self._store, _CONCEPTS)

    def _not_given(self, stored: Records) -> Records:
        """The nodes under the graph's base that it lacks."""
        nodes = stored.keys() - self._given.keys()
        return {node: stored[node] for node in nodes if base_of(node) in self._spool.bases}

    def _lines(self, found: Records) -> set[str]:
        return {line for node in found for line in self._reader.lines(node, found[node])}

    def _insert(self, lines: Iterable[str]) -> None:
        self._sender.send(Change("a triple", insert=[line]) for line in lines)
