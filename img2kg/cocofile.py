"""Users' own boxes: COCO JSON as scenes, and the photos that a file of boxes refers to."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.scene import Box, Scene, SceneObject
from img2kg.scenefile import Coordinate, FileName, Label, Score, numbered_scenes, tidy

MAX_BYTES = 1_000_000_000  # COCO's own largest file is half of this

_Id = int | str
_Side = Annotated[int, Meta(ge=0, le=10**9)]  # some tools write 0 for a size that they don't know


class _Image(Struct):
    id: _Id
    file_name: FileName
    width: _Side | None = None
    height: _Side | None = None


class _Annotation(Struct):
    image_id: _Id
    bbox: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    category_id: _Id | None = None
    iscrowd: bool | int | None = None
    score: Score | None = None


class _Category(Struct):
    id: _Id
    name: Label


class _Coco(Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


Entry = TypeVar("Entry", _Image, _Category)


class Row(NamedTuple):
    """A scene, and its place for messages: "boxes.jsonl, line 7" or "boxes.json, images[6]"."""

    where: str
    scene: Scene


def read_boxes(path: StrPath, photos: StrPath | None = None) -> Iterator[Scene]:
    """The scenes of COCO JSON (*.json) or of a scene file (any other name).

    Photos are looked for under `photos`, or else near the file; one may still be missing. COCO's
    crowd boxes are left out. The whole file is in memory. Raises Img2kgError at a bad row.
    """
    return (row.scene for row in read_rows(path, [] if photos is None else [photos]))


def read_rows(path: StrPath, photos: Sequence[StrPath] = ()) -> list[Row]:
    """As `read_boxes`, with each scene's place, and any number of files and folders to look in."""
    path, folder = Path(path), Path(path).resolve().parent
    if path.suffix.lower() == ".json":
        rows, folders = _coco_rows(path), _usual_folders(folder, path.stem)
    else:
        lines = numbered_scenes(path, Path())
        rows, folders = [Row(f"{path}, line {n}", scene) for n, scene in lines], [folder]
    given = [Path(os.path.abspath(place)) for place in photos]  # noqa: PTH100, links stay links
    locate = _locator([scene.image for _, scene in rows if scene.image], folders, given, path.stem)
    return [Row(where, replace(s, image=s.image and locate(s.image))) for where, s in rows]


def _coco_rows(path: Path) -> list[Row]:
    coco = _decode(path)
    images = _by_id(coco.images, f"{path}, images")
    categories = _by_id(coco.categories, f"{path}, categories")
    objects: dict[str, list[SceneObject]] = {key: [] for key in images}
    for number, note in enumerate(coco.annotations):
        where, (x, y, width, height) = f"{path}, annotations[{number}]", note.bbox
        if str(note.image_id) not in images:
            raise Img2kgError(f"{where}: no image has the id {note.image_id!r}")
        if note.category_id is not None and str(note.category_id) not in categories:
            raise Img2kgError(f"{where}: no category has the id {note.category_id!r}")
        if width < 0 or height < 0:
            raise Img2kgError(f"{where}: {list(note.bbox)} is not [x, y, width, height]")
        if not note.iscrowd:
            label = "" if note.category_id is None else categories[str(note.category_id)].name
            box = Box(*(round(value, 6) for value in (x, y, x + width, y + height)))
            objects[str(note.image_id)].append(SceneObject(tidy(label), box, note.score))
    return [
        Row(
            f"{path}, images[{number}]",
            Scene(
                image=Path(image.file_name.replace("\\", "/")) if image.file_name else None,
                width=image.width or None,
                height=image.height or None,
                objects=tuple(objects[key]),
                id=key,
            ),
        )
        for number, (key, image) in enumerate(images.items())
    ]


def _decode(path: Path) -> _Coco:
    expected = (
        'A .json file is read as COCO JSON, with "images" and "annotations". '
        "A scene file's name ends in .jsonl"
    )
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Img2kgError(f"{path}: over the limit of {MAX_BYTES / 1e9:g} GB")
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        return msgspec.json.decode(text, type=_Coco, strict=False)  # skips the masks
    except OSError as error:
        raise Img2kgError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise Img2kgError(f"{path}: not UTF-8 or UTF-16 text, as JSON must be") from error
    except RecursionError:
        raise Img2kgError(f"{path}: nested too deeply for COCO JSON") from None
    except msgspec.DecodeError as error:
        in_a_row = " - at `" in str(error)
        raise Img2kgError(f"{path}: {error}" + ("" if in_a_row else f". {expected}")) from error


def _by_id(entries: Iterable[Entry], where: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for number, entry in enumerate(entries):
        if found.setdefault(str(entry.id), entry) is not entry:
            raise Img2kgError(f"{where}[{number}]: an earlier one has the id {entry.id!r} too")
    return found


def _usual_folders(folder: Path, stem: str) -> list[Path]:
    """Where COCO, CVAT, FiftyOne, Label Studio and Roboflow put photos, seen from their file."""
    return [*_below(folder, stem), *_below(folder.parent, stem)]


def _below(folder: Path, stem: str) -> list[Path]:
    whole = stem.partition(".")[0]  # photos.coco.json, instances_val2017.json
    parts = [name for name in dict.fromkeys([whole, whole.rpartition("_")[2]]) if name]
    holders = [folder / name for name in ("", "images", "photos", "data")]
    return [folder, *(holder / part for holder in holders for part in parts), *holders[1:]]


def _locator(
    names: Sequence[Path], near: Sequence[Path], given: Sequence[Path], stem: str
) -> Callable[[Path], Path]:
    """Joins names to the folder that holds most of them, within `given` if there is any.

    One folder serves the whole file, so a missing photo is never taken from another set that uses
    the same names. Folders that all names begin with, such as another machine's, may be dropped.
    """
    chosen = list(dict.fromkeys(path if path.is_dir() else path.parent for path in given))
    folders = [*(f for top in chosen for f in _below(top, stem)), *near]
    folders += [top.parent for top in chosen]
    if len(folders) == 1:
        return folders[0].joinpath
    shared = len(os.path.commonprefix([name.parent.parts for name in names]))  # noqa: RUF071
    inside = within(given)

    def joiner(folder: Path, drop: int) -> Callable[[Path], Path]:
        return lambda name: folder.joinpath(*name.parts[drop:])

    best, most = joiner(folders[0], 0), 0
    for drop in range(shared + 1):
        for folder in filter(os.path.isdir, dict.fromkeys(folders)):
            join = joiner(folder, drop)
            held = sum(os.path.isfile(p) and inside(p) for p in map(join, names))  # noqa: PTH113
            if held == len(names):
                return join
            if held > most:
                best, most = join, held
    return best


def real_place(path: Path) -> Path:
    """One spelling for a file's place. A link to a file stays itself, as data sets use them."""
    return Path(os.path.realpath(path.parent), path.name)


def within(places: Sequence[Path]) -> Callable[[Path], bool]:
    """Says if a file is one of these, or below one of them. With no places, every file is."""
    real = {path.resolve() if path.is_dir() else real_place(path) for path in places}

    def inside(path: Path) -> bool:
        spellings = Path(os.path.normpath(path)), real_place(path)
        return any(not tops.isdisjoint((p, *p.parents)) for p in spellings)

    tops = real | set(places)
    return inside if places else lambda _: True
