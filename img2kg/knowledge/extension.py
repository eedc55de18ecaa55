"""A user's ontology files, checked and added to the built-in ontology."""

from collections.abc import Iterable, Iterator

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.namespaces import OURS, shorten
from img2kg.knowledge.ontology import (
    ROOT,
    Ontology,
    builtin,
    builtin_triples,
    gives_way,
    named_nodes,
)
from img2kg.knowledge.rdffile import RdfInput, name_of_input, read_quads
from img2kg.tally import log

_A, _CLASS, _RELATION, _OBJECT = named_nodes(f"rdf:type owl:Class owl:ObjectProperty kg:{ROOT}")
_SUBCLASS, _SUBPROPERTY, _INVERSE = named_nodes("rdfs:subClassOf rdfs:subPropertyOf owl:inverseOf")
_SAME_CLASS, _SAME_RELATION = named_nodes("owl:equivalentClass owl:equivalentProperty")
_BROADER, _NARROWER = named_nodes("skos:broader skos:narrower")
_EQUIVALENT = {_SAME_CLASS: _SUBCLASS, _SAME_RELATION: _SUBPROPERTY}
_OF_CLASSES = {_CLASS, _SUBCLASS, *named_nodes("rdfs:Class owl:disjointWith")}
_BETWEEN_RELATIONS = {_SUBPROPERTY, _INVERSE, *named_nodes("owl:propertyDisjointWith")}
_OF_RELATIONS = {
    _RELATION,
    *_BETWEEN_RELATIONS,
    *named_nodes(
        "rdf:Property owl:SymmetricProperty owl:AsymmetricProperty owl:IrreflexiveProperty"
    ),
}
_OF_VALUES = set(named_nodes("owl:DatatypeProperty owl:AnnotationProperty"))
_REFUSED = set(named_nodes("owl:TransitiveProperty owl:ReflexiveProperty owl:propertyChainAxiom"))
_LEFT_OUT = set(named_nodes("owl:imports owl:FunctionalProperty owl:InverseFunctionalProperty"))
_TOPS = set(named_nodes("owl:Thing owl:topObjectProperty rdfs:Resource"))


def load_ontology(*files: RdfInput) -> Ontology:
    """The built-in ontology plus these RDF files or Graphs, for `write`, `to_graph` and `formula`.

    Honoured: sub-, equivalent and disjoint classes and relations; inverse, symmetric, asymmetric
    and irreflexive relations; domains and ranges; SKOS concepts. An axiom that would entail further
    relations, such as transitivity, is refused. Others are left out, with a logged warning.
    """
    if not files:
        return builtin()
    where = ", ".join(map(name_of_input, files))
    stated = [triple for file in files for triple in _usable(file)]
    declared = [*stated, *_declarations(stated)]
    ontology = Ontology([*declared, *_roots(declared)])
    _check(ontology, stated, where)
    return ontology


def _kind(triple: ox.Triple) -> object:
    """What sort of axiom a triple is."""
    return triple.object if triple.predicate == _A else triple.predicate


def _usable(source: RdfInput) -> Iterator[ox.Triple]:
    file = name_of_input(source)
    left_out = set()
    for quad in read_quads(source):
        subject, predicate, value = triple = quad.triple
        kind = _kind(triple)
        if isinstance(kind, ox.NamedNode) and kind in _REFUSED:
            raise Img2kgError(
                f"{file}: {subject} uses {shorten(kind.value)}, and img2kg reasons about one pair "
                "of objects at a time: remove that axiom"
            )
        if isinstance(kind, ox.NamedNode) and kind in _LEFT_OUT:
            left_out.add(shorten(kind.value))
        elif not isinstance(subject, ox.NamedNode) or isinstance(value, ox.BlankNode | ox.Triple):
            left_out.add("axioms with blank nodes, such as restrictions")
        elif predicate != _A and kind in {*_OF_CLASSES, *_OF_RELATIONS, *_EQUIVALENT}:
            if not isinstance(value, ox.NamedNode):
                raise Img2kgError(f"{file}: {subject} {predicate} needs an IRI, not {value}")
            if predicate in _EQUIVALENT:
                yield ox.Triple(subject, _EQUIVALENT[predicate], value)
                yield ox.Triple(value, _EQUIVALENT[predicate], subject)
            elif value in _TOPS:
                yield ox.Triple(subject, _A, _CLASS if predicate == _SUBCLASS else _RELATION)
            else:
                yield triple
        else:
            yield triple
    if left_out:
        log.warning("%s: left out %s", file, "; ".join(sorted(left_out)))


def _declarations(stated: list[ox.Triple]) -> Iterator[ox.Triple]:
    """The types and broader concepts that the axioms imply, which files often leave unsaid."""
    of_values = {triple.subject for triple in stated if _kind(triple) in _OF_VALUES}
    for triple in stated:
        subject, predicate, value = triple
        if _kind(triple) in _OF_CLASSES and subject not in _TOPS:
            yield ox.Triple(subject, _A, _CLASS)
        elif _kind(triple) in _OF_RELATIONS and subject not in of_values:
            yield ox.Triple(subject, _A, _RELATION)
            if predicate in _BETWEEN_RELATIONS:
                yield ox.Triple(value, _A, _RELATION)
        elif predicate == _NARROWER and isinstance(value, ox.NamedNode):
            yield ox.Triple(value, _BROADER, subject)


def _roots(declared: list[ox.Triple]) -> Iterator[ox.Triple]:
    """Put under kg:Object each class that is not yet there, nor above one that is."""
    known = {term.iri for term in Ontology(declared).classes.values()}
    for subject, predicate, value in declared:
        if (predicate, value) == (_A, _CLASS) and subject.value not in known:
            yield ox.Triple(subject, _SUBCLASS, _OBJECT)


def _check(ontology: Ontology, stated: Iterable[ox.Triple], where: str) -> None:
    ours = {triple.subject for triple in builtin_triples()}
    inverses: dict[object, object] = {}
    for triple in (*builtin_triples(), *stated):
        subject, predicate, value = triple
        for node in (subject, value):
            in_our_namespace = isinstance(node, ox.NamedNode) and node.value.startswith(OURS)
            if in_our_namespace and node not in ours:
                raise Img2kgError(
                    f"{where}: img2kg has no {shorten(node.value)}. Check its spelling against "
                    "`img2kg ontology`, or put a new term in a namespace of your own"
                )
        for a, b in ((subject, value), (value, subject)) if predicate == _INVERSE else ():
            if inverses.setdefault(a, b) != b:
                raise Img2kgError(f"{where}: {a} has two inverses, {inverses[a]} and {b}")
    if not ontology.additions:
        raise Img2kgError(f"{where}: there is no class, relation, concept or axiom to add")
    ontology.check_concepts()
    rules = ontology.rules
    for name, term in ontology.relations.items():
        if rules.entailed(0, name, 1) & rules.excluded(0, name, 1):
            raise Img2kgError(f"{where}: the axioms of {shorten(term.iri)} contradict each other")
    for term in ontology.classes.values():
        if ontology.clash(ontology.types(term)):
            raise Img2kgError(f"{where}: {shorten(term.iri)} is under two disjoint classes")
        meant = ontology.class_for(term.label)
        if meant and term not in ontology.types(meant) and not gives_way(term.iri):
            log.warning(
                "%s: the label %r means %s, not <%s>",
                where,
                term.label,
                shorten(meant.iri),
                term.iri,
            )
