"""Triples as lines of text, which is how a push holds, compares and sends them.

A line is a triple as N-Triples and SPARQL write it, less the closing dot. It has no line break.
"""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

import pyoxigraph as ox

from img2kg.knowledge.namespaces import expand

RECORD = f"<{expand('kg:record')}>"

_RECORD_START = f'> {RECORD} "'
_WKT = f"<{expand('geo:asWKT')}>"
_XSD_VALUE = re.compile(r'(\S+ \S+) "([^"]*)"\^\^<http://www.w3.org/2001/XMLSchema#(\w+)>')
_SHORTEST_NUMBER = re.compile(r'"-?\d+(\.\d*[1-9])?"\^\^<[^>]*#(integer|decimal)>$')
_NUMBERS = {"integer", "int", "long", "decimal", "double", "float"}


def lines_of(turtle: str) -> Iterator[str]:
    return map(str, ox.parse(turtle, ox.RdfFormat.TURTLE))


def subject_of(line: str) -> str:
    """The subject's IRI."""
    return line[1 : line.index(">")]


def is_record(line: str) -> bool:
    return _RECORD_START in line


def may_be_respelled(line: str) -> bool:
    """Whether the line has a value such as a time or 1.0, which stores spell in several ways."""
    return "^^" in line and not _SHORTEST_NUMBER.search(line)


def canonical(line: str) -> Hashable:
    """What stays the same when a store spells a number or a time in its own way."""
    if not (found := "^^" in line and _XSD_VALUE.fullmatch(line)):
        return line
    start, text, datatype = found.groups()
    with suppress(ValueError):
        if datatype in _NUMBERS:
            return start, float(text)
        if datatype == "boolean":
            return start, text in ("true", "1")
        if datatype in ("date", "dateTime"):
            moment = datetime.fromisoformat(text.removesuffix("Z"))
            return start, moment.replace(tzinfo=moment.tzinfo or UTC)
    return line


def difference(held: set[str], stale: set[str], wanted: set[str]) -> tuple[list[str], list[str]]:
    """What to delete and to insert, so that the `held` lines lose `stale` and include `wanted`."""
    others = {line: canonical(line) for line in held - wanted}
    insert = wanted - held
    if held_forms := set(others.values()):
        insert = {line for line in insert if canonical(line) not in held_forms}
    if not stale:
        # Virtuoso rounds a geometry beyond recognition, so any will do while nothing changes.
        places = {subject_of(line) for line in others if _WKT in line}
        return [], sorted(x for x in insert if not (_WKT in x and subject_of(x) in places))
    unwanted = {line: canonical(line) for line in stale}
    obsolete = set(unwanted.values()).difference(map(canonical, wanted))
    delete = [line for line, value in (unwanted | others).items() if value in obsolete]
    return sorted(delete), sorted(insert)
