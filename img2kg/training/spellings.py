"""The many ways in which people write one label or one predicate."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain

import pyoxigraph as ox

from img2kg.knowledge.ontology import FOLDER, Ontology, builtin
from img2kg.words import spelling_key, words_of

SECTIONS = ("true", "implied", "false")  # a wording names a relation, implies it, or denies it

_ARTICLES = frozenset(("a", "an", "the"))
_AUXILIARIES = re.compile(r"\A(?:(?:is|are|was|were|be|being|(?:has |have )?been) )+")


def one_spelling(words: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    """For each word, the commonest of those that differ from it only in case and spacing.

    A `known` spelling wins over the others, and lower case wins a tie.
    """

    def key(word: str) -> str:
        return spelling_key(unicodedata.normalize("NFKC", word))

    counts = Counter(words)
    ranked = sorted(counts, key=lambda word: (counts[word], word))
    chosen = {key(word): word for word in (*ranked, *known)}
    return {word: chosen[key(word)] for word in counts}


@lru_cache(4096)
def relations_spelled(predicate: str, section: str) -> tuple[str, ...]:
    """The relations that have this predicate among their spellings in a section."""
    return tuple(_relations().get((section, _key(predicate)), ()))


@lru_cache(4096)
def relation_reversed(predicate: str) -> str | None:
    """The relation that a predicate names from its object's side: "wears" for "is worn by"."""
    for term in builtin().relations.values():
        if _key(predicate) in map(_key, term.reverse_words):
            return term.name
    return None


def _key(predicate: str) -> str:
    """What stays the same across "Is sitting on a" and "sitting_on"."""
    words = words_of(unicodedata.normalize("NFKC", predicate).strip(" .,"))
    return _AUXILIARIES.sub("", " ".join(word for word in words if word not in _ARTICLES))


@cache
def _relations() -> dict[tuple[str, str], dict[str, None]]:
    ontology = training_ontology()
    relations: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for term in ontology.relations.values():
        wordings = {
            "true": [term.name, term.label, *term.synonyms, *term.kind_words],
            "implied": ontology.annotations(term, "kg:impliedBy"),
            "false": ontology.annotations(term, "kg:deniedBy"),
        }
        for section, phrases in wordings.items():
            for form in chain.from_iterable(_inflections(_key(phrase)) for phrase in phrases):
                relations[section, form][term.name] = None
    return relations


def _inflections(phrase: str) -> Iterator[str]:
    """The phrase with its first word in each regular form, and in some that nobody writes."""
    verb, space, rest = phrase.partition(" ")
    yield phrase
    yield f"{verb}s{space}{rest}"
    for stem in (verb.removesuffix("e"), verb + verb[-1], re.sub("y$", "i", verb)):
        for ending in ("es", "ed", "ing"):
            yield f"{stem}{ending}{space}{rest}"


@cache
def training_ontology() -> Ontology:
    """The built-in ontology, with what it takes to read data sets."""
    return Ontology(quad.triple for quad in ox.parse(path=FOLDER / "datasets.ttl"))
