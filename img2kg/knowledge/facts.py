"""What a scene says in the ontology's terms: each object once, and claims that fit together."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.knowledge.ontology import Ontology, Term
from img2kg.knowledge.terms import class_term, one_line, relation_term
from img2kg.scene import Box, Scene

log = logging.getLogger(__name__)

Fact = tuple[int, str, int]


class Thing(NamedTuple):
    """An object. Its `slug`, such as "dog-210-250-170-160", is unique within its photo."""

    slug: str
    kind: Term
    label: str
    box: Box
    score: float | None


class Claim(NamedTuple):
    """A relation between two things, named by their positions."""

    subject: int
    relation: Term
    object: int
    score: float | None


@dataclass(frozen=True, slots=True)
class Facts:
    things: list[Thing]
    claims: list[Claim]
    entailed: list[tuple[int, Term, int]]  # the claims and all that follows from them, sorted


def facts_of(scene: Scene, ontology: Ontology, base: str) -> Facts:
    """The scene's facts.

    Objects with one class and one box are one object. A relation of an object to itself is left
    out, and so is one that contradicts a more confident one, with a logged warning.
    """
    things: list[Thing] = []
    place: dict[str, int] = {}
    merged = []  # for each of the scene's objects, its position in `things`
    for label, corners, score in scene.objects:
        kind = class_term(label, ontology, base)
        box = Box(*(_plain(corner, 3) for corner in corners))
        slug = "-".join([kind.name[0].lower() + kind.name[1:], *xywh(box)])
        thing = Thing(slug, kind, label, box, None if score is None else _plain(score, 6))
        merged.append(at := place.setdefault(slug, len(things)))
        if at == len(things):
            things.append(thing)
        elif _certainty(thing.score) > _certainty(things[at].score):
            things[at] = thing
    try:
        offered = [
            Claim(
                merged[s],
                relation_term(predicate, ontology, base),
                merged[o],
                None if score is None else _plain(score, 6),
            )
            for s, predicate, o, score in scene.relations
        ]
    except ValueError as error:
        raise Img2kgError(f"{title(scene)}: {error}") from error

    kept: dict[Fact, Claim] = {}
    true: set[Fact] = set()
    false: set[Fact] = set()
    for claim in sorted(offered, key=lambda claim: -_certainty(claim.score)):
        s, relation, o, _ = claim
        implied, denied = _consequences(relation.name, ontology)
        follows = set(_between(s, o, implied))
        if s == o or not false.isdisjoint(follows):
            log.warning(
                "%s: left out '%s %s %s', which %s",
                title(scene),
                things[s].slug,
                relation.name,
                things[o].slug,
                "joins an object to itself" if s == o else "contradicts another relation",
            )
        else:
            kept.setdefault((s, relation.name, o), claim)
            true |= follows
            false.update(_between(s, o, denied))
    terms = ontology.relations | {claim.relation.name: claim.relation for claim in offered}
    return Facts(
        things,
        [kept[fact] for fact in sorted(kept)],
        [(s, terms[name], o) for s, name, o in sorted(true)],
    )


def name_of(scene: Scene) -> str | None:
    """What to call the photo. Never a folder of this machine."""
    return scene.name or (scene.image and scene.image.name) or scene.id


def title(scene: Scene) -> str:
    """The photo's name, for a message or a comment."""
    return one_line(name_of(scene) or "a scene with no name")


def xywh(box: Box) -> list[str]:
    """A box's left, top, width and height as decimal numerals."""
    sides = box.x1, box.y1, box.width, box.height
    return [str(n) if type(n) is int else f"{n:.3f}".rstrip("0").rstrip(".") for n in sides]


def _plain(number: float, digits: int) -> float:
    """A rounded Python number, also for a NumPy one; whole numbers become ints."""
    rounded = round(float(number), digits)
    return int(rounded) if rounded.is_integer() else rounded


def _certainty(score: float | None) -> float:
    return 2 if score is None else score  # what a person supplied outranks any model


@lru_cache(4096)
def _consequences(name: str, ontology: Ontology) -> tuple[set[Fact], set[Fact]]:
    return ontology.rules.entailed(0, name, 1), ontology.rules.excluded(0, name, 1)


def _between(s: int, o: int, pattern: set[Fact]) -> Iterator[Fact]:
    return ((o, name, s) if flipped else (s, name, o) for flipped, name, _ in pattern)
