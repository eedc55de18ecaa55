"""RDF files in the syntax that their extension names, read and written as streams."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing
from img2kg.knowledge.namespaces import PREFIXES

SYNTAXES = {
    ".ttl": ox.RdfFormat.TURTLE,
    ".nt": ox.RdfFormat.N_TRIPLES,
    ".nq": ox.RdfFormat.N_QUADS,
    ".trig": ox.RdfFormat.TRIG,
    ".jsonld": ox.RdfFormat.JSON_LD,
    ".rdf": ox.RdfFormat.RDF_XML,
}


def syntax_of(path: StrPath) -> ox.RdfFormat:
    try:
        return SYNTAXES[Path(path).suffix.lower()]
    except KeyError:
        raise Img2kgError(f"{path}: an RDF file's name ends in {', '.join(SYNTAXES)}") from None


def write_quads(quads: Iterable[ox.Quad] | Iterable[ox.Triple], path: StrPath) -> None:
    """Write the file whole or not at all."""
    syntax = syntax_of(path)
    with replacing(path) as stream:
        ox.serialize(quads, stream, syntax, prefixes=PREFIXES)
