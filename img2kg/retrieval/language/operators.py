"""A phrase's "or", "no" and "without", resolved into phrases that have none of them."""

from collections.abc import Iterator
from itertools import chain, product
from math import prod
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.retrieval.language.counts import Count
from img2kg.retrieval.language.dates import Period
from img2kg.retrieval.language.pattern import check_alternatives
from img2kg.retrieval.language.tokens import Condition, NamedFile, Noun, Token
from img2kg.retrieval.language.words import Topic, Verb

Phrase = list[Token]


class Alternative(NamedTuple):
    wanted: Phrase
    unwanted: list[Phrase]


def alternatives_of(tokens: Phrase) -> Iterator[Alternative]:
    """A photo matches the phrase if it matches one of these."""
    clauses = _split(_with_lists_joined(_with_rivals_parted(tokens)), ",")
    choices = [[[*part, ","] for part in _split_at_wide_or(clause)] for clause in clauses]
    for phrase in _combinations(choices):
        wanted, unwanted = _without_negations(phrase)
        ruled_out = [option for part in unwanted for option in _options(part)]
        for option in _options(wanted):
            yield Alternative(option, [*ruled_out, *_excesses(option)])


def token_at(tokens: Phrase, at: int) -> Token:
    """Past either end, a comma."""
    return tokens[at] if 0 <= at < len(tokens) else ","


def _split(tokens: Phrase, *joiners: str) -> list[Phrase]:
    parts: list[Phrase] = [[]]
    for token in tokens:
        if token in joiners:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _combinations(choices: list[list[Phrase]]) -> list[Phrase]:
    check_alternatives(prod(map(len, choices)))
    return [list(chain.from_iterable(parts)) for parts in product(*choices)]


def _with_rivals_parted(tokens: Phrase) -> Phrase:
    """No photo is of "2019 and 2020", so that is a choice. So is a list of file names."""
    parted: Phrase = []
    for token in tokens:
        last = len(parted) - 1
        while last >= 0 and parted[last] in (",", "and"):
            last -= 1
        if _are_rivals(token_at(parted, last), token):
            parted[last + 1 :] = ["or"]
        parted.append(token)
    return parted


def _are_rivals(one: Token, other: Token) -> bool:
    if isinstance(one, Period) and isinstance(other, Period):
        return one.last < other.first or other.last < one.first
    return isinstance(one, NamedFile) and isinstance(other, NamedFile)


def _with_lists_joined(tokens: Phrase) -> Phrase:
    """In "cat, dog or horse", the comma is an "or". So it is in "cat, or dog"."""
    kept = [t for at, t in enumerate(tokens) if t != "," or token_at(tokens, at + 1) != "or"]
    for at in reversed(range(len(kept))):
        earlier, before, token, item, after = (token_at(kept, at + n) for n in range(-2, 3))
        is_list = token == "," and after == "or" and isinstance(item, Noun | Topic)
        is_free = earlier != "or" and not isinstance(earlier, Verb)
        if is_list and is_free and type(before) is type(item):
            kept[at] = "or"
    return kept


def _split_at_wide_or(clause: Phrase) -> list[Phrase]:
    """The "or" of "cat on bed or dog on couch" is wide, and that of "cat or dog on couch" not."""
    parts: list[Phrase] = [[]]
    is_joined = False
    for at, token in enumerate(clause):
        first, second, third = (token_at(clause, at + n) for n in (1, 2, 3))
        is_placed = isinstance(second, Verb) and isinstance(third, Condition)
        begins_clause = isinstance(first, Noun | Topic) and _joins(second) and not is_placed
        if token == "or" and (first == "not" or (is_joined and begins_clause)):
            parts.append([])
            is_joined = False
        else:
            parts[-1].append(token)
            is_joined |= _joins(token)
    return parts


def _joins(token: Token) -> bool:
    return isinstance(token, Verb) or token in ("and", "with", "without")


