"""What holds between two things of a room, measured in three dimensions.

Words such as "near" have no sharp edge. Between clearly true and clearly false they get no label.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from img2kg.scene import Box
from img2kg.training.rooms.camera import Camera
from img2kg.training.rooms.placing import Body, gap, supports_of

RELATIONS = ("on", "inside", "above", "inFrontOf", "beside", "near")


class Sighting(NamedTuple):
    """A thing that shows in the picture."""

    number: int  # its place among the room's things
    box: Box


class PairInRoom:
    """An ordered pair. Each relation is True, False, or None where people would disagree."""

    def __init__(
        self, things: list[Body], camera: Camera, subject: Sighting, target: Sighting
    ) -> None:
        self._a, self._b = a, b = things[subject.number], things[target.number]
        self._boxes = subject.box, target.box
        self._is_child = a.parent == target.number
        self._is_borne = target.number in supports_of(things, a)
        self._is_stacked = self._is_borne or subject.number in supports_of(things, b)
        self._is_carried = a.parent is not None and things[a.parent].kind.role == "person"
        self._gap = gap(a, b)
        self._distance = math.hypot(max(0, self._gap), max(0, a.bottom - b.top, b.bottom - a.top))
        self._sizes = sorted(max(thing.width, thing.depth, thing.height) for thing in (a, b))
        # The way from the subject to the object, along the line of sight and across it.
        x, y, _ = camera.position
        self._sight = math.atan2((a.y + b.y) / 2 - y, (a.x + b.x) / 2 - x)
        cos, sin = math.cos(self._sight), math.sin(self._sight)
        self._further = (b.x - a.x) * cos + (b.y - a.y) * sin
        self._aside = abs((b.x - a.x) * sin - (b.y - a.y) * cos)

    def verdicts(self) -> Iterator[bool | None]:
        """Of each of RELATIONS."""
        yield from (self._on(), self._inside(), self._above(), self._in_front())
        yield from (self._beside(), self._near())

    def _on(self) -> bool | None:
        """A cup on a book on a table may be said to be on the table, or not."""
        rests = self._is_child and not (self._b.encloses or self._is_carried)
        return _verdict(rests, not self._is_borne or (self._is_carried and not self._is_child))

    def _inside(self) -> bool | None:
        encloses = self._b.encloses
        return _verdict(self._is_child and encloses, not (self._is_borne and encloses))

    def _above(self) -> bool | None:
        a, b = self._a, self._b
        if self._is_child and self._is_carried:
            return a.kind.role == "overhead"
        if self._is_borne:
            return None if b.encloses else True
        rise = a.underside - b.top
        thinner = min(a.top - a.underside, b.top - b.underside)
        is_higher = rise > -thinner / 4 and not self._is_stacked
        return _verdict(
            is_higher and self._gap < max(0, rise) / 4,
            not is_higher or self._gap > max(0, rise) / 2 + self._sizes[0] / 8,
        )

    def _in_front(self) -> bool | None:
        first, second = self._boxes
        across = min(first.x2, second.x2) - max(first.x1, second.x1)  # a gap is negative
        upward = min(first.y2, second.y2) - max(first.y1, second.y1)
        lined_up = across > 0.15 * min(first.width, second.width)
        lined_up &= upward > -max(first.height, second.height)
        depths = self._a.reach(self._sight) + self._b.reach(self._sight)
        is_nearer = self._further > 0.6 * depths and self._gap > 0
        return _verdict(
            is_nearer and lined_up and self._further > self._aside,
            self._is_stacked
            or self._further < 0.3 * depths
            or -across > max(first.width, second.width),
        )

    def _beside(self) -> bool | None:
        a, b = self._a, self._b
        is_level = min(a.top, b.top) - max(a.bottom, b.bottom) > min(a.height, b.height) / 2
        depth, reach = abs(self._further), self._gap / (a.width + b.width)
        is_possible = is_level and not self._is_stacked
        return _verdict(
            is_possible and self._aside > 1.5 * depth and 0 < reach < 0.4,
            not is_possible or depth > 1.2 * self._aside or reach > 0.8,
        )

    def _near(self) -> bool | None:
        reach = self._distance / sum(self._sizes)
        return _verdict(reach < 0.3, reach > 0.55)


def _verdict(clearly_true: bool, clearly_false: bool) -> bool | None:
    return True if clearly_true else False if clearly_false else None
