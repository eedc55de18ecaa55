"""The paper's synthetic scenes: two objects, turned and moved, on a coloured background.

Simulated rooms are written to a folder in the same way.
"""

import random
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.formats.scenefile import write_scenes
from img2kg.progress import track
from img2kg.scene import Box, Relation, Scene, SceneObject
from img2kg.training.cutouts import read_cutouts
from img2kg.training.labelled import SCENE_FILE
from img2kg.training.rooms.scenes import simulate
from img2kg.training.shapes import draw_shapes
from img2kg.training.sources import ROOMS

RELATIONS = ("above", "beside", "behind")
COUNTS = {"train": 2628, "test": 432}  # the paper's
SEED = 0  # of every published figure
COLOURS = {  # none is grey, which is the colour of the occlusion mask
    "train": (
        *("#f5e6a8", "#8fc7ee", "#9bd69b", "#f2a7b8", "#ffffff", "#f0a050"),
        *("#2f5fa8", "#2e7d4f", "#b03a3a", "#6b4a2f", "#c9b3ea", "#e8d430"),
    ),
    "test": ("#1fa5a0", "#7a3b96", "#8a9a24", "#e0529c", "#1b2450", "#c8f5e6"),
}
SIZE = (0.25, 0.46)  # an object's longer side once turned, as a share of the scene's
GAP = (0.0, 0.2)  # between the boxes of `above` and `beside`, as a share of the scene's side
SLIDE = 0.4  # sideways offset of their centres, as a share of their mean extent
HIDDEN = (0.1, 0.5)  # how much of the subject of `behind` is covered
SIDES = (32, 2048)  # the least and the most, in pixels
MOST_SCENES = 1_000_000

Corner = tuple[int, int]


@dataclass(frozen=True)
class Kit:
    """What the scenes of one split are made of: for each class, what gives its RGBA pictures."""

    split: str
    objects: Mapping[str, Sequence[Callable[[], Image.Image]]]

    @classmethod
    def load(cls, split: str, cutouts: StrPath | None = None) -> Self:
        """The "train" or "test" part of a folder of cut-outs, or of the drawn shapes."""
        objects = draw_shapes(split) if cutouts is None else read_cutouts(cutouts, split)
        return cls(split, objects)


def synthesize(
    kit: Kit, count: int, side: int = 224, seed: int = SEED
) -> Iterator[tuple[Image.Image, Scene]]:
    """`count` square pictures, each with two boxes and one relation. The relations take turns.

    The subject of `behind` is the covered object. Class, size and position in `Scene.objects`
    say nothing about which is the subject. A smaller count gives a prefix of a larger one.
    """
    for number in range(count):
        rng = random.Random(f"{seed}/{kit.split}/{number}")
        yield _compose(kit, RELATIONS[number % len(RELATIONS)], side, rng)


def write_synthetic(
    folder: StrPath,
    cutouts: StrPath | None = None,
    *,
    train: int = COUNTS["train"],
    test: int = COUNTS["test"],
    side: int = 224,
    seed: int = SEED,
) -> Path:
    """Fill a new or empty folder with train/, test/ and a scene file, whose path is returned.

    If it fails, the folder is left empty. Memory does not grow with the number of scenes.
    """
    if not SIDES[0] <= side <= SIDES[1]:
        raise Img2kgError(f"a side of {side} pixels is not between {SIDES[0]} and {SIDES[1]}")
    counts = _counts(train, test)
    kits = [Kit.load(split, cutouts) for split in counts]
    with _filling(Path(folder)) as building:
        saved = (
            _saved(synthesize(kit, counts[kit.split], side, seed), building / kit.split)
            for kit in kits
        )
        scenes = track(chain.from_iterable(saved), "Composing", "scenes", train + test)
        write_scenes(scenes, building / SCENE_FILE)
    return Path(folder, SCENE_FILE)


def write_rooms(
    folder: StrPath, *, train: int = COUNTS["train"], test: int = COUNTS["test"], seed: int = SEED
) -> Path:
    """Fill a new or empty folder with a scene file of simulated rooms, whose path is returned.

    The scenes have boxes, true and false relations, and no pictures. If it fails, the folder is
    left empty. Memory does not grow with the number of rooms.
    """
    counts, name = _counts(train, test), f"{ROOMS}.jsonl"
    with _filling(Path(folder)) as building:
        rooms = (room for split, count in counts.items() for room in simulate(count, split, seed))
        scenes = (room.labelled() for room in track(rooms, "Simulating", "rooms", train + test))
        write_scenes(scenes, building / name)
    return Path(folder, name)


