"""A node's kg:record: which triples img2kg wrote for it, whatever others said about it since.

A record is JSON, and needs neither the writer nor the ontology that made it:

    {"packed": ...}   the Turtle that was written, compressed. A photo's may add "ontology", the id
                      of the user's ontology under which it was written
    {"name": ...}     one schema:name of a photo. Names come and go apart from the photo's facts
    {"triples": ...}  a user's ontology in N-Triples. Its hash is the ontology's id

Any other is a record of 0.1.0. Stores keep records for years: add forms, and never change one.
"""

import base64
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.lines import RECORD, lines_of
from img2kg.knowledge.release_0_1 import writer as old
from img2kg.knowledge.release_0_1.vocabulary import Vocabulary

_BASE = re.compile(r"(.*)(?:photo|extraction|class|relation|concept|ontology)/[^/]*")
_BASE_MARK = "<\0"  # stands for the base in a packed IRI, so that a graph can move to another base
_MOST_UNPACKED = 500_000_000  # bytes

# zlib's preset dictionary, which makes a record a third smaller. No record opens without it.
_USUAL_TEXT = b"""\
@prefix kg:         <https://w3id.org/img2kg/core#> .
@prefix obj:        <https://w3id.org/img2kg/object#> .
@prefix rel:        <https://w3id.org/img2kg/relation#> .
@prefix exif:       <http://www.w3.org/2003/12/exif/ns#> .
@prefix dcterms:    <http://purl.org/dc/terms/> .
@prefix foaf:       <http://xmlns.com/foaf/0.1/> .
@prefix geo:        <http://www.opengis.net/ont/geosparql#> .
@prefix oa:         <http://www.w3.org/ns/oa#> .
@prefix owl:        <http://www.w3.org/2002/07/owl#> .
@prefix prov:       <http://www.w3.org/ns/prov#> .
@prefix rdf:        <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix rdfs:       <http://www.w3.org/2000/01/rdf-schema#> .
@prefix schema:     <https://schema.org/> .
@prefix skos:       <http://www.w3.org/2004/02/skos/core#> .
@prefix wgs84:      <http://www.w3.org/2003/01/geo/wgs84_pos#> .
@prefix xsd:        <http://www.w3.org/2001/XMLSchema#> .
@prefix photo:      <\0photo/> .
@prefix extraction: <\0extraction/> .
 a schema:ImageObject ;
    schema:sha256 " ;
    schema:width  ;
    schema:height  ;
    schema:dateCreated "20"^^xsd:dateTime ;
    exif:make " ;
    exif:model " ;
    exif:orientation 1 ;
    kg:extraction extraction: ;
    foaf:depicts :person- a obj:Person, kg:Object ;
    rdfs:label "person" ;
    kg:confidence 0.99 ;
    kg:x  ; kg:y  ; kg:width  ; kg:height  ;
    kg:region :.region ;
    prov:wasGeneratedBy extraction: ;
    rel:near :person- a rdf:Statement ;
    rdf:subject : ; rdf:predicate rel: ; rdf:object :.region a oa:SpecificResource ;
    oa:hasSource photo: ;
    oa:hasSelector :.selector a oa:FragmentSelector ;
    rdf:value "xywh=" ;
    dcterms:conformsTo <http://www.w3.org/TR/media-frags/> .
"""

Records = dict[str, set[str]]  # by the IRI of their node


def packed(node: str, turtle: str, ontology_id: str | None = None) -> str:
    """The record of a whole Turtle document."""
    relative = turtle.replace(f"<{base_of(node)}", _BASE_MARK)
    packer = zlib.compressobj(zdict=_USUAL_TEXT)
    data = packer.compress(relative.encode()) + packer.flush()
    ontology = {"ontology": ontology_id} if ontology_id else {}
    return as_json(ontology | {"packed": base64.b64encode(data).decode()})


def of_name(name: str) -> str:
    return as_json({"name": name})


