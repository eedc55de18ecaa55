"""Pictures that are each labelled with a relation, from a scene file or a table."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.scenefile import read_scenes
from img2kg.training.sources import SPLITS

SCENE_FILE = "scenes.jsonl"  # its name in the folder that `synth` writes
MOST_RELATIONS = 1000
_TABLES = (".csv", ".tsv")


class Example(NamedTuple):
    """A picture with several relations is one example of each."""

    image: Path | Image.Image
    relation: str
    split: str


def read_examples(path: StrPath) -> list[Example]:
    """The examples of a .csv or .tsv table, a scene file, or a folder from `synth`.

    A table has the columns `image` and `relation`, and perhaps `split`; any others, such as
    `subject` and `object`, are ignored. No split means "train". Scenes with no photo are left out.
    """
    path = Path(path)
    path = path / SCENE_FILE if path.is_dir() else path
    examples = list(_from_table(path) if path.suffix.lower() in _TABLES else _from_scenes(path))
    if not examples:
        raise Img2kgError(f"{path} names no picture with a relation")
    if len({example.relation for example in examples}) > MOST_RELATIONS:
        raise Img2kgError(f"{path} has more than the limit of {MOST_RELATIONS:,} relations")
    split_of: dict[object, str] = {}
    for image, _, split in examples:
        if split_of.setdefault(image, split) != split:
            raise Img2kgError(f"{path}: {image} is in both {split_of[image]} and {split}")
    return examples


def _from_scenes(path: Path) -> Iterator[Example]:
    for number, scene in enumerate(read_scenes(path), 1):
        for relation in dict.fromkeys(fact.predicate for fact in scene.relations):
            if scene.image:
                yield _example(scene.image, relation, scene.split, f"{path}, scene {number}")


def _from_table(path: Path) -> Iterator[Example]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as text:
            separator = max(",;\t", key=text.readline().count)
            text.seek(0)
            rows = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
            header = [name.strip().lower() for name in next(rows, [])]
            if header.count("image") != 1 or header.count("relation") != 1:
                raise Img2kgError(f"{path}: line 1 must name the columns image and relation, once")
            for row in rows:
                where, cells = f"{path}, line {rows.line_num}", [cell.strip() for cell in row]
                if not any(cells):
                    continue
                if len(cells) < len(header) or any(cells[len(header) :]):
                    raise Img2kgError(f"{where}: {len(cells)} cells under {len(header)} columns")
                named = dict(zip(header, cells, strict=False))
                if not named["image"] or not named["relation"]:
                    raise Img2kgError(f"{where}: the image or the relation is empty")
                image = path.parent / named["image"].replace("\\", "/")
                yield _example(image, named["relation"], named.get("split"), where)
    except UnicodeDecodeError as error:
        raise Img2kgError(f"{path}: not UTF-8 text. Save it as CSV UTF-8") from error
    except csv.Error as error:
        raise Img2kgError(f"{path}, line {rows.line_num}: {error}") from error
    except OSError as error:
        raise Img2kgError(f"cannot read {path}: {error.strerror}") from error


def _example(image: Path, relation: str, split: str | None, where: str) -> Example:
    split = (split or "train").lower()
    if split not in SPLITS:
        raise Img2kgError(f"{where}: the split {split!r} is not one of {', '.join(SPLITS)}")
    if not image.is_file():
        raise Img2kgError(f"{where}: there is no picture {image}")
    return Example(image, " ".join(relation.split()), split)
