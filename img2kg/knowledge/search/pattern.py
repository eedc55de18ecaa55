"""What a search asks for: some different objects, their classes, and relations between them."""

from dataclasses import dataclass

from img2kg.errors import Img2kgError
from img2kg.knowledge.logic import conjunction
from img2kg.knowledge.ontology import Term

MAX_OBJECTS = 300


@dataclass(frozen=True)
class Pattern:
    """Objects are named by their positions in `classes`. With none, every photo matches."""

    classes: tuple[tuple[Term, ...], ...]  # for each object, one class or more
    links: tuple[tuple[int, Term, int], ...]

    def __str__(self) -> str:
        return conjunction(self.classes, self.links)


def check_size(objects: int) -> None:
    if objects > MAX_OBJECTS:
        raise Img2kgError(f"a search can name at most {MAX_OBJECTS} objects")
