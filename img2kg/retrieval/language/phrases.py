"""Search phrases: "person riding horse, dog near horse", or "street at night before 1940"."""

from collections.abc import Iterable, Iterator

from img2kg.errors import Img2kgError
from img2kg.retrieval.language.clauses import Clauses
from img2kg.retrieval.language.dates import Period, overlap
from img2kg.retrieval.language.operators import Phrase, alternatives_of
from img2kg.retrieval.language.pattern import Meaning, Pattern, check_alternatives
from img2kg.retrieval.language.readings import readings_of
from img2kg.retrieval.language.tokens import NamedFile
from img2kg.retrieval.language.words import Lexicon, Topic


def patterns_of(tokens: Phrase, lexicon: Lexicon) -> tuple[Pattern, ...]:
    """A pattern for each way to read the phrase."""

    def alternatives() -> Iterator[Pattern]:
        for wanted, unwanted in alternatives_of(tokens):
            absent = _distinct(p for phrase in unwanted for p in _readings(phrase, lexicon, ()))
            yield from _readings(wanted, lexicon, absent)

    patterns = _distinct(alternatives())
    if Pattern() in patterns:
        raise Img2kgError("the search names no object or concept: try 'dog' or 'dog on the beach'")
    return patterns


def _distinct(patterns: Iterable[Pattern]) -> tuple[Pattern, ...]:
    found: dict[Pattern, None] = {}
    for pattern in patterns:
        found[pattern] = None
        check_alternatives(len(found))
    return tuple(found)


def _readings(tokens: Phrase, lexicon: Lexicon, absent: tuple[Pattern, ...]) -> Iterator[Pattern]:
    for rest, conditions in readings_of(tokens, lexicon.anything):
        for shared in (False, True):
            clauses = Clauses(rest, lexicon, shared=shared)
            classes = tuple((noun.kind,) for noun in clauses.nouns)
            yield Pattern(
                classes=classes,
                links=tuple(dict.fromkeys(clauses.links)),
                topics=tuple(dict.fromkeys(s.concept for s in conditions if isinstance(s, Topic))),
                period=overlap(s for s in conditions if isinstance(s, Period)),
                names=tuple(dict.fromkeys(s.name for s in conditions if isinstance(s, NamedFile))),
                absent=tuple(_beside(classes, other) for other in absent),
            )
            if not any(noun.is_implied for noun in clauses.nouns):
                break


def _beside(classes: tuple[tuple[Meaning, ...], ...], absent: Pattern) -> Pattern:
    """The "no children" of "man with no children" rules out a second person, and not the first."""
    if len(absent.classes) != 1 or absent != Pattern(absent.classes):
        return absent
    return Pattern(absent.classes * (classes.count(absent.classes[0]) + 1))
