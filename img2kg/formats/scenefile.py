"""Scene files: JSON Lines, one photo a line. docs/scene-files.md describes the format."""

import io
import json
import os
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import msgspec

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing
from img2kg.formats.locating import DiskNames, real_place
from img2kg.scene import (
    CLAIM_FIELDS,
    MAX_OBJECTS,
    Claim,
    FileName,
    Metadata,
    Relation,
    Scene,
    SceneObject,
)
from img2kg.words import tidy

# Every line that we write says this, so lines can be split and joined. A line without it is this.
FORMAT = "img2kg-scenes/1"

MAX_LINE = 4_000_000  # characters


class BadBox(NamedTuple):
    """A box that cannot be read, in a row that can."""

    where: str
    why: str
    backwards: bool = False  # its second corner lies before its first


def read_scenes(path: StrPath) -> Iterator[Scene]:
    """The file's scenes, one line in memory at a time. Raises Img2kgError at a bad line."""
    return (scene for _, scene in located_scenes(path))


def located_scenes(path: StrPath) -> Iterator[tuple[str, Scene]]:
    """Each scene with its place ("a.jsonl, line 7"), and its `image` as the disk spells it."""
    disk = DiskNames()
    for where, scene in parsed_scenes(path, Path(path).resolve().parent):
        image = scene.image and disk.spelling(scene.image)
        yield where, scene if image == scene.image else scene.replace(image=image)


def parsed_scenes(
    path: StrPath, folder: Path, bad: list[BadBox] | None = None
) -> Iterator[tuple[str, Scene]]:
    """Each scene with its place, and with its `image` joined to `folder`.

    With `bad`, a box that cannot be read joins that list, and is a rejected object of its scene.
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
) -> Iterator[tuple[str, Scene]]:
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        where = f"{path}, line {number}"
        try:
            if len(line) > MAX_LINE:
                raise ValueError(f"longer than the limit of {MAX_LINE:,} characters")
            if line.isspace():
                continue
            fields = json.loads(line, object_pairs_hook=_unique)
            if bad is not None:
                bad += _reject_bad_boxes(fields, where)
            scene = from_row(fields, folder)
        except json.JSONDecodeError as error:
            raise Img2kgError(
                f"{where}, column {error.pos + 1}: not valid JSON: {error.msg}. "
                "A scene file holds one whole JSON object on each line"
            ) from error
        except RecursionError:
            raise Img2kgError(f"{where}: nested too deeply for a scene") from None
        except ValueError as error:
            raise Img2kgError(f"{where}: {str(error)[:300]}") from error
        yield where, scene


def _reject_bad_boxes(fields: object, line: str) -> list[BadBox]:
    """The bad boxes. A rejected blank takes each one's place, so that relations still fit."""
    entries = fields.get("objects") if isinstance(fields, dict) else None
    if not isinstance(entries, list) or len(entries) > MAX_OBJECTS:
        return []
    faults = {}
    for number, entry in enumerate(entries):
        if isinstance(entry, dict) and entry.keys() - SceneObject.__struct_fields__:
            continue  # a misspelt key is the file's fault
        where = f"{line}, objects[{number}]"
        try:
            box = msgspec.convert(_labelled(entry), SceneObject, strict=False).box
        except ValueError as error:
            faults[number] = BadBox(where, str(error))
        else:
            if box.width < 0 or box.height < 0:
                faults[number] = BadBox(where, f"{list(box)} is not [x1, y1, x2, y2]", True)
    for number in faults:
        entries[number] = {"box": [0, 0, 0, 0], "verdict": "rejected"}
    return list(faults.values())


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
    if isinstance(fields, dict):
        fields = _usual_form(fields)
    # Not strict, so it takes 640.0 and "640" for 640.
    scene = msgspec.convert(fields, Scene, strict=False, dec_hook=_path)
    try:
        metadata = _checked(scene.metadata)
    except ValueError as error:
        raise ValueError(f"{error} - at `$.metadata`") from None
    return scene.replace(
        **{name: tuple(map(_tidied, getattr(scene, name))) for name in CLAIM_FIELDS},
        image=scene.image and folder / scene.image,
        sha256=scene.sha256 and scene.sha256.lower(),
        metadata=metadata,
        split=scene.split and tidy(scene.split),
    )


