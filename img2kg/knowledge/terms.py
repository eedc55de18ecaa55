"""Terms for a scene's labels and predicates: the ontology's, or new ones under the user's base."""

import re
from functools import lru_cache

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.namespaces import OURS, ending_of
from img2kg.knowledge.ontology import ROOT, Ontology, Term, identifier, name_from
from img2kg.words import tidy, words_of

DEFAULT_BASE = "https://w3id.org/img2kg/id/"

_MINTED = ("class", "relation", "concept")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def checked_base(base: str | None) -> str:
    """The start of every IRI that we mint, ending in a separator."""
    if base is None:
        return DEFAULT_BASE
    checked_iri(base, "base")
    whole = base if base.endswith(("/", "#", ":")) else f"{base}/"
    checked_iri(f"{whole}photo/0", "base")
    return whole


def checked_iri(iri: str, role: str) -> ox.NamedNode:
    """The node for an IRI that the user gave."""
    try:
        return ox.NamedNode(iri)
    except ValueError as error:
        raise Img2kgError(
            f"the {role} {iri!r} is not an absolute IRI like https://example.org/photos/: {error}"
        ) from error


def printable(text: str) -> str:
    r"""Text that every RDF syntax can carry: control characters and stray bytes become \xNN."""

    def spelled(match: re.Match[str]) -> str:
        code = ord(match[0])
        if code < 0x80 or 0xDC80 <= code <= 0xDCFF:  # the second: a byte that wasn't UTF-8
            return f"\\x{code & 0xFF:02x}"
        return f"\\u{code:04x}"

    return _UNPRINTABLE.sub(spelled, text)


def one_line(text: str) -> str:
    """Text for a comment or a terminal, where it must not start a line of its own."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


@lru_cache(4096)
def class_term(label: str, ontology: Ontology, base: str) -> Term:
    """The class that a label names. An empty label leaves an object untyped."""
    label = tidy(label)
    words = words_of(label)
    if known := ontology.class_for(label) if words else ontology.classes[ROOT]:
        return known
    name = name_from(label)
    return Term(f"{base}class/{name}", name, label)


@lru_cache(4096)
def relation_term(predicate: str, ontology: Ontology, base: str) -> Term:
    """The relation that a predicate names."""
    if known := ontology.relation_for(predicate):
        return known
    words = words_of(label := tidy(predicate))
    if not words:
        raise ValueError(f"the predicate {predicate!r} has no word in it")
    # RDF/XML writes a predicate as an element's name, and XML parsers differ on non-ASCII ones.
    name = identifier(words[0] + "".join(w.capitalize() for w in words[1:]), letters_below=0)
    return Term(f"{base}relation/{name}", name, label)


@lru_cache(8192)
def concept_term(label: str, iri: str | None, ontology: Ontology, base: str) -> Term:
    """The concept that has this IRI or, with none, the one that a label names."""
    if known := ontology.concept_for(label) if iri is None else ontology.concept_at(iri):
        return known
    if not words_of(label := tidy(label)):
        raise Img2kgError(f"the concept {label!r} has no word in it")
    name = name_from(printable(label))  # as a search will name it, from the graph's label
    if iri is None:
        return Term(f"{base}concept/{name}", name, label)
    return Term(checked_iri(iri, "concept").value, name, label)


def is_minted(term: Term) -> bool:
    """Whether the term was made from a scene's word, and is in no ontology."""
    return term.iri.endswith(tuple(f"{kind}/{term.name}" for kind in _MINTED))


def predicate_of(relation: Term) -> str:
    """What to call a relation: its name in the ontology, or the user's word as they typed it."""
    if relation.iri.startswith(OURS):  # "cuts", also where an older graph's relation/cuts has that
        return ending_of(relation.iri)
    return relation.label if is_minted(relation) else relation.name
