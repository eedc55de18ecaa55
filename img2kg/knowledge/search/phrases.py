"""Search phrases: "person riding horse, dog near horse", or "street at night"."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import product

from img2kg.errors import Img2kgError
from img2kg.knowledge.search.pattern import Meaning, Pattern, check_size
from img2kg.knowledge.search.readings import Noun, Reading, Token, readings_of
from img2kg.knowledge.search.words import Lexicon, Topic, Verb, quoted, unknown

MAX_WORDS = 2000

_NUMERALS = "one two three four five six seven eight nine ten"
_COUNTS = {word: count for count, word in enumerate(_NUMERALS.split(), 1)} | {"another": 1}
_FILLERS = {"a", "an", "the", "some", "is", "are", "that", "which", "who", "during"}
_JOINERS = {",": ",", ";": ",", "with": ",", "and": "and", "&": "and"}
_NOT_SUPPORTED = {"not", "no", "without", "or", "except"}
_PUNCTUATION = "\"'`‘’“”«».?!"


def read_phrase(text: str, lexicon: Lexicon) -> tuple[Pattern, ...]:
    """A pattern for each way to read the phrase."""
    words = re.findall(r"[,;]|[^\s,;]+", text)
    if len(words) > MAX_WORDS:
        raise Img2kgError(f"a phrase can have at most {MAX_WORDS:,} words and commas")
    return tuple(map(_pattern, readings_of(list(_tokens(words, lexicon)))))


def _pattern(reading: Reading) -> Pattern:
    """A class named again in a later clause is the same object; within a clause it is another."""
    tokens = reading.tokens
    classes: list[tuple[Meaning, ...]] = []
    links: list[tuple[int, Meaning, int]] = []
    named: dict[Meaning, range] = {}
    in_clause: set[Meaning] = set()
    subjects = last = range(0)
    verb: Verb | None = None  # waits for its object
    previous: Verb | None = None
    for at, token in enumerate(tokens):
        following, after, *_ = [*tokens[at + 1 : at + 3], ",", ","]
        if isinstance(token, Noun):
            kind, number = token.kind, token.number
            if number or kind in in_clause or kind not in named:
                group = range(len(classes), len(classes) + (number or 1))
                check_size(group.stop)
                classes += [(kind,)] * len(group)
                named.setdefault(kind, group)
            else:
                group = named[kind]
            if verb:
                links += _links(subjects, verb, group)
            in_clause.add(kind)
            last, previous, verb = group, verb, None
        elif isinstance(token, Verb):
            if not (last and isinstance(following, Noun)):
                name = token.relation.label
                raise Img2kgError(f"{quoted(name)} needs an object on each side: 'cat on bed'")
            subjects, verb = last, token
        elif token == "and" and previous and isinstance(following, Verb):
            last = subjects  # "person wearing tie and holding cup"
        elif token == "and" and previous and isinstance(following, Noun) and isinstance(after, str):
            verb = previous  # "person holding cup and fork"
        else:
            last, previous, in_clause = range(0), None, set()
    if not (classes or reading.topics):
        raise Img2kgError("the search names no object or concept: try 'dog' or 'dog on the beach'")
    return Pattern(tuple(classes), tuple(dict.fromkeys(links)), reading.topics)


def _links(subjects: range, verb: Verb, objects: range) -> list[tuple[int, Meaning, int]]:
    if len(subjects) > 1 and len(objects) > 1:
        raise Img2kgError(
            f"with a number on each side of {quoted(verb.relation.label)}, it is unclear which "
            "goes with which: write 'person on horse, another person on another horse'"
        )
    pairs = product(objects, subjects) if verb.reverse else product(subjects, objects)
    return [(s, verb.relation, o) for s, o in pairs]


def _tokens(words: list[str], lexicon: Lexicon) -> Iterator[Token]:
    """Nouns, verbs, topics and joiners. The longest wording wins, so "hot dog" is no dog."""
    longest = max(lexicon.nouns.longest, lexicon.verbs.longest, lexicon.topics.longest) + 1
    at, number = 0, None
    noun: Meaning | None = None  # set straight after a noun, where a relation is likelier
    while at < len(words):
        size, meaning = _longest(words[at : at + longest], lexicon, verb_first=bool(noun))
        span, topic = _longest_topic(words[at : at + longest], lexicon)
        if span < size:
            topic = None
        elif topic and isinstance(meaning, Verb) and span == size:  # such as "eating"
            ahead = words[at + size :][: longest + 1]
            meaning = meaning if noun and _starts_with_object(ahead, lexicon) else None
        elif topic and span > size:
            size, meaning = span, None
        word = " ".join(words[at : at + size]).strip(_PUNCTUATION).casefold()
        if meaning and _is_grammar(word):  # the graph has a class "a", or a relation "with"
            _, following = _longest(words[at + size :][:longest], lexicon, verb_first=True)
            if noun or isinstance(following, Meaning) or isinstance(meaning, Verb):
                meaning = None
        if isinstance(meaning, Meaning):
            if noun and not topic:
                raise Img2kgError(
                    f"put a relation or a comma between {quoted(noun.label)} and {quoted(word)}"
                )
            yield Noun(meaning, number, topic)
            noun, number = meaning, None
        elif topic and not meaning:
            if number:
                raise Img2kgError(f"{quoted(word)} is a concept of a whole photo: it has no count")
            yield topic
            noun = None
        elif token := meaning or _JOINERS.get(word):
            yield token
            noun = None
        elif count := _count(word):
            number = count
        elif word in _NOT_SUPPORTED:
            raise Img2kgError(f"a search cannot say {quoted(word)}: use `img2kg query`")
        elif word and word not in _FILLERS:
            like = lexicon.verbs.like if noun else lexicon.nouns.like
            hints = like(word) or like(" ".join(words[at : at + 2]))
            if about := lexicon.topics.like(word):
                hints = get_close_matches(word, {*hints, *about}, cutoff=0)
            raise unknown(word, "relation" if noun else "object or concept", hints)
        at += size


def _count(word: str) -> int | None:
    return int(word) if re.fullmatch("[1-9][0-9]{0,8}", word) else _COUNTS.get(word)


def _is_grammar(word: str) -> bool:
    return word in _FILLERS or word in _JOINERS or bool(_count(word))


def _longest(
    words: list[str], lexicon: Lexicon, *, verb_first: bool
) -> tuple[int, Meaning | Verb | None]:
    for size in range(len(words), 0, -1):
        typed = " ".join(words[:size])
        for text in (typed, typed.strip(_PUNCTUATION)):
            noun, verb = lexicon.nouns.get(text), lexicon.verbs.get(text)
            if meaning := (verb or noun) if verb_first else (noun or verb):
                return size, meaning
    return 1, None


def _longest_topic(words: list[str], lexicon: Lexicon) -> tuple[int, Topic | None]:
    """A user's term such as "two" or "not" never takes the place of that word."""
    for size in range(len(words), 0, -1):
        typed = " ".join(words[:size])
        bare = typed.strip(_PUNCTUATION).casefold()
        topic = lexicon.topics.get(typed) or lexicon.topics.get(bare)
        is_year = bare.isdigit() and len(bare) == 4
        if topic and (is_year or not (_is_grammar(bare) or bare in _NOT_SUPPORTED)):
            return size, topic
    return 0, None


def _starts_with_object(words: list[str], lexicon: Lexicon) -> bool:
    while words and (words[0].casefold() in _FILLERS or _count(words[0].casefold())):
        words = words[1:]
    _, meaning = _longest(words, lexicon, verb_first=False)
    return isinstance(meaning, Meaning)
