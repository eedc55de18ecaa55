"""Scene files: JSON Lines, one photo a line."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing
from img2kg.scene import Box, Extraction, Metadata, Model, Relation, Scene, SceneObject


def read_scenes(path: StrPath) -> Iterator[Scene]:
    """The file's scenes, one line in memory at a time."""
    path = Path(path)
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                try:
                    yield from_row(json.loads(line), path.parent)
                except (ValueError, TypeError, KeyError) as error:
                    raise Img2kgError(f"{path}, line {number}: {error}") from error


def write_scenes(scenes: Iterable[Scene], path: StrPath) -> None:
    """Write the file whole or not at all, one scene in memory at a time."""
    folder = Path(path).resolve().parent
    with replacing(path) as stream:
        for scene in scenes:
            stream.write(json.dumps(to_row(scene, folder)).encode() + b"\n")


def from_row(row: dict[str, Any], folder: Path) -> Scene:
    """The scene in one parsed line, whose `image` is relative to `folder`."""
    made = row.get("extraction")
    return Scene(
        image=folder / row["image"] if row.get("image") else None,
        objects=tuple(
            SceneObject(o["label"], Box(*o["box"]), o.get("score")) for o in row.get("objects", ())
        ),
        relations=tuple(Relation(*r) for r in row.get("relations", ())),
        false_relations=tuple(Relation(*r) for r in row.get("false_relations", ())),
        metadata=Metadata(**row.get("metadata", {})),
        extraction=made
        and Extraction(
            made["version"],
            tuple(Model(**model) for model in made["models"]),
            tuple(made["settings"].items()),
        ),
        **{key: row.get(key) for key in ("name", "sha256", "width", "height", "id", "split")},
    )


def to_row(scene: Scene, folder: Path) -> dict[str, Any]:
    """The line for a scene, with `image` relative to `folder`."""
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
        "image": scene.image and Path(os.path.relpath(scene.image, folder)).as_posix(),
        "width": scene.width,
        "height": scene.height,
        "objects": [_present(o._asdict()) for o in scene.objects],
        "relations": [_triple(r) for r in scene.relations],
    } | {key: value for key, value in optional.items() if value}


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _triple(relation: Relation) -> tuple[Any, ...]:
    return relation[:3] if relation.score is None else relation
