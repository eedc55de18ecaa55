"""Writing a graph together with its search index."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Protocol, cast, runtime_checkable

import numpy as np
import pyoxigraph as ox

from img2kg.files import StrPath, check_writable, replacing
from img2kg.knowledge import output
from img2kg.knowledge.facts import Facts
from img2kg.knowledge.ontology import Ontology, Term, builtin, named_nodes
from img2kg.knowledge.photos import Photo
from img2kg.knowledge.rdffile import SYNTAXES
from img2kg.knowledge.terms import checked_base, class_term, concept_term, printable, relation_term
from img2kg.retrieval.hubness import hubness
from img2kg.retrieval.index import WIDTH, header_for, index_path
from img2kg.retrieval.rows import LinkClaim, ObjectRow, PhotoRows, RowWriter, TopicClaim
from img2kg.scene import Box, Scene, SceneObject
from img2kg.vision.analysis import Analysis, Faint

_AT_ONCE = 2048  # vectors
(_LABEL,) = named_nodes("rdfs:label")
_DECLARATIONS = {
    "class": ("rdf:type owl:Class", "rdfs:subClassOf kg:Object"),
    "relation": ("rdf:type owl:ObjectProperty",),
    "concept": ("rdf:type skos:Concept",),
}


@runtime_checkable
class Analysed(Protocol):
    """Scenes as `extract` gives them."""

    has_vectors: bool

    def analysis(self) -> Analysis:
        """The candidates and vectors behind the scene that was last given."""


def write(
    scenes: Iterable[Scene],
    path: StrPath,
    *,
    base: str | None = None,
    ontology: Ontology | None = None,
) -> None:
    """Write the scenes in the format that the path's extension names.

    The file appears whole or not at all, and one scene is in memory at a time. A bad extension,
    base or path fails before the first scene is taken. Given the result of `extract` itself, RDF
    gets a search index beside it, and names the files that could not be read, so that pruning
    spares their photos.
    """
    if not gets_index(scenes, path):
        return output.write(scenes, path, base=base, ontology=ontology)
    check_writable(path)
    check_writable(index_path(path))
    index = _IndexWriter(cast(Analysed, scenes), path, ontology or builtin(), checked_base(base))
    with closing(index.rows.spool):
        output.write(scenes, path, base=base, ontology=ontology, observe=index.add)
        return index.publish()


def gets_index(scenes: Iterable[Scene], path: StrPath) -> bool:
    is_rdf = Path(path).suffix.lower() in SYNTAXES
    return is_rdf and isinstance(scenes, Analysed) and scenes.has_vectors


class _IndexWriter:
    def __init__(self, scenes: Analysed, graph: StrPath, ontology: Ontology, base: str) -> None:
        self.rows = RowWriter(ontology, index_path(graph).parent)
        self._scenes, self._graph, self._ontology, self._base = scenes, graph, ontology, base
        self._used: dict[Term, str] = {}  # with the kind of term that each is
        self._vectors: list[bytes] = []
        self._classes = cache(self._classes_of)

    def add(self, photo: Photo) -> None:
        if photo.scene.name:
            self.rows.add_names(photo.number, [printable(photo.scene.name)])
        if photo.facts:
            candidates, embedding, faint = self._scenes.analysis()
            assert embedding
            self._vectors.append(embedding.vectors[: 2 * WIDTH])
            self.rows.add(self._rows_of(photo, photo.facts, candidates.reviewed(), faint))
        if len(self._vectors) == _AT_ONCE:
            self._add_vectors()

    def publish(self) -> None:
        """The index gets the graph's permissions and, as a sign that it belongs, its time."""
        self._add_vectors()
        path, status = index_path(self._graph), Path(self._graph).stat()
        with replacing(path, like=self._graph) as stream:
            self.rows.write(stream, header_for(self._graph, list(self._declared())))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _add_vectors(self) -> None:
        data, values = b"".join(self._vectors), self.rows.spool.values
        values["photo.vector"].frombytes(data)
        values["photo.hubness"].extend(hubness(np.frombuffer(data, np.float16).reshape(-1, WIDTH)))
        self._vectors.clear()

    def _rows_of(self, photo: Photo, facts: Facts, candidates: Scene, faint: Faint) -> PhotoRows:
        objects = self._stated_objects(facts)
        links = [LinkClaim(*statement) for statement in facts.statements]
        known = {link[:3] for link in links}
        place_of: dict[Box | SceneObject, int] = {
            t.claim.box: n for n, t in enumerate(facts.things)
        }
        place_of |= {thing.claim: at for at, thing in enumerate(facts.things)}
        for guesses in (candidates, faint):
            places = [self._place(thing, objects, place_of) for thing in guesses.objects]
            for claim in guesses.relations:
                relation = relation_term(claim.predicate, self._ontology, self._base)
                link = places[claim.subject], relation, places[claim.object]
                if link not in known:
                    known.add(link)
                    links.append(LinkClaim(*link, claim.score, stated=False))
        topics = [TopicClaim(*topic) for topic in facts.topics]
        for guess in candidates.concepts:
            concept = concept_term(guess.label, guess.iri, self._ontology, self._base)
            if (concept, guess.score) not in facts.topics:
                topics.append(TopicClaim(concept, guess.score, stated=False))
        self._used |= {link.relation: "relation" for link in links}
        self._used |= {topic.concept: "concept" for topic in topics}
        return PhotoRows(
            iri=f"{self._base}photo/{photo.id}",
            sha256=photo.scene.sha256 or "",
            taken=photo.scene.metadata.taken,
            objects=objects,
            links=facts.entailed,
            link_claims=links,
            about=facts.about,
            topic_claims=topics,
        )

    def _stated_objects(self, facts: Facts) -> list[ObjectRow]:
        objects = []
        for at, (slug, kind, box, claim) in enumerate(facts.things):
            classes = self._classes(kind, frozenset(facts.roles.get(at, ())))
            label = printable(claim.label) if claim.label.strip() else kind.label
            objects.append(ObjectRow(f"/{slug}", classes, label, box, claim.score))
        return objects

    def _place(
        self, thing: SceneObject, objects: list[ObjectRow], place_of: dict[Box | SceneObject, int]
    ) -> int:
        """Its own, or that of its box under a later label. With neither, it joins as a guess."""
        if thing.box not in place_of:
            place_of[thing.box] = len(objects)
            classes = self._classes(
                class_term(thing.label, self._ontology, self._base), frozenset()
            )
            label = printable(thing.label)
            objects.append(ObjectRow("", classes, label, thing.box, thing.score, stated=False))
        return place_of.get(thing, place_of[thing.box])

    def _classes_of(self, kind: Term, roles: frozenset[Term]) -> tuple[str, ...]:
        self._used[kind] = "class"
        return tuple(sorted({term.iri for term in (*self._ontology.types(kind), *roles)}))

    def _declared(self) -> Iterator[ox.Triple]:
        """The user's ontology, and the terms that were made from the scenes' own words."""
        ontology = self._ontology
        yield from ontology.additions
        known = {*ontology.classes.values(), *ontology.relations.values()}
        known |= set(ontology.concepts.values())
        for term, kind in self._used.items():
            if term not in known:
                node = ox.NamedNode(term.iri)
                yield ox.Triple(node, _LABEL, ox.Literal(printable(term.label)))
                for predicate, value in map(named_nodes, _DECLARATIONS[kind]):
                    yield ox.Triple(node, predicate, value)
