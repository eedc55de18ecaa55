"""The Turtle that a record of 0.1.0 stands for. Its objects are merged, and its claims agree."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

import pyoxigraph as ox

from img2kg.knowledge.release_0_1.vocabulary import KG, OWL, RDF, RDFS, Vocabulary

HEADER = f"""PREFIX kg: <{KG}> PREFIX owl: <{OWL}> PREFIX rdf: <{RDF}> PREFIX rdfs: <{RDFS}>
PREFIX dcterms: <http://purl.org/dc/terms/> PREFIX exif: <http://www.w3.org/2003/12/exif/ns#>
PREFIX foaf: <http://xmlns.com/foaf/0.1/> PREFIX geo: <http://www.opengis.net/ont/geosparql#>
PREFIX oa: <http://www.w3.org/ns/oa#> PREFIX prov: <http://www.w3.org/ns/prov#>
PREFIX schema: <https://schema.org/> PREFIX wgs84: <http://www.w3.org/2003/01/geo/wgs84_pos#>
PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
"""
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")

Fields = dict[str, Any]  # a record's JSON


def photo(node: str, base: str, fields: Fields, vocabulary: Vocabulary) -> Iterator[str]:
    """All statements about a photo and its parts, but for its name."""
    yield f"<{node}> a schema:ImageObject ."
    yield from _metadata(node, fields)
    made = ""
    if extraction := fields.get("extraction"):
        made = f"; prov:wasGeneratedBy <{base}extraction/{extraction}>"
        yield f"<{node}> kg:extraction <{base}extraction/{extraction}> ."

    slugs = []
    for label, x1, y1, x2, y2, score in fields["objects"]:
        kind = vocabulary.kind(label)
        x, y, width, height = map(_pixels, (x1, y1, x2 - x1, y2 - y1))
        left, top, right, bottom = (max(0, round(corner)) for corner in (x1, y1, x2, y2))
        slugs.append(f"{kind.name[0].lower()}{kind.name[1:]}-{x}-{y}-{width}-{height}")
        thing = f"{node}/{slugs[-1]}"
        yield from (f"<{thing}> a <{iri}> ." for iri in vocabulary.types(kind.iri))
        yield f"""<{node}> foaf:depicts <{thing}> .
            <{thing}> rdfs:label {_text(label if label.strip() else "object")} ;
                kg:x {x} ; kg:y {y} ; kg:width {width} ; kg:height {height} ;
                kg:region <{thing}.region> {_confidence(score)} {made} .
            <{thing}.region> a oa:SpecificResource ;
                oa:hasSource <{node}> ; oa:hasSelector <{thing}.selector> .
            <{thing}.selector> a oa:FragmentSelector ;
                rdf:value "xywh={left},{top},{right - left},{bottom - top}" ;
                dcterms:conformsTo <http://www.w3.org/TR/media-frags/> ."""

    for first, predicate, second, score in fields["relations"]:
        relation = vocabulary.relation(predicate)
        subject, target = f"<{node}/{slugs[first]}>", f"<{node}/{slugs[second]}>"
        yield f"""<{node}/{slugs[first]}.{relation.name}.{slugs[second]}> a rdf:Statement ;
            rdf:subject {subject} ; rdf:predicate <{relation.iri}> ; rdf:object {target}
            {_confidence(score)} {made} ."""
        for s, p, o in vocabulary.entailed(subject, relation.iri, target):
            yield f"{s} <{p}> {o} ."
            yield from (f"{s} a <{iri}> ." for iri in vocabulary.roles(p, "domain"))
            yield from (f"{o} a <{iri}> ." for iri in vocabulary.roles(p, "range"))


def new_terms(fields: Fields, vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    """The classes and relations that were declared for a photo: each one's IRI and statement."""
    kinds = [vocabulary.kind(thing[0]) for thing in fields["objects"]]
    relations = [vocabulary.relation(claim[1]) for claim in fields["relations"]]
    for iri, _, label in kinds:
        if label:
            yield iri, f"<{iri}> a owl:Class ; rdfs:subClassOf kg:Object ; {_label(label)} ."
    for iri, _, label in relations:
        if label:
            yield iri, f"<{iri}> a owl:ObjectProperty ; {_label(label)} ."


def extraction(node: str, fields: Fields) -> Iterator[str]:
    yield f"<{node}> a kg:Extraction, prov:Activity ; kg:version {_text(fields['version'])} ."
    for name, value in fields["settings"]:
        yield f"<{node}> kg:setting {_text(f'{name}={value}')} ."
    for number, (role, name, sha256) in enumerate(fields["models"], 1):
        yield f"""<{node}> prov:used <{node}/model{number}> .
            <{node}/model{number}> a kg:Model, prov:Entity ; kg:role {_text(role)} ;
                schema:name {_text(name)} ; schema:sha256 {_text(sha256)} ."""


def printable(text: str) -> str:
    def spelled(match: re.Match[str]) -> str:
        code = ord(match[0])
        is_byte = code < 0x80 or 0xDC80 <= code <= 0xDCFF
        return f"\\x{code & 0xFF:02x}" if is_byte else f"\\u{code:04x}"

    return _UNPRINTABLE.sub(spelled, text)


def _metadata(node: str, fields: Fields) -> Iterator[str]:
    for key, predicate, spelled in (
        ("sha256", "schema:sha256", _text),
        ("width", "schema:width", int),
        ("height", "schema:height", int),
        ("taken", "schema:dateCreated", _moment),
        ("make", "exif:make", _text),
        ("model", "exif:model", _text),
        ("orientation", "exif:orientation", int),
    ):
        if fields.get(key):
            yield f"<{node}> {predicate} {spelled(fields[key])} ."
    if "latitude" in fields and "longitude" in fields:
        lat, long = _decimal(fields["latitude"]), _decimal(fields["longitude"])
        yield f"""<{node}> schema:locationCreated <{node}/place> ; geo:hasGeometry <{node}/place> .
            <{node}/place> a wgs84:Point, geo:Geometry ; wgs84:lat {lat} ; wgs84:long {long} ;
                geo:asWKT "POINT({long} {lat})"^^geo:wktLiteral ."""


def _moment(taken: str) -> str:
    if len(taken) > len("2019-07-01"):
        return f'"{datetime.fromisoformat(taken).isoformat()}"^^xsd:dateTime'
    return f'"{date.fromisoformat(taken)}"^^xsd:date'


def _pixels(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.3f}".rstrip("0").rstrip(".")


def _decimal(number: float) -> str:
    return re.sub(r"(?<=\d)0+$", "", f"{number:.7f}")


def _confidence(score: float | None) -> str:
    return "" if score is None else f"; kg:confidence {_decimal(score)}"


def _label(label: str) -> str:
    return f"rdfs:label {_text(label)}"


def _text(text: str) -> str:
    return str(ox.Literal(printable(text)))
