"""The library's logger, and saying what was left out of a user's data without a flood."""

import logging
from collections import Counter
from typing import Self

log = logging.getLogger("img2kg")

MOST_NAMED = 10


class Tally:
    """Names the first few things left out or changed, and gives the count as its block ends."""

    def __init__(self, things: str) -> None:
        self._things = things  # in the plural: "boxes"
        self._counts: Counter[str] = Counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for action, count in self._counts.items():
            if count > MOST_NAMED:
                total = f"{action} {count:,} {self._things} in all"
                log.warning("%s: the first %d are named above", total, MOST_NAMED)

    def add(self, which: str, why: object, action: str = "Left out") -> None:
        self._counts[action] += 1
        if self._counts[action] <= MOST_NAMED:
            log.warning("%s %s: %.300s", action, which, why)


def say_count(where: object, count: int, what: str) -> None:
    """Warns "a.jsonl: rows with no photo: 3", unless there are none."""
    if count:
        log.warning("%s: %s: %s", where, what, f"{count:,}")


def say_kinds(where: object, kinds: Counter[str], what: str) -> None:
    """As `say_count`, and then the commonest kinds."""
    named = [f"{kind!r} {count:,}" for kind, count in kinds.most_common(MOST_NAMED)]
    if len(kinds) > MOST_NAMED:
        named.append(f"and {len(kinds) - MOST_NAMED:,} more kinds")
    if kinds:
        log.warning("%s: %s: %s (%s)", where, what, f"{kinds.total():,}", ", ".join(named))
