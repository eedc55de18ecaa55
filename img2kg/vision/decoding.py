"""From scored candidates to the few facts that a photo gets, consistent with the ontology."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from img2kg.scene import Box, Relation, RelationRules, Scene

Fact = tuple[int, str, int]

BY_BOXES = ("leftOf", "rightOf")
FACTS_EACH = 5
PAIRS_EACH = 4


def select(
    candidates: Scene,
    rules: RelationRules,
    thresholds: Mapping[str, float],
    min_confidence: float | None = None,
) -> Scene:
    """The scene's facts, given candidates in order of how likely a person is to mention them.

    What scores under its relation's threshold, or under `min_confidence` in place of that, goes
    first, and so can neither displace a fact nor use up a budget. Of the rest, a relation that
    others entail is taken late, as it says the least, and one that the boxes define is last.
    """
    scene = candidates.above(min_confidence or 0, thresholds if min_confidence is None else None)
    pairs = leading_pairs((fact.subject, fact.object, 1) for fact in scene.relations)
    general = set().union(*rules.parents.values()) - rules.parents.keys()
    learned = [fact for fact in scene.relations if (fact.subject, fact.object) in pairs]
    learned.sort(key=lambda fact: (fact.predicate in general, -(fact.score or 0)))
    defined = left_of([thing.box for thing in scene.objects])
    return replace(scene, relations=tuple(decode([*learned, *defined], rules)))


def leading_pairs(offers: Iterable[tuple[int, int, float]]) -> set[tuple[int, int]]:
    """The pairs that are among their subject's first PAIRS_EACH, at one floor or another.

    Each offer is a subject, an object, and the highest floor at which the offer stands.
    """
    pairs = set()
    leaders: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for subject, target, floor in offers:
        floors = leaders[subject]
        floors[target] = max(floor, floors.get(target, floor))
        if len(floors) > PAIRS_EACH:
            del floors[min(reversed(floors), key=floors.__getitem__)]
        if target in floors:
            pairs.add((subject, target))
    return pairs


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
