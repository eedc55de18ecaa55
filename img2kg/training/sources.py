"""Labelled data on disk: scene files, and the official files of VRD and Visual Genome."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.formats.cocofile import Row, read_rows
from img2kg.formats.scenefile import located_scenes
from img2kg.scene import Scene
from img2kg.tally import Tally, log, say_count
from img2kg.training.official import VG, VRD, LeaveOut, read_visual_genome, read_vrd
from img2kg.training.splits import role, split_named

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
ROOMS = "simulated-rooms"  # what `synth --rooms` writes, which leaves doubtful relations unlisted
_KNOWN_SETS: dict[str, Negatives] = {**_PUBLIC_SETS, ROOMS: "none"}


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
        has_val = "val" in self.splits
        for number, (_, scene) in enumerate(self._rows(lambda *_: None)):
            if role(number, scene.split, has_val) in splits or (held_out and not scene.split):
                yield scene.replace(image=None) if _lacks_its_photo(scene) else scene

    @cached_property
    def splits(self) -> Counter[str | None]:
        """How many rows name each split. This first pass also warns of what the rows lack."""
        splits: Counter[str | None] = Counter()
        unpictured = 0
        with Tally(f"relations of {self.path}") as bad, Tally(f"photos of {self.path}") as missing:
            for where, scene in self._rows(bad.add):
                splits[scene.split] += 1
                unpictured += not scene.image
                if _lacks_its_photo(scene):
                    missing.add(f"the photo {scene.image}", f"there is no such file ({where})")
        if not splits:
            log.warning("%s has no rows", self.path)
        say_count(self.path, unpictured, "rows with no photo, which give only boxes and labels")
        return splits

    def _rows(self, leave_out: LeaveOut) -> Iterator[Row]:
        rows: Iterable[Row]
        if self.path.is_dir():
            rows = (read_vrd if self.name == "vrd" else read_visual_genome)(self.path, leave_out)
        elif self.path.suffix.lower() == ".json":
            rows = self._coco_rows
        else:
            rows = (Row(where, scene.reviewed()) for where, scene in located_scenes(self.path))
        return map(with_split, rows)

    @cached_property
    def _coco_rows(self) -> list[Row]:
        return read_rows(self.path)


def with_split(row: Row) -> Row:
    """The row, with its split in our spelling. Raises Img2kgError at an unknown one."""
    split = split_named(row.scene.split, row.where)
    return row if split == row.scene.split else Row(row.where, row.scene.replace(split=split))


def _lacks_its_photo(scene: Scene) -> bool:
    return scene.image is not None and not os.path.isfile(scene.image)  # noqa: PTH113, never raises


def find_sources(paths: Iterable[StrPath], negatives: Negatives | None = None) -> list[Source]:
    """The data sets at these paths. A folder holds official files or scene files.

    Without `negatives`, the public sets and simulated rooms are known by name, and any other file
    is complete.
    """
    found = []
    for path in map(Path, paths):
        if (path / VRD).is_file() or (path / VG).is_file():
            found.append((path, "vrd" if (path / VRD).is_file() else "vg"))
        elif path.is_dir():
            files = sorted(path.rglob("*.jsonl"))
            if not files:
                raise Img2kgError(f"{path} holds no scene file (.jsonl), {VRD} or {VG}")
            found += [(file, file.stem) for file in files]
        else:
            found.append((path, path.stem))
    return [Source(path, name, negatives or _KNOWN_SETS.get(name, "all")) for path, name in found]
