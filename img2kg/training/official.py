"""The official files of VRD and Visual Genome, as scenes."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import ijson
import msgspec
from msgspec import Meta, Struct

from img2kg.errors import Img2kgError
from img2kg.formats.cocofile import Row
from img2kg.formats.locating import DiskNames
from img2kg.scene import Box, Coordinate, FileName, Label, Relation, Scene, SceneObject, Side, Word
from img2kg.words import tidy

VRD, VG = "annotations_train.json", "relationships.json"  # by these we know a folder

LabelledTriple = tuple[SceneObject, str, SceneObject]
LeaveOut = Callable[[str, object], None]  # is told which relation cannot be read, and why
_Index = Annotated[int, Meta(ge=0)]


class _VrdObject(Struct):
    category: _Index
    bbox: tuple[Coordinate, Coordinate, Coordinate, Coordinate]


class _VrdRelation(Struct):
    subject: _VrdObject
    predicate: _Index
    object: _VrdObject


class _VgObject(Struct):
    x: Coordinate
    y: Coordinate
    w: Coordinate
    h: Coordinate
    name: Label | None = None
    names: list[Label] = []


class _VgRelation(Struct):
    subject: _VgObject
    predicate: Word
    object: _VgObject


class _VgImage(Struct):
    image_id: int
    width: Side | None = None
    height: Side | None = None


class _VgRow(Struct):
    image_id: int
    relationships: list[Any]


def read_vrd(folder: Path, leave_out: LeaveOut) -> Iterator[Row]:
    labels = _read_json(folder / "objects.json", list[Word])
    predicates = _read_json(folder / "predicates.json", list[Word])

    def thing(entry: _VrdObject) -> SceneObject:
        y1, y2, x1, x2 = entry.bbox
        return _thing(_listed(labels, entry.category, "objects.json"), Box(x1, y1, x2, y2))

    def triple(entry: object) -> LabelledTriple:
        row = msgspec.convert(entry, _VrdRelation, strict=False)
        predicate = _listed(predicates, row.predicate, "predicates.json")
        return thing(row.subject), predicate, thing(row.object)

    disk = DiskNames()
    for part in ("train", "test"):
        path, photos = folder / f"annotations_{part}.json", folder / f"sg_dataset/sg_{part}_images"
        for name, entries in _read_json(path, dict[FileName, list[Any]]).items():
            where = f"{path}, {name}"
            scene = _scene(entries, triple, where, leave_out)
            image = disk.spelling(photos / name) if photos.is_dir() else None
            split = "test" if part == "test" else _split_of(name)
            yield Row(where, scene.replace(id=name, split=split, image=image))


def read_visual_genome(folder: Path, leave_out: LeaveOut) -> Iterator[Row]:
    def thing(entry: _VgObject) -> SceneObject:
        box = Box(entry.x, entry.y, entry.x + entry.w, entry.y + entry.h)
        return _thing(entry.name or next(iter(entry.names), ""), box)

    def triple(entry: object) -> LabelledTriple:
        row = msgspec.convert(entry, _VgRelation, strict=False)
        return thing(row.subject), row.predicate, thing(row.object)

    images = {
        image.image_id: image for image in _read_json(folder / "image_data.json", list[_VgImage])
    }
    photos = [folder / name for name in ("VG_100K", "VG_100K_2") if (folder / name).is_dir()]
    for row in _visual_genome_rows(folder / VG):
        name, where = f"{row.image_id}.jpg", f"{folder / VG}, image {row.image_id}"
        scene = _scene(row.relationships, triple, where, leave_out)
        if not (size := images.get(row.image_id)):
            raise Img2kgError(f"{where}: image_data.json has no such image")
        image = max((place / name for place in photos), key=Path.is_file, default=None)
        scene = scene.replace(image=image, width=size.width, height=size.height)
        yield Row(where, scene.replace(id=name, split=_split_of(name)))


def _visual_genome_rows(path: Path) -> Iterator[_VgRow]:
    """One at a time, as the file has two million relations."""
    with _reading(path), path.open("rb") as file:
        for number, entry in enumerate(ijson.items(file, "item", use_float=True)):
            with _reading(f"{path}, row {number}"):
                yield msgspec.convert(entry, _VgRow, strict=False)


def _read_json[T](path: Path, kind: type[T]) -> T:
    with _reading(path):
        return msgspec.convert(json.loads(path.read_bytes()), kind, strict=False)


@contextmanager
def _reading(where: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Img2kgError(f"cannot read {where}: {error.strerror}") from error
    except msgspec.ValidationError as error:
        raise Img2kgError(f"{where}: not as in the official files: {error}") from error
    except (ValueError, RecursionError, ijson.JSONError) as error:
        cause = str(error).partition("\n")[0]
        raise Img2kgError(
            f"{where}: not plain UTF-8 JSON like the official files: {cause}"
        ) from error


def _scene(
    entries: Iterable[object],
    triple: Callable[[object], LabelledTriple],
    where: str,
    leave_out: LeaveOut,
) -> Scene:
    """Equal objects merge. Repeated triples stay, as the official scores count them."""
    numbers: dict[SceneObject, int] = {}
    relations = []
    for position, entry in enumerate(entries):
        try:
            subject, predicate, target = triple(entry)
        except ValueError as error:
            leave_out(f"{where}, relation {position}", error)
        else:
            s, o = (numbers.setdefault(thing, len(numbers)) for thing in (subject, target))
            relations.append(Relation(s, tidy(predicate), o))
    return Scene(objects=tuple(numbers), relations=tuple(relations))


def _thing(label: str, box: Box) -> SceneObject:
    if box.width < 0 or box.height < 0:
        raise ValueError(f"the box of the {label!r} has a negative size")
    return SceneObject(tidy(label), box)


def _listed(words: list[str], number: int, file: str) -> str:
    if number >= len(words):
        raise ValueError(f"{file} has no entry {number}")
    return words[number]


def _split_of(name: str) -> str:
    return "train" if zlib.crc32(name.encode(errors="replace")) % 10 else "val"
