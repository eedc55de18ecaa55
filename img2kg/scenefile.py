"""Scene files: JSON Lines, one photo a line. docs/scene-files.md describes the format."""

import io
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TextIO

import msgspec
from msgspec import Meta, Struct

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing
from img2kg.scene import Box, Extraction, Metadata, Model, Relation, Scene, SceneObject

# Every line that we write says this, so lines can be split and joined. A line without it is this.
FORMAT = "img2kg-scenes/1"

MAX_LINE = 4_000_000  # characters
MAX_OBJECTS = 1000  # the work on a scene grows with the square of this

Label = Annotated[str, Meta(max_length=200)]
_Word = Annotated[str, Meta(max_length=200, pattern=r"\S")]
FileName = Annotated[str, Meta(max_length=4096, pattern=r"\A[^\x00]*\Z")]
_Side = Annotated[int, Meta(gt=0, le=10**9)]
Coordinate = Annotated[int, Meta(ge=-(10**9), le=10**9)] | Annotated[float, Meta(ge=-1e9, le=1e9)]
Score = Annotated[float, Meta(ge=0, le=1)]


class _Object(Struct, forbid_unknown_fields=True):
    box: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    label: Label | None = None
    score: Score | None = None


class _Relation(Struct, array_like=True, forbid_unknown_fields=True):
    subject: int
    predicate: _Word
    object: int
    score: Score | None = None


class _Metadata(Struct, forbid_unknown_fields=True):
    taken: str | None = None
    make: _Word | None = None
    model: _Word | None = None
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
    width: _Side | None = None
    height: _Side | None = None
    objects: Annotated[list[_Object], Meta(max_length=MAX_OBJECTS)] | None = None
    relations: list[_Relation] | None = None
    false_relations: list[_Relation] | None = None
    metadata: _Metadata | None = None
    extraction: _Extraction | None = None
    id: str | int | None = None
    split: str | None = None


def read_scenes(path: StrPath) -> Iterator[Scene]:
    """The file's scenes, one line in memory at a time. Raises Img2kgError at a bad line."""
    return (scene for _, scene in numbered_scenes(path, Path(path).resolve().parent))


def numbered_scenes(path: StrPath, folder: Path) -> Iterator[tuple[int, Scene]]:
    """Each scene with the number of its line, and with its `image` joined to `folder`."""
    try:
        with Path(path).open("rb") as data:
            text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)))
            yield from _scenes(text, path, folder)
    except UnicodeError as error:
        raise Img2kgError(f"{path}: not UTF-8 or UTF-16 text, as JSON must be") from error
    except OSError as error:
        raise Img2kgError(f"cannot read {path}: {error.strerror}") from error


def _scenes(text: TextIO, path: StrPath, folder: Path) -> Iterator[tuple[int, Scene]]:
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        try:
            if len(line) > MAX_LINE:
                raise ValueError(f"longer than the limit of {MAX_LINE:,} characters")
            if line.isspace():
                continue
            scene = from_row(json.loads(line, object_pairs_hook=_unique), folder)
        except json.JSONDecodeError as error:
            raise Img2kgError(
                f"{path}, line {number}, column {error.pos + 1}: {error.msg}. "
                "A scene file holds one whole JSON object on each line"
            ) from error
        except RecursionError:
            raise Img2kgError(f"{path}, line {number}: nested too deeply for a scene") from None
        except ValueError as error:
            raise Img2kgError(f"{path}, line {number}: {str(error)[:300]}") from error
        yield number, scene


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
        split=row.split,
    )


def tidy(label: str) -> str:
    """The label with single plain spaces, however it was typed."""
    return " ".join(label.split())


def _relations(rows: list[_Relation] | None) -> tuple[Relation, ...]:
    return tuple(Relation(r.subject, r.predicate, r.object, r.score) for r in rows or ())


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
