"""RDF files in the syntax that their extension names, read and written as streams."""

import io
import logging
import os
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeAlias, cast

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing
from img2kg.knowledge import rdflibgraph
from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.nesting import LimitError, check_nesting
from img2kg.knowledge.terms import one_line

if TYPE_CHECKING:
    import rdflib

log = logging.getLogger(__name__)

RdfInput: TypeAlias = "StrPath | rdflib.Graph"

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


def name_of_input(source: RdfInput) -> str:
    """What a message calls the input. A value that is neither a path nor a Graph is an error."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if rdflibgraph.is_graph(source):
        return rdflibgraph.NAME
    raise Img2kgError(
        f"expected an RDF file's path or an rdflib Graph, not {type(source).__name__}. "
        "`img2kg.to_graph` makes a Graph of scenes"
    )


def read_quads(source: RdfInput) -> Iterator[ox.Quad]:
    """The statements, one at a time. A JSON-LD file's remote context is never fetched."""
    if rdflibgraph.is_graph(source):
        yield from rdflibgraph.quads_of(source)
    else:
        with reading(name_of_input(source)) as (stream, syntax):
            yield from ox.parse(stream, syntax)


@contextmanager
def reading(path: StrPath) -> Iterator[tuple[BinaryIO, ox.RdfFormat]]:
    """The open file and its syntax. A parser's error in the block gets the file and the line."""
    syntax = ox.RdfFormat.RDF_XML if Path(path).suffix.lower() == ".owl" else syntax_of(path)
    if not Path(path).is_file():
        raise Img2kgError(f"{path}: no such file")
    try:
        with _opened(path) as stream:
            yield cast(BinaryIO, _Checked(path, stream, syntax)), syntax
    except (LimitError, MemoryError) as error:  # the second: a term of over 16 MiB
        raise Img2kgError(f"{path}: {error}") from error
    except SyntaxError as error:
        cause = re.sub(r"^Parser error [^:]*: ", "", str(error.msg))
        if "LoadDocumentCallback" in cause:
            cause = "its @context is another document, which img2kg never fetches: paste it in"
        line = error.lineno or _line_of_first_error(path, syntax)
        raise Img2kgError(f"{path}, line {line}: {one_line(cause)[:300]}") from error


def _opened(path: StrPath) -> BinaryIO:
    """The file, past any byte order mark, which the parsers would refuse."""
    stream = Path(path).open("rb")  # noqa: SIM115
    start = stream.read(3)
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        stream.close()
        raise Img2kgError(f"{path} is UTF-16, and RDF is UTF-8: save it again as that")
    stream.seek(len(start) if start == BOM_UTF8 else 0)
    return stream


class _Checked(io.RawIOBase):
    """A file that is checked on the first read, which never comes if the file has an index."""

    def __init__(self, path: StrPath, stream: BinaryIO, syntax: ox.RdfFormat) -> None:
        self.path, self.stream, self.syntax = path, stream, syntax
        self.checked = False

    def read(self, size: int = -1) -> bytes:
        if not self.checked:
            self.checked = True
            _check(self.path, self.syntax)
        return self.stream.read(size)


def _check(path: StrPath, syntax: ox.RdfFormat) -> None:
    """Refuse a file past our limits, and name what a parser would pass over in silence."""
    if not Path(path).stat().st_size:
        log.warning("%s is empty", path)
    with _opened(path) as stream:
        check_nesting(stream, syntax)
    if syntax == ox.RdfFormat.JSON_LD and (
        lost := _count(path, lenient=True) - _count(path, lenient=False)
    ):
        log.warning(
            "%s: left out %d of its statements, for a key, IRI or language tag that is not valid",
            path,
            lost,
        )


def _count(json_ld: StrPath, *, lenient: bool) -> int:
    with _opened(json_ld) as stream:
        return sum(1 for _ in ox.parse(stream, ox.RdfFormat.JSON_LD, lenient=lenient))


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
    with _opened(path) as stream:
        lines = _LineByLine(stream)
        with suppress(SyntaxError):
            deque(ox.parse(cast(BinaryIO, lines), syntax), maxlen=0)
        return lines.line