def _usual_form(fields: dict[str, Any]) -> dict[str, Any]:
    """A line may have null for any key, a number for its id, and objects with no label."""
    known = Scene.__struct_fields__
    row = {key: value for key, value in fields.items() if value is not None or key not in known}
    if (stated := row.pop("format", FORMAT)) != FORMAT:
        raise ValueError(
            f"its format is {stated!r}, and this release reads {FORMAT!r}: "
            "a newer img2kg may read it"
        )
    if row.get("image") == "":
        del row["image"]
    if type(row.get("id")) in (int, float):
        row["id"] = str(msgspec.convert(row["id"], int, strict=False))
    if isinstance(row.get("objects"), list):
        row["objects"] = [_labelled(entry) for entry in row["objects"]]
    return row


def _labelled(entry: object) -> object:
    if isinstance(entry, dict) and entry.get("label") is None:
        return entry | {"label": ""}
    return entry


def _path(_: type, name: object) -> Path:
    try:
        return Path(msgspec.convert(name, FileName))
    except msgspec.ValidationError as error:
        raise ValueError(error) from None  # to which msgspec adds the place


def _tidied(claim: Claim) -> Claim:
    field = "predicate" if isinstance(claim, Relation) else "label"
    text = getattr(claim, field, "")
    return claim if tidy(text) == text else claim.replace(**{field: tidy(text)})


def _checked(metadata: Metadata) -> Metadata:
    """The metadata, with its time in one spelling."""
    if (metadata.latitude is None) != (metadata.longitude is None):
        raise ValueError("latitude and longitude go together")
    if metadata.taken is None:
        return metadata
    try:
        taken = msgspec.convert(metadata.taken, datetime)
    except msgspec.ValidationError:
        raise ValueError(f"{metadata.taken!r} is not a time like 2019-07-14T09:05:33") from None
    if abs(taken.utcoffset() or timedelta()) > timedelta(hours=14):
        raise ValueError("no time zone is more than 14 hours from UTC")
    return metadata.replace(taken=taken.isoformat())


def to_row(scene: Scene, folder: Path) -> dict[str, Any]:
    """The line for a scene, with `image` relative to `folder`, a path that holds no link."""
    row: dict[str, Any] = dict.fromkeys(["image", "width", "height"])
    for name in CLAIM_FIELDS:
        if getattr(scene, name) or name in ("objects", "relations"):
            row[name] = [_brief(claim) for claim in getattr(scene, name)]
    image = scene.image and _relative(scene.image, folder)
    rest = scene.replace(image=image, **dict.fromkeys(CLAIM_FIELDS, ()))
    told = {key: value for key, value in msgspec.to_builtins(rest, enc_hook=float).items() if value}
    return row | told | {"format": FORMAT}


def _brief(claim: Claim) -> dict[str, Any] | list[Any]:
    """The claim, less what goes without saying."""
    fields = msgspec.structs.asdict(claim)
    if claim.author == claim.usual_author:
        fields["author"] = None
    if fields.get("weak") is False:
        fields["weak"] = None
    if not isinstance(claim, Relation):
        return {key: value for key, value in fields.items() if value is not None}
    values = list(fields.values())
    while values[-1] is None:
        values.pop()
    return values


def _relative(image: Path, folder: Path) -> str:
    image = image.absolute()
    if ".." in image.parts or not image.is_relative_to(folder):
        image = real_place(image)  # ".." after a link is not where it seems
    return Path(os.path.relpath(image, folder)).as_posix()
