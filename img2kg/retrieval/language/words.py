"""The words that a search may use for an ontology's classes, relations and concepts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.knowledge.namespaces import OURS, PREFIXES, ending_of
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
from img2kg.knowledge.terms import is_minted, one_line
from img2kg.retrieval.language.pattern import Meaning
from img2kg.words import IRREGULAR_PLURALS, plurals, spelling_key, words_of

TRY_SEARCH = "`img2kg search` takes any words."

_LONGEST_WORDING = 100  # in words: all that a scene's label has room for
_SPATIAL = {"on", "inside", "contains", "near", "beside", "above", "below", "inFrontOf", "behind"}
_SPATIAL |= {"leftOf", "rightOf"}
_SINGULARS = {plural: singular for singular, plural in IRREGULAR_PLURALS.items()}
_SAYING_NO_MORE = ("someone", "somebody", "bike", "cycle", "garment", "kitty", "loo", "telly")
# What "in" also means before these classes: "cat in bed", "man in a hat".
_SENSES_OF_IN = {"on": ("Bed", "Chair", "Couch"), "wears": ("Clothing", "Tie")}


class Topic(NamedTuple):
    concept: Meaning
    is_place: bool


class Verb(NamedTuple):
    relation: Meaning
    reverse: bool = False  # the wording puts the object first: "ridden by"
    wording: str = ""
    topic: Topic | None = None  # the word's other meaning: "reading"
    takes_object: bool = True  # "sitting" does not, though "sitting on" does

    @property
    def is_spatial(self) -> bool:
        return is_spatial(self.relation)

    @property
    def is_action(self) -> bool:
        """Whether it is a built-in relation that takes a person or an animal to do."""
        is_ours = any(term.iri.startswith(PREFIXES["rel"]) for term in self.relation.terms)
        return is_ours and not self.is_spatial


class _Wording(NamedTuple):
    text: str
    term: Term
    reverse: bool = False
    prefix: str = ""  # of the term's name in a formula
    base: str = ""  # the ontology's word, if this is a form made by rule, which may be no real word


class Words[T]:
    """Meanings by spelling, in any case and spacing. A word that several terms have means all."""

    def __init__(self, wordings: Iterable[_Wording], join: Callable[[list[_Wording]], T]) -> None:
        alike = defaultdict(list)
        for wording in wordings:
            alike[spelling_key(wording.text)].append(wording)
        self._first = {key: group[0] for key, group in alike.items()}
        self._meanings = {key: join(group) for key, group in alike.items()}
        sizes = (len(words_of(wording.text)) for group in alike.values() for wording in group)
        self.longest = min(max(sizes, default=1), _LONGEST_WORDING)

    def get(self, text: str) -> T | None:
        return self._meanings.get(spelling_key(text))

    def wording(self, text: str) -> _Wording:
        return self._first[spelling_key(text)]

    def like(self, text: str) -> list[str]:
        """The nearest real words, one for each meaning."""
        first: dict[T, str] = {}
        for key in get_close_matches(spelling_key(text[:50]), self._meanings, n=10, cutoff=0.65):
            wording = self._first[key]
            word = wording.base or wording.text
            is_name = word == wording.term.name  # "sitsOn"
            first.setdefault(self._meanings[key], wording.term.label if is_name else word)
        return list(dict.fromkeys(first.values()))[:3]


class Lexicon:
    """A graph's own term never hides a built-in one. To get only the own class, say "own bat"."""

    def __init__(self, ontology: Ontology) -> None:
        self._untyped_kinds = _untyped_kinds(ontology)
        root = ontology.classes[ROOT]
        self.anything = Meaning(root.name, root.label, frozenset([root]))

        nouns = _wordings(ontology.classes.values())
        own = [noun for noun in nouns if not noun.term.iri.startswith(OURS)]
        nouns += [_Wording(f"own {noun.text}", noun.term, prefix="Own") for noun in own]
        self.nouns = Words(_with_forms(nouns, nouns, plurals), self._noun)
        self.person = self._noun(_wordings([ontology.classes["Person"]]))

        verbs = [*_wordings(ontology.relations.values()), *_borrowed_wordings(ontology)]
        # A passive has no other forms: "reading by" is not "read by".
        active = [verb for verb in verbs if not (verb.reverse and verb.text.endswith(" by"))]
        inflected = [verb for verb in active if _inflects(verb)]
        verbs = _with_forms(verbs, inflected, _verb_forms)
        verbs.sort(key=lambda verb: gives_way(verb.term.iri))  # a formula shows the first one
        self.verbs = Words(verbs, _verb)
        self.verbs_alone = Words(_without_prepositions(inflected), _verb)

        self._ontology = ontology
        topics = _wordings(ontology.concepts.values())
        self.topics = Words(_with_forms(topics, topics, self._forms), self._topic)
        self.longest = max(self.nouns.longest, self.verbs.longest, self.topics.longest)

    def is_a(self, kind: Meaning, name: str) -> bool:
        """Whether the word's objects are of the built-in class that has this name."""
        wanted = PREFIXES["obj"] + name
        return any(t.iri == wanted for term in kind.terms for t in self._ontology.types(term))

    def is_plural(self, noun: str) -> bool:
        wording = self.nouns.wording(noun)
        return bool(wording.base) or _SINGULARS.get(wording.text, wording.text) != wording.text

    def narrower(self, noun: str) -> str:
        """The noun in the singular, if it says more than its class, as "women" does. Or ""."""
        wording = self.nouns.wording(noun)
        word = wording.base or wording.text
        if word not in wording.term.kind_words or word in _SAYING_NO_MORE:
            return ""
        last = word.rpartition(" ")[2]
        singular = _SINGULARS.get(last, last)
        is_its_plural = singular != last and wording.term.label.split()[-1] == singular
        return "" if is_its_plural else word.removesuffix(last) + singular

    def other_sense(self, verb: Verb, kind: Meaning) -> Verb | None:
        """What else a verb may mean with this object."""
        for relation, classes in _SENSES_OF_IN.items() if verb.wording == "in" else ():
            if any(self.is_a(kind, name) for name in classes):
                return self.verbs.get(relation)
        return None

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


def is_spatial(relation: Meaning) -> bool:
    return any(map(_is_spatial, relation.terms))


def unknown(word: str, role: str, suggestions: list[str]) -> Img2kgError:
    hint = "`img2kg ontology` lists the words."
    if suggestions:
        hint = f"did you mean {' or '.join(map(quoted, suggestions))}?"
    return Img2kgError(f"{quoted(word)} is not a known {role}: {hint} {TRY_SEARCH}")


def quoted(text: str) -> str:
    return f"'{one_line(text[:60])}'"


def _is_spatial(term: Term) -> bool:
    return term.iri.startswith(PREFIXES["rel"]) and ending_of(term.iri) in _SPATIAL


def _inflects(verb: _Wording) -> bool:
    """A preposition does not, and the ontology lists the forms of "contains"."""
    return not _is_spatial(verb.term)


def _with_forms(
    wordings: list[_Wording], bases: list[_Wording], forms: Callable[[str], Iterable[str]]
) -> list[_Wording]:
    made = (base._replace(text=form, base=base.text) for base in bases for form in forms(base.text))
    return [*wordings, *made]


def _without_prepositions(verbs: list[_Wording]) -> Iterator[_Wording]:
    """The "sitting" of "sitting on", and the "sits" of "sits on"."""
    for verb in verbs:
        first, *preposition = verb.text.split() or [""]
        if preposition and verb.term.iri.startswith(OURS):
            yield verb._replace(text=first)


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
