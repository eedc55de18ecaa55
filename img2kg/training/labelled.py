"""Pictures that are each labelled with a relation, from a scene file or a table."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from PIL import Image

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.formats.locating import DiskNames
from img2kg.formats.scenefile import located_scenes
from img2kg.tally import say_count
from img2kg.training.spellings import one_spelling
from img2kg.training.splits import split_named
from img2kg.words import tidy

SCENE_FILE = "scenes.jsonl"  # its name in the folder that `synth` writes
MOST_RELATIONS = 1000
_TABLES = (".csv", ".tsv")
_TITLE_LINES = 10


class Example(NamedTuple):
    """A picture with several relations is one example of each."""

    image: Path | Image.Image
    relation: str
    split: str


def read_examples(path: StrPath) -> list[Example]:
    """The examples of a .csv or .tsv table, a scene file, or a folder from `synth`.

    A table has the columns `image` and `relation`, and perhaps `split`; any others, such as
    `subject` and `object`, are ignored. No split means "train". Scenes with no photo or no
    relation are left out, with a warning from the logger "img2kg".
    """
    path = Path(path)
    path = path / SCENE_FILE if path.is_dir() else path
    examples = list(_from_table(path) if path.suffix.lower() in _TABLES else _from_scenes(path))
    if not examples:
        raise Img2kgError(f"{path} names no picture with a relation")
    examples = respelled(examples)
    if len({example.relation for example in examples}) > MOST_RELATIONS:
        raise Img2kgError(f"{path} has more than the limit of {MOST_RELATIONS:,} relations")
    split_of: dict[object, str] = {}
    for image, _, split in examples:
        if split_of.setdefault(image, split) != split:
            raise Img2kgError(f"{path}: {image} is in both {split_of[image]} and {split}")
    return examples


def respelled(examples: Sequence[Example], known: Iterable[str] = ()) -> list[Example]:
    """The examples, with one spelling for "Beside" and "beside": the `known` one, if any."""
    spelled = one_spelling((example.relation for example in examples), known)
    return [example._replace(relation=spelled[example.relation]) for example in examples]


def _from_scenes(path: Path) -> Iterator[Example]:
    unusable = 0
    for where, labelled in located_scenes(path):
        scene = labelled.reviewed()
        if not scene.image or not scene.relations:
            unusable += 1
            continue
        spelled = one_spelling(fact.predicate for fact in scene.relations)
        for relation in dict.fromkeys(spelled.values()):
            yield _example(scene.image, relation, scene.split, where)
    say_count(path, unusable, "scenes left out, as they have no photo or no relation")


def _from_table(path: Path) -> Iterator[Example]:
    disk = DiskNames()
    try:
        with path.open(encoding="utf-8-sig", newline="") as text:
            for where, cells in _table_rows(text, path):
                if not cells["image"] or not cells["relation"]:
                    raise Img2kgError(f"{where}: the image or the relation is empty")
                image = disk.spelling(path.parent / cells["image"].replace("\\", "/"))
                yield _example(image, cells["relation"], cells.get("split"), where)
    except UnicodeDecodeError as error:
        raise Img2kgError(f"{path}: not UTF-8 text. Save it as CSV UTF-8") from error
    except OSError as error:
        raise Img2kgError(f"cannot read {path}: {error.strerror}") from error


def _table_rows(text: TextIO, path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, and its cells by column."""
    header_line, separator, header = _header(text, path)
    rows = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            where = f"{path}, line {header_line + rows.line_num}"
            cells = [cell.strip() for cell in row]
            if not any(cells):
                continue
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise Img2kgError(f"{where}: {len(cells)} cells under {len(header)} columns")
            yield where, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise Img2kgError(f"{path}, line {header_line + rows.line_num}: {error}") from error


def _header(text: TextIO, path: Path) -> tuple[int, str, list[str]]:
    """The number, separator and names of the line that names the columns, below any title."""
    for number in range(1, _TITLE_LINES + 2):
        line = text.readline(csv.field_size_limit())
        separator = max(",;\t", key=line.count)
        names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        names = [name.strip().lower() for name in names]
        if names.count("image") == 1 and names.count("relation") == 1:
            return number, separator, names
    raise Img2kgError(f"{path}: its first line must name the columns image and relation, once")


def _example(image: Path, relation: str, split: str | None, where: str) -> Example:
    split = split_named(split, where) or "train"
    if not os.path.isfile(image):  # noqa: PTH113, as Path.is_file raises for a long name
        raise Img2kgError(f"{where}: there is no picture {image}")
    return Example(image, tidy(relation), split)
