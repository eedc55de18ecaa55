"""How many facts an object may have, so that their count grows linearly with the objects."""

from collections import defaultdict
from collections.abc import Iterable

FACTS_EACH = 5  # of which it is the subject
PAIRS_EACH = 4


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
