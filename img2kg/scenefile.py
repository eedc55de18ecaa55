"""Scene files: JSON Lines, one photo a line. docs/scene-files.md describes the format."""

import io
import json
import os
import unicodedata
from collections.abc import Container, Iterable, Iterator
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TextIO

import msgspec
from msgspec import Meta, Struct

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing
from img2kg.locating import Disk
from img2kg.scene import Box, Extraction, Metadata, Model, Relation, Scene, SceneObject

# Every line that we write says this, so lines can be split and joined. A line without it is this.
FORMAT = "img2kg-scenes/1"

MAX_LINE = 4_000_000  # characters
MAX_OBJECTS = 1000  # the work on a scene grows with the square of this

Label = Annotated[str, Meta(max_length=200)]
Word = Annotated[str, Meta(max_length=200, pattern=r"\S")]
FileName = Annotated[str, Meta(max_length=4096, pattern=r"\A[^\x00]*\Z")]
Side = Annotated[int, Meta(gt=0, le=10**9)]
Coordinate = Annotated[int, Meta(ge=-(10**9), le=10**9)] | Annotated[float, Meta(ge=-1e9, le=1e9)]
Score = Annotated[float, Meta(ge=0, le=1)]


class _Object(Struct, forbid_unknown_fields=True):
    box: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    label: Label | None = None
    score: Score | None = None


class _Relation(Struct, array_like=True, forbid_unknown_fields=True):
    subject: int
    predicate: Word
    object: int
    score: Score | None = None


class _Metadata(Struct, forbid_unknown_fields=True):
    taken: str | None = None
    make: Word | None = None
    model: Word | None = None
    orientation: Annotated[int, Meta(ge=1, le=8)] | None = None
    latitude: Annotated[float, Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Meta(ge=-180, le=180)] | None = None
    pages: Annotated[int, Meta(ge=1)] | None = None

    def __post_init__(self) -> None:
        if self.taken is not None:
            try:
                taken = msgspec.convert(self.taken, datetime)
            except msgspec.ValidationError:
                raise ValueError(f"{self.taken!r} is not a time like 2019-07-14T09:05:33") from None
            if abs(taken.utcoffset() or timedelta()) > timedelta(hours=14):
                raise ValueError("no time zone is more than 14 hours from UTC")
            self.taken = taken.isoformat()
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("latitude and longitude go together")


class _Model(Struct, forbid_unknown_fields=True):
    role: str
    name: str
    sha256: str


class _Extraction(Struct, forbid_unknown_fields=True):
    version: str
    models: list[_Model]
    settings: dict[str, str]


class _Row(Struct, forbid_unknown_fields=True):
    """Unknown keys are refused: a misspelt "relations" must not pass for none."""

    format: str = FORMAT
    image: FileName | None = None
    name: FileName | None = None
    sha256: Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{64}\Z")] | None = None
    width: Side | None = None
    height: Side | None = None
    objects: Annotated[list[_Object], Meta(max_length=MAX_OBJECTS)] | None = None
    relations: list[_Relation] | None = None
    false_relations: list[_Relation] | None = None
    metadata: _Metadata | None = None
    extraction: _Extraction | None = None
    id: str | int | None = None
    split: str | None = None


class BadBox(NamedTuple):
    """A box that cannot be read, in a row that can."""

    where: str
    why: str
    backwards: bool = False  # its second corner lies before its first


def read_scenes(path: StrPath) -> Iterator[Scene]:
    """The file's scenes, one line in memory at a time. Raises Img2kgError at a bad line."""
    return (scene for _, scene in located_scenes(path))


def located_scenes(path: StrPath) -> Iterator[tuple[int, Scene]]:
    """Each scene with the number of its line, and with its `image` as the disk spells it."""
    disk = Disk()
    for number, scene in numbered_scenes(path, Path(path).resolve().parent):
        image = scene.image and disk.spelling(scene.image)
        yield number, scene if image == scene.image else replace(scene, image=image)


def numbered_scenes(
    path: StrPath, folder: Path, bad: list[BadBox] | None = None
) -> Iterator[tuple[int, Scene]]:
    """Each scene with the number of its line, and with its `image` joined to `folder`.

    With `bad`, a box that cannot be read joins that list, and its line is read without it.
    """
    try:
        with Path(path).open("rb") as data:
            text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)))
            yield from _scenes(text, path, folder, bad)
    except UnicodeError as error:
        raise Img2kgError(f"{path}: not UTF-8 or UTF-16 text, as JSON must be") from error
    except OSError as error:
        raise Img2kgError(f"cannot read {path}: {error.strerror}") from error


def _scenes(
    text: TextIO, path: StrPath, folder: Path, bad: list[BadBox] | None
) -> Iterator[tuple[int, Scene]]:
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        try:
            if len(line) > MAX_LINE:
                raise ValueError(f"longer than the limit of {MAX_LINE:,} characters")
            if line.isspace():
                continue
            fields = json.loads(line, object_pairs_hook=_unique)
            faults = {} if bad is None else _blank_bad_boxes(fields, f"{path}, line {number}")
            scene = from_row(fields, folder)
        except json.JSONDecodeError as error:
            raise Img2kgError(
                f"{path}, line {number}, column {error.pos + 1}: not valid JSON: {error.msg}. "
                "A scene file holds one whole JSON object on each line"
            ) from error
        except RecursionError:
            raise Img2kgError(f"{path}, line {number}: nested too deeply for a scene") from None
        except ValueError as error:
            raise Img2kgError(f"{path}, line {number}: {str(error)[:300]}") from error
        if faults and bad is not None:
            bad += faults.values()
            scene = _without(scene, faults)
        yield number, scene


