"""What a search asks for: some different objects, their classes, and relations between them."""

from dataclasses import dataclass, field

from img2kg.errors import Img2kgError
from img2kg.knowledge.logic import conjunction
from img2kg.knowledge.ontology import Term

MAX_OBJECTS = 300
MAX_CLASSES = 10  # of one object


@dataclass(frozen=True)
class Meaning:
    """The classes or relations that one word stands for. Any one of them is a match."""

    name: str = field(compare=False)
    label: str = field(compare=False)
    terms: frozenset[Term]
    reverse_terms: frozenset[Term] = frozenset()  # relations that match the other way round


@dataclass(frozen=True)
class Pattern:
    """Objects are named by their positions in `classes`. With none, every photo matches."""

    classes: tuple[tuple[Meaning, ...], ...]  # for each object, one class or more
    links: tuple[tuple[int, Meaning, int], ...]

    def __str__(self) -> str:
        classes = [[kind.name for kind in kinds] for kinds in self.classes]
        return conjunction(classes, [(s, relation.name, o) for s, relation, o in self.links])


def check_size(objects: int) -> None:
    if objects > MAX_OBJECTS:
        raise Img2kgError(f"a search can name at most {MAX_OBJECTS} objects")
