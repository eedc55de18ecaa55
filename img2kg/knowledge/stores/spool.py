"""A graph's triples grouped by photo, in flat memory, whatever their order in its file."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge import records
from img2kg.knowledge.lines import RECORD, subject_of
from img2kg.knowledge.namespaces import expand
from img2kg.knowledge.rdffile import RdfInput, name_of_input, read_quads
from img2kg.knowledge.sparql import groups

PHOTO = re.compile(r".*photo/[0-9a-f]{32}")

_UNREAD = f"<{expand('kg:unread')}>"
_IS_PHOTO = f"<{expand('rdf:type')}> <{expand('schema:ImageObject')}>"
_OWNER = re.compile(r"<([^>]*photo/[0-9a-f]{32})[/>]")
_RUN = 5000  # the most triples in one row of the table
_TABLES = """
    CREATE TABLE runs (owner, lines);
    CREATE INDEX by_owner ON runs (owner);
    CREATE TABLE records (node, record, UNIQUE (node, record) ON CONFLICT IGNORE);
    CREATE TABLE photos (photo PRIMARY KEY, whole) WITHOUT ROWID;
    CREATE TABLE unread (last, name, PRIMARY KEY (last, name) ON CONFLICT IGNORE) WITHOUT ROWID;
"""


class Spool:
    """Reads the whole graph into temporary tables, so any error in it comes before any change."""

    def __init__(self, source: RdfInput) -> None:
        self.name = name_of_input(source)
        self._db = sqlite3.connect("")
        try:
            self._db.executescript(_TABLES)
            for owner, members in groupby(self._lines(source), photo_of):
                for run in groups(members, _RUN):
                    self._add(owner, "\n".join(run))
        except sqlite3.Error as error:
            raise Img2kgError(
                f"cannot sort {self.name} in the temporary folder: {error}"
            ) from error
        self.photo_count = 0
        self.bases: set[str] = set()
        for photo, whole in self._db.execute("SELECT photo, whole FROM photos"):
            if not whole:
                raise Img2kgError(
                    f"{self.name} has only a part of {photo}, without its kg:record: "
                    "is the file cut short?"
                )
            self.photo_count += 1
            self.bases.add(records.base_of(photo))

    def close(self) -> None:
        self._db.close()

    def records_of(self, node: str) -> set[str]:
        rows = self._db.execute("SELECT record FROM records WHERE node = ?", [node])
        return {record for (record,) in rows}

    def shared_records(self) -> records.Records:
        """The records of what photos share: extractions, terms and ontologies."""
        found = defaultdict(set)
        query = "SELECT node, record FROM records WHERE node NOT IN (SELECT photo FROM photos)"
        for node, record in self._db.execute(query):
            found[node].add(record)
        return dict(found)

    def is_unread(self, name: str) -> bool:
        """Whether extraction failed to read the file with this name, or a folder above it.

        Names gain or lose leading folders when the inputs change, so only their ends must agree.
        """
        parts = name.split("/")
        for count, last in enumerate(["", *parts]):
            for (unread,) in self._db.execute("SELECT name FROM unread WHERE last = ?", [last]):
                backwards = zip(reversed(parts[:count]), reversed(unread.split("/")), strict=False)
                if all(ours == theirs for ours, theirs in backwards):
                    return True
        return False

    def photos(self) -> Iterator[tuple[str, set[str]]]:
        """Each photo, with its triples and those of its parts."""
        rows = self._db.execute(
            "SELECT photo, lines FROM photos CROSS JOIN runs ON owner = photo ORDER BY photo"
        )
        for photo, runs in groupby(rows, itemgetter(0)):
            yield photo, {line for _, text in runs for line in text.split("\n")}

    def others(self) -> Iterator[str]:
        """The remaining triples: extractions, declared terms, and whatever users added."""
        query = "SELECT lines FROM runs WHERE owner NOT IN (SELECT photo FROM photos)"
        for (text,) in self._db.execute(query):
            yield from text.split("\n")

    def _lines(self, source: RdfInput) -> Iterator[str]:
        """The triples for a store. Records and unread names go into their tables on the way."""
        default = ox.DefaultGraph()
        for quad in read_quads(source):
            if quad.graph_name != default:
                raise Img2kgError(
                    f"{self.name} has the named graph {quad.graph_name}; push takes triples"
                )
            line = str(quad)
            if "_:" in line and ox.BlankNode in (type(quad.subject), type(quad.object)):
                raise Img2kgError(
                    f"{self.name} has a blank node (with {quad.predicate}), which every push would "
                    "add again: give it an IRI"
                )
            if (RECORD in line or _UNREAD in line) and isinstance(quad.object, ox.Literal):
                predicate, text = str(quad.predicate), quad.object.value
                if predicate == _UNREAD:
                    name = text.rstrip("/")
                    self._db.execute(
                        "INSERT INTO unread VALUES (?, ?)", [name.split("/")[-1], name]
                    )
                    continue
                if predicate == RECORD:
                    self._add_record(subject_of(line), text)
            yield line

    def _add(self, owner: str, text: str) -> None:
        self._db.execute("INSERT INTO runs VALUES (?, ?)", [owner, text])
        if owner and f"\n<{owner}> {_IS_PHOTO}" in f"\n{text}":
            self._add_photo(owner, whole=False)

    def _add_record(self, node: str, record: str) -> None:
        self._db.execute("INSERT INTO records VALUES (?, ?)", [node, record])
        if PHOTO.fullmatch(node):
            self._add_photo(node, whole=bool(records.of_facts(node, [record])))

    def _add_photo(self, photo: str, whole: bool) -> None:
        conflict = "REPLACE" if whole else "IGNORE"
        self._db.execute(f"INSERT OR {conflict} INTO photos VALUES (?, ?)", [photo, whole])


def photo_of(line: str) -> str:
    """The photo that a triple is about, or about a part of. Empty if there is none."""
    found = _OWNER.match(line)
    return found[1] if found else ""
