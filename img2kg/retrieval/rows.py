"""One photo at a time into columns, with each fact tied to the best claim that entails it."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cache
from math import nan
from pathlib import Path
from typing import IO, Any, NamedTuple

from img2kg.knowledge.ontology import Ontology, Term
from img2kg.retrieval.columns import ColumnSpool
from img2kg.retrieval.language.dates import iso_period

_SPILL_EVERY = 64  # photos


class ObjectRow(NamedTuple):
    iri: str  # one that begins with "/" continues its photo's
    classes: tuple[str, ...]  # their IRIs
    label: str
    box: Sequence[float]
    score: float | None
    stated: bool = True


class LinkClaim(NamedTuple):
    subject: int  # a position among the photo's objects
    relation: Term
    object: int
    score: float | None
    stated: bool = True


class TopicClaim(NamedTuple):
    concept: Term
    score: float | None
    stated: bool = True


class PhotoRows(NamedTuple):
    """`links` and `about` are what the graph states. A guess stands for all that it entails."""

    iri: str
    sha256: str
    taken: str | None
    objects: Sequence[ObjectRow]
    links: Iterable[tuple[int, Term, int]]
    link_claims: Iterable[LinkClaim]
    about: Iterable[Term]
    topic_claims: Iterable[TopicClaim]


_Link = tuple[int, str, int, bool]  # with its relation's IRI, and whether it is stated


class _Support(NamedTuple):
    """A claim that entails a link. Of two, the greater is the better."""

    certainty: float
    is_itself: bool  # it claims the link's own relation
    name: str
    is_forward: bool
    iri: str
    score: float

    @classmethod
    def of(cls, relation: Term) -> "_Support":
        """A person's word for the link itself."""
        return cls(1.0, True, relation.name, True, relation.iri, nan)


class _Numbering[T: Hashable](dict[T, int]):
    def __missing__(self, key: T) -> int:
        self[key] = len(self)
        return self[key]


class RowWriter:
    """A stated triple with no claim behind it was added by a person, and is certain."""

    def __init__(self, ontology: Ontology, folder: Path | None = None) -> None:
        self.spool = ColumnSpool(folder)
        self.photos = 0
        self._objects = 0
        self._ontology = ontology
        self._terms, self._labels = _Numbering[str](), _Numbering[str]()
        self._classes = _Numbering[tuple[str, ...]]()
        self._entailed, self._broader = cache(self._entailed_by), cache(ontology.broader)

    def add(self, photo: PhotoRows) -> None:
        values = self.spool.values
        self.spool.add_texts("photo.iri", [photo.iri])
        self.spool.add_texts("photo.sha256", [photo.sha256])
        first_day, last_day = _days(photo.taken)
        values["photo.first_day"].append(first_day)
        values["photo.last_day"].append(last_day)
        things = photo.objects
        sure = [certainty(thing.score) for thing in things]
        order = sorted(range(len(things)), key=lambda at: (-sure[at], things[at].iri))
        self._add_objects([things[at] for at in order])
        self._add_links(photo, sure, order)
        self._add_topics(photo)
        self.photos += 1
        self._objects += len(things)
        if not self.photos % _SPILL_EVERY:
            self.spool.spill()

    def add_names(self, photo: int, names: Collection[str]) -> None:
        self.spool.values["name.photo"].extend([photo] * len(names))
        self.spool.add_texts("name.text", names)

    def write(self, stream: IO[bytes], header: dict[str, Any]) -> None:
        lists = {"terms": [*self._terms], "labels": [*self._labels], "classes": [*self._classes]}
        self.spool.write(stream, header | lists)

    def _add_objects(self, things: list[ObjectRow]) -> None:
        values = self.spool.values
        self.spool.add_texts("object.iri", [thing.iri for thing in things])
        for thing in things:
            values["object.photo"].append(self.photos)
            values["object.classes"].append(self._classes[thing.classes])
            values["object.label"].append(self._labels[thing.label])
            values["object.box"].extend(thing.box)
            values["object.score"].append(nan if thing.score is None else thing.score)
            values["object.stated"].append(thing.stated)

    def _add_links(self, photo: PhotoRows, sure: list[float], order: list[int]) -> None:
        row_of = {at: self._objects + row for row, at in enumerate(order)}
        links = {(s, term.iri, o, True): _Support.of(term) for s, term, o in photo.links}
        supports = self._supports(photo.link_claims)
        links |= {key: support for key, support in supports.items() if key in links or not key[3]}
        rows = sorted(
            (-min(claim.certainty, sure[s], sure[o]), not stated, row_of[s], row_of[o], iri, claim)
            for (s, iri, o, stated), claim in links.items()
            if s != o
        )
        values, terms = self.spool.values, self._terms
        for _, is_guess, subject, target, relation, support in rows:
            values["link.subject"].append(subject)
            values["link.object"].append(target)
            values["link.relation"].append(terms[relation])
            values["link.claimed"].append(terms[support.iri])
            values["link.reverse"].append(not support.is_forward)
            values["link.score"].append(support.score)
            values["link.stated"].append(not is_guess)

    def _supports(self, claims: Iterable[LinkClaim]) -> dict[_Link, _Support]:
        """The best claim behind each link that the claims entail."""
        best: dict[_Link, _Support] = {}
        for s, claimed, o, score, stated in claims:
            sure, stored = certainty(score), nan if score is None else score
            for relation, reverse in self._entailed(claimed):
                link = (o, relation, s, stated) if reverse else (s, relation, o, stated)
                is_itself = relation == claimed.iri
                support = _Support(sure, is_itself, claimed.name, not reverse, claimed.iri, stored)
                best[link] = max(support, best.get(link, support))
        return best

    def _add_topics(self, photo: PhotoRows) -> None:
        best: dict[tuple[str, bool], TopicClaim] = {}
        for claim in sorted(photo.topic_claims, key=_strength):
            for concept in (claim.concept, *self._broader(claim.concept)):
                best[concept.iri, claim.stated] = claim
        topics = {(concept.iri, True): TopicClaim(concept, None) for concept in photo.about}
        topics |= {key: claim for key, claim in best.items() if key in topics or not claim.stated}
        values, terms = self.spool.values, self._terms
        for key in sorted(topics, key=lambda key: (_strength(topics[key]), key), reverse=True):
            claimed, score, stated = topics[key]
            values["topic.photo"].append(self.photos)
            values["topic.concept"].append(terms[key[0]])
            values["topic.claimed"].append(terms[claimed.iri])
            values["topic.score"].append(nan if score is None else score)
            values["topic.stated"].append(stated)

    def _entailed_by(self, relation: Term) -> list[tuple[str, bool]]:
        """The IRIs of the relations that follow, and whether each holds the other way round."""
        return list(_entailed(relation, self._ontology))


def certainty(score: float | None) -> float:
    """What a person supplied has no score, and counts as certain."""
    return 1.0 if score is None else score


def _entailed(relation: Term, ontology: Ontology) -> Iterator[tuple[str, bool]]:
    if ontology.relations.get(relation.name) != relation:  # made from a scene's own word
        yield relation.iri, False
        return
    for subject, name, _ in ontology.rules.entailed(0, relation.name, 1):
        yield ontology.relations[name].iri, bool(subject)


def _strength(claim: TopicClaim) -> tuple[float, str, str]:
    return certainty(claim.score), claim.concept.label, claim.concept.iri


def _days(taken: str | None) -> tuple[int, int]:
    try:
        first, last = iso_period(taken or "")
    except ValueError:
        return 0, 0
    return first.toordinal(), last.toordinal()
