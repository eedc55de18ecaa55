"""Furnishing a room at random. x runs to the right, y away from the camera, and z up."""

import math
import random
from typing import NamedTuple

from img2kg.training.rooms.catalogue import CARRIED, PERSON, SITTER, Prop, Setting

_THINGS = (4, 18)
_TRIES = 8  # at each thing's place
_VARIETY = 0.18  # the deviation of the logarithm of each side


class Body(NamedTuple):
    """One thing in its place. Lengths are in metres."""

    kind: Prop
    width: float
    depth: float
    height: float
    x: float = 0
    y: float = 0
    bottom: float = 0
    turn: float = 0  # about its upright axis, in radians
    parent: int | None = None  # the thing that it is on or in, or the person who carries it

    @property
    def top(self) -> float:
        return self.bottom + self.height

    @property
    def underside(self) -> float:
        """Below this there is room, as under a table."""
        return self.bottom + self.height * self.kind.solid[0]

    @property
    def surface(self) -> float:
        """The height at which things rest on it."""
        return self.bottom + self.height * self.kind.solid[1]

    @property
    def encloses(self) -> bool:
        return self.kind.role in ("container", "vehicle")

    def reach(self, direction: float) -> float:
        """How far its footprint extends from its centre."""
        along = self.width * math.cos(direction - self.turn)
        across = self.depth * math.sin(direction - self.turn)
        return (math.hypot(along, across) if self.kind.round else abs(along) + abs(across)) / 2


def gap(a: Body, b: Body) -> float:
    """Between two footprints, along the axis that parts them best. An overlap is negative."""
    distance, bearing = math.hypot(b.x - a.x, b.y - a.y), math.atan2(b.y - a.y, b.x - a.x)
    axes = bearing, a.turn, a.turn + math.pi / 2, b.turn, b.turn + math.pi / 2
    return max(distance * abs(math.cos(d - bearing)) - a.reach(d) - b.reach(d) for d in axes)


def supports_of(things: list[Body], thing: Body) -> list[int]:
    """What it is on or in, what that is on, and so down to the floor."""
    parent = thing.parent
    return [] if parent is None else [parent, *supports_of(things, things[parent])]


