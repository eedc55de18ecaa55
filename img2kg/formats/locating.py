"""Finding on this machine the photos that a file of labels names."""

import os
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote


class DiskNames:
    """Knows how the disk spells names. It lists each folder once at most."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, str]] = {}

    def spelling(self, path: Path) -> Path:
        """The path as it is on disk, where that differs in its accents' form or by %-escapes."""
        if (str(path).isascii() and "%" not in str(path)) or os.path.lexists(path):
            return path
        found = Path()
        for part in path.parts:
            if os.path.lexists(found / part):
                found /= part
            else:
                names = self._names(found)
                found /= names.get(_composed(part)) or names.get(_composed(unquote(part)), part)
        return found

    def _names(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            try:
                names = sorted(os.listdir(folder))  # noqa: PTH208
            except (OSError, ValueError):
                names = []  # reading the photo will tell what is wrong
            self._listings[folder] = {_composed(name): name for name in names}
        return self._listings[folder]


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def usual_folders(folder: Path, stem: str) -> list[Path]:
    """Where COCO, CVAT, FiftyOne, Label Studio and Roboflow put photos, seen from their file."""
    return [*_below(folder, stem), *_below(folder.parent, stem)]


def _below(folder: Path, stem: str) -> list[Path]:
    whole = stem.partition(".")[0]  # photos.coco.json, instances_val2017.json
    parts = [name for name in dict.fromkeys([whole, whole.rpartition("_")[2]]) if name]
    holders = [folder / name for name in ("", "images", "photos", "data")]
    return [folder, *(holder / part for holder in holders for part in parts), *holders[1:]]


def locator(
    names: Sequence[Path], near: Sequence[Path], given: Sequence[Path], stem: str
) -> Callable[[Path], Path]:
    """Joins names to the folder that holds most of them, within `given` if there is any.

    One folder serves the whole file, so a missing photo is never taken from another set that uses
    the same names. Folders that all names begin with, such as another machine's, may be dropped.
    """
    chosen = list(dict.fromkeys(path if path.is_dir() else path.parent for path in given))
    folders = [*(f for top in chosen for f in _below(top, stem)), *near]
    folders += [top.parent for top in chosen]
    disk = DiskNames()

    def joiner(folder: Path, drop: int) -> Callable[[Path], Path]:
        return lambda name: disk.spelling(folder.joinpath(*name.parts[drop:]))

    if len(folders) == 1:
        return joiner(folders[0], 0)
    shared = len(os.path.commonprefix([name.parent.parts for name in names]))  # noqa: RUF071
    inside = within(given)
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
