"""The graph's shape, written as Turtle. Every other RDF syntax is converted from this one."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime
from functools import lru_cache
from typing import Any, cast

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge import records
from img2kg.knowledge.facts import ConceptClaim, Facts, Thing, title, xywh
from img2kg.knowledge.lines import lines_of
from img2kg.knowledge.namespaces import PREFIXES, shorten
from img2kg.knowledge.ontology import Ontology, Term
from img2kg.knowledge.photos import Photo, photos_of
from img2kg.knowledge.terms import printable
from img2kg.scene import Box, Extraction, Scene

_NEXT = " ;\n    "
_MEDIA_FRAGMENTS = "<http://www.w3.org/TR/media-frags/>"


class Turtle:
    """Turtle text in blocks, each of which can be read on its own after the `header`.

    `observe` is shown each photo before the next scene is taken.
    """

    def __init__(
        self, ontology: Ontology, base: str, observe: Callable[[Photo], None] | None = None
    ) -> None:
        self._observe = observe
        self.ontology = ontology
        self.base = base
        own = {name: f"{base}{name}/" for name in ("photo", "extraction")}
        self.prefixes = PREFIXES | own
        self._ontology_record = records.of_ontology(ontology.additions)
        self._ontology_id = _id_of(self._ontology_record) if ontology.additions else None
        self.header = "".join(
            f"@prefix {prefix + ':':11} <{iri}> .\n" for prefix, iri in self.prefixes.items()
        )

    def blocks(self, scenes: Iterable[Scene]) -> Iterator[str]:
        """A block a scene, after one for each extraction or term that it is the first to use."""
        extraction_ids: dict[Extraction | None, str | None] = {None: None}
        known = *self.ontology.classes.values(), *self.ontology.relations.values()
        declared = {term.iri for term in (*known, *self.ontology.own_concepts)}
        if self._ontology_id:
            stated = "".join(f"{triple} .\n" for triple in self.ontology.additions)
            node = f"<{self.base}ontology/{self._ontology_id}>"
            yield f"\n# Your ontology\n\n{stated}"
            yield f"{node} kg:record {_quoted(self._ontology_record)} .\n"
        for photo in photos_of(scenes, self.ontology, self.base):
            if self._observe:
                self._observe(photo)
            extraction, facts = photo.scene.extraction, photo.facts
            if extraction and extraction not in extraction_ids:
                extraction_ids[extraction] = new_id = _id_of(_described(extraction))
                yield self._extraction(new_id, extraction)
            if facts:
                used = [(t.kind, "owl:Class ; rdfs:subClassOf kg:Object") for t in facts.things]
                used += [(claim.relation, "owl:ObjectProperty") for claim in facts.statements]
                for term, kind in used:
                    if term.iri not in declared:
                        declared.add(term.iri)
                        text = f"\n<{term.iri}> a {kind} ; rdfs:label {_text(term.label)} .\n"
                        yield self._recorded(term.iri, text)
                for term in facts.about:
                    if term.iri not in declared:
                        declared.add(term.iri)
                        yield self._concept(term)
            yield _name(photo) + self._photo(photo, extraction_ids[extraction])
        yield from self._unread(scenes)

    def quads(self, scenes: Iterable[Scene]) -> Iterator[ox.Quad]:
        """The triples of the `blocks`."""
        for block in self.blocks(scenes):
            yield from ox.parse(self.header + block, ox.RdfFormat.TURTLE)

    def _recorded(self, node: str, text: str, ontology_id: str | None = None) -> str:
        """The text and its record. That comes last, so a file that has it has the whole text."""
        record = records.packed(node, self.header + text, ontology_id)
        return f"{text}\n<{node}> kg:record {_quoted(record)} .\n"

    def _concept(self, term: Term) -> str:
        """Enough for a query by label in a store that lacks the ontology."""
        label = self.ontology.preferred_label(term.iri) or _text(term.label)
        broader = ", ".join(_short(above.iri) for above in self.ontology.directly_broader(term))
        lines = [
            f"{_short(term.iri)} a skos:Concept ; skos:prefLabel {label}",
            *_optional(("skos:broader", broader)),
        ]
        text = f"\n{_NEXT.join(lines)} .\n"
        # Photos under any base share this record, so it is packed without the header's base.
        triples = "".join(f"{line} .\n" for line in lines_of(self.header + text))
        record = records.packed(term.iri, triples)
        return f"{text}{_short(term.iri)} kg:record {_quoted(record)} .\n"

    def _unread(self, scenes: Iterable[Scene]) -> Iterator[str]:
        """The files that `extract` had to skip, which only its own result knows of."""
        skipped = cast(Any, scenes).report.skipped if hasattr(scenes, "report") else ()
        if skipped:
            yield "\n\n# Files that could not be read. `push --prune` spares their photos.\n\n"
        for file in skipped:  # one with no name could be any photo, which "" stands for
            yield f"<{self.base}unread> kg:unread {_text(file.name or '')} .\n"

    def _photo(self, photo: Photo, extraction_id: str | None) -> str:
        scene, facts, node = photo.scene, photo.facts, f"photo:{photo.id}"
        if facts is None:
            return ""
        about, provenance = [f"{node} a schema:ImageObject", *_metadata(scene)], []
        if extraction_id:
            about.append(f"kg:extraction extraction:{extraction_id}")
            provenance.append(f"prov:wasGeneratedBy extraction:{extraction_id}")
        place = _place(scene)
        if place:
            about.append("schema:locationCreated :place ; geo:hasGeometry :place")
        if facts.about:
            about.append("schema:about " + ", ".join(_short(term.iri) for term in facts.about))
        if facts.things:
            about.append("foaf:depicts " + _list(f":{thing.slug}" for thing in facts.things))
        parts = [
            f"\n@prefix : <{self.base}photo/{photo.id}/> .\n",
            f"{_NEXT.join(about)} .\n",
            *place,
            *self._things(facts, provenance),
            *_claims(facts, provenance),
            *(_concept_claim(topic, node, provenance) for topic in facts.topics),
            *(_region(thing, node) for thing in facts.things),
        ]
        return self._recorded(f"{self.base}photo/{photo.id}", "\n".join(parts), self._ontology_id)

    def _things(self, facts: Facts, provenance: list[str]) -> Iterator[str]:
        links: list[dict[str, list[str]]] = [{} for _ in facts.things]
        for s, relation, o in facts.entailed:
            links[s].setdefault(relation.iri, []).append(f":{facts.things[o].slug}")
        for at, thing in enumerate(facts.things):
            slug, kind, label = thing.slug, thing.kind, thing.claim.label
            x, y, width, height = xywh(thing.box)
            lines = [
                f":{slug} a {_types(kind, frozenset(facts.roles.get(at, ())), self.ontology)}",
                f"rdfs:label {_text(label if label.strip() else kind.label)}",
                *_confidence(thing.claim.score),
                f"kg:x {x} ; kg:y {y} ; kg:width {width} ; kg:height {height}",
                f"kg:region :{slug}.region",
                *provenance,
                *(f"{_short(iri)} {_list(others)}" for iri, others in links[at].items()),
            ]
            yield f"{_NEXT.join(lines)} .\n"

    def _extraction(self, extraction_id: str, extraction: Extraction) -> str:
        node = f"extraction:{extraction_id}"
        models = {f":model{number}": model for number, model in enumerate(extraction.models, 1)}
        settings = [_text(f"{name}={value}") for name, value in extraction.settings.items()]
        about = [
            f"{node} a kg:Extraction, prov:Activity",
            f"kg:version {_text(extraction.version)}",
        ]
        about += _optional(("kg:setting", _list(settings)), ("prov:used", _list(models)))
        parts = [
            f"\n\n# Models and settings\n@prefix : <{self.base}extraction/{extraction_id}/> .\n",
            f"{_NEXT.join(about)} .\n",
            *(
                f"{part} a kg:Model, prov:Entity ; kg:role {_text(model.role)} ; "
                f"schema:name {_text(model.name)}{_NEXT}schema:sha256 {_text(model.sha256)} .\n"
                for part, model in models.items()
            ),
        ]
        return self._recorded(f"{self.base}extraction/{extraction_id}", "\n".join(parts))


def _name(photo: Photo) -> str:
    """A name has a record of its own, since each collection that has the photo may give it one."""
    remark = " is a copy of an earlier photo" if photo.facts is None else ""
    text = f"\n\n# {title(photo.scene)}{remark}\n"
    if name := photo.scene.name:
        record = _quoted(records.of_name(printable(name)))
        text += f"photo:{photo.id} kg:record {record}{_NEXT}schema:name {_text(name)} .\n"
    return text


def _claims(facts: Facts, provenance: list[str]) -> Iterator[str]:
    for claim in facts.statements:
        subject, target = facts.things[claim.subject].slug, facts.things[claim.object].slug
        relation = claim.relation
        lines = [
            f":{subject}.{relation.name}.{target} a rdf:Statement",
            f"rdf:subject :{subject} ; rdf:predicate {_short(relation.iri)} ; rdf:object :{target}",
            *_confidence(claim.score),
            *provenance,
        ]
        yield f"{_NEXT.join(lines)} .\n"


def _concept_claim(topic: ConceptClaim, photo: str, provenance: list[str]) -> str:
    concept = topic.concept
    # Two concepts may have one name, so a claim about a user's concept is named by its IRI.
    builtin = concept.iri == PREFIXES["con"] + concept.name
    lines = [
        f":about.{concept.name if builtin else _id_of(concept.iri)} a rdf:Statement",
        f"rdf:subject {photo} ; rdf:predicate schema:about ; rdf:object {_short(concept.iri)}",
        *_confidence(topic.score),
        *provenance,
    ]
    return f"{_NEXT.join(lines)} .\n"


def _region(thing: Thing, photo: str) -> str:
    box = Box(*(max(0, round(corner)) for corner in thing.box))  # a fragment has whole pixels
    return (
        f":{thing.slug}.region a oa:SpecificResource{_NEXT}oa:hasSource {photo}{_NEXT}"
        f"oa:hasSelector :{thing.slug}.selector .\n"
        f":{thing.slug}.selector a oa:FragmentSelector{_NEXT}"
        f'rdf:value "xywh={box.x1},{box.y1},{box.width},{box.height}"{_NEXT}'
        f"dcterms:conformsTo {_MEDIA_FRAGMENTS} .\n"
    )


def _metadata(scene: Scene) -> list[str]:
    metadata = scene.metadata
    try:
        return _optional(
            ("schema:sha256", scene.sha256 and _text(scene.sha256)),
            ("schema:width", scene.width and int(scene.width)),
            ("schema:height", scene.height and int(scene.height)),
            ("schema:dateCreated", metadata.taken and _moment(metadata.taken)),
            ("exif:make", metadata.make and _text(metadata.make)),
            ("exif:model", metadata.model and _text(metadata.model)),
            ("exif:orientation", metadata.orientation and int(metadata.orientation)),
        )
    except (TypeError, ValueError) as error:
        raise Img2kgError(f"{title(scene)}: bad metadata: {error}") from error


def _moment(taken: str) -> str:
    if len(taken) <= len("2019-07-01"):
        return f'"{date.fromisoformat(taken)}"^^xsd:date'
    return f'"{datetime.fromisoformat(taken).isoformat()}"^^xsd:dateTime'


def _place(scene: Scene) -> list[str]:
    latitude, longitude = scene.metadata.latitude, scene.metadata.longitude
    if latitude is None or longitude is None:
        return []
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise Img2kgError(f"{title(scene)}: {latitude}, {longitude} is not a position on Earth")
    lat, long = _decimal(latitude), _decimal(longitude)
    return [
        f":place a wgs84:Point, geo:Geometry{_NEXT}wgs84:lat {lat} ; wgs84:long {long}{_NEXT}"
        f'geo:asWKT "POINT({long} {lat})"^^geo:wktLiteral .\n'
    ]


@lru_cache(4096)
def _types(kind: Term, roles: frozenset[Term], ontology: Ontology) -> str:
    iris = [*(term.iri for term in ontology.types(kind)), *sorted(term.iri for term in roles)]
    # RDF/XML makes the first type an element's name, and XML parsers differ on non-ASCII ones.
    iris.sort(key=str.isascii, reverse=True)
    return ", ".join(map(shorten, dict.fromkeys(iris)))


def _described(extraction: Extraction) -> str:
    """The text whose hash is an extraction's id."""
    models = [(model.role, model.name, model.sha256) for model in extraction.models]
    settings = list(extraction.settings.items())
    return records.as_json({"version": extraction.version, "models": models, "settings": settings})


def _id_of(record: str) -> str:
    return hashlib.sha256(record.encode()).hexdigest()[:16]


_short = lru_cache(4096)(shorten)


def _optional(*pairs: tuple[str, object]) -> list[str]:
    return [f"{predicate} {value}" for predicate, value in pairs if value]


def _confidence(score: float | None) -> list[str]:
    return [] if score is None else [f"kg:confidence {_decimal(round(float(score), 6))}"]


def _decimal(number: float) -> str:
    digits = f"{number:.7f}".rstrip("0")
    return f"{digits}0" if digits.endswith(".") else digits


def _list(values: Iterable[str]) -> str:
    return ",\n        ".join(values)


def _text(text: str) -> str:
    return str(ox.Literal(printable(text)))


def _quoted(json_text: str) -> str:
    """In single quotes, so that JSON's double quotes need no escapes."""
    return "'" + json_text.replace("\\", "\\\\").replace("'", "\\'") + "'"
