"""Labelled data on disk: scene files, and the official files of VRD and Visual Genome."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import ijson

from img2kg.cocofile import read_boxes
from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.scene import Box, Relation, Scene, SceneObject
from img2kg.scenefile import read_scenes

T = TypeVar("T")
SPLITS = ("train", "val", "test")

# Where a relation that is not listed is false: for every pair, for the pairs of a subject that
# has some label, for the pairs that have some label, or nowhere.
Negatives = Literal["all", "subjects", "pairs", "none"]

_PUBLIC_SETS: dict[str, Negatives] = {
    "hico": "pairs",
    "vcoco": "subjects",
    "vg": "none",
    "vrd": "none",
    "vsr": "none",
}
_VRD, _VG = "annotations_train.json", "relationships.json"


@dataclass(frozen=True)
class Source:
    """One data set, and what its silence means."""

    path: Path
    name: str
    negatives: Negatives

    @property
    def public(self) -> bool:
        return self.name in _PUBLIC_SETS

    def scenes(self, *splits: str, held_out: bool = False) -> Iterator[Scene]:
        """The rows of these splits, one in memory at a time.

        A row that names no split is `train`; with `held_out`, the file was never trained on and
        all such rows are taken. Where no row is `val`, every tenth `train` row is.
        """
        for number, scene in enumerate(self._rows()):
            split = _role(number, scene.split, self._has_val)
            if split in splits or (held_out and scene.split is None):
                yield scene

    @cached_property
    def _has_val(self) -> bool:
        return any(scene.split == "val" for scene in self._rows())

    def _rows(self) -> Iterator[Scene]:
        if self.path.is_file():
            yield from (read_boxes if self.path.suffix.lower() == ".json" else read_scenes)(
                self.path
            )
            return
        try:
            yield from (_read_vrd if self.name == "vrd" else _read_visual_genome)(self.path)
        except (KeyError, IndexError, TypeError, ValueError, ijson.JSONError) as error:
            raise Img2kgError(
                f"{self.path} does not hold the official {self.name} files: {error!r}"
            ) from error


def find_sources(paths: Iterable[StrPath], negatives: Negatives | None = None) -> list[Source]:
    """The data sets at these paths. A folder holds official files or scene files.

    Without `negatives`, the public sets are known by name and any other file is complete.
    """
    found = []
    for path in map(Path, paths):
        if (path / _VRD).is_file() or (path / _VG).is_file():
            found.append((path, "vrd" if (path / _VRD).is_file() else "vg"))
        elif path.is_dir():
            files = sorted(path.rglob("*.jsonl"))
            if not files:
                raise Img2kgError(f"{path} holds no scene file (.jsonl), {_VRD} or {_VG}")
            found += [(file, file.stem) for file in files]
        else:
            found.append((path, path.stem))
    return [Source(path, name, negatives or _PUBLIC_SETS.get(name, "all")) for path, name in found]


def tenth_as_val(rows: Sequence[T], splits: Sequence[str | None]) -> tuple[list[T], list[T]]:
    """The `train` and the `val` rows, by the rule of `Source.scenes`."""
    has_val = "val" in splits
    roles = [_role(number, split, has_val) for number, split in enumerate(splits)]
    train, val = ([r for r, role in zip(rows, roles, strict=True) if role == n] for n in SPLITS[:2])
    return train, val


def _role(number: int, split: str | None, has_val: bool) -> str:
    split = (split or "train").lower()
    return "val" if split == "train" and not has_val and number % 10 == 1 else split


def _split_of(name: str) -> str:
    return "train" if zlib.crc32(name.encode(errors="replace")) % 10 else "val"


def _read_vrd(folder: Path) -> Iterator[Scene]:
    labels, predicates = (
        json.loads((folder / f"{name}.json").read_bytes()) for name in ("objects", "predicates")
    )

    def thing(entry: dict[str, Any]) -> SceneObject:
        y1, y2, x1, x2 = entry["bbox"]
        return SceneObject(labels[entry["category"]], Box(x1, y1, x2, y2))

    for part in ("train", "test"):
        for name, rows in json.loads((folder / f"annotations_{part}.json").read_bytes()).items():
            scene = _from_triples(
                (thing(row["subject"]), predicates[row["predicate"]], thing(row["object"]))
                for row in rows
            )
            yield replace(
                scene,
                id=name,
                split="test" if part == "test" else _split_of(name),
                image=_first_file(folder / "sg_dataset" / f"sg_{part}_images" / name),
            )


def _read_visual_genome(folder: Path) -> Iterator[Scene]:
    def thing(entry: dict[str, Any]) -> SceneObject:
        x, y = entry["x"], entry["y"]
        label = entry["name"] if "name" in entry else entry["names"][0]
        return SceneObject(label, Box(x, y, x + entry["w"], y + entry["h"]))

    with (folder / "image_data.json").open("rb") as file:
        sizes = {
            row["image_id"]: (row["width"], row["height"]) for row in ijson.items(file, "item")
        }
    with (folder / _VG).open("rb") as file:
        for row in ijson.items(file, "item", use_float=True):
            scene = _from_triples(
                (thing(entry["subject"]), entry["predicate"], thing(entry["object"]))
                for entry in row["relationships"]
            )
            name, (width, height) = f"{row['image_id']}.jpg", sizes[row["image_id"]]
            image = _first_file(folder / "VG_100K" / name, folder / "VG_100K_2" / name)
            yield replace(
                scene, id=name, split=_split_of(name), image=image, width=width, height=height
            )


def _from_triples(triples: Iterable[tuple[SceneObject, str, SceneObject]]) -> Scene:
    """Equal objects merge. Repeated triples stay, as the official scores count them."""
    numbers: dict[SceneObject, int] = {}
    relations = tuple(
        Relation(numbers.setdefault(s, len(numbers)), p, numbers.setdefault(o, len(numbers)))
        for s, p, o in triples
    )
    return Scene(objects=tuple(numbers), relations=relations)


def _first_file(*paths: Path) -> Path | None:
    return next((path for path in paths if path.is_file()), None)
