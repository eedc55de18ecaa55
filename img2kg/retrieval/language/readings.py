"""What a phrase says of the whole photo, taken out of it.

A word with two senses gives two readings. "Hat" is a class and a concept. With no object, "eating"
is a relation and a concept.
"""

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.retrieval.language.operators import Phrase, token_at
from img2kg.retrieval.language.pattern import MAX_DOUBLE_WORDS, Meaning
from img2kg.retrieval.language.tokens import Condition, Noun, Token
from img2kg.retrieval.language.words import Topic, Verb, quoted


class Reading(NamedTuple):
    tokens: Phrase  # none of them a Condition, and each Verb before a Noun
    conditions: list[Condition]


def readings_of(tokens: Phrase, anything: Meaning) -> Iterator[Reading]:
    """First the reading in which each word that can be a class or a relation is one."""
    rest, conditions = _without_conditions(_with_objects(tokens, anything))
    nouns = {at: token for at, token in enumerate(rest) if isinstance(token, Noun)}
    objects = {_sense(noun) for at, noun in nouns.items() if not _can_be_topic(noun, rest, at)}
    double = list(dict.fromkeys(_sense(n) for n in nouns.values() if _sense(n) not in objects))
    if len(double) > MAX_DOUBLE_WORDS:
        raise Img2kgError(
            f"a phrase can have at most {MAX_DOUBLE_WORDS} words that are both a class and a "
            f"concept: write {quoted('one ' + double[0].label)} to mean only the class"
        )
    for count in range(len(double) + 1):
        for chosen in combinations(double, count):
            reading = _without_conditions(_as_topics(rest, chosen))
            yield Reading(reading.tokens, conditions + reading.conditions)


def _with_objects(tokens: Phrase, anything: Meaning) -> Phrase:
    """A verb that has no object gets one, which bears the concept of the verb's word."""
    whole: Phrase = []
    for at, token in enumerate(tokens):
        whole.append(token)
        if isinstance(token, Verb) and _lacks_object(token, token_at(tokens, at + 1)):
            whole.append(Noun(anything, topic=token.topic, is_implied=True))
    return whole


def _lacks_object(verb: Verb, following: Token) -> bool:
    if isinstance(following, Noun):
        return not verb.takes_object
    if verb.is_spatial and not isinstance(following, Condition):
        label = quoted(verb.relation.label)
        raise Img2kgError(f"{label} needs an object on each side: 'cat on bed'")
    if isinstance(following, Topic) and not verb.is_spatial:  # "sitting on the beach"
        return bool(verb.topic or " " in verb.wording or not verb.takes_object)
    return not verb.is_spatial


def _sense(noun: Noun) -> Meaning:
    """What sets a word with two senses apart from the others."""
    return noun.topic.concept if noun.is_implied and noun.topic else noun.kind


def _as_topics(tokens: Phrase, senses: Collection[Meaning]) -> Phrase:
    changed: Phrase = []
    for token in tokens:
        if isinstance(token, Noun) and token.topic and _sense(token) in senses:
            if token.is_implied:
                changed.pop()  # its verb
            changed.append(token.topic)
        else:
            changed.append(token)
    return changed


def _without_conditions(tokens: Phrase) -> Reading:
    rest: Phrase = []
    conditions: list[Condition] = []
    for token in tokens:
        condition = token.topic if isinstance(token, Noun) and _lacks_subject(rest) else token
        if not isinstance(condition, Condition):
            rest.append(token)
            continue
        conditions.append(condition)
        if rest and isinstance(verb := rest[-1], Verb):
            is_worn = verb.relation.name == "wears"  # "person wearing glasses"
            if isinstance(condition, Topic) and not (verb.is_spatial or is_worn):
                raise Img2kgError(
                    f"{quoted(condition.concept.label)} is a concept of a whole photo, and "
                    f"{quoted(verb.relation.label)} needs an object: write 'person, beach'"
                )
            rest.pop()
    return Reading(rest, conditions)


def _lacks_subject(tokens: Phrase) -> bool:
    """Whether they end in a place's preposition with no object before it: "surfing near"."""
    subject, verb = [",", ",", *tokens[-2:]][-2:]
    return isinstance(verb, Verb) and verb.is_spatial and subject in (",", "with")


def _can_be_topic(noun: Noun, tokens: Phrase, at: int) -> bool:
    """Only objects can be counted or related. But what is on a pier may just be in that place."""
    before, after = token_at(tokens, at - 1), token_at(tokens, at + 1)
    if not noun.topic or noun.is_implied:
        return bool(noun.topic)
    if noun.number or isinstance(after, Verb) or after == "that":
        return False
    if isinstance(before, Verb):
        return noun.topic.is_place and before.is_spatial
    if after == "and" and _meets_verb(iter(tokens[at:])):  # "hat and cup on table"
        return False
    return before != "and" or not _meets_verb(reversed(tokens[:at]))


def _meets_verb(tokens: Iterator[Token]) -> bool:
    """Whether one comes before the clause ends."""
    marks = (token for token in tokens if token in (",", "with") or isinstance(token, Verb))
    return isinstance(next(marks, ","), Verb)
