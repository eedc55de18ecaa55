"""Rooms as labelled scenes: boxes with no photo, and a verdict on every pair."""

import random
from collections.abc import Iterator
from itertools import count as counting
from itertools import islice, permutations
from typing import NamedTuple

from img2kg.scene import Box, Relation, Scene, SceneObject
from img2kg.training.rooms.camera import Camera
from img2kg.training.rooms.catalogue import SETTINGS
from img2kg.training.rooms.placing import Furnisher
from img2kg.training.rooms.truth import RELATIONS, PairInRoom, Sighting


class Room(NamedTuple):
    scene: Scene  # with objects alone. A nameless thing has no label
    verdicts: dict[tuple[int, int], tuple[bool | None, ...]]  # by pair, of each of RELATIONS

    def labelled(self) -> Scene:
        """The scene with its true and its false relations."""

        def judged(wanted: bool) -> tuple[Relation, ...]:
            return tuple(
                Relation(subject, name, target)
                for (subject, target), verdicts in self.verdicts.items()
                for name, verdict in zip(RELATIONS, verdicts, strict=True)
                if verdict is wanted
            )

        return self.scene.replace(relations=judged(True), false_relations=judged(False))


def simulate(count: int, split: str, seed: int = 0) -> Iterator[Room]:
    """`count` rooms that show two things or more. A smaller count gives a prefix of a larger."""
    rooms = (_room(split, random.Random(f"{seed}/{split}/{number}")) for number in counting())
    return islice((room for room in rooms if room.verdicts), count)


def _room(split: str, rng: random.Random) -> Room:
    (setting,) = rng.choices(SETTINGS, [setting.share for setting in SETTINGS])
    radius = rng.uniform(*setting.radius)
    things = Furnisher(setting, radius, rng).furnish()
    camera = Camera.aimed_at(setting, radius, rng)
    boxes = () if any(map(camera.is_in, things)) else camera.boxes(things, rng).items()
    seen = [Sighting(at, Box(*corners.round().astype(int).tolist())) for at, corners in boxes]
    rng.shuffle(seen)  # or a thing would always follow its support
    verdicts = {
        (s, o): tuple(PairInRoom(things, camera, seen[s], seen[o]).verdicts())
        for s, o in permutations(range(len(seen)), 2)
    }
    objects = tuple(SceneObject(things[at].kind.label, box) for at, box in seen)
    width, height = camera.size
    return Room(Scene(width=width, height=height, objects=objects, split=split), verdicts)
