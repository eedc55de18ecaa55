"""Users' own boxes: COCO JSON or a scene file, as scenes whose photos have been looked for."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.formats.cocoshapes import Annotation, Id, drop_outlines
from img2kg.formats.locating import locator, usual_folders
from img2kg.formats.scenefile import BadBox, parsed_scenes
from img2kg.scene import FileName, Label, Scene, SceneObject
from img2kg.tally import Tally, say_kinds
from img2kg.words import tidy

MAX_BYTES = 1_000_000_000  # COCO's own largest file is half of this

# Label Studio's link to a local file, or any other URL. The group is the file's path.
_URL = re.compile(r"(?:.*/data/local-files/?\?d=|\w\w+://[^/]*)([^?#]*).*")


class _Image(Struct):
    id: Id | None = None
    file_name: FileName | None = None
    width: float | None = None
    height: float | None = None


class _Category(Struct):
    id: Id | None = None
    name: Label | int | None = None


class _Coco(Struct):
    images: list[_Image]
    annotations: list[Any] | None = None  # each is checked by itself
    categories: list[_Category] | None = None


class Row(NamedTuple):
    """A scene, and its place for messages: "boxes.jsonl, line 7" or "boxes.json, images[6]"."""

    where: str
    scene: Scene


def read_boxes(path: StrPath, photos: StrPath | None = None) -> Iterator[Scene]:
    """The scenes of COCO JSON (*.json) or of a scene file (any other name).

    Photos are looked for under `photos`, or else near the file; one may still be missing. A bad
    box or a crowd is left out, with a warning from the logger "img2kg". The whole file is in
    memory. Raises Img2kgError at any other fault.
    """
    return (row.scene for row in read_rows(path, [] if photos is None else [photos]))


def read_rows(path: StrPath, photos: Sequence[StrPath] = ()) -> list[Row]:
    """As `read_boxes`, with each scene's place, and any number of files and folders to look in."""
    path, folder = Path(path), Path(path).resolve().parent
    bad: list[BadBox] = []
    if path.suffix.lower() == ".json":
        rows, folders = _coco_rows(path, bad), usual_folders(folder, path.stem)
    else:
        lines = parsed_scenes(path, Path(), bad)
        rows, folders = [Row(where, scene.reviewed()) for where, scene in lines], [folder]
    _say_bad_boxes(path, bad, good=sum(len(scene.objects) for _, scene in rows))
    given = [Path(os.path.abspath(place)) for place in photos]  # noqa: PTH100, links stay links
    locate = locator([scene.image for _, scene in rows if scene.image], folders, given, path.stem)
    return [Row(where, s.replace(image=s.image and locate(s.image))) for where, s in rows]


def _say_bad_boxes(path: Path, bad: Sequence[BadBox], good: int) -> None:
    """Name them, unless they show that the whole file is of another kind than we take it for."""
    backwards = [box for box in bad if box.backwards]
    if len(backwards) > max(good, 1):
        raise Img2kgError(
            f"{backwards[0].where}: {backwards[0].why}, like most boxes of the file. "
            "A scene file gives two corners, not a corner and a size"
        )
    if len(bad) > 1 and not good:
        raise Img2kgError(
            f"{bad[0].where}: {bad[0].why}. None of the file's {len(bad):,} boxes can be used"
        )
    with Tally(f"boxes of {path}") as tally:
        for box in bad:
            tally.add(box.where, box.why)


def _coco_rows(path: Path, bad: list[BadBox]) -> list[Row]:
    coco = _decode(path)
    categories = _by_id(coco.categories or (), f"{path}, categories")
    images = _by_id(coco.images, f"{path}, images")
    objects: dict[str, list[SceneObject]] = {key: [] for key in images}
    crowds: Counter[str] = Counter()
    for number, entry in enumerate(coco.annotations or ()):
        try:
            note = Annotation.of(entry)
            if str(note.image_id) not in objects:
                raise ValueError(f"no image has the id {note.image_id!r}")
            label = _label(note.category_id, categories)
            if note.is_crowd:
                crowds[label] += 1
            else:
                objects[str(note.image_id)].append(SceneObject(label, note.box(), score=note.score))
        except ValueError as error:
            bad.append(BadBox(f"{path}, annotations[{number}]", str(error)[:300]))
    say_kinds(path, crowds, "boxes left out as crowds, since they have `iscrowd`")
    return [
        Row(f"{path}, images[{number}]", _scene(image, objects))
        for number, image in enumerate(coco.images)
    ]


def _label(category_id: Id | None, categories: Mapping[str, _Category]) -> str:
    if category_id is None:
        return ""
    if str(category_id) not in categories:
        raise ValueError(f"no category has the id {category_id!r}")
    name = categories[str(category_id)].name
    return "" if name is None else tidy(str(name))


def _scene(image: _Image, objects: Mapping[str, Sequence[SceneObject]]) -> Scene:
    def side(stated: float | None) -> int | None:
        """Tools write null, 0, -1 or NaN for a size that they don't know."""
        return round(stated) if stated and 1 <= stated <= 10**9 else None

    name = (image.file_name or "").replace("\\", "/")
    if url := _URL.fullmatch(name):
        name = unquote(url[1]).replace("\0", "")
    key = None if image.id is None else str(image.id)
    return Scene(
        image=Path(name) if name else None,
        width=side(image.width),
        height=side(image.height),
        objects=() if key is None else tuple(objects[key]),
        id=key,
    )


def _decode(path: Path) -> _Coco:
    expected = (
        'A .json file is read as COCO JSON, with "images" and "annotations". '
        "A scene file's name ends in .jsonl"
    )
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Img2kgError(f"{path}: over the limit of {MAX_BYTES / 1e9:g} GB")
        fields = json.loads(path.read_bytes(), object_hook=drop_outlines)  # msgspec's refuses NaN
        return msgspec.convert(fields, _Coco, strict=False)
    except OSError as error:
        raise Img2kgError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise Img2kgError(f"{path}: not UTF-8 or UTF-16 text, as JSON must be") from error
    except RecursionError:
        raise Img2kgError(f"{path}: nested too deeply for COCO JSON") from None
    except json.JSONDecodeError as error:
        raise Img2kgError(f"{path}: not valid JSON: {error}. {expected}") from error
    except ValueError as error:
        in_a_row = " - at `" in str(error)
        raise Img2kgError(f"{path}: {error}" + ("" if in_a_row else f". {expected}")) from error


def _by_id[Entry: (_Image, _Category)](entries: Iterable[Entry], where: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for number, entry in enumerate(entries):
        if entry.id is not None and found.setdefault(str(entry.id), entry) != entry:
            raise Img2kgError(f"{where}[{number}]: an earlier one has the id {entry.id!r} too")
    return found
