"""What a search asks for: different objects, their classes and relations, and concepts."""

from dataclasses import dataclass, field

from img2kg.errors import Img2kgError
from img2kg.knowledge.logic import conjunction
from img2kg.knowledge.ontology import Term

MAX_OBJECTS = 300
MAX_CLASSES = 10  # of one object
MAX_DOUBLE_WORDS = 5  # those that are both a class and a concept, each of which doubles the work


@dataclass(frozen=True)
class Meaning:
    """The classes, relations or concepts that one word stands for. Any one of them is a match."""

    name: str = field(compare=False)
    label: str = field(compare=False)
    terms: frozenset[Term]
    reverse_terms: frozenset[Term] = frozenset()  # relations that match the other way round


@dataclass(frozen=True)
class Pattern:
    """Objects are named by their positions in `classes`. An empty pattern matches every photo."""

    classes: tuple[tuple[Meaning, ...], ...]  # for each object, one class or more
    links: tuple[tuple[int, Meaning, int], ...]
    topics: tuple[Meaning, ...] = ()  # the concepts that the photo is about

    def __str__(self) -> str:
        classes = [[kind.name for kind in kinds] for kinds in self.classes]
        links = [(s, relation.name, o) for s, relation, o in self.links]
        return conjunction(classes, links, [topic.name for topic in self.topics])


def either(patterns: tuple[Pattern, ...]) -> str:
    """The formula of a photo that matches any of the patterns."""
    return " ∨ ".join(f"({p})" for p in patterns) if patterns[1:] else str(patterns[0])


def check_size(objects: int) -> None:
    if objects > MAX_OBJECTS:
        raise Img2kgError(f"a search can name at most {MAX_OBJECTS} objects")
