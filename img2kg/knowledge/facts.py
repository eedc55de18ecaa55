"""What a scene says in the ontology's terms: each object once, and claims that fit together."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.knowledge.ontology import ROOT, Ontology, Term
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
    wording: str  # the scene's predicate


@dataclass(frozen=True, slots=True)
class Facts:
    things: list[Thing]
    claims: list[Claim]
    entailed: list[tuple[int, Term, int]]  # the claims and all that follows from them, sorted
    roles: dict[int, set[Term]]  # by thing: further classes, from its relations' domains and ranges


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
                predicate,
            )
            for s, predicate, o, score in scene.relations
        ]
    except ValueError as error:
        raise Img2kgError(f"{title(scene)}: {error}") from error

    kept: dict[Fact, Claim] = {}
    true: set[Fact] = set()
    false: set[Fact] = set()
    roles: dict[int, set[Term]] = {}
    for claim in sorted(offered, key=lambda claim: -_certainty(claim.score)):
        s, relation, o = claim[:3]
        implied, denied, ends = _consequences(relation.name, ontology)
        follows = set(_between(s, o, implied))
        cast = {(s, o)[end]: kinds | roles.get((s, o)[end], set()) for end, kinds in ends.items()}
        misfit = any(ontology.clash([*ontology.types(things[at].kind), *cast[at]]) for at in cast)
        if s == o or misfit or not false.isdisjoint(follows):
            log.warning(
                "%s: left out '%s %s %s', which %s",
                title(scene),
                _described(things[s]),
                one_line(claim.wording),
                _described(things[o]),
                "joins an object to itself" if s == o else "contradicts another fact",
            )
        else:
            kept.setdefault((s, relation.name, o), claim)
            true |= follows
            roles |= cast
            false.update(_between(s, o, denied))
    terms = ontology.relations | {claim.relation.name: claim.relation for claim in offered}
    return Facts(
        things,
        [kept[fact] for fact in sorted(kept)],
        [(s, terms[name], o) for s, name, o in sorted(true)],
        roles,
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


def _described(thing: Thing) -> str:
    """Such as "dog [210, 250, 380, 410]"."""
    return f"{one_line(thing.label.strip() or thing.kind.label)} {list(thing.box)}"


def _plain(number: float, digits: int) -> float:
    """A rounded Python number, also for a NumPy one; whole numbers become ints."""
    rounded = round(float(number), digits)
    return int(rounded) if rounded.is_integer() else rounded


def _certainty(score: float | None) -> float:
    return 2 if score is None else score  # what a person supplied outranks any model


@lru_cache(4096)
def _consequences(
    name: str, ontology: Ontology
) -> tuple[set[Fact], set[Fact], dict[int, set[Term]]]:
    """For a relation from 0 to 1: what follows, what can't hold, and the classes of each end."""
    implied = ontology.rules.entailed(0, name, 1)
    ends: dict[int, set[Term]] = {}
    for s, other, o in implied if name in ontology.relations else ():
        for end, kinds in zip((s, o), ontology.ends(ontology.relations[other]), strict=True):
            if types := {t for kind in kinds if kind.name != ROOT for t in ontology.types(kind)}:
                ends.setdefault(end, set()).update(types)
    return implied, ontology.rules.excluded(0, name, 1), ends


def _between(s: int, o: int, pattern: set[Fact]) -> Iterator[Fact]:
    return ((o, name, s) if flipped else (s, name, o) for flipped, name, _ in pattern)
