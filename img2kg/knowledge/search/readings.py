"""The concepts in a phrase, taken out of it. A word that is also a class gives two readings."""

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.knowledge.search.pattern import MAX_DOUBLE_WORDS, Meaning
from img2kg.knowledge.search.words import Topic, Verb, quoted

# These may join a concept to the rest of a phrase: "dog on the beach", "street at night".
_PLACING = {"on", "inside", "near", "beside", "above", "below", "inFrontOf", "behind"}


class Noun(NamedTuple):
    kind: Meaning
    number: int | None  # how many new objects; None may also mean one that was named before
    topic: Topic | None = None  # the word's other meaning


Token = Noun | Verb | Topic | str


class Reading(NamedTuple):
    tokens: list[Token]  # none of them a Topic
    topics: tuple[Meaning, ...]


def readings_of(tokens: list[Token]) -> Iterator[Reading]:
    """First the reading in which each word that can be a class is one."""
    rest, topics = _without_topics(tokens)
    nouns = {at: token for at, token in enumerate(rest) if isinstance(token, Noun)}
    objects = {noun.kind for at, noun in nouns.items() if not _can_be_topic(noun, rest, at)}
    double = list(dict.fromkeys(n.kind for n in nouns.values() if n.kind not in objects))
    if len(double) > MAX_DOUBLE_WORDS:
        raise Img2kgError(
            f"a phrase can have at most {MAX_DOUBLE_WORDS} words that are both a class and a "
            f"concept: write {quoted('one ' + double[0].label)} to mean only the class"
        )
    for count in range(len(double) + 1):
        for chosen in combinations(double, count):
            reading = _without_topics([_as_topic(token, chosen) for token in rest])
            yield Reading(reading.tokens, tuple(dict.fromkeys(topics + reading.topics)))


def _as_topic(token: Token, kinds: Collection[Meaning]) -> Token:
    if isinstance(token, Noun) and token.kind in kinds and token.topic:
        return token.topic
    return token


def _without_topics(tokens: list[Token]) -> Reading:
    rest: list[Token] = []
    topics = []
    for token in tokens:
        topic = token.topic if isinstance(token, Noun) and _lacks_subject(rest) else token
        if not isinstance(topic, Topic):
            rest.append(token)
            continue
        topics.append(topic.concept)
        if rest and isinstance(verb := rest[-1], Verb):
            if verb.relation.name not in _PLACING:
                raise Img2kgError(
                    f"{quoted(topic.concept.label)} is a concept of a whole photo, and "
                    f"{quoted(verb.relation.label)} needs an object: write 'person, beach'"
                )
            rest.pop()
    return Reading(rest, tuple(topics))


def _lacks_subject(tokens: list[Token]) -> bool:
    """Whether they end in a relation with no object before it, as "surfing near" does."""
    subject, verb = [",", ",", *tokens][-2:]
    return isinstance(verb, Verb) and not isinstance(subject, Noun) and subject != "and"


def _can_be_topic(noun: Noun, tokens: list[Token], at: int) -> bool:
    """Only objects can be counted or related. But what is on a pier may just be in that place."""
    before, after = tokens[at - 1] if at else ",", tokens[at + 1] if tokens[at + 1 :] else ","
    if not noun.topic or noun.number or isinstance(after, Verb):
        return False
    if isinstance(before, Verb):
        return noun.topic.is_place and before.relation.name in _PLACING
    return before != "and" or not _has_verb(tokens[:at])


def _has_verb(tokens: list[Token]) -> bool:
    """Whether the last clause has one, as in "person holding cup and"."""
    marks = (token for token in reversed(tokens) if token == "," or isinstance(token, Verb))
    return isinstance(next(marks, ","), Verb)
