"""The words that a search may use for an ontology's classes and relations."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Generic, NamedTuple, TypeVar

from img2kg.errors import Img2kgError
from img2kg.knowledge.logic import predicate_name
from img2kg.knowledge.ontology import Ontology, Term, spelling_key
from img2kg.knowledge.terms import one_line

T = TypeVar("T")


class Verb(NamedTuple):
    relation: Term
    reverse: bool = False  # the wording puts the object first: "ridden by"


class Words(Generic[T]):
    """Meanings by spelling, in any case and spacing. Of two that collide, the first counts."""

    def __init__(self, names: dict[str, T], spellings: Iterable[tuple[str, T]]) -> None:
        self._names = names
        self._by_key: dict[str, tuple[str, T]] = {}
        for spelling, meaning in spellings:
            self._by_key.setdefault(spelling_key(spelling), (spelling, meaning))
        self.longest = max(len(spelling.split()) for spelling, _ in self._by_key.values())

    def get(self, text: str) -> T | None:
        return self._names.get(text) or self._by_key.get(spelling_key(text), (text, None))[1]

    def like(self, text: str) -> list[str]:
        """The nearest spellings, one for each meaning."""
        close = get_close_matches(spelling_key(text[:50]), self._by_key, n=10, cutoff=0.65)
        first: dict[T, str] = {}
        for spelling, meaning in map(self._by_key.__getitem__, close):
            first.setdefault(meaning, spelling)
        return list(first.values())[:3]


class Vocabulary:
    def __init__(self, ontology: Ontology) -> None:
        classes, relations = ontology.classes.values(), ontology.relations.values()
        nouns = list(_spellings(classes))
        verbs = [(word, Verb(term)) for word, term in _spellings(relations)]
        verbs += [(word, Verb(term, True)) for term in relations for word in term.reverse_words]
        self.nouns = Words(
            {predicate_name(term): term for term in classes},
            [*nouns, *((form, term) for word, term in nouns for form in _plurals(word))],
        )
        self.verbs = Words(
            {predicate_name(term): Verb(term) for term in relations},
            [*verbs, *((form, verb) for word, verb in verbs for form in _verb_forms(word))],
        )


def unknown(word: str, role: str, suggestions: list[str]) -> Img2kgError:
    hint = "`img2kg ontology` lists the words"
    if suggestions:
        hint = f"did you mean {' or '.join(map(quoted, suggestions))}?"
    return Img2kgError(f"{quoted(word)} is not a known {role}: {hint}")


def quoted(text: str) -> str:
    return f"'{one_line(text[:60])}'"


def _spellings(terms: Iterable[Term]) -> Iterator[tuple[str, Term]]:
    """Exact words come first, so that a user's class "puppy" is not taken for "dog"."""
    terms = list(terms)
    yield from ((word, term) for term in terms for word in (term.label, term.name))
    yield from ((word, term) for term in terms for word in term.synonyms)
    yield from ((word, term) for term in terms for word in term.search_words)


def _plurals(noun: str) -> Iterator[str]:
    for ending, plural in (("", "s"), ("", "es"), ("y", "ies"), ("f", "ves"), ("fe", "ves")):
        if noun.endswith(ending):
            yield noun.removesuffix(ending) + plural


def _verb_forms(words: str) -> Iterator[str]:
    """For "pulls on" or "pull on": "pull on", "pulls on" and "pulling on"."""
    verb, space, rest = words.partition(" ")
    stem = verb.removesuffix("s")
    for form in (stem, f"{stem}s", f"{stem.removesuffix('e')}ing", f"{stem}{stem[-1:]}ing"):
        yield form + space + rest
