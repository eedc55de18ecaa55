"""A graph's triples, in any order, gathered by photo and turned into columns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from sys import intern
from typing import IO, Any

import pyoxigraph as ox

from img2kg.knowledge.namespaces import expand
from img2kg.knowledge.ontology import Ontology, Term
from img2kg.retrieval.rows import LinkClaim, ObjectRow, PhotoRows, RowWriter, TopicClaim

_SIDES = ("kg:x", "kg:y", "kg:width", "kg:height")
_NUMBERS = ("kg:confidence", *_SIDES)
_SINGLE = ("rdf:subject", "rdf:predicate", "rdf:object", "rdfs:label", "schema:dateCreated")
_MULTIPLE = ("rdf:type", "foaf:depicts", "schema:name", "schema:about")
_PHOTO, _ABOUT = expand("schema:ImageObject"), expand("schema:about")


class Triples:
    """Those that a search can use. Each method takes a predicate as a prefixed name."""

    def __init__(self, ontology: Ontology) -> None:
        self._ontology = ontology
        self._relations = {term.iri: term for term in ontology.relations.values()}
        # By predicate, and then by subject: one value or, for those in `_lists`, a tuple.
        self._values: dict[str, dict[str, Any]] = {name: {} for name in (*_NUMBERS, *_SINGLE)}
        self._lists: dict[str, dict[str, Any]] = {name: {} for name in _MULTIPLE}
        self._links: dict[str, list[Any]] = defaultdict(list)  # a relation, its object, and so on
        self._wanted_types = {_PHOTO, *(term.iri for term in ontology.classes.values())}
        self._type_sets: dict[tuple[str, ...], tuple[str, ...]] = {}

    def read(self, quads: Iterable[ox.Quad]) -> None:
        names = {expand(name): name for name in (*_NUMBERS, *_SINGLE, *_MULTIPLE)}
        names |= {iri: iri for iri in self._relations}
        name_of = {ox.NamedNode(iri): name for iri, name in names.items()}.get
        for quad in quads:
            if name := name_of(quad.predicate):
                value = getattr(quad.object, "value", "")
                if name != "rdf:type" or value in self._wanted_types:
                    self.add(getattr(quad.subject, "value", ""), name, value)

    def add(self, subject: str, predicate: str, value: str) -> None:
        """A relation is given by its IRI."""
        subject = intern(subject)
        if (values := self._values.get(predicate)) is not None:
            value = intern(value)
            values[subject] = min(value, values.get(subject, value))
        elif predicate == "rdf:type":
            types = (*self._lists[predicate].get(subject, ()), value)
            self._lists[predicate][subject] = self._type_sets.setdefault(types, types)
        elif predicate in self._lists:
            self._lists[predicate].setdefault(subject, []).append(intern(value))
        else:
            self._links[subject] += self._relations[predicate], intern(value)

    def add_photo(self, iri: str) -> None:
        if _PHOTO not in self._lists["rdf:type"].get(iri, ()):
            self.add(iri, "rdf:type", _PHOTO)

    def write(self, stream: IO[bytes]) -> None:
        """As a file of columns, with the photos in the order of their IRIs."""
        claims = defaultdict(list)
        for claim, subject in self._values["rdf:subject"].items():
            claims[subject].append(claim)
        typed = (node for node, types in self._lists["rdf:type"].items() if _PHOTO in types)
        writer = RowWriter(self._ontology)
        with closing(writer.spool):
            for photo in sorted({*typed, *self._lists["foaf:depicts"]}):
                writer.add_names(writer.photos, self._lists["schema:name"].get(photo, ()))
                writer.add(self._rows(photo, claims))
            writer.write(stream, {})

    def _rows(self, photo: str, claims: dict[str, list[str]]) -> PhotoRows:
        iris = dict.fromkeys(self._lists["foaf:depicts"].get(photo, ()))
        places = {iri: place for place, iri in enumerate(iris)}
        concept_at, relations = self._ontology.concept_at, self._relations
        return PhotoRows(
            iri=photo,
            sha256="",
            taken=self._values["schema:dateCreated"].get(photo),
            objects=[self._object(iri, photo) for iri in iris],
            links=self._links_among(places),
            link_claims=(
                LinkClaim(places[s], relations[p], places[o], score)
                for s in iris
                for p, o, score in self._claims(claims.get(s, ()))
                if p in relations and o in places
            ),
            about=filter(None, map(concept_at, self._lists["schema:about"].get(photo, ()))),
            topic_claims=(
                TopicClaim(concept, score)
                for p, o, score in self._claims(claims.get(photo, ()))
                if p == _ABOUT and (concept := concept_at(o))
            ),
        )

    def _object(self, iri: str, photo: str) -> ObjectRow:
        x, y, width, height = (self._number(side, iri) or 0 for side in _SIDES)
        return ObjectRow(
            iri=iri.removeprefix(photo) if iri.startswith(f"{photo}/") else iri,
            classes=self._lists["rdf:type"].get(iri, ()),
            label=self._values["rdfs:label"].get(iri, ""),
            box=(x, y, round(x + width, 3), round(y + height, 3)),
            score=self._number("kg:confidence", iri),
        )

    def _links_among(self, places: dict[str, int]) -> Iterator[tuple[int, Term, int]]:
        for subject, place in places.items():
            links = self._links.get(subject, [])
            for relation, target in zip(links[::2], links[1::2], strict=True):
                if target in places:
                    yield place, relation, places[target]

    def _claims(self, nodes: Iterable[str]) -> Iterator[tuple[str, str, float | None]]:
        predicates, objects = self._values["rdf:predicate"], self._values["rdf:object"]
        for node in nodes:
            score = self._number("kg:confidence", node)
            yield predicates.get(node, ""), objects.get(node, ""), score

    def _number(self, predicate: str, subject: str) -> float | None:
        try:
            return float(self._values[predicate][subject])
        except (KeyError, ValueError):  # RDF allows "many"^^xsd:decimal
            return None
