"""A user's SKOS files, checked and cut down to what img2kg uses."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.formats.termlist import MAX_TERMS, TOO_MANY, checked_term
from img2kg.knowledge.namespaces import OURS, ending_of, shorten
from img2kg.knowledge.ontology import builtin, named_nodes
from img2kg.knowledge.rdffile import read_quads
from img2kg.tally import say_count

_A, _CONCEPT, _BROADER, _NARROWER = named_nodes("rdf:type skos:Concept skos:broader skos:narrower")
_PREFERRED, _LABEL = named_nodes("skos:prefLabel rdfs:label")
_WORDS = {_PREFERRED, _LABEL, *named_nodes("skos:altLabel skos:hiddenLabel kg:prompt")}
_SEARCHED = 8_000_000  # the bytes of a file in which to look for a concept's line


@dataclass
class _Description:
    """What the files say of one IRI."""

    file: StrPath  # the first to say anything
    types: set[object] = field(default_factory=set)
    words: list[tuple[ox.NamedNode, ox.Literal]] = field(default_factory=list)
    broader: list[str] = field(default_factory=list)

    def is_concept(self) -> bool:
        """Files often leave the type unsaid."""
        labelled = any(predicate == _PREFERRED for predicate, _ in self.words)
        return _CONCEPT in self.types or (not self.types and labelled)


def read_skos(files: Sequence[StrPath]) -> tuple[ox.Triple, ...]:
    """The type, labels, prompts and broader concepts of each concept in the files."""
    if not files:
        return ()
    described: dict[str, _Description] = {}
    for file in files:
        _read(file, described)
    concepts = {iri: about for iri, about in described.items() if _is_concept(iri, about)}
    _drop_loose_links(concepts)
    _check_cycles(concepts)
    triples = (triple for iri, about in concepts.items() for triple in _triples(iri, about))
    return tuple(dict.fromkeys(triples))


def _read(file: StrPath, described: dict[str, _Description]) -> None:
    def about(node: ox.NamedNode) -> _Description:
        return described.setdefault(node.value, _Description(file))

    concepts: set[ox.NamedNode] = set()
    for quad in read_quads(file):
        subject, predicate, value = quad.triple
        if not isinstance(subject, ox.NamedNode):
            if (predicate, value) == (_A, _CONCEPT):
                raise Img2kgError(f"{file}: a skos:Concept is a blank node: give it an IRI")
            continue
        if predicate == _A:
            about(subject).types.add(value)
        elif predicate in _WORDS and isinstance(value, ox.Literal):
            about(subject).words.append((predicate, value))
        elif predicate in (_BROADER, _NARROWER):
            if not isinstance(value, ox.NamedNode):
                link = shorten(predicate.value)
                raise _error(file, subject.value, f"needs an IRI for its {link}, not {value}")
            below, above = (subject, value) if predicate == _BROADER else (value, subject)
            about(below).broader.append(above.value)
        if subject.value in described and _is_concept(subject.value, described[subject.value]):
            concepts.add(subject)
        if len(concepts) > MAX_TERMS:
            raise Img2kgError(f"{file}: {TOO_MANY}")
    if not any(_is_concept(node.value, described[node.value]) for node in concepts):
        raise Img2kgError(f"{file} has no skos:Concept. For OWL classes, use --ontology")


def _is_concept(iri: str, about: _Description) -> bool:
    """The user may also give a built-in concept more words, or a broader concept."""
    if not iri.startswith(OURS):
        return about.is_concept()
    if about.is_concept() or about.broader:
        _check_builtin(about.file, iri)
    return builtin().concept_at(iri) is not None


def _check_builtin(file: StrPath, iri: str) -> None:
    if not builtin().concept_at(iri):
        raise _error(
            file,
            iri,
            "is not one of img2kg's concepts. Check its spelling against `img2kg ontology`, "
            "or put a new concept in a namespace of your own",
        )


def _drop_loose_links(concepts: dict[str, _Description]) -> None:
    """An excerpt of a thesaurus points to concepts that it does not describe."""
    loose: dict[StrPath, int] = defaultdict(int)
    for about in concepts.values():
        for iri in about.broader:
            if iri.startswith(OURS):
                _check_builtin(about.file, iri)
        known = [iri for iri in about.broader if iri in concepts or iri.startswith(OURS)]
        loose[about.file] += len(about.broader) - len(known)
        about.broader = known
    for file, count in loose.items():
        say_count(file, count, "links left out, to broader concepts that it does not describe")


def _check_cycles(concepts: dict[str, _Description]) -> None:
    ours = builtin()
    links = {t.iri: [b.iri for b in ours.directly_broader(t)] for t in ours.concepts.values()}
    for iri, about in concepts.items():
        links[iri] = [*links.get(iri, ()), *about.broader]
    try:
        TopologicalSorter(links).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        iri = next(iri for iri in cycle if iri in concepts)
        steps = " → ".join(map(shorten, cycle[:10]))
        raise _error(concepts[iri].file, iri, f"is broader than itself: {steps}") from None


def _triples(iri: str, about: _Description) -> Iterator[ox.Triple]:
    node = ox.NamedNode(iri)
    stated = {predicate for predicate, _ in about.words}
    if not (stated & {_PREFERRED, _LABEL} or iri.startswith(OURS)):
        raise _error(about.file, iri, "has no label: give it a skos:prefLabel")
    yield ox.Triple(node, _A, _CONCEPT)
    for predicate, word in about.words:
        if predicate == _LABEL and _PREFERRED in stated:
            continue
        try:
            text = checked_term(word.value)
        except ValueError as error:
            link = shorten(predicate.value)
            raise _error(about.file, iri, f"has a bad {link}: {error}") from error
        kind = _PREFERRED if predicate == _LABEL else predicate
        yield ox.Triple(node, kind, ox.Literal(text, language=word.language))
    for above in about.broader:
        yield ox.Triple(node, _BROADER, ox.NamedNode(above))


def _error(file: StrPath, iri: str, fault: str) -> Img2kgError:
    line = _line_of(file, iri)
    where = f"{file}, line {line}" if line else str(file)
    return Img2kgError(f"{where}: {shorten(iri)} {fault}")


def _line_of(file: StrPath, iri: str) -> int | None:
    """Parsers keep no positions. This is the first line that starts to describe such a name."""
    ending = re.escape(ending_of(iri))
    start = r'^(?:<[^\s>]*|[\w-]*|.*(?:rdf:about=|"@id":\s*)"[^"]*)'
    with Path(file).open("rb") as stream:
        text = stream.read(_SEARCHED).decode("utf-8-sig", "replace")
    found = re.search(rf'{start}[#/:]{ending}[#/]?[\s>"]', text, re.MULTILINE)
    return text.count("\n", 0, found.start()) + 1 if found else None
