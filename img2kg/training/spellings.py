"""The many ways in which people write one label or one predicate."""

import re
import tomllib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.resources import files

from img2kg.knowledge.ontology import builtin
from img2kg.knowledge.spelling import spelling_key, words_of

SECTIONS = ("true", "implied", "false")  # of predicates.toml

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
    table = tomllib.loads(files(__package__).joinpath("predicates.toml").read_text("utf-8"))
    spelled = [
        (section, relation, form)
        for section in SECTIONS
        for relation, spellings in table[section].items()
        for spelling in spellings
        for form in _inflections(_key(spelling))
    ]
    spelled += [("true", relation, relation) for relation in table["true"]]
    for term in builtin().relations.values():
        spelled += [("true", term.name, word) for word in (term.name, term.label, *term.synonyms)]
    relations: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for section, relation, form in spelled:
        relations[section, _key(form)][relation] = None
    return relations


def _inflections(phrase: str) -> Iterator[str]:
    """The phrase with its first word in each regular form, and in some that nobody writes."""
    verb, space, rest = phrase.partition(" ")
    yield phrase
    yield f"{verb}s{space}{rest}"
    for stem in (verb.removesuffix("e"), verb + verb[-1], re.sub("y$", "i", verb)):
        for ending in ("es", "ed", "ing"):
            yield f"{stem}{ending}{space}{rest}"