class Furnisher:
    """Places things one by one: on the floor, on each other, in containers and overhead."""

    def __init__(self, setting: Setting, radius: float, rng: random.Random) -> None:
        self._setting, self._radius, self._rng = setting, radius, rng
        self._things: list[Body] = []
        # A real place has a few kinds of things, and often several of each.
        self._kinds = rng.choices(setting.kinds, k=rng.randint(2, 7)) if setting.kinds else []

    def furnish(self) -> list[Body]:
        rng, things, centrepiece = self._rng, self._things, self._setting.centrepiece
        if centrepiece:
            things.append(self._sized(centrepiece)._replace(turn=rng.gauss(0, 0.5)))
        stacking = 0.75 if centrepiece else rng.uniform(0.15, 0.55)
        for _ in range(rng.randint(*_THINGS)):
            bearers = [at for at, thing in enumerate(things) if self._can_bear(thing)]
            parent = rng.choice(bearers) if bearers and rng.random() < stacking else None
            if centrepiece and parent and rng.random() < 0.5:
                parent = 0
            for _ in range(_TRIES):
                thing = self._standing() if parent is None else self._borne(parent)
                if thing and not self._collides(thing):
                    things.append(thing)
                    break
        return things

    def _can_bear(self, thing: Body) -> bool:
        return thing.kind.role not in ("plain", "overhead")

    def _standing(self) -> Body:
        """On the floor or over it: anywhere, or close to another thing."""
        rng, radius = self._rng, self._radius
        thing = self._sized(rng.choice(self._kinds) if self._kinds else self._nameless())
        x, y = rng.uniform(-radius, radius), rng.uniform(-1, self._setting.depth) * radius
        neighbour = rng.choice(self._things) if self._things and rng.random() < 0.45 else None
        is_overhead = thing.kind.role == "overhead"
        if neighbour:
            bearing = rng.uniform(0, math.tau)
            touching = thing.reach(bearing) + neighbour.reach(bearing)
            distance = touching * (rng.uniform(0, 1.2) if is_overhead else rng.uniform(0.5, 1.9))
            x = neighbour.x + distance * math.cos(bearing)
            y = neighbour.y + distance * math.sin(bearing)
        if not is_overhead:
            return thing._replace(x=x, y=y)
        cleared = max(neighbour.top if neighbour else 0, 1.6 * self._setting.aim)
        return thing._replace(x=x, y=y, bottom=cleared + rng.uniform(0, 3) * thing.height)

    def _borne(self, parent: int) -> Body | None:
        """On or in the parent, if the thing that is drawn fits there."""
        rng, bearer, small = self._rng, self._things[parent], self._setting.small
        role = bearer.kind.role
        if role == "vehicle" or (role == "seat" and (not small or rng.random() < 0.6)):
            thing = self._sized(SITTER)
        elif role == "board":
            thing = self._sized(PERSON)
        elif role == "person":
            return self._carried(parent)
        else:
            thing = self._sized(rng.choice(small) if small else self._nameless())
            room = bearer.width * bearer.depth * (0.5 if bearer.encloses else 1.2)
            if thing.width * thing.depth > room:
                return None
        bottom = bearer.surface - thing.kind.hang * thing.height
        if role == "container":
            bottom = bearer.bottom + rng.uniform(0.05, 0.7) * bearer.height
        elif role == "vehicle":
            bottom = bearer.bottom + 0.92 * bearer.height - thing.height
        along = rng.uniform(-0.5, 0.5) * max(bearer.width - thing.width, 0.25 * bearer.width)
        across = rng.uniform(-0.5, 0.5) * max(bearer.depth - thing.depth, 0.25 * bearer.depth)
        cos, sin = math.cos(bearer.turn), math.sin(bearer.turn)
        x, y = bearer.x + along * cos - across * sin, bearer.y + along * sin + across * cos
        turn = rng.choice((thing.turn, rng.gauss(bearer.turn, 0.2)))
        return thing._replace(x=x, y=y, bottom=max(0, bottom), turn=turn, parent=parent)

    def _carried(self, parent: int) -> Body:
        """Against the body or at arm's length, on any side."""
        rng, person = self._rng, self._things[parent]
        thing, bearing = self._sized(rng.choice(CARRIED)), rng.uniform(0, math.tau)
        distance = person.reach(bearing) + rng.triangular(0, 0.45, 0)
        bottom = person.bottom + rng.uniform(0.35, 0.9) * person.height - thing.height / 2
        if thing.kind.role == "overhead":
            distance, bottom = distance / 2, person.top - rng.uniform(0, 0.2) * thing.height
        x, y = person.x + distance * math.cos(bearing), person.y + distance * math.sin(bearing)
        return thing._replace(x=x, y=y, bottom=bottom, parent=parent)

    def _nameless(self) -> Prop:
        rng = self._rng
        width = math.exp(rng.uniform(math.log(0.04), math.log(0.4)))
        depth = width * rng.uniform(0.3, 1)
        height = min(0.45, width * math.exp(rng.uniform(math.log(0.1), math.log(3.5))))
        size, chance = (width, depth, height), rng.random()
        if chance < 0.04:
            return Prop("", size, "overhead")
        if chance < 0.12:
            return Prop("", size, "container", round=rng.random() < 0.5)
        if height < 2 * width and chance < 0.8:
            return Prop("", size, "surface")
        return Prop("", (width, width, height), round=True)

    def _sized(self, kind: Prop) -> Body:
        rng = self._rng
        variety = _VARIETY / 2 if kind.label == "person" else _VARIETY
        scale = rng.gauss(0, variety)
        width, depth, height = (side * math.exp(rng.gauss(scale, variety)) for side in kind.size)
        return Body(kind, width, depth, height, turn=rng.uniform(0, math.pi))

    def _collides(self, thing: Body) -> bool:
        supports = supports_of(self._things, thing)
        return any(
            at not in supports
            and thing.underside < other.top
            and other.underside < thing.top
            and gap(thing, other) < 0
            for at, other in enumerate(self._things)
        )
