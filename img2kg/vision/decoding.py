"""From scored candidates to the few facts that a photo gets, consistent with the ontology."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from img2kg.scene import Box, Relation, RelationRules

Fact = tuple[int, str, int]

BY_BOXES = ("leftOf", "rightOf")
FACTS_EACH = 5


def decode(candidates: Iterable[Relation], rules: RelationRules) -> list[Relation]:
    """Take candidates in order, and keep those that are new, consistent and within budget.

    A fact is dropped if an earlier one entails or contradicts it, or if it would close a cycle in
    an asymmetric relation. Each object is the subject of a bounded number of facts, so their count
    grows linearly. Whether a fact is kept never depends on those after it.
    """
    kept: list[Relation] = []
    known: set[Fact] = set()
    barred: set[Fact] = set()
    successors: defaultdict[tuple[str, int], set[int]] = defaultdict(set)
    spent: Counter[int] = Counter()
    for candidate in candidates:
        subject, predicate, target, _ = candidate
        if spent[subject] >= FACTS_EACH or (subject, predicate, target) in known:
            continue
        new = rules.entailed(subject, predicate, target) - known
        ordered = [(s, p, o) for s, p, o in new if p in rules.asymmetric]
        if new & barred or any(_reaches(successors, p, o, s) for s, p, o in ordered):
            continue
        kept.append(candidate)
        known |= new
        barred |= rules.excluded(subject, predicate, target)
        spent[subject] += 1
        for s, p, o in ordered:
            successors[p, s].add(o)
    return kept


def left_of(boxes: Sequence[Box]) -> Iterator[Relation]:
    """Each box with its nearest neighbour to the right, if one is level with it and close.

    A is left of B when A's centre is left of all of B, and B's centre is right of all of A.
    """
    for number, a in enumerate(boxes):
        neighbours = [
            (b.x1, other)
            for other, b in enumerate(boxes)
            if (a.x1 + a.x2) / 2 < b.x1
            and (b.x1 + b.x2) / 2 > a.x2
            and b.x1 - a.x2 < max(a.width, b.width)
            and min(a.y2, b.y2) - max(a.y1, b.y1) > max(a.height, b.height) / 3
        ]
        if neighbours:
            yield Relation(number, "leftOf", min(neighbours)[1], 1.0)


def _reaches(
    successors: defaultdict[tuple[str, int], set[int]], predicate: str, start: int, goal: int
) -> bool:
    seen, pending = set(), [start]
    while pending:
        node = pending.pop()
        seen.add(node)
        pending += successors[predicate, node] - seen
    return goal in seen