def _blank_bad_boxes(fields: object, line: str) -> dict[int, BadBox]:
    """The bad boxes by position. A blank takes each one's place, so that relations still fit."""
    entries = fields.get("objects") if isinstance(fields, dict) else None
    if not isinstance(entries, list) or len(entries) > MAX_OBJECTS:
        return {}
    faults = {}
    for number, entry in enumerate(entries):
        if isinstance(entry, dict) and entry.keys() - _Object.__struct_fields__:
            continue  # a misspelt key is the file's fault
        where = f"{line}, objects[{number}]"
        try:
            box = Box(*msgspec.convert(entry, _Object, strict=False).box)
        except ValueError as error:
            faults[number] = BadBox(where, str(error))
        else:
            if box.width < 0 or box.height < 0:
                faults[number] = BadBox(where, f"{list(box)} is not [x1, y1, x2, y2]", True)
    for number in faults:
        entries[number] = {"box": [0, 0, 0, 0]}
    return faults


def _without(scene: Scene, unwanted: Container[int]) -> Scene:
    """The scene without the objects at these positions, or their relations."""
    wanted = [number for number in range(len(scene.objects)) if number not in unwanted]
    place = {old: new for new, old in enumerate(wanted)}

    def moved(relations: Iterable[Relation]) -> tuple[Relation, ...]:
        whole = (r for r in relations if r.subject in place and r.object in place)
        return tuple(r._replace(subject=place[r.subject], object=place[r.object]) for r in whole)

    return replace(
        scene,
        objects=tuple(scene.objects[number] for number in wanted),
        relations=moved(scene.relations),
        false_relations=moved(scene.false_relations),
    )


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key!r} appears twice in one object")
        fields[key] = value
    return fields


def write_scenes(scenes: Iterable[Scene], path: StrPath) -> None:
    """Write the file whole or not at all, one scene in memory at a time."""
    with replacing(path) as stream:
        folder = Path(path).resolve().parent
        for scene in scenes:
            stream.write(json.dumps(to_row(scene, folder)).encode() + b"\n")


def from_row(fields: object, folder: Path) -> Scene:
    """The scene in one parsed line, whose `image` is relative to `folder`. Raises ValueError."""
    if isinstance(fields, dict) and fields.get("format", FORMAT) != FORMAT:
        raise ValueError(
            f"its format is {fields['format']!r}, and this release reads {FORMAT!r}: "
            "a newer img2kg may read it"
        )
    row = msgspec.convert(fields, _Row, strict=False)  # takes 640.0 and "640" for 640
    made = row.extraction
    return Scene(
        image=folder / row.image if row.image else None,
        name=row.name,
        sha256=row.sha256 and row.sha256.lower(),
        width=row.width,
        height=row.height,
        objects=tuple(
            SceneObject(tidy(o.label or ""), Box(*o.box), o.score) for o in row.objects or ()
        ),
        relations=_relations(row.relations),
        false_relations=_relations(row.false_relations),
        metadata=Metadata(**msgspec.structs.asdict(row.metadata)) if row.metadata else Metadata(),
        extraction=None
        if made is None
        else Extraction(
            made.version,
            tuple(Model(model.role, model.name, model.sha256) for model in made.models),
            tuple(made.settings.items()),
        ),
        id=None if row.id is None else str(row.id),
        split=row.split and tidy(row.split),
    )


def tidy(label: str) -> str:
    """The label with single plain spaces and composed accents, however it was typed."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def _relations(rows: list[_Relation] | None) -> tuple[Relation, ...]:
    return tuple(Relation(r.subject, tidy(r.predicate), r.object, r.score) for r in rows or ())


def to_row(scene: Scene, folder: Path) -> dict[str, Any]:
    """The line for a scene, with `image` relative to `folder`, a path that holds no link."""
    made = scene.extraction
    optional = {
        "false_relations": [_triple(r) for r in scene.false_relations],
        "name": scene.name,
        "sha256": scene.sha256,
        "id": scene.id,
        "split": scene.split,
        "metadata": _present(asdict(scene.metadata)),
        "extraction": made
        and {
            "version": made.version,
            "models": [model._asdict() for model in made.models],
            "settings": dict(made.settings),
        },
    }
    return {
        "image": scene.image and _relative(scene.image, folder),
        "width": scene.width,
        "height": scene.height,
        "objects": [_present(o._asdict()) for o in scene.objects],
        "relations": [_triple(r) for r in scene.relations],
        **{key: value for key, value in optional.items() if value},
        "format": FORMAT,
    }


def _relative(image: Path, folder: Path) -> str:
    image = image.absolute()
    if ".." in image.parts or not image.is_relative_to(folder):
        image = image.parent.resolve() / image.name  # ".." after a link is not where it seems
    return Path(os.path.relpath(image, folder)).as_posix()


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _triple(relation: Relation) -> tuple[Any, ...]:
    return relation[:3] if relation.score is None else relation
