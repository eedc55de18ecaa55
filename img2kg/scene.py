"""A photo, its objects and their relations: the plain data that all parts of img2kg speak."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple


class Box(NamedTuple):
    """Corners in pixels of the upright photo."""

    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def width(self) -> float:
        return self.x2 - self.x1

    @property
    def height(self) -> float:
        return self.y2 - self.y1


class SceneObject(NamedTuple):
    """One thing in a photo. `score` is the detector's, and None for a given box."""

    label: str
    box: Box
    score: float | None = None


class Relation(NamedTuple):
    """A claim about two objects, named by their positions in `Scene.objects`."""

    subject: int
    predicate: str
    object: int
    score: float | None = None


class Model(NamedTuple):
    """Weights that took part in an extraction, such as ("detector", "detr", "9400d5…")."""

    role: str
    name: str
    sha256: str


@dataclass(frozen=True, slots=True)
class Extraction:
    """What made a scene. It holds no time and no path, so equal runs give equal output."""

    version: str
    models: tuple[Model, ...]
    settings: tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Metadata:
    """What the photo's file says about it."""

    taken: str | None = None  # ISO 8601, with an offset only where the camera recorded one
    make: str | None = None
    model: str | None = None
    orientation: int | None = None  # EXIF code, 1 to 8
    latitude: float | None = None
    longitude: float | None = None
    pages: int | None = None  # of a file that holds several pictures; only the first is read


@dataclass(frozen=True, slots=True, kw_only=True)
class Scene:
    """One photo's objects and relations. Raises ValueError where they don't fit together."""

    image: Path | None = None  # where the file is; never enters a graph
    name: str | None = None  # the path below the inputs' common folder
    sha256: str | None = None
    width: int | None = None
    height: int | None = None
    objects: tuple[SceneObject, ...] = ()
    relations: tuple[Relation, ...] = ()
    false_relations: tuple[Relation, ...] = ()  # labelled as untrue, for training
    metadata: Metadata = Metadata()
    extraction: Extraction | None = None
    id: str | None = None
    split: str | None = None

    def __post_init__(self) -> None:
        for number, (label, box, score) in enumerate(self.objects):
            if not all(map(math.isfinite, box)) or box.width < 0 or box.height < 0:
                raise ValueError(f"object {number} ({label}): {list(box)} is not [x1, y1, x2, y2]")
            _check_score(score)
        for subject, predicate, target, score in self.relations + self.false_relations:
            if not (0 <= subject < len(self.objects) and 0 <= target < len(self.objects)):
                raise ValueError(
                    f"relation [{subject}, {predicate!r}, {target}] names a missing object: "
                    f"there are {len(self.objects)}, counted from 0"
                )
            _check_score(score)

    def above(self, floor: float, thresholds: Mapping[str, float] | None = None) -> "Scene":
        """What scores at least `floor` or, for the predicates in `thresholds`, at least that."""
        sure = [n for n, o in enumerate(self.objects) if o.score is None or o.score >= floor]
        place, least = {old: new for new, old in enumerate(sure)}, thresholds or {}

        def kept(facts: tuple[Relation, ...]) -> tuple[Relation, ...]:
            return tuple(
                Relation(place[s], p, place[o], score)
                for s, p, o, score in facts
                if s in place and o in place and (score is None or score >= least.get(p, floor))
            )

        return replace(
            self,
            objects=tuple(self.objects[n] for n in sure),
            relations=kept(self.relations),
            false_relations=kept(self.false_relations),
        )

    def _repr_png_(self) -> bytes:
        """In a notebook, a scene shows as its annotated picture."""
        from img2kg.diagnostics.scene_figure import scene_png

        return scene_png(self if self.image and self.image.is_file() else replace(self, image=None))


def _check_score(score: float | None) -> None:
    if score is not None and not 0 <= score <= 1:
        raise ValueError(f"score {score} is not between 0 and 1")


@dataclass(frozen=True)
class RelationRules:
    """The ontology's relation axioms as plain data, keyed by local name ("inFrontOf")."""

    inverse: Mapping[str, str] = field(default_factory=dict)  # both directions are listed
    symmetric: frozenset[str] = frozenset()
    asymmetric: frozenset[str] = frozenset()
    parents: Mapping[str, frozenset[str]] = field(default_factory=dict)  # direct super-properties
    disjoint: Mapping[str, frozenset[str]] = field(default_factory=dict)  # both directions
    # The label of the class that a word names: "person" for "man". Other words stay as they are.
    class_label: Callable[[str], str] = field(default=str, compare=False)

    def converse(self, predicate: str) -> str | None:
        """The relation as seen from its object, if that has a name."""
        return predicate if predicate in self.symmetric else self.inverse.get(predicate)

    def equivalent(self, subject: int, predicate: str, target: int) -> set[tuple[int, str, int]]:
        """The fact in each of its wordings."""
        fact, converse = (subject, predicate, target), self.converse(predicate)
        return {fact, (target, converse, subject)} if converse else {fact}

    def entailed(self, subject: int, predicate: str, target: int) -> set[tuple[int, str, int]]:
        """The fact itself, and all that follows from it."""
        facts: set[tuple[int, str, int]] = set()
        pending = [(subject, predicate, target)]
        while pending:
            fact = s, p, o = pending.pop()
            if fact not in facts:
                facts.add(fact)
                pending += [(s, parent, o) for parent in self.parents.get(p, ())]
                pending += self.equivalent(s, p, o)
        return facts

    def excluded(self, subject: int, predicate: str, target: int) -> set[tuple[int, str, int]]:
        """Facts that cannot hold beside this one. Nor can any fact that entails one of them."""
        facts = set()
        for s, p, o in self.entailed(subject, predicate, target):
            facts |= {(s, other, o) for other in self.disjoint.get(p, ())}
            if p in self.asymmetric:
                facts.add((o, p, s))
        return facts
