"""What a scene says in the ontology's terms: each object once, and claims that fit together."""

from dataclasses import dataclass
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.knowledge.consistency import ConsistentFacts
from img2kg.knowledge.ontology import Ontology, Term
from img2kg.knowledge.terms import class_term, concept_term, one_line, relation_term
from img2kg.scene import Box, Scene, SceneObject
from img2kg.tally import log


class Thing(NamedTuple):
    """An object. Its `slug`, such as "dog-210-250-170-160", is unique within its photo."""

    slug: str
    kind: Term
    box: Box  # rounded
    claim: SceneObject


class Statement(NamedTuple):
    """A relation between two things, named by their positions."""

    subject: int
    relation: Term
    object: int
    score: float | None


class ConceptClaim(NamedTuple):
    """A concept that the photo is claimed to be about."""

    concept: Term
    score: float | None


@dataclass(frozen=True, slots=True)
class Facts:
    things: list[Thing]
    statements: list[Statement]
    entailed: list[tuple[int, Term, int]]  # those, and all that follows from them, sorted
    roles: dict[int, set[Term]]  # by thing: the classes that its relations give it
    topics: list[ConceptClaim]
    about: list[Term]  # their concepts, and then the broader ones


def facts_of(scene: Scene, ontology: Ontology, base: str) -> Facts:
    """The scene's facts, less those that a person rejected.

    Objects with one class and one box are one object. A relation of an object to itself is left
    out, and so is one that contradicts a more certain one, with a logged warning.
    """
    scene = scene.reviewed()
    things, places = _things(scene, ontology, base)
    facts = ConsistentFacts(ontology, [thing.kind for thing in things])
    terms, statements = dict(ontology.relations), {}
    for claim in sorted(scene.relations, key=lambda claim: -claim.certainty):
        try:
            relation = relation_term(claim.predicate, ontology, base)
        except ValueError as error:
            raise Img2kgError(f"{title(scene)}: {error}") from error
        subject, target = places[claim.subject], places[claim.object]
        fact = subject, relation.name, target
        if not facts.add(fact):
            words = _described(things[subject]), claim.predicate, _described(things[target])
            why = "joins an object to itself" if subject == target else "contradicts another fact"
            log.warning("%s: left out '%s', which %s", title(scene), one_line(" ".join(words)), why)
        elif fact not in statements:
            terms[relation.name] = relation
            statements[fact] = Statement(subject, relation, target, claim.score)
    entailed = [(subject, terms[name], target) for subject, name, target in sorted(facts.true)]
    stated = [statements[fact] for fact in sorted(statements)]
    topics = _topics(scene, ontology, base)
    about = [topic.concept for topic in topics]
    about += [above for topic in topics for above in ontology.broader(topic.concept)]
    return Facts(things, stated, entailed, facts.roles, topics, list(dict.fromkeys(about)))


def _topics(scene: Scene, ontology: Ontology, base: str) -> list[ConceptClaim]:
    """Each concept once, with its most certain claim, in the order of their names."""
    topics: dict[str, ConceptClaim] = {}
    for claim in sorted(scene.concepts, key=lambda claim: -claim.certainty):
        try:
            concept = concept_term(claim.label, claim.iri, ontology, base)
        except Img2kgError as error:
            raise Img2kgError(f"{title(scene)}: {error}") from error
        topics.setdefault(concept.iri, ConceptClaim(concept, claim.score))
    return sorted(topics.values(), key=lambda topic: (topic.concept.name, topic.concept.iri))


def _things(scene: Scene, ontology: Ontology, base: str) -> tuple[list[Thing], list[int]]:
    """The distinct things, and for each of the scene's objects its position among them."""
    things: dict[str, Thing] = {}
    slugs = []
    for claim in scene.objects:
        kind = class_term(claim.label, ontology, base)
        box = Box(*map(_rounded, claim.box))
        slug = "-".join([kind.name[0].lower() + kind.name[1:], *xywh(box)])
        slugs.append(slug)
        if slug not in things or claim.certainty > things[slug].claim.certainty:
            things[slug] = Thing(slug, kind, box, claim)
    places = {slug: place for place, slug in enumerate(things)}
    return list(things.values()), [places[slug] for slug in slugs]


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
    return f"{thing.claim.label.strip() or thing.kind.label} {list(thing.box)}"


def _rounded(number: float) -> float:
    """A Python number with three decimals, also for a NumPy one. Whole numbers become ints."""
    rounded = round(float(number), 3)
    return int(rounded) if rounded.is_integer() else rounded
