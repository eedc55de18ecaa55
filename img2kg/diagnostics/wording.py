"""A scene's objects and facts in a few words each."""

from collections import Counter
from collections.abc import Sequence

from img2kg.knowledge.terms import one_line
from img2kg.scene import Relation, Scene


def names_of(scene: Scene) -> list[str]:
    """Each object's label, with its place in the scene (from 1) if another has that label."""
    labels = [one_line(thing.label) for thing in scene.objects]
    counts = Counter(labels)
    return [f"{label} {n}" if counts[label] > 1 else label for n, label in enumerate(labels, 1)]


def sentence(fact: Relation, names: Sequence[str]) -> str:
    """Such as "person rides horse (0.93)"."""
    confidence = "" if fact.score is None else f" ({fact.score:.2f})"
    return f"{names[fact.subject]} {one_line(fact.predicate)} {names[fact.object]}{confidence}"
