"""Photographing a room: the box of each thing that shows."""

import math
import random
from functools import cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from img2kg.training.rooms.catalogue import Setting
from img2kg.training.rooms.placing import Body, gap

Floats = NDArray[np.float64]

_SIZES = ((640, 480), (640, 480), (640, 427), (640, 427), (480, 640), (427, 640), (612, 612))
_STEPS = 7  # points along each edge of a thing
_LEAST_SHOWN = 0.12  # of those points
_LEAST_SIDE = 5  # in pixels
_WHOLE_BOXES = 0.25  # how often a box takes in the hidden part too, as some people draw them


class Camera(NamedTuple):
    """A pinhole that looks along y, and down."""

    position: Floats  # [3]
    axes: Floats  # [3, 3] its right, down and forward
    focal: float  # in pixels
    size: tuple[int, int]

    @classmethod
    def aimed_at(cls, setting: Setting, radius: float, rng: random.Random) -> Self:
        """From a random height and distance, with a random lens, and held a little askew."""
        size, half_view = rng.choice(_SIZES), math.radians(rng.uniform(15, 40))
        distance = radius / math.tan(half_view) * rng.uniform(0.4, 1.25)
        low, high = setting.elevation
        elevation = math.radians(rng.triangular(low, high, low + (high - low) / 4))
        x, y = rng.gauss(0, radius / 4), -distance * math.cos(elevation)
        position = np.array([x, y, setting.aim + distance * math.sin(elevation)])
        pitch, roll = elevation + rng.gauss(0, half_view / 4), rng.gauss(0, 0.03)
        forward = np.array([0, math.cos(pitch), -math.sin(pitch)])
        level = np.array([1.0, 0, 0])
        right = level * math.cos(roll) + np.cross(forward, level) * math.sin(roll)
        axes = np.stack([right, np.cross(forward, right), forward])
        return cls(position, axes, max(size) / 2 / math.tan(half_view), size)

    def is_in(self, thing: Body) -> bool:
        lens = Body(thing.kind, 0, 0, 0, *self.position)
        return thing.bottom < lens.bottom < thing.top and gap(lens, thing) < 0

    def boxes(self, things: list[Body], rng: random.Random) -> dict[int, Floats]:
        """By place in `things`, the corners in pixels of each one that is seen well enough."""
        points = np.stack([_surface_points(thing) for thing in things])  # [N, K, 3]
        local = (points - self.position) @ self.axes.T
        depths = local[..., 2:]
        pixels = local[..., :2] / depths.clip(1e-3) * self.focal + np.array(self.size) / 2
        framed = ((pixels >= 0) & (pixels <= self.size) & (depths > 0)).all(-1)
        unhidden = ~self._hidden(points, things)
        boxes = {}
        for at in np.flatnonzero((framed & unhidden).mean(1) >= _LEAST_SHOWN).tolist():
            whole = rng.random() < _WHOLE_BOXES
            shown = pixels[at, (unhidden[at] | whole) & (depths[at, :, 0] > 0)].clip(0, self.size)
            low, high = shown.min(0), shown.max(0)
            if (high - low).min() >= _LEAST_SIDE:
                boxes[at] = np.concatenate([low, high])
        return boxes

    def _hidden(self, points: Floats, things: list[Body]) -> NDArray[np.bool_]:
        """[N, K]: whether the ray to a point meets another thing's solid part first."""
        hidden = np.zeros(points.shape[:2], bool)
        for at, thing in enumerate(things):
            centre = np.array([thing.x, thing.y, (thing.underside + thing.surface) / 2])
            girth = 0.8 if thing.kind.round else 1
            sides = thing.width * girth, thing.depth * girth, thing.surface - thing.underside
            half, turned = np.array(sides) / 2, _rotation(thing.turn)
            origin, rays = (self.position - centre) @ turned, (points - self.position) @ turned
            rays[abs(rays) < 1e-9] = 1e-9
            entries = (-np.sign(rays) * half - origin) / rays
            enters, leaves = entries.max(-1), ((np.sign(rays) * half - origin) / rays).min(-1)
            blocked = (enters < leaves) & (enters > 0) & (enters < 0.999)
            if thing.kind.role == "container":  # it is open at the top
                blocked &= ~((entries.argmax(-1) == 2) & (leaves > 1))
            blocked[at] = False
            hidden |= blocked
        return hidden


def _surface_points(thing: Body) -> Floats:
    """[K, 3] in the room."""
    sized = _unit_surface(thing.kind.round) * (thing.width, thing.depth, thing.height)
    centre = np.array([thing.x, thing.y, thing.bottom + thing.height / 2])
    points: Floats = sized @ _rotation(thing.turn).T + centre
    return points


@cache
def _unit_surface(is_round: bool) -> Floats:
    """Points on a cube or an upright cylinder, of side 1 and about the origin."""
    grid = np.array(list(product(np.linspace(-0.5, 0.5, _STEPS), repeat=3)))
    points: Floats = grid[abs(grid).max(1) == 0.5]
    if is_round:
        flat = points[:, :2]
        flat *= abs(flat).max(1, keepdims=True) / np.hypot(*flat.T).clip(1e-9)[:, None]
    return points


def _rotation(turn: float) -> Floats:
    cos, sin = math.cos(turn), math.sin(turn)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
