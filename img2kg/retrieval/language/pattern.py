"""What a search asks for: objects and their relations, concepts, dates, names, and absences."""

import json
from dataclasses import dataclass, field
from datetime import date

from img2kg.errors import Img2kgError
from img2kg.knowledge.logic import conjunction
from img2kg.knowledge.ontology import Term
from img2kg.retrieval.language.dates import Period

MAX_OBJECTS = 300
MAX_CLASSES = 10  # of one object
MAX_DOUBLE_WORDS = 5  # those that are both a class and a concept, each of which doubles the work
MAX_ALTERNATIVES = 64  # of a search, and of the things that one alternative rules out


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

    classes: tuple[tuple[Meaning, ...], ...] = ()  # for each object, one class or more
    links: tuple[tuple[int, Meaning, int], ...] = ()
    topics: tuple[Meaning, ...] = ()  # the concepts that the photo is about
    period: Period | None = None  # in which it was taken
    names: tuple[str, ...] = ()  # of its file
    absent: tuple["Pattern", ...] = ()  # what it does not match. These have no `absent` themselves

    def __str__(self) -> str:
        classes = [[kind.name for kind in kinds] for kinds in self.classes]
        links = [(s, relation.name, o) for s, relation, o in self.links]
        shown = conjunction(classes, links, [topic.name for topic in self.topics])
        parts = [shown] if self.classes or self.topics else []
        if self.period and self.period.first > date.min:
            parts.append(f"TakenFrom({self.period.first})")
        if self.period and self.period.last < date.max:
            parts.append(f"TakenUntil({self.period.last})")
        parts += [f"Named({_string(name)})" for name in self.names]
        parts += [f"¬({pattern})" for pattern in self.absent]
        return " ∧ ".join(parts) or shown


def either(patterns: tuple[Pattern, ...]) -> str:
    """The formula of a photo that matches any of the patterns."""
    return " ∨ ".join(f"({p})" for p in patterns) if patterns[1:] else str(patterns[0])


def check_size(objects: int) -> None:
    if objects > MAX_OBJECTS:
        raise Img2kgError(f"a search can name at most {MAX_OBJECTS} objects")


def check_alternatives(count: int) -> None:
    if count > MAX_ALTERNATIVES:
        raise Img2kgError(f"a search can have at most {MAX_ALTERNATIVES} alternatives")


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
