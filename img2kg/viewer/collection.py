"""What the page shows: a graph file's photos, and their files."""

import io
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.knowledge.graphfile import GraphFile
from img2kg.knowledge.namespaces import OURS
from img2kg.knowledge.ontology import ROOT, Term
from img2kg.knowledge.terms import checked_iri
from img2kg.photos.decode import read_picture
from img2kg.photos.formats import UnreadablePhoto, reading
from img2kg.pipeline.results import digest
from img2kg.retrieval.claims import claim_of
from img2kg.retrieval.fetching import number, text
from img2kg.retrieval.finder import Finder
from img2kg.retrieval.tables import photos_by_term
from img2kg.rules import BY_BOXES
from img2kg.scene import Concept, Extraction, Model, Relation, Scene

_THUMBNAILS_KEPT = 2000


class Collection:
    """A snapshot of a graph file. Several threads may use it at once."""

    def __init__(self, graph: StrPath, photos: StrPath | None) -> None:
        self.source = GraphFile(graph)
        self.folder = Path(photos).resolve() if photos else None
        self.finder = Finder(self.source)
        ontology = self.finder.ontology
        self._relations = {term.iri: term.name for term in ontology.relations.values()}
        topics = self.finder.lexicon.topics
        terms = *ontology.classes.values(), *ontology.relations.values()
        self.summary: dict[str, Any] = {
            "name": Path(graph).name,
            "photos": self.finder.find("true", limit=0).total,
            "hasFolder": photos is not None,
            "classes": self._counts([t for n, t in ontology.classes.items() if n != ROOT]),
            "relations": self._counts(list(ontology.relations.values())),
            "builtIn": [term.name for term in terms if term.iri.startswith(OURS)],
            "alsoConcepts": [term.name for term in terms if topics.get(term.label)],
        }
        self.thumbnail = lru_cache(_THUMBNAILS_KEPT)(lambda iri: self.picture(iri, 400))

    def photo_of(self, iri: str) -> str | None:
        """The photo that this IRI names, or that shows the object which it names."""
        for photo in self._values(iri, "^foaf:depicts"):
            return text(photo)
        return iri if self._values(iri, "a schema:ImageObject ; a") else None

    def scene(self, photo: str) -> Scene:
        """The photo as the graph has it, with the learned relations first, the surest on top."""
        things = self.finder.fetcher.objects(map(text, self._values(photo, "foaf:depicts")))
        iris = sorted(things, key=lambda iri: (-min(things[iri].certainty, 1), iri))
        places = {iri: place for place, iri in enumerate(iris)}
        claims = self.source.select(
            "?s ?p ?o ?score",
            f"<{photo}> foaf:depicts ?s . ?claim rdf:subject ?s ; rdf:predicate ?p ; rdf:object ?o "
            "OPTIONAL { ?claim kg:confidence ?score }",
        )
        relations = [
            Relation(
                places[text(s)], self._relations[text(p)], places[text(o)], score=number(score)
            )
            for s, p, o, score in claims
            if text(s) in places and text(o) in places and text(p) in self._relations
        ]
        extraction = self._value(photo, "kg:extraction")
        return Scene(
            image=self._file(photo),
            name=next(iter(self._names(photo)), photo),
            sha256=text(self._value(photo, "schema:sha256")) or None,
            width=int(number(self._value(photo, "schema:width")) or 0) or None,
            height=int(number(self._value(photo, "schema:height")) or 0) or None,
            objects=tuple(things[iri] for iri in iris),
            relations=tuple(
                sorted(
                    relations, key=lambda r: (r.predicate in BY_BOXES, -min(r.certainty, 1), r.fact)
                )
            ),
            concepts=self._concepts(photo),
            extraction=self._extraction(text(extraction)) if extraction else None,
        )

    def picture(self, photo: str, side: int) -> bytes | None:
        """An upright JPEG with no metadata, at most `side` long. None if there is no such file."""
        if (file := self._file(photo)) is None:
            return None
        try:
            image = read_picture(file, lambda w, h: (side * w // max(w, h), 1)).image
        except UnreadablePhoto:
            return None
        image.thumbnail((side, side))
        image.save(jpeg := io.BytesIO(), "JPEG", quality=85)
        return jpeg.getvalue()

    def _concepts(self, photo: str) -> tuple[Concept, ...]:
        """Those that have a claim, the surest first."""
        rows = self.source.select(
            "?concept ?score",
            f"?claim rdf:subject <{photo}> ; rdf:predicate schema:about ; rdf:object ?concept "
            "OPTIONAL { ?claim kg:confidence ?score }",
        )
        found = ((self.finder.ontology.concept_at(text(iri)), score) for iri, score in rows)
        claims = (claim_of(concept, number(score)) for concept, score in found if concept)
        return tuple(sorted(claims, key=lambda claim: (-min(claim.certainty, 1), claim.label)))

    def _extraction(self, node: str) -> Extraction:
        rows = self.source.select(
            "?model ?role ?name ?sha256",
            f"{checked_iri(node, 'extraction')} prov:used ?model . "
            "?model kg:role ?role ; schema:name ?name ; schema:sha256 ?sha256",
        )
        models = sorted([text(value) for value in row] for row in rows)
        settings = (text(value).partition("=") for value in self._values(node, "kg:setting"))
        return Extraction(
            text(self._value(node, "kg:version")),
            tuple(Model(*model[1:]) for model in models),
            dict(sorted((name, value) for name, _, value in settings)),
        )

    def _counts(self, terms: list[Term]) -> list[dict[str, Any]]:
        assert self.finder.columns is not None
        photos = photos_by_term(self.finder.columns)
        counts = sorted((-photos[t.iri], t.label, t.name) for t in terms)
        return [{"label": label, "name": name, "photos": -n} for n, label, name in counts if n]

    def _values(self, node: str, path: str) -> list[Any]:
        return [v for (v,) in self.source.select("?v", f"{checked_iri(node, 'photo')} {path} ?v")]

    def _value(self, node: str, path: str) -> Any:
        return next(iter(self._values(node, path)), None)

    def _names(self, photo: str) -> list[str]:
        return sorted(map(text, self._values(photo, "schema:name")))

    def _file(self, photo: str) -> Path | None:
        """The first of the photo's names that leads to a file within the folder."""
        if self.folder is None:
            return None
        for name in self._names(photo):
            for spelling in (name, re.sub(r"\\x([0-9a-f]{2})", _unescaped, name)):
                try:
                    file = (self.folder / spelling).resolve()
                    if file.is_relative_to(self.folder) and file.is_file():
                        return file
                except (OSError, RuntimeError, ValueError):
                    continue  # a name that no file can have, or a loop of links
        return None


def is_other_content(scene: Scene) -> bool:
    """Whether the file is not the one that the graph describes."""
    if not (scene.image and scene.sha256):
        return False
    try:
        with reading(scene.image) as stream:
            return digest(stream) != scene.sha256
    except Img2kgError:
        return False


def _unescaped(match: re.Match[str]) -> str:
    return bytes.fromhex(match[1]).decode(errors="surrogateescape")