def _counts(train: int, test: int) -> dict[str, int]:
    """The splits that have scenes, and how many. Raises Img2kgError at too few or too many."""
    if min(train, test) < 0 or not 0 < train + test <= MOST_SCENES:
        raise Img2kgError(f"cannot make {train} + {test} scenes: ask for 1 to {MOST_SCENES:,}")
    return {split: count for split, count in (("train", train), ("test", test)) if count}


@contextmanager
def _filling(root: Path) -> Iterator[Path]:
    """A place to build in, whose contents move to the new or empty `root` if all goes well."""
    root.mkdir(parents=True, exist_ok=True)
    if any(root.iterdir()):
        raise Img2kgError(f"will not write into {root}: it is not empty")
    with tempfile.TemporaryDirectory(prefix=".part-", dir=root) as building:
        yield Path(building)
        for path in sorted(Path(building).iterdir(), key=Path.is_file):  # the scene file goes last
            path.rename(root / path.name)


def _saved(drawn: Iterator[tuple[Image.Image, Scene]], folder: Path) -> Iterator[Scene]:
    """The scenes, with their pictures on disk. Threads compress them while more are composed."""

    def save(number: int, image: Image.Image, scene: Scene) -> Scene:
        path = folder / f"{number:06}-{scene.relations[0].predicate}.png"
        image.save(path, compress_level=1)
        return scene.replace(image=path)

    folder.mkdir()
    numbered = enumerate(drawn)
    with ThreadPoolExecutor(2) as pool:
        while jobs := [pool.submit(save, n, *both) for n, both in islice(numbered, 32)]:
            yield from (job.result() for job in jobs)


def _compose(kit: Kit, predicate: str, side: int, rng: random.Random) -> tuple[Image.Image, Scene]:
    for _ in range(100):
        labels = rng.choices(sorted(kit.objects), k=2)
        first, second = (_posed(rng.choice(kit.objects[label])(), side, rng) for label in labels)
        if predicate == "behind":
            offset = _covering(first, second, rng)
        else:
            offset = _apart(first, second, predicate == "above", side, rng)
        if offset is None:
            continue
        left, top = min(0, offset[0]), min(0, offset[1])
        right = max(first.width, offset[0] + second.width)
        bottom = max(first.height, offset[1] + second.height)
        if right - left <= side and bottom - top <= side:
            break
    else:
        raise Img2kgError(
            f"cannot arrange these cut-outs as {predicate}: they are too faint or thin"
        )

    x, y = rng.randint(-left, side - right), rng.randint(-top, side - bottom)
    image = Image.new("RGB", (side, side), rng.choice(COLOURS[kit.split]))
    objects = []
    for label, picture, (dx, dy) in zip(labels, (first, second), ((0, 0), offset), strict=True):
        box = (x + dx, y + dy, x + dx + picture.width, y + dy + picture.height)
        image.paste(picture, box, picture)
        objects.append(SceneObject(label, Box(*box)))
    subject = rng.randrange(2)
    return image, Scene(
        width=side,
        height=side,
        objects=(objects[subject], objects[1 - subject]),
        relations=(Relation(subject, predicate, 1 - subject),),
        split=kit.split,
    )


def _posed(picture: Image.Image, side: int, rng: random.Random) -> Image.Image:
    """The picture turned by any angle, cropped to what shows, and scaled."""
    turned = picture.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
    turned = turned.crop(turned.getbbox())
    scale = rng.uniform(*SIZE) * side / max(turned.size)
    width, height = (max(1, round(length * scale)) for length in turned.size)
    return turned.resize((width, height), Image.Resampling.BILINEAR)


def _apart(
    first: Image.Image, second: Image.Image, stacked: bool, side: int, rng: random.Random
) -> Corner:
    """Where `second` goes, from the corner of `first`: below it, or to either side."""
    gap, slide = round(rng.uniform(*GAP) * side), rng.uniform(-SLIDE, SLIDE)

    def across(a: int, b: int) -> int:
        return round((a - b + slide * (a + b)) / 2)

    if stacked:
        return across(first.width, second.width), first.height + gap
    return rng.choice((first.width + gap, -second.width - gap)), across(first.height, second.height)


def _covering(back: Image.Image, front: Image.Image, rng: random.Random) -> Corner | None:
    """Where `front` covers part of `back`, from any direction. None if no place is found."""
    solid = np.asarray(back.getchannel("A")) > 127
    for _ in range(50):
        corner = rng.randint(-front.width, back.width), rng.randint(-front.height, back.height)
        cover = Image.new("L", back.size)
        cover.paste(front.getchannel("A"), corner)
        hidden = (solid & (np.asarray(cover) > 127)).sum() / max(1, int(solid.sum()))
        if HIDDEN[0] <= hidden <= HIDDEN[1]:
            return corner
    return None
