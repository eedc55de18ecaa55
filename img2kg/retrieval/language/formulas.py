"""Formulas as we write them, `∃x∃y: Dog(x) ∧ Beside(x,y)`, or in ASCII with `exists` and `&`."""

import json
import re
from dataclasses import replace

from img2kg.errors import Img2kgError
from img2kg.retrieval.language.dates import Period, iso_period, overlap
from img2kg.retrieval.language.pattern import (
    MAX_CLASSES,
    Meaning,
    Pattern,
    check_alternatives,
    check_size,
)
from img2kg.retrieval.language.words import Lexicon, quoted, unknown

_START = re.compile(r"(?i)\s*([∃∀⊤¬(]|(~|not)\s*\(|(exists|forall)\s|true\s*(#|$)|\w+\()")
_EXISTS = re.compile(r"(?i)\s*(?:∃|exists\s)\s*(\w+(?:\s*,\s*\w+)*)\s*[:.,]?")
_ATOM = re.compile(r"\s*(\w+)\s*\(\s*(\w+)\s*(?:,\s*(\w+)\s*)?\)")
_DIFFERENT = re.compile(r"\s*(\w+)\s*(?:≠|!=)\s*(\w+)")
_TRUE = re.compile(r"(?i)\s*(?:⊤|true\b)")
_AND = re.compile(r"(?i)\s*(?:∧|&&?|\^|/\\|,|and\b)")
_OPEN, _CLOSE, _END = re.compile(r"\s*\("), re.compile(r"\s*\)"), re.compile(r"\s*(#|\Z)")
_NOT = re.compile(r"(?i)\s*(?:¬|~|not)\s*\(")
_TAKEN = re.compile(r"(?i)\s*Taken(From|Until)\(\s*(\d{4}(?:-\d\d){0,2})\s*\)")
_NAMED = re.compile(r'(?i)\s*Named\(\s*("(?:[^"\\]|\\.)*")\s*\)')
_OR = re.compile(r"\s*∨(?=\s*\()")
_NOT_SUPPORTED = re.compile(r"(?i)[∀¬∨→↔⇒~|]|=>|->|(forall|not|or)\b")


def is_formula(text: str) -> bool:
    return bool(_START.match(text))


class _Scanner:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self.text, self.at):
            self.at = found.end()
        return found

    def error(self, expected: str) -> Img2kgError:
        rest = self.text[self.at :].lstrip()
        where = f"formula, character {len(self.text) - len(rest) + 1}"
        if other := _NOT_SUPPORTED.match(rest):
            return Img2kgError(
                f"{where}: a search takes only ∃ and ∧ here, not {quoted(other[0])}. ¬ and ∨ take "
                "whole formulas in brackets. For more, use `img2kg query`, or a prover on .p output"
            )
        found = quoted(rest[:20]) if rest else "the end"
        return Img2kgError(f"{where}: expected {expected}, found {found}")


def read_formula(text: str, lexicon: Lexicon) -> tuple[Pattern, ...]:
    """One conjunction or, as a phrase with two readings is shown, `(...) ∨ (...)`."""
    scanner = _Scanner(text)
    patterns = [_conjunction(scanner, lexicon)]
    while scanner.take(_OR):
        check_alternatives(len(patterns) + 1)
        patterns.append(_conjunction(scanner, lexicon))
    return tuple(patterns)