def _without_negations(tokens: Phrase) -> tuple[Phrase, list[Phrase]]:
    """The tokens that no negation covers, and a phrase for each thing that must be absent."""
    wanted: Phrase = []
    unwanted: list[Phrase] = []
    at = 0
    while at < len(tokens):
        word, at = tokens[at], at + 1
        if word not in ("not", "without"):
            wanted.append(word)
            continue
        if word == "not" and wanted[-1:] == ["with"]:
            word, wanted = "without", wanted[:-1]
        verb: Phrase = []  # of "person holding no cup", or "dog not on couch"
        if isinstance(token_at(wanted, len(wanted) - 1), Verb) and word == "not":
            verb = [wanted.pop()]
        elif isinstance(tokens[at], Verb):
            verb, at = [tokens[at]], at + 1
        follows_noun = isinstance(token_at(wanted, len(wanted) - 1), Noun)
        is_person = isinstance(noun := tokens[at], Noun) and noun.kind.name == "Person"
        is_brief = bool(verb) or (follows_noun and not is_person)
        end = _end_of_negation(tokens, at, word == "without", is_brief)
        if not (verb or end > at):
            raise Img2kgError(f"'{word}' needs something after it: 'table without people'")
        scope = ["or" if token == "and" else token for token in tokens[at:end]]
        unwanted.append([*_subject(wanted), *verb, *scope] if verb else scope)
        at = end
    return wanted, unwanted


def _end_of_negation(tokens: Phrase, start: int, takes_and: bool, is_brief: bool) -> int:
    """A brief one takes no verb: in "person without hat riding horse", the person rides."""
    at = start
    while True:
        before, token, after = (token_at(tokens, at + n) for n in (-1, 0, 1))
        if isinstance(token, Verb):  # "no people on the beach" asks for a beach
            is_its_own = not is_brief or (isinstance(after, Noun) and after.is_pronoun)
            goes_on = (is_its_own and not isinstance(after, Condition)) or before == "or"
        elif isinstance(token, str):
            goes_on = token == "or" or (token == "and" and _are_listed(before, after, takes_and))
        else:
            goes_on = at == start or isinstance(before, Verb | str)
        if not goes_on:
            return at
        at += 1


def _are_listed(first: Token, second: Token, after_without: bool) -> bool:
    """As in "no cats and dogs", but not in "no people and a dog"."""
    if not (isinstance(first, Noun) and isinstance(second, Noun)):
        return after_without and isinstance(second, Noun | Topic)
    return not second.number and (second.is_plural or (after_without and not first.is_plural))


def _subject(tokens: Phrase) -> Phrase:
    """The first noun of the last clause that has one."""
    for clause in reversed(_split(tokens, ",")):
        for token in clause:
            if isinstance(token, Noun):
                return [token._replace(number=None)]
    return []


def _options(tokens: Phrase) -> list[Phrase]:
    """The phrase with each choice of the words beside an "or"."""
    slots: list[list[Phrase]] = []
    at = 0
    while at < len(tokens):
        if tokens[at] != "or":
            slots.append([[tokens[at]]])
            at += 1
            continue
        left, right, after = (token_at(tokens, at + n) for n in (-1, 1, 2))
        if isinstance(left, str) or isinstance(right, str):
            raise Img2kgError("'or' needs something on each side: 'cat or dog'")
        option: Phrase = [right]
        if isinstance(left, Noun) and isinstance(right, Noun) and right.is_plural:
            option = [right._replace(number=right.number or left.number)]  # "two cats or dogs"
        if isinstance(right, Verb) and not isinstance(left, Verb) and not isinstance(after, str):
            option.append(after)
        verb = slots[-2][0][-1] if slots[1:] else ","
        if isinstance(verb, Verb) and not isinstance(left, Verb) and _replaces(right, verb):
            slots[-2:] = [_combinations(slots[-2:])]
        slots[-1].append(option)
        at += 1 + len(option)
    return _combinations(slots)


def _replaces(option: Token, verb: Verb) -> bool:
    """Whether it stands for the verb too, as in "on bed or under table", or "eating or asleep"."""
    return isinstance(option, Verb) or (isinstance(option, Topic) and not verb.is_spatial)


def _excesses(tokens: Phrase) -> Iterator[Phrase]:
    """For "exactly two dogs on couch": "three dogs on couch", and "three dogs on couches"."""
    for clause in _split(tokens, ",", "with"):
        has_verb = any(isinstance(token, Verb) for token in clause)
        for at, noun in enumerate(clause):
            if isinstance(noun, Noun) and noun.number and noun.number.most:
                more = noun._replace(number=Count(noun.number.most + 1))
                for is_plural in (False, True):
                    rest = [_in_number(token, is_plural) for token in clause[at + 1 :]]
                    yield [*clause[:at], more, *rest] if has_verb else [more]


def _in_number(token: Token, is_plural: bool) -> Token:
    return token._replace(is_plural=is_plural) if isinstance(token, Noun) else token
