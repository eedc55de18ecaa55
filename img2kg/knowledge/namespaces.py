"""The vocabularies that graphs use, and the prefixes that queries may use undeclared."""

import re

PREFIXES = {
    "kg": "https://w3id.org/img2kg/core#",
    "obj": "https://w3id.org/img2kg/object#",
    "rel": "https://w3id.org/img2kg/relation#",
    "con": "https://w3id.org/img2kg/concept#",
    "exif": "http://www.w3.org/2003/12/exif/ns#",
    "dcterms": "http://purl.org/dc/terms/",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "geo": "http://www.opengis.net/ont/geosparql#",
    "oa": "http://www.w3.org/ns/oa#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "schema": "https://schema.org/",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "wgs84": "http://www.w3.org/2003/01/geo/wgs84_pos#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
OURS = PREFIXES["kg"], PREFIXES["obj"], PREFIXES["rel"], PREFIXES["con"]


def expand(name: str) -> str:
    """The IRI of a prefixed name, such as "rdfs:label"."""
    prefix, _, local = name.partition(":")
    return PREFIXES[prefix] + local


def ending_of(iri: str) -> str:
    """An IRI's last part, such as "DiningTable"."""
    return re.split(r"[#/:]", iri.rstrip("#/"))[-1]


def shorten(iri: str) -> str:
    """The IRI as Turtle and SPARQL write it: a prefixed name where it has one, else <iri>."""
    for prefix, namespace in PREFIXES.items():
        local = iri.removeprefix(namespace)
        if local != iri and local.isascii() and local.isalnum():
            return f"{prefix}:{local}"
    return f"<{iri}>"
