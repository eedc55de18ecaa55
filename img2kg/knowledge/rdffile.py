"""RDF files in the syntax that their extension names, read and written as streams."""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing
from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.terms import one_line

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


def read_quads(path: StrPath) -> Iterator[ox.Quad]:
    """The file's statements, one at a time. A JSON-LD file's remote context is never fetched."""
    with reading(path) as syntax:
        yield from ox.parse(path=path, format=syntax)


@contextmanager
def reading(path: StrPath) -> Iterator[ox.RdfFormat]:
    """The file's syntax. In the block, a parser's error becomes one with the file and the line."""
    syntax = syntax_of(path)
    if not Path(path).is_file():
        raise Img2kgError(f"{path}: no such file")
    try:
        yield syntax
    except SyntaxError as error:
        cause = re.sub(r"^Parser error [^:]*: ", "", str(error.msg))
        if "LoadDocumentCallback" in cause:
            cause = "its @context is another document, which img2kg never fetches: paste it in"
        line = error.lineno or _line_of_first_error(path, syntax)
        raise Img2kgError(f"{path}, line {line}: {one_line(cause)[:300]}") from error


class _LineByLine(io.RawIOBase):
    """A file that gives a parser at most one line at a time, and so knows where the parser is."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.line = 1
        self.ended = False

    def read(self, size: int = -1) -> bytes:
        data = self.stream.readline(size)
        self.line += bool(data) and self.ended
        self.ended = data.endswith(b"\n")
        return data


def _line_of_first_error(path: StrPath, syntax: ox.RdfFormat) -> int:
    """The RDF/XML and JSON-LD parsers report most errors without a position."""
    with Path(path).open("rb") as stream:
        lines = _LineByLine(stream)
        with suppress(SyntaxError):
            deque(ox.parse(cast(BinaryIO, lines), syntax), maxlen=0)
        return lines.line
