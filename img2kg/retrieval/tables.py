"""The rows of the columns that fit each part of a pattern: an object, a linked pair, a concept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from img2kg.knowledge.ontology import Term
from img2kg.retrieval.columns import Column, Columns
from img2kg.retrieval.language.dates import Period
from img2kg.retrieval.language.pattern import Meaning, Pattern

Arguments = tuple[tuple[Meaning, ...], ...]  # the classes of one object, or of each of two


class Shape(NamedTuple):
    """An object of some classes, or two such objects and a relation from the first."""

    arguments: Arguments
    relation: Meaning | None = None

    def readings(self) -> Iterator[tuple[Arguments, Term | None, bool]]:
        """For each relation that is meant: its arguments, itself, and whether those are swapped."""
        if self.relation is None:
            yield self.arguments, None, False
            return
        for term in in_order(self.relation.terms):
            yield self.arguments, term, False
        for term in in_order(self.relation.reverse_terms):
            yield self.arguments[::-1], term, True


class Conjunct(NamedTuple):
    """A link of a pattern, or an object that is in none."""

    shape: Shape
    variables: tuple[int, ...]


class Table(NamedTuple):
    """Rows in the order of their photos and, within a photo, the most confident first."""

    photo: Column
    confidence: Column  # of the least certain object or claim
    row: Column  # of the objects, links or topics
    members: tuple[Column, ...] = ()  # for each argument, a row of the objects

    def at(self, rows: Column) -> "Table":
        members = tuple(column[rows] for column in self.members)
        return Table(self.photo[rows], self.confidence[rows], self.row[rows], members)

    def nth_of_each_photo(self, number: int = 0) -> "Table":
        """The best row of each photo, or the one this many places after it."""
        rows = np.flatnonzero(np.diff(self.photo, prepend=-1))
        rows = rows[rows + number < len(self.photo)]
        return self.at(rows[self.photo[rows + number] == self.photo[rows]] + number)


class Tables:
    """Only rows of at least `floor` count. Guesses count only `with_guesses`."""

    def __init__(self, columns: Columns, floor: float = 0, *, with_guesses: bool = False) -> None:
        self.columns = columns
        self._floor, self._with_guesses = floor, with_guesses
        self.of_shape = lru_cache(None)(self._of_shape)
        self._members = lru_cache(None)(self._members_of)

    def of_topic(self, topic: Meaning) -> Table:
        columns = self.columns
        rows = self._rows("topic.concept", topic.terms)
        table = Table(columns["topic.photo"][rows], _certainty(columns["topic.score"][rows]), rows)
        return self._counted(table, "topic.stated")

    def in_period(self, period: Period) -> Column:
        """For each photo, whether it was surely taken within the period."""
        first, last = self.columns["photo.first_day"], self.columns["photo.last_day"]
        return (first >= period.first.toordinal()) & (last <= period.last.toordinal())

    def filed_as(self, pattern: Pattern) -> Column:
        """For each photo, whether its date and its names fit."""
        fits = np.ones(len(self.columns), bool)
        if pattern.period:
            fits &= self.in_period(pattern.period)
        for name in pattern.names:
            fits &= np.isin(np.arange(len(fits)), self.columns.named(name))
        return fits

    def _of_shape(self, shape: Shape) -> Table:
        if shape.relation is None:
            return self._objects(shape.arguments[0])
        tables = [self._links(*reading) for reading in shape.readings() if reading[1]]
        if not tables[1:]:
            return tables[0]
        photo, confidence, row, members = zip(*tables, strict=True)
        ends = tuple(map(np.concatenate, zip(*members, strict=True)))
        merged = Table(np.concatenate(photo), np.concatenate(confidence), np.concatenate(row), ends)
        return merged.at(np.lexsort((-merged.confidence, merged.photo)))

    def _objects(self, kinds: tuple[Meaning, ...]) -> Table:
        columns = self.columns
        rows = np.flatnonzero(self._members(kinds))
        confidence = _certainty(columns["object.score"][rows])
        table = Table(columns["object.photo"][rows], confidence, rows, (rows,))
        return self._counted(table, "object.stated")

    def _links(self, arguments: Arguments, relation: Term | None, swapped: bool) -> Table:
        columns = self.columns
        rows = self._rows("link.relation", [relation] if relation else [])
        for end, kinds in zip(("link.subject", "link.object"), arguments, strict=True):
            rows = rows[self._members(kinds)[columns[end][rows]]]
        ends = columns["link.subject"][rows], columns["link.object"][rows]
        weaker = np.fmin(*(columns["object.score"][end] for end in ends))
        confidence = _certainty(np.fmin(weaker, columns["link.score"][rows]))
        photo = columns["object.photo"][ends[0]]
        table = Table(photo, confidence, rows, ends[::-1] if swapped else ends)
        return self._counted(table, "link.stated")

    def _members_of(self, kinds: tuple[Meaning, ...]) -> Column:
        """For each object, whether it has all these classes."""
        options = [{union_of(kind), *(term.iri for term in kind.terms)} for kind in kinds]
        sets = self.columns.header["classes"]
        fits = [not any(option.isdisjoint(classes) for option in options) for classes in sets]
        members: Column = np.array(fits, bool).take(self.columns["object.classes"])
        return members

    def _rows(self, column: str, terms: Iterable[Term]) -> Column:
        fits = np.zeros(len(self.columns[column]), bool)
        for term in terms:
            fits |= self.columns[column] == self.columns.terms.get(term.iri, -1)
        return np.flatnonzero(fits)

    def _counted(self, table: Table, stated: str) -> Table:
        counts = table.confidence >= self._floor
        if not self._with_guesses:
            counts &= self.columns[stated][table.row] > 0
        return table if counts.all() else table.at(np.flatnonzero(counts))


def parts_of(pattern: Pattern) -> list[Conjunct]:
    """The links come first."""
    classes = pattern.classes
    parts = [
        Conjunct(Shape((classes[s], classes[o]), verb), (s, o)) for s, verb, o in pattern.links
    ]
    linked = {variable for part in parts for variable in part.variables}
    return parts + [
        Conjunct(Shape((c,)), (at,)) for at, c in enumerate(classes) if at not in linked
    ]


def photos_by_term(columns: Columns) -> Counter[str]:
    """How many photos show each class and relation, by its IRI."""
    photos, counts = columns["object.photo"], Counter[str]()
    sets_with = defaultdict(list)
    for place, classes in enumerate(columns.header["classes"]):
        for iri in classes:
            sets_with[iri].append(place)
    for iri, places in sets_with.items():
        counts[iri] = _distinct(photos[np.isin(columns["object.classes"], places)])
    for place in np.unique(columns["link.relation"]).tolist():
        subjects = columns["link.subject"][columns["link.relation"] == place]
        counts[columns.header["terms"][place]] = _distinct(photos[subjects])
    return counts


def _distinct(sorted_photos: Column) -> int:
    return int(np.count_nonzero(np.diff(sorted_photos, prepend=-1)))


def union_of(kind: Meaning) -> str:
    """A class for an object of which a store told only that it has one of the word's classes."""
    return " ".join(term.iri for term in in_order(kind.terms))


def in_order(terms: Iterable[Term]) -> list[Term]:
    return sorted(terms, key=lambda term: term.iri)


def _certainty(scores: Column) -> Column:
    certainties: Column = np.fmin(scores, 1)  # which turns NaN into 1
    return certainties
