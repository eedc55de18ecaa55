"""A scene's objects and facts in a few words each."""

from collections import Counter
from collections.abc import Sequence

from img2kg.knowledge.terms import one_line
from img2kg.scene import Box, Claim, Relation, Scene
from img2kg.words import plain

_PLACES = (
    ("upper left", "top", "upper right"),
    ("left", "middle", "right"),
    ("lower left", "bottom", "lower right"),
)


def names_of(scene: Scene) -> list[str]:
    """Each object's label, with its place in the scene (from 1) if another has that label."""
    labels = [one_line(thing.label) for thing in scene.objects]
    counts = Counter(labels)
    return [f"{label} {n}" if counts[label] > 1 else label for n, label in enumerate(labels, 1)]


def sentence(fact: Relation, names: Sequence[str]) -> str:
    """Such as "person sits on bench (0.93)"."""
    return scored(f"{names[fact.subject]} {plain(fact.predicate)} {names[fact.object]}", fact)


def scored(words: str, claim: Claim) -> str:
    return one_line(words) + ("" if claim.score is None else f" ({claim.score:.2f})")


def the(name: str) -> str:
    """With an article, unless it has a number: "the cup", but "person 2"."""
    return name if name.rpartition(" ")[2].isdigit() else f"the {name or 'object'}"


def place_in_photo(box: Box, size: tuple[int, int]) -> str:
    """Such as "the upper left of the photo"."""
    column = min(2, int(1.5 * (box.x1 + box.x2) / size[0]))
    row = min(2, int(1.5 * (box.y1 + box.y2) / size[1]))
    return f"the {_PLACES[row][column]} of the photo"
