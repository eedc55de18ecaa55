"""An RDF file's triples grouped by photo, in flat memory, whatever their order in the file."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.knowledge.namespaces import expand
from img2kg.knowledge.rdffile import read_quads

PHOTO = re.compile(r"(.*)photo/([0-9a-f]{32})")  # an IRI's base and id
RECORD = f"<{expand('kg:record')}>"

_OWNER = re.compile(r"<([^>]*photo/[0-9a-f]{32})[/>]")
_RUN = 5000  # the most triples in one row of the table


def line_of(triple: ox.Triple) -> str:
    """A triple as N-Triples and SPARQL write it, less the closing dot. It has no line break."""
    return str(triple)


def is_record(line: str) -> bool:
    return line.startswith(RECORD, line.index(" ") + 1)


class Spool:
    """Reads the whole file into a temporary table, so any error in it comes before any change."""

    def __init__(self, path: StrPath) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE runs (owner, recorded, lines)")
        try:
            self._db.executemany("INSERT INTO runs VALUES (?, ?, ?)", _runs(_lines(path)))
            self._db.execute("CREATE INDEX by_owner ON runs (owner, recorded)")
        except sqlite3.Error as error:
            raise Img2kgError(f"cannot sort {path} in the temporary folder: {error}") from error
        self.photo_count = 0
        self.bases: set[str] = set()
        for (photo,) in self._db.execute("SELECT DISTINCT owner FROM runs WHERE recorded"):
            self.photo_count += 1
            self.bases.add(photo.rpartition("photo/")[0])

    def close(self) -> None:
        self._db.close()

    def has(self, photo: str) -> bool:
        found = self._db.execute("SELECT 1 FROM runs WHERE owner = ? AND recorded", [photo])
        return found.fetchone() is not None

    def photos(self) -> Iterator[tuple[str, list[str]]]:
        """Each photo that has a record, with its triples and those of its parts."""
        rows = self._db.execute("SELECT owner, lines FROM runs WHERE owner > '' ORDER BY owner")
        for photo, runs in groupby(rows, itemgetter(0)):
            if self.has(photo):
                yield photo, list(dict.fromkeys(x for _, text in runs for x in text.split("\n")))

    def others(self) -> Iterator[str]:
        """The remaining triples: extractions, declared terms, and whatever users added."""
        rows = self._db.execute(
            "SELECT lines FROM runs AS a "
            "WHERE NOT EXISTS (SELECT 1 FROM runs WHERE owner = a.owner AND recorded)"
        )
        for (text,) in rows:
            yield from text.split("\n")


def _lines(path: StrPath) -> Iterator[str]:
    default = ox.DefaultGraph()
    for quad in read_quads(path):
        if quad.graph_name != default:
            raise Img2kgError(f"{path} has the named graph {quad.graph_name}; push takes triples")
        line = line_of(quad.triple)
        if "_:" in line and ox.BlankNode in (type(quad.subject), type(quad.object)):
            raise Img2kgError(
                f"{path} has a blank node (with {quad.predicate}), which every push would add "
                "again: give it an IRI"
            )
        yield line


def _runs(lines: Iterable[str]) -> Iterator[tuple[str, bool, str]]:
    for owner, members in groupby(lines, _owner):
        while run := list(islice(members, _RUN)):
            text = "\n".join(run)
            yield owner, f"\n<{owner}> {RECORD} " in f"\n{text}", text


def _owner(line: str) -> str:
    found = _OWNER.match(line)
    return found[1] if found else ""
