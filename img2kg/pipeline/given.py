"""A user's own boxes in place of the detector's: which photos they are for, and if they fit."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.formats.cocofile import Row, read_rows
from img2kg.formats.locating import real_place, within
from img2kg.photos.finding import Found, find_photos, name_prefixes
from img2kg.photos.formats import UnreadablePhoto
from img2kg.scene import Box, Scene, SceneObject
from img2kg.tally import Tally, log, say_count
from img2kg.vision.settings import MOST_OBJECTS

# How far past the photo's edge a box may reach through rounding or a loose hand.
_SLACK_PIXELS, _SLACK_SHARE = 2, 0.02
_LARGEST_FRACTION = 1.5  # a centre and a size in fractions, read as a corner and a size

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
    prefixes = name_prefixes(scene.image.parent for _, scene in rows if scene.image)
    return [
        (Found(image, row.scene.name or prefixes[image.parent] + image.name), row)
        if (image := row.scene.image)
        else UnreadablePhoto(Path(boxes), f"a row names no photo ({row.where})", row.scene.name)
        for row in rows
    ]


def _among(
    rows: Iterable[Row],
    found: Sequence[Found | UnreadablePhoto],
    paths: Sequence[StrPath],
    boxes: Path,
) -> Iterator[Boxed | UnreadablePhoto]:
    files = {real_place(file.path): file for file in found}
    places = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100, links stay links
    inside, unlisted, others = within(places), dict(files), 0
    prefixes = name_prefixes(place if place.is_dir() else place.parent for place in places)
    for row in rows:
        image = row.scene.image
        file = files.get(real_place(image)) if image else None
        if image and file:  # if it is unreadable, reading it will tell why
            unlisted.pop(real_place(image), None)
            yield Found(file.path, file.name or _name(image, prefixes)), row
        elif image and inside(image):
            yield Found(image, _name(image, prefixes)), row
        else:
            others += 1
    say_count(boxes, others, "rows passed over, as their photos are not among those given")
    unlisted.pop(real_place(boxes), None)  # a shell's * names it too
    for file in unlisted.values():
        if isinstance(file, UnreadablePhoto):
            yield file
        else:
            yield UnreadablePhoto(file.path, f"{boxes} has no row for it", file.name)


def _name(image: Path, prefixes: Mapping[Path, str]) -> str:
    """The name that a photo would have had, were it found below one of these folders."""
    for folder, prefix in prefixes.items():
        for path, top in (os.path.normpath(image), folder), (real_place(image), folder.resolve()):
            if Path(path).is_relative_to(top):
                return prefix + Path(path).relative_to(top).as_posix()
    return image.name


def row_problem(row: Row, sha256: str, first_rows: dict[str, Row]) -> str | None:
    """Why the row cannot describe the content with this hash, if it cannot.

    A graph gives a photo one set of objects, so all rows for one content must agree with the
    first, which joins `first_rows`.
    """
    scene = row.scene
    if len(scene.objects) > MOST_OBJECTS:
        return f"{len(scene.objects):,} boxes are over the limit of {MOST_OBJECTS} a photo"
    if scene.sha256 not in (None, sha256):
        return "the row's sha256 is another file's: delete that key if the picture is the same"
    first = first_rows.setdefault(sha256, row)
    if first.scene.objects != scene.objects:
        return f"the same photo has other boxes in {first.where}"
    return None


def fitted(given: Scene, size: tuple[int, int]) -> tuple[SceneObject, ...]:
    """The usable objects, clipped to an upright photo of this size.

    Raises ValueError if the row as a whole is for another size, or in another unit.
    """
    _check_scale(given, size)
    usable = (thing for thing in given.objects if not _fault(thing.box, size))
    return tuple(thing.replace(box=_clipped(thing.box, size), weak=False) for thing in usable)


def say_misfits(row: Row, size: tuple[int, int], tally: Tally) -> None:
    """Name the boxes that `fitted` leaves out, or cuts by more than a little."""
    for thing in row.scene.objects:
        label, box = thing.label, thing.box
        which = f"{f'the {label!r}' if label else 'the box'} at {list(box)} ({row.where})"
        if fault := _fault(box, size):
            tally.add(which, fault)
        elif _strays(box, size):
            tally.add(which, f"it reaches outside the {size[0]}x{size[1]} photo", "Clipped")


def _check_scale(given: Scene, size: tuple[int, int]) -> None:
    width, height = size
    stated = given.width or width, given.height or height
    if stated != size:
        turned = ", once turned by its EXIF orientation" if stated == (height, width) else ""
        raise ValueError(
            f"the row says {stated[0]}x{stated[1]}, but the photo is {width}x{height}{turned}"
        )
    boxes = [thing.box for thing in given.objects if thing.box.width and thing.box.height]
    if boxes and min(size) > 2 and all(max(map(abs, box)) <= _LARGEST_FRACTION for box in boxes):
        raise ValueError("the boxes are fractions of the photo, and must be in pixels")
    strays = sum(_strays(box, size) for box in boxes)
    if given.width and given.height:  # a row that states the right size has more credit
        misplaced = strays == len(boxes) and any(_fault(box, size) for box in boxes)
    else:
        misplaced = strays > len(boxes) / 2
    if misplaced and strays > 1:
        raise ValueError(
            f"{strays} of its {len(boxes)} boxes reach outside the {width}x{height} photo, "
            "so they seem to be for another size, or in another format"
        )


def _fault(box: Box, size: tuple[int, int]) -> str | None:
    if not box.width or not box.height or max(box.width, box.height) < 1:
        return "it is empty, or smaller than a pixel"
    inside = _clipped(box, size)
    share = inside.width * inside.height / (box.width * box.height)
    if not share or (share < 0.5 and _strays(box, size)):
        return f"most of it lies outside the {size[0]}x{size[1]} photo"
    return None


def _strays(box: Box, size: tuple[int, int]) -> bool:
    return any(
        abs(old - new) > max(_SLACK_PIXELS, _SLACK_SHARE * side)
        for old, new, side in zip(box, _clipped(box, size), size * 2, strict=True)
    )


def _clipped(box: Box, size: tuple[int, int]) -> Box:
    return Box(*(min(max(value, 0), side) for value, side in zip(box, size * 2, strict=True)))