def _conjunction(scanner: _Scanner, lexicon: Lexicon, *, is_negated: bool = False) -> Pattern:
    """A conjunction under ∃. With no quantifier at all, each variable has one implied.

    One that `is_negated` ends at the bracket that closes it, and must bind its own variables.
    """
    bracketed = bool(_OPEN.match(scanner.text, scanner.at))  # and so far, all of it is
    declared: list[str] = []
    atoms: list[tuple[str, str, str | None]] = []
    periods: list[Period] = []
    names: list[str] = []
    absent: list[Pattern] = []
    depth = int(is_negated)
    while True:
        if scanner.take(_OPEN):
            depth += 1
            continue
        if found := scanner.take(_EXISTS):
            declared += re.findall(r"\w+", found[1])
            continue
        if not is_negated and scanner.take(_NOT):
            absent.append(_conjunction(scanner, lexicon, is_negated=True))
            check_alternatives(len(absent))
        elif found := scanner.take(_TAKEN):
            periods.append(_period(found[1], found[2]))
        elif found := scanner.take(_NAMED):
            names.append(_name(found[1]))
        elif found := scanner.take(_ATOM):
            atoms.append((found[1], found[2], found[3]))
        elif found := scanner.take(_DIFFERENT):  # true of any two variables
            if found[1] == found[2]:
                raise Img2kgError(f"formula: {quoted(found[0].strip())} is never true")
        elif not scanner.take(_TRUE):
            raise scanner.error("a class such as Dog(x) or a relation such as On(x,y)")
        while depth and scanner.take(_CLOSE):
            depth -= 1
        alternative = bracketed and _OR.match(scanner.text, scanner.at)
        if not depth and (is_negated or alternative or scanner.take(_END)):
            pattern = _pattern(declared, atoms, lexicon, may_imply=not is_negated)
            return replace(
                pattern, period=overlap(periods), names=tuple(names), absent=tuple(absent)
            )
        bracketed &= depth > 0
        if not scanner.take(_AND):
            raise scanner.error("∧ or )" if depth else "∧ (or &)")


def _period(side: str, day: str) -> Period:
    try:
        first, last = iso_period(day)
    except ValueError as error:
        raise Img2kgError(f"formula: {day} is not a date") from error
    return Period(first=first) if side.casefold() == "from" else Period(last=last)


def _name(string: str) -> str:
    try:
        return str(json.loads(string))
    except ValueError as error:
        raise Img2kgError(f"formula: {quoted(string)} is not a JSON string") from error


def _pattern(
    declared: list[str],
    atoms: list[tuple[str, str, str | None]],
    lexicon: Lexicon,
    *,
    may_imply: bool,
) -> Pattern:
    about = [atom for atom in atoms if _is_about(atom, declared, lexicon)]
    atoms = [atom for atom in atoms if not _is_about(atom, declared, lexicon)]
    topics = tuple(dict.fromkeys(_topic(name, lexicon) for _, name, _ in about))
    used = dict.fromkeys(name for _, *names in atoms for name in names if name)
    variables = declared or (list(used) if may_imply else [])
    place = {name: number for number, name in enumerate(variables)}
    check_size(len(variables))
    for number, name in enumerate(declared):
        if place[name] != number:
            raise Img2kgError(f"formula: the variable {quoted(name)} has two quantifiers")
    for name in used:
        if name not in place:
            where = "" if may_imply else " within its ¬(...)"
            raise Img2kgError(f"formula: the variable {quoted(name)} has no ∃{where}")
    classes: list[dict[Meaning, None]] = [{} for _ in place]
    links = {}
    for predicate, first, second in atoms:
        if second is None:
            if not (kind := lexicon.nouns.get(predicate)):
                raise unknown(predicate, "class", lexicon.nouns.like(predicate))
            classes[place[first]][kind] = None
            if len(classes[place[first]]) > MAX_CLASSES:
                raise Img2kgError(f"formula: a variable can have at most {MAX_CLASSES} classes")
        elif not (verb := lexicon.verbs.get(predicate)):
            raise unknown(predicate, "relation", lexicon.verbs.like(predicate))
        elif first == second:
            raise Img2kgError(f"formula: {quoted(predicate)} joins {quoted(first)} to itself")
        else:
            s, o = (second, first) if verb.reverse else (first, second)
            links[place[s], verb.relation, place[o]] = True
    objects = tuple(tuple(kinds) or (lexicon.anything,) for kinds in classes)
    return Pattern(objects, tuple(links), topics)


def _is_about(atom: tuple[str, str, str | None], declared: list[str], lexicon: Lexicon) -> bool:
    """Whether it is like About(Beach). A graph may also have a class called "about"."""
    predicate, first, second = atom
    if predicate.casefold() != "about" or second is not None:
        return False
    is_concept = first not in declared and lexicon.topics.get(first)
    return bool(is_concept or not lexicon.nouns.get(predicate))


def _topic(name: str, lexicon: Lexicon) -> Meaning:
    if not (topic := lexicon.topics.get(name)):
        raise unknown(name, "concept", lexicon.topics.like(name))
    return topic.concept
