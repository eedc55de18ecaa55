"""The words that a search may use for an ontology's classes, relations and concepts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.knowledge.namespaces import OURS
from img2kg.knowledge.ontology import (
    ROOT,
    Ontology,
    Term,
    builtin,
    exact_words,
    gives_way,
    name_from,
    upper_first,
)
from img2kg.knowledge.search.pattern import Meaning
from img2kg.knowledge.terms import is_minted, one_line
from img2kg.words import plurals, spelling_key, words_of

_LONGEST_WORDING = 100  # in words: all that a scene's label has room for


class Verb(NamedTuple):
    relation: Meaning
    reverse: bool = False  # the wording puts the object first: "ridden by"


class Topic(NamedTuple):
    concept: Meaning
    is_place: bool


class _Wording(NamedTuple):
    text: str
    term: Term
    reverse: bool = False
    prefix: str = ""  # of the term's name in a formula


class Words[T]:
    """Meanings by spelling, in any case and spacing. A word that several terms have means all."""

    def __init__(self, wordings: Iterable[_Wording], join: Callable[[list[_Wording]], T]) -> None:
        alike = defaultdict(list)
        for wording in wordings:
            alike[spelling_key(wording.text)].append(wording)
        self._spellings = {key: group[0].text for key, group in alike.items()}
        self._meanings = {key: join(group) for key, group in alike.items()}
        sizes = (len(words_of(wording.text)) for group in alike.values() for wording in group)
        self.longest = min(max(sizes, default=1), _LONGEST_WORDING)

    def get(self, text: str) -> T | None:
        return self._meanings.get(spelling_key(text))

    def like(self, text: str) -> list[str]:
        """The nearest spellings, one for each meaning."""
        first: dict[T, str] = {}
        for key in get_close_matches(spelling_key(text[:50]), self._meanings, n=10, cutoff=0.65):
            first.setdefault(self._meanings[key], self._spellings[key])
        return list(first.values())[:3]


class Lexicon:
    """A graph's own term never hides a built-in one. To get only the own class, say "own bat"."""

    def __init__(self, ontology: Ontology) -> None:
        self._untyped_kinds = _untyped_kinds(ontology)
        root = ontology.classes[ROOT]
        self.anything = Meaning(root.name, root.label, frozenset([root]))

        nouns = _wordings(ontology.classes.values())
        own = [noun for noun in nouns if not noun.term.iri.startswith(OURS)]
        nouns += [_Wording(f"own {noun.text}", noun.term, prefix="Own") for noun in own]
        nouns += [noun._replace(text=form) for noun in nouns for form in plurals(noun.text)]
        self.nouns = Words(nouns, self._noun)

        verbs = [*_wordings(ontology.relations.values()), *_borrowed_wordings(ontology)]
        # A passive has no other forms: "reading by" is not "read by".
        active = [verb for verb in verbs if not (verb.reverse and verb.text.endswith(" by"))]
        verbs += [verb._replace(text=form) for verb in active for form in _verb_forms(verb.text)]
        verbs.sort(key=lambda verb: gives_way(verb.term.iri))  # a formula shows the first one
        self.verbs = Words(verbs, _verb)

        self._ontology = ontology
        topics = _wordings(ontology.concepts.values())
        topics += [t._replace(text=form) for t in topics for form in self._forms(t.text)]
        self.topics = Words(topics, self._topic)

    def _forms(self, word: str) -> list[str]:
        """A concept's word in the plural or, if it is a class's plural, the singular: "shoe"."""
        singular = word.removesuffix("s")
        return [singular] if singular != word and self.nouns.get(singular) else [*plurals(word)]

    def _topic(self, wordings: list[_Wording]) -> Topic:
        first, terms = wordings[0].term, frozenset(wording.term for wording in wordings)
        # A formula names the meaning, so two terms' shared word must not pass for one's name.
        name = first.name if len(terms) == 1 else name_from(wordings[0].text)
        is_place = self._ontology.facet(first) == "places"
        return Topic(Meaning(name, first.label, terms), is_place)

    def _noun(self, wordings: list[_Wording]) -> Meaning:
        terms = {wording.term for wording in wordings}
        terms.update(*(self._untyped_kinds.get(term, ()) for term in list(terms)))
        first = wordings[0]
        name = first.prefix + upper_first(first.term.name)
        return Meaning(name, first.term.label, frozenset(terms))


def unknown(word: str, role: str, suggestions: list[str]) -> Img2kgError:
    hint = "`img2kg ontology` lists the words"
    if suggestions:
        hint = f"did you mean {' or '.join(map(quoted, suggestions))}?"
    return Img2kgError(f"{quoted(word)} is not a known {role}: {hint}")


def quoted(text: str) -> str:
    return f"'{one_line(text[:60])}'"


def _verb(wordings: list[_Wording]) -> Verb:
    first, reverse = wordings[0].term, wordings[0].reverse
    same_way = frozenset(w.term for w in wordings if w.reverse == reverse)
    other_way = frozenset(w.term for w in wordings if w.reverse != reverse)
    return Verb(Meaning(first.name, first.label, same_way, other_way), reverse)


def _wordings(terms: Collection[Term]) -> list[_Wording]:
    """Exact words come first, so that a formula shows the term that has the word as its name."""
    wordings = [_Wording(word, term) for word, term in exact_words(terms)]
    wordings += [_Wording(word, term) for term in terms for word in term.search_words]
    return wordings + [_Wording(word, term, True) for term in terms for word in term.reverse_words]


def _untyped_kinds(ontology: Ontology) -> dict[Term, list[Term]]:
    """For each class, its kinds whose objects lack it: an older graph's class/Man is a person.

    Nor did 0.1.0 have the classes that now stand above some of its own, such as obj:Mammal.
    """
    kinds = defaultdict(list)
    root = ontology.classes[ROOT]
    for term in filter(is_minted, ontology.classes.values()):
        known = builtin().class_for(term.label)
        if known and ontology.parents(term) == [root]:
            for kind in set(ontology.types(known)) - {root}:
                kinds[kind].append(term)
    for term in ontology.classes.values():
        if term.iri.startswith(OURS) and not gives_way(term.iri):
            for kind in ontology.types(term):
                if gives_way(kind.iri):
                    kinds[kind].append(term)
    return kinds


def _borrowed_wordings(ontology: Ontology) -> Iterator[_Wording]:
    """An older graph's relation/cutting has all the words of rel:cuts, which came later."""
    for term in filter(is_minted, ontology.relations.values()):
        if known := builtin().relation_for(term.label):
            yield from (wording._replace(term=term) for wording in _wordings([known]))


def _verb_forms(wording: str) -> Iterator[str]:
    """For "pulls on" or "pull on": "pull on", "pulls on" and "pulling on"."""
    verb, space, rest = " ".join(words_of(wording)).partition(" ")
    stem = verb.removesuffix("s")
    for form in (stem, f"{stem}s", f"{stem.removesuffix('e')}ing", f"{stem}{stem[-1:]}ing"):
        yield form + space + rest
