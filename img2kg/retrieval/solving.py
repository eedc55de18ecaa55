"""Which photos match a pattern, how confidently, and by which rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from img2kg.knowledge.ontology import Ontology
from img2kg.retrieval.columns import Column
from img2kg.retrieval.joining import Join
from img2kg.retrieval.language.pattern import Meaning, Pattern
from img2kg.retrieval.tables import Tables, parts_of

NO_MATCH = -1.0


class Witnesses(NamedTuple):
    """For each photo, the rows of the columns that show a pattern in it."""

    photos: Column
    objects: Column  # [photos, variables]
    links: Column  # [photos, links]
    is_swapped: Column  # [photos, links]: the row's subject is the pattern's object
    topics: Column  # [photos, topics]

    def at(self, rows: Column) -> "Witnesses":
        return Witnesses(*(column[rows] for column in self))


class Solved(NamedTuple):
    confidence: Column  # for each photo: that of its weakest evidence, or NO_MATCH
    witnesses: Witnesses  # in the order of the photos
    undecided: Column  # the crowded photos that may match too


class Ranking(NamedTuple):
    photos: Column  # the most confident first
    confidence: Column
    patterns: Column  # the place of the one that each matches best
    witnesses: list[Witnesses]  # by pattern
    undecided: Column


def rank(patterns: Sequence[Pattern], tables: Tables, ontology: Ontology) -> Ranking:
    """Each photo once, by the pattern that it matches most confidently."""
    ruled_out = {absent for pattern in patterns for absent in pattern.absent}
    absent = {pattern: _shown(pattern, tables, ontology) for pattern in ruled_out}
    solved = [_solve(pattern, tables, ontology, absent) for pattern in patterns]
    confidences = np.stack([one.confidence for one in solved])
    best = confidences.max(0)
    photos = np.flatnonzero(best > NO_MATCH)
    photos = photos[np.argsort(-best[photos], kind="stable")]
    undecided = np.setdiff1d(np.concatenate([one.undecided for one in solved]), photos)
    witnesses = [one.witnesses for one in solved]
    return Ranking(photos, best[photos], confidences[:, photos].argmax(0), witnesses, undecided)


def _solve(
    pattern: Pattern, tables: Tables, ontology: Ontology, absent: dict[Pattern, Solved]
) -> Solved:
    confidence, witnesses, undecided = _shown(pattern, tables, ontology)
    for other in map(absent.__getitem__, pattern.absent):
        doubtful = other.undecided[confidence[other.undecided] > NO_MATCH]
        undecided = np.setdiff1d(np.union1d(undecided, doubtful), other.witnesses.photos)
        confidence[other.witnesses.photos] = confidence[doubtful] = NO_MATCH
    return Solved(confidence, witnesses, undecided)


def _shown(pattern: Pattern, tables: Tables, ontology: Ontology) -> Solved:
    """As if the pattern ruled nothing out."""
    count = len(tables.columns)
    confidence = np.where(tables.filed_as(pattern), 1, NO_MATCH)
    topic_rows = np.zeros((count, len(pattern.topics)), int)
    for at, topic in enumerate(pattern.topics):
        best = tables.of_topic(topic).nth_of_each_photo()
        confidence = _weakened(confidence, best.photo, best.confidence)
        topic_rows[best.photo, at] = best.row

    photos = np.flatnonzero(confidence > NO_MATCH)
    parts = parts_of(pattern)
    joined = [tables.of_shape(part.shape) for part in parts]
    chosen, undecided = np.empty((len(photos), 0), int), list[int]()
    if parts:
        roles = [_roles(part.shape.relation, ontology) for part in parts]
        solutions, undecided = Join(parts, joined, count).solve(photos, roles)
        confidence = _weakened(confidence, solutions.photos, solutions.confidence)
        order = np.argsort(solutions.photos)
        photos, chosen = solutions.photos[order], solutions.rows[order]

    objects = np.empty((len(photos), len(pattern.classes)), int)
    links = np.empty((len(photos), len(pattern.links)), int)
    for at, (part, table) in enumerate(zip(parts, joined, strict=True)):
        for variable, members in zip(part.variables, table.members, strict=True):
            objects[:, variable] = members[chosen[:, at]]
        if part.shape.relation:
            links[:, at] = table.row[chosen[:, at]]
    subjects = objects[:, [subject for subject, _, _ in pattern.links]]
    is_swapped = tables.columns["link.subject"][links] != subjects
    witnesses = Witnesses(photos, objects, links, is_swapped, topic_rows[photos])
    return Solved(confidence, witnesses, np.array(undecided, int))


def _weakened(confidence: Column, photos: Column, evidence: Column) -> Column:
    """Only these photos still match, each no more confidently than its evidence."""
    weakened = np.full(len(confidence), NO_MATCH)
    weakened[photos] = np.minimum(confidence[photos], evidence)
    return weakened


def _roles(relation: Meaning | None, ontology: Ontology) -> tuple[str, ...]:
    """A relation's name as each of its two objects sees it."""
    if relation is None:
        return ()
    return relation.name, ontology.rules.converse(relation.name) or f"^{relation.name}"
