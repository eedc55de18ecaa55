"""RDF files in the syntax that their extension names, and rdflib Graphs, as streams of quads."""

import io
import os
import re
import sys
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeGuard, cast

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing
from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.nesting import LimitError, check_nesting
from img2kg.knowledge.terms import one_line
from img2kg.tally import log

if TYPE_CHECKING:
    import rdflib


type RdfInput = StrPath | rdflib.Graph

_GRAPH = "the rdflib Graph"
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
    if is_graph(source):
        return _GRAPH
    raise Img2kgError(
        f"expected an RDF file's path or an rdflib Graph, not {type(source).__name__}. "
        "`img2kg.to_graph` makes a Graph of scenes"
    )


def read_quads(source: RdfInput) -> Iterator[ox.Quad]:
    """The statements, one at a time. A JSON-LD file's remote context is never fetched."""
    if is_graph(source):
        yield from _quads_of(source)
    else:
        with reading(name_of_input(source)) as (stream, syntax):
            yield from ox.parse(stream, syntax)


def is_graph(value: object) -> TypeGuard["rdflib.Graph"]:
    """Whether it is an rdflib Graph. Only a caller who has one imports rdflib."""
    module = sys.modules.get("rdflib.graph")
    return isinstance(value, getattr(module, "Graph", ()))


def _quads_of(graph: "rdflib.Graph") -> Iterator[ox.Quad]:
    """Term by term, since rdflib's own Turtle rounds doubles. A Dataset keeps its named graphs."""
    import rdflib
    from rdflib.graph import DATASET_DEFAULT_GRAPH_ID

    blanks: dict[object, ox.BlankNode] = defaultdict(ox.BlankNode)

    def term(node: object) -> Any:
        if isinstance(node, rdflib.Literal):
            datatype = ox.NamedNode(node.datatype) if node.datatype else None
            return ox.Literal(str(node), language=node.language, datatype=datatype)
        return blanks[node] if isinstance(node, rdflib.BNode) else ox.NamedNode(str(node))

    parts = graph.store.contexts() if isinstance(graph, rdflib.ConjunctiveGraph) else [graph]
    for part in parts:
        name = part.identifier
        unnamed = part is graph or name == DATASET_DEFAULT_GRAPH_ID or type(name) is rdflib.BNode
        for triple in part:
            try:
                subject, predicate, value = map(term, triple)
                yield ox.Quad(subject, predicate, value, None if unnamed else term(name))
            except (TypeError, ValueError) as error:
                shown = " ".join(repr(str(node)[:100]) for node in triple)
                raise Img2kgError(f"{_GRAPH} has a triple that is not RDF: {shown}") from error


def input_syntax(path: StrPath) -> ox.RdfFormat:
    """The syntax of a file to read, which must exist."""
    syntax = ox.RdfFormat.RDF_XML if Path(path).suffix.lower() == ".owl" else syntax_of(path)
    if not Path(path).is_file():
        raise Img2kgError(f"{path}: no such file")
    return syntax


@contextmanager
def reading(path: StrPath) -> Iterator[tuple[BinaryIO, ox.RdfFormat]]:
    """The open file and its syntax. A parser's error in the block gets the file and the line."""
    syntax = input_syntax(path)
    try:
        _check(path, syntax)
        with _opened(path) as stream:
            yield stream, syntax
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


def _check(path: StrPath, syntax: ox.RdfFormat) -> None:
    """Refuse a file past our limits, and name what a parser would pass over in silence."""
    if not Path(path).stat().st_size:
        log.warning("%s is empty", path)
    with _opened(path) as stream:
        check_nesting(stream, syntax)
    if syntax != ox.RdfFormat.JSON_LD:
        return
    if lost := _count(path, lenient=True) - _count(path, lenient=False):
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
