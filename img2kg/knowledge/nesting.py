"""Limits on an RDF file's nesting, checked before Oxigraph parses it.

Its parsers recurse on triple terms and JSON-LD contexts until the stack overflows, take quadratic
time on deep JSON and XML, and expand XML entities without bound.
"""

import json
import mmap
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO
from xml.parsers import expat

import pyoxigraph as ox

MAX_DEPTH = 100
MAX_PREFIXES = 300  # a JSON-LD context's terms that its other terms are defined by
MAX_ENTITIES = 300
MAX_ENTITY_BYTES = 1000  # once expanded

_TURTLE_TOKEN = re.compile(
    rb"""(?P<open> <<\( ) | (?P<close> \)>> ) | << | <[^<>\s]*+> | \#[^\n\r]*+ | \\.
       | \"\"\"(?:[^"\\]++|\\.|"(?!""))*+(?:\"\"\")? | "(?:[^"\\\n]++|\\.)*+"?
       | '''(?:[^'\\]++|\\.|'(?!''))*+(?:''')? | '(?:[^'\\\n]++|\\.)*+'?""",
    re.VERBOSE | re.DOTALL,
)


class LimitError(SyntaxError):
    """The file may be valid, but it is past a limit."""


def check_nesting(stream: BinaryIO, syntax: ox.RdfFormat) -> None:
    """Read the file to its end. Raises SyntaxError, as a parser would."""
    if syntax == ox.RdfFormat.JSON_LD:
        _check_json(stream)
    elif syntax == ox.RdfFormat.RDF_XML:
        _check_xml(stream)
    elif sum(chunk.count(b"<<") for chunk in iter(partial(stream.read, 2**20), b"")) > MAX_DEPTH:
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
            depth = _depth_of_triple_terms(text)
        _check_depth(depth, "triple terms")


def check_triple_terms(text: bytes) -> None:
    """For Turtle or N-Triples that is in memory."""
    if text.count(b"<<") > MAX_DEPTH:
        _check_depth(_depth_of_triple_terms(text), "triple terms")


def _at(line: int, cause: str) -> SyntaxError:
    return SyntaxError(cause, (None, line, 1, None))


def _check_depth(depth: int, parts: str) -> None:
    if depth > MAX_DEPTH:
        raise LimitError(f"its {parts} nest more than {MAX_DEPTH} deep")


def _depth_of_triple_terms(text: bytes | mmap.mmap) -> int:
    depth = deepest = 0
    for token in _TURTLE_TOKEN.finditer(text):
        if token.lastgroup:
            depth = depth + 1 if token.lastgroup == "open" else max(0, depth - 1)
            deepest = max(deepest, depth)
    return deepest


def _check_json(stream: BinaryIO) -> None:
    try:  # an object becomes a tuple of pairs, which keeps any repeated key
        document = json.load(stream, object_pairs_hook=tuple, parse_int=float)
    except RecursionError:
        raise LimitError(f"its brackets nest more than {MAX_DEPTH} deep") from None
    except json.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 20) : error.pos + 20]
        raise _at(error.lineno, f"not valid JSON near {near!r}: {error.msg}") from error
    except UnicodeDecodeError as error:
        raise _at(error.object.count(b"\n", 0, error.start) + 1, "not UTF-8 text") from error
    stack = [(document, 1, 0, False)]
    while stack:
        node, depth, prefixes, in_context = stack.pop()
        _check_depth(depth, "brackets")
        if in_context and isinstance(node, tuple):
            prefixes += len({key for key, _ in node}.intersection(_terms_used(node)))
            if prefixes > MAX_PREFIXES:
                raise LimitError(f"its @context defines terms by over {MAX_PREFIXES} other terms")
        stack += [
            (value, depth + 1, prefixes, in_context or key == "@context")
            for key, value in _members(node)
            if isinstance(value, tuple | list)
        ]


def _members(node: Any) -> Any:
    """An object's keys and values, or an array's places and values."""
    return node if isinstance(node, tuple) else enumerate(node) if isinstance(node, list) else ()


def _terms_used(context: tuple[tuple[str, Any], ...]) -> Iterator[str]:
    for term, definition in context:
        for text in (term, definition, *(value for _, value in _members(definition))):
            if isinstance(text, str):
                yield from {text, text.partition(":")[0]} - {term}


def _check_xml(stream: BinaryIO) -> None:
    depth = prolog = entities = 0

    def declare(*_: object) -> None:
        nonlocal entities
        entities += 1
        if entities > MAX_ENTITIES:  # Expat recurses on a chain of them
            raise LimitError(f"it declares more than {MAX_ENTITIES} XML entities")

    def enter(*_: object) -> None:
        nonlocal depth, prolog
        prolog = prolog or parser.CurrentByteIndex
        depth += 1
        _check_depth(depth, "elements")

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    start = stream.tell()
    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.EntityDeclHandler, parser.XmlDeclHandler = declare, _check_encoding
    try:
        while chunk := stream.read(2**20):
            parser.Parse(chunk)
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise _at(error.lineno, f"bad XML: {expat.ErrorString(error.code)}") from error
    stream.seek(start)
    _check_entities(stream.read(prolog))


def _check_encoding(_version: str, encoding: str | None, _standalone: int) -> None:
    if encoding and encoding.upper() not in ("UTF-8", "UTF8"):
        raise _at(1, f"its encoding is {encoding}, and img2kg reads UTF-8: save it again as that")


def _check_entities(prolog: bytes) -> None:
    """Expat limits the entities that are used. Oxigraph expands all, even one in a comment."""
    sizes: dict[bytes, int] = {}
    for name, value in re.findall(rb"<!ENTITY[\s%]*+([^\s<]++)([^<]*+)", prolog):
        used = re.findall(rb"&([^&;]*+);", value)
        sizes[name] = len(value) + sum(sizes.get(other, 0) for other in used)
        if sizes[name] > MAX_ENTITY_BYTES:
            raise LimitError(f"it has an XML entity of more than {MAX_ENTITY_BYTES:,} bytes")
