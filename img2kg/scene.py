"""A photo, and what is claimed of it: the plain data that all parts of img2kg speak.

These types are also the form of a scene file. Their limits are checked when one is read.
"""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from msgspec import Meta, Struct, structs

MAX_OBJECTS = 1000  # the work on a scene grows with the square of this
CLAIM_FIELDS = ("objects", "relations", "false_relations", "concepts")  # of a Scene

Label = Annotated[str, Meta(max_length=200)]
Word = Annotated[str, Meta(max_length=200, pattern=r"\S")]
FileName = Annotated[str, Meta(max_length=4096, pattern=r"\A[^\x00]*\Z")]
Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{64}\Z")]
Iri = Annotated[str, Meta(max_length=2000, pattern=r'\A[A-Za-z][\w+.-]*:[^\x00- <>"{}|^`\\]*\Z')]
Side = Annotated[int, Meta(gt=0, le=10**9)]
Coordinate = Annotated[int, Meta(ge=-(10**9), le=10**9)] | Annotated[float, Meta(ge=-1e9, le=1e9)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Author = Literal["model", "person"]
Verdict = Literal["accepted", "rejected"]
Fact = tuple[int, str, int]  # a relation with nothing but its subject, predicate and object


class Value(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Unknown keys are refused on reading: a misspelt "relations" must not pass for none."""

    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return structs.replace(self, **changes)


class Box(NamedTuple):
    """Corners in pixels of the upright photo."""

    x1: Coordinate
    y1: Coordinate
    x2: Coordinate
    y2: Coordinate

    @property
    def width(self) -> float:
        return self.x2 - self.x1

    @property
    def height(self) -> float:
        return self.y2 - self.y1


class Claim(Value, frozen=True, kw_only=True):
    """Something that a model or a person says of a photo."""

    score: Probability | None = None  # the author's confidence
    author: Author | None = None  # left out, it becomes the `usual_author`
    verdict: Verdict | None = None  # of a person who reviewed the claim

    def __post_init__(self) -> None:
        if self.score is not None and not 0 <= self.score <= 1:
            raise ValueError(f"score {self.score} is not between 0 and 1")
        if self.author is None:
            structs.force_setattr(self, "author", self.usual_author)

    def summary(self) -> dict[str, Any]:
        """What is claimed and its score, for JSON."""
        fields = structs.asdict(self)
        del fields["author"], fields["verdict"]
        return fields

    @property
    def usual_author(self) -> Author:
        """Who made a claim that does not say: models give scores, and people give none."""
        return "person" if self.score is None else "model"

    @property
    def certainty(self) -> float:
        """What to rank and filter claims by. A person's word outranks any score."""
        if self.author == "person" or self.verdict == "accepted":
            return math.inf
        return 1 if self.score is None else self.score


class SceneObject(Claim, frozen=True):
    """The claim that a box holds a thing of some class."""

    label: Label  # empty where the class is unknown
    box: Box
    weak: bool = False  # the detector doubts it, so it stands only with a sure interaction


class Relation(Claim, frozen=True, array_like=True):
    """A claim about two objects, named by their positions in `Scene.objects`."""

    subject: int
    predicate: Word
    object: int

    @property
    def fact(self) -> Fact:
        return self.subject, self.predicate, self.object


class Concept(Claim, frozen=True):
    """A claim about the whole photo, such as that it shows a beach."""

    label: Word
    iri: Iri | None = None  # of a user's own SKOS concept; any other is known by its label


class Model(Value, frozen=True):
    """Weights that took part in an extraction."""

    role: str  # such as "detector"
    name: str
    sha256: str


class Extraction(Value, frozen=True):
    """What made a scene. It holds no time and no path, so equal runs give equal output."""

    version: str  # of img2kg
    models: tuple[Model, ...]
    settings: dict[str, str]

    def with_setting(self, name: str, value: str) -> Self:
        return self.replace(settings=dict(sorted((self.settings | {name: value}).items())))

    def __hash__(self) -> int:
        return hash((self.version, self.models, frozenset(self.settings.items())))


class Metadata(Value, frozen=True, kw_only=True):
    """What the photo's file says about it."""

    taken: str | None = None  # ISO 8601, with an offset only where the camera recorded one
    make: Word | None = None  # of the camera
    model: Word | None = None
    orientation: Annotated[int, Meta(ge=1, le=8)] | None = None  # EXIF's code
    latitude: Annotated[float, Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Meta(ge=-180, le=180)] | None = None
    pages: Annotated[int, Meta(ge=1)] | None = None  # if there are several; the first is read


class Scene(Value, frozen=True, kw_only=True):
    """One photo and its claims. Raises ValueError where they don't fit together."""

    image: Path | None = None  # where the file is; never enters a graph
    width: Side | None = None  # of the upright photo
    height: Side | None = None
    objects: Annotated[tuple[SceneObject, ...], Meta(max_length=MAX_OBJECTS)] = ()
    relations: tuple[Relation, ...] = ()
    false_relations: tuple[Relation, ...] = ()  # labelled as untrue, for training
    concepts: tuple[Concept, ...] = ()
    name: FileName | None = None  # the path below the inputs' common folder
    sha256: Sha256 | None = None  # of the file
    id: str | None = None  # the user's own
    split: str | None = None  # train, val or test
    metadata: Metadata = Metadata()
    extraction: Extraction | None = None

    # The package supplies this, as drawing needs the layers above.
    draw: ClassVar[Callable[["Scene"], bytes]]

    def __post_init__(self) -> None:
        for number, thing in enumerate(self.objects):
            box = thing.box
            if not all(map(math.isfinite, box)) or box.width < 0 or box.height < 0:
                which = f"object {number} ({thing.label})"
                raise ValueError(f"{which}: {list(box)} is not [x1, y1, x2, y2]")
        places = range(len(self.objects))
        for relation in self.relations + self.false_relations:
            if relation.subject not in places or relation.object not in places:
                raise ValueError(
                    f"relation {list(relation.fact)} names a missing object: "
                    f"there are {len(self.objects)}, counted from 0"
                )

    @property
    def size(self) -> tuple[int, int]:
        """The width and height. Where one is not known, the boxes' reach stands in."""
        width = self.width or math.ceil(max([1, *(thing.box.x2 for thing in self.objects)]))
        return width, self.height or math.ceil(max([1, *(thing.box.y2 for thing in self.objects)]))

    def keeping(self, wanted: Callable[[Claim], bool]) -> Self:
        """The scene with only the wanted claims. An object that goes takes its relations along."""
        kept = [number for number, thing in enumerate(self.objects) if wanted(thing)]
        place = {old: new for new, old in enumerate(kept)}
        claims = {name: tuple(filter(wanted, getattr(self, name))) for name in CLAIM_FIELDS}
        for name in ("relations", "false_relations"):
            claims[name] = tuple(
                relation.replace(subject=place[relation.subject], object=place[relation.object])
                for relation in claims[name]
                if relation.subject in place and relation.object in place
            )
        return self.replace(**claims)

    def above(self, floor: float, thresholds: Mapping[str, float] | None = None) -> Self:
        """What scores at least `floor` or, for the predicates in `thresholds`, at least that."""

        def passes(claim: Claim) -> bool:
            if thresholds and isinstance(claim, Relation):
                return claim.certainty >= thresholds.get(claim.predicate, floor)
            return claim.certainty >= floor

        return self.keeping(passes)

    def less_idle_weak(self) -> Self:
        """The scene less the weak objects that are in no relation."""
        related = {self.objects[relation.object] for relation in self.relations}
        idle = {thing for thing in self.objects if thing.weak} - related
        return self.keeping(lambda claim: claim not in idle) if idle else self

    def reviewed(self) -> Self:
        """The scene less its rejected claims. A rejected relation becomes a false one."""
        claims = (claim for name in CLAIM_FIELDS for claim in getattr(self, name))
        if all(claim.verdict != "rejected" for claim in claims):
            return self
        denied = tuple(Relation(*r.fact) for r in self.relations if r.verdict == "rejected")
        scene = self.replace(false_relations=self.false_relations + denied)
        return scene.keeping(lambda claim: claim.verdict != "rejected")

    def _repr_png_(self) -> bytes:
        """In a notebook, a scene shows as its annotated picture."""
        return Scene.draw(self if self.image and self.image.is_file() else self.replace(image=None))