def of_ontology(triples: Iterable[ox.Triple]) -> str:
    return as_json({"triples": "".join(f"{triple} .\n" for triple in triples)})


def as_json(fields: dict[str, Any]) -> str:
    """JSON that every RDF syntax can carry."""
    readable = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
    if old.printable(readable) == readable:
        return readable
    return json.dumps(fields, separators=(",", ":"))


def base_of(node: str) -> str:
    """The base under which we minted an IRI."""
    found = _BASE.fullmatch(node)
    return found[1] if found else ""


def record_lines(node: str, records: Iterable[str]) -> set[str]:
    """The triples that attach records to their node."""
    return {f"<{node}> {RECORD} {ox.Literal(record)}" for record in records}


def names_in(photo: str, records: Iterable[str]) -> set[str]:
    """The names that we gave a photo."""
    with _naming_errors(photo):
        names = (json.loads(record).get("name") for record in records)
        return {old.printable(name) for name in names if name}


def of_facts(photo: str, records: Iterable[str]) -> set[str]:
    """Those of a photo's records that hold more than a name."""
    with _naming_errors(photo):
        return {record for record in records if json.loads(record).keys() - {"name"}}


class Reader:
    """Reads records of any release. `records_of` finds the ontology that one of 0.1.0 needs."""

    def __init__(self, records_of: Callable[[str], set[str]]) -> None:
        self._records_of = records_of
        self._vocabulary = cache(self._old_vocabulary)

    def lines(self, node: str, records: set[str]) -> set[str]:
        """The triples that the records stand for, and the records' own."""
        lines = record_lines(node, records)
        with _naming_errors(node):
            for record in records:
                lines.update(lines_of(self._turtle(node, json.loads(record))))
        for name in names_in(node, records):
            lines.add(f"<{node}> <https://schema.org/name> {ox.Literal(name)}")
        return lines

    def term_records(self, photo: str, records: set[str]) -> Iterator[str]:
        """0.1.0 kept no record of the terms that it declared for a photo. These triples add one."""
        with _naming_errors(photo):
            for fields in map(json.loads, records):
                if "objects" in fields:
                    vocabulary = self._vocabulary(base_of(photo), fields.get("ontology"))
                    for term, statement in old.new_terms(fields, vocabulary):
                        yield from record_lines(term, [packed(term, old.HEADER + statement)])

    def _turtle(self, node: str, fields: dict[str, Any]) -> str:
        base = base_of(node)
        if "packed" in fields:
            return _unpacked(fields["packed"]).replace(_BASE_MARK, f"<{base}")
        if "triples" in fields:
            return str(fields["triples"])
        if "objects" in fields:
            vocabulary = self._vocabulary(base, fields.get("ontology"))
            return "\n".join([old.HEADER, *old.photo(node, base, fields, vocabulary)])
        if "models" in fields:
            return "\n".join([old.HEADER, *old.extraction(node, fields)])
        if fields.keys() - {"name"}:
            raise ValueError("its form is unknown")
        return ""

    def _old_vocabulary(self, base: str, ontology_id: str | None) -> Vocabulary:
        if ontology_id is None:
            return Vocabulary("", base)
        node = ox.NamedNode(f"{base}ontology/{ontology_id}").value
        for record in self._records_of(node):
            return Vocabulary(json.loads(record)["triples"], base)
        raise ValueError(f"its ontology, {node}, is missing")


def _unpacked(text: str) -> str:
    unpacker = zlib.decompressobj(zdict=_USUAL_TEXT)
    data = unpacker.decompress(base64.b64decode(text), _MOST_UNPACKED)
    if not unpacker.eof:
        raise ValueError("it is cut short, or far too large")
    return data.decode()


@contextmanager
def _naming_errors(node: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, SyntaxError, zlib.error) as error:
        raise Img2kgError(
            f"cannot read the kg:record of {node} ({error}). If a later img2kg wrote it, upgrade. "
            "If it is damaged, delete that triple"
        ) from error
