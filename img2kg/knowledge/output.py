"""Scenes to a file in any of our formats, or to an rdflib Graph."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing
from img2kg.formats.scenefile import write_scenes
from img2kg.knowledge import logic
from img2kg.knowledge.ontology import FILES, SHAPES, Ontology, builtin
from img2kg.knowledge.photos import Photo
from img2kg.knowledge.rdffile import SYNTAXES, write_quads
from img2kg.knowledge.terms import checked_base
from img2kg.knowledge.turtle import Turtle
from img2kg.scene import Scene

if TYPE_CHECKING:
    import rdflib

EXTENSIONS = (*SYNTAXES, ".jsonl", ".fol", ".p")


def write(
    scenes: Iterable[Scene],
    path: StrPath,
    *,
    base: str | None = None,
    ontology: Ontology | None = None,
    observe: Callable[[Photo], None] | None = None,
) -> None:
    """`img2kg.write`, less the search index. For RDF, `observe` is shown each photo in turn."""
    extension = Path(path).suffix.lower()
    if extension not in EXTENSIONS:
        raise Img2kgError(f"cannot write {path}: its name must end in {', '.join(EXTENSIONS)}")
    turtle = Turtle(ontology or builtin(), checked_base(base), observe)
    text: Iterable[str]
    if extension == ".jsonl":
        return write_scenes(scenes, path)
    if extension == ".fol":
        text = logic.formula_lines(scenes, turtle.ontology)
    elif extension == ".p":
        text = logic.tptp_lines(scenes, turtle.ontology, turtle.base)
    elif extension in (".ttl", ".trig"):  # Turtle is TriG whose triples are in the default graph
        text = chain([turtle.header], turtle.blocks(scenes))
    else:
        return write_quads(turtle.quads(scenes), path)
    with replacing(path) as stream:
        stream.writelines(piece.encode() for piece in text)
    return None


def to_graph(
    scenes: Iterable[Scene], *, base: str | None = None, ontology: Ontology | None = None
) -> "rdflib.Graph":
    """The scenes as an rdflib Graph with our prefixes bound. It is all in memory: see `write`."""
    import rdflib

    def node(term: object) -> rdflib.URIRef | rdflib.Literal:
        if isinstance(term, ox.Literal):
            plain = term.language or term.datatype.value == str(rdflib.XSD.string)
            return rdflib.Literal(term.value, term.language, None if plain else term.datatype.value)
        assert isinstance(term, ox.NamedNode)  # we write no blank nodes
        return rdflib.URIRef(term.value)

    turtle = Turtle(ontology or builtin(), checked_base(base))
    graph = rdflib.Graph(bind_namespaces="none")
    for prefix, namespace in turtle.prefixes.items():
        graph.bind(prefix, namespace)
    for quad in turtle.quads(scenes):
        graph.add((node(quad.subject), node(quad.predicate), node(quad.object)))
    return graph


def ontology_text(*, shapes: bool = False) -> str:
    """The built-in ontology, or its SHACL shapes, as one Turtle document."""
    return "\n".join(file.read_text("utf-8") for file in ([SHAPES] if shapes else FILES))


def write_ontology(path: StrPath, *, shapes: bool = False) -> None:
    """Write the built-in ontology, or its SHACL shapes, in the RDF syntax of the extension."""
    write_quads(ox.parse(ontology_text(shapes=shapes), ox.RdfFormat.TURTLE), path)
