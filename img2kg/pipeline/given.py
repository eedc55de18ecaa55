"""A user's own boxes in place of the detector's: which photos they are for, and if they fit."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from img2kg.cocofile import Row, read_rows, real_place, within
from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.photos.finding import Found, find_photos, name_prefixes
from img2kg.photos.formats import UnreadablePhoto
from img2kg.scene import Box, Scene, SceneObject
from img2kg.vision.settings import MOST_OBJECTS

log = logging.getLogger("img2kg")

_OVERSHOOT = 1  # pixels: rounding, and tools that count from 1

Boxed = tuple[Found, Row]


def boxed_photos(boxes: StrPath, paths: Sequence[StrPath]) -> list[Boxed | UnreadablePhoto]:
    """Each row with its photo, in the file's order. With `paths`, only the photos among them.

    A photo among `paths` that has no row comes as an UnreadablePhoto.
    """
    found = list(find_photos(paths))
    rows = read_rows(boxes, paths)
    if not rows:
        raise Img2kgError(f"{boxes} lists no photos")
    if any(scene.relations for _, scene in rows):
        log.warning("Only the boxes of %s are used: its relations are predicted anew", boxes)
    if paths:
        return list(_among(rows, found, paths, Path(boxes)))
    prefixes = name_prefixes(list({s.image.parent: None for _, s in rows if s.image}))
    return [
        (Found(image, row.scene.name or prefixes[image.parent] + image.name), row)
        if (image := row.scene.image)
        else UnreadablePhoto(Path(boxes), f"a row names no photo ({row.where})")
        for row in rows
    ]


def _among(
    rows: Iterable[Row],
    found: Sequence[Found | UnreadablePhoto],
    paths: Sequence[StrPath],
    boxes: Path,
) -> Iterator[Boxed | UnreadablePhoto]:
    files = {real_place(file.path): file for file in found}
    inside, unlisted = within([Path(path).absolute() for path in paths]), dict(files)
    for row in rows:
        if image := row.scene.image:
            place = real_place(image)
            unlisted.pop(place, None)
            if isinstance(file := files.get(place), Found):
                yield file, row
            elif file or inside(image):  # reading it will tell what is wrong
                yield Found(image, image.name), row
    for file in unlisted.values():
        if isinstance(file, UnreadablePhoto):
            yield file
        elif real_place(file.path) != real_place(boxes):
            yield UnreadablePhoto(file.path, f"{boxes} has no row for it")


class Agreement:
    """A graph gives a photo one set of objects, so all rows for one content must agree."""

    def __init__(self) -> None:
        self._first: dict[str, Row] = {}

    def problem(self, row: Row, sha256: str) -> str | None:
        """Why the row cannot describe the content with this hash, if it cannot."""
        scene = row.scene
        if len(scene.objects) > MOST_OBJECTS:
            return f"{len(scene.objects):,} boxes are over the limit of {MOST_OBJECTS} a photo"
        if scene.sha256 not in (None, sha256):
            return "the row's sha256 is another file's: delete that key if the picture is the same"
        first = self._first.setdefault(sha256, row)
        if first.scene.objects != scene.objects:
            return f"the same photo has other boxes in {first.where}"
        return None


def fitted(given: Scene, size: tuple[int, int]) -> tuple[SceneObject, ...]:
    """The objects, clipped to an upright photo of this size. Raises ValueError at a misfit."""
    width, height = size
    stated = given.width or width, given.height or height
    if stated != size:
        turned = ", once turned by its EXIF orientation" if stated == (height, width) else ""
        raise ValueError(
            f"the row says {stated[0]}x{stated[1]}, but the photo is {width}x{height}{turned}"
        )
    if given.objects and min(size) > 2 and all(max(o.box) <= 1 for o in given.objects):
        raise ValueError("the boxes are fractions of the photo, and must be in pixels")
    objects = []
    for number, thing in enumerate(given.objects):
        limits = zip(thing.box, size * 2, strict=True)
        box = Box(*(min(max(value, 0), limit) for value, limit in limits))
        which = f"object {number} ({thing.label or 'no label'}), with corners {list(thing.box)},"
        if any(abs(old - new) > _OVERSHOOT for old, new in zip(thing.box, box, strict=True)):
            raise ValueError(f"{which} reaches outside the {width}x{height} photo")
        if not box.width or not box.height:
            raise ValueError(f"{which} is empty")
        objects.append(thing._replace(box=box))
    return tuple(objects)
