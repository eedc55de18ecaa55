"""Which concepts photos are about, as their captions or a scene file tell."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.knowledge.ontology import builtin
from img2kg.training.sources import Source
from img2kg.training.splits import split_named

_WITNESSES = 2  # captions that must agree

Patterns = Mapping[str, re.Pattern[str]]  # by the concept's label


class JudgedPhoto(NamedTuple):
    image: Path
    split: str | None
    verdicts: dict[str, bool]  # by the concept's label. One that is missing is unjudged


class CaptionRow(msgspec.Struct):
    image: str
    captions: list[str]
    split: str | None = None


def read_patterns(path: StrPath) -> Patterns:
    """A JSON object that gives some built-in concepts a regular expression each."""
    try:
        stated = msgspec.json.decode(_text_of(path), type=dict[str, str])
        return {_label_of(name): re.compile(text, re.I) for name, text in stated.items()}
    except (ValueError, re.error) as error:
        raise Img2kgError(f"{path} is no table of concepts and patterns: {error}") from error


def caption_rows(path: StrPath) -> Iterator[CaptionRow]:
    for number, line in enumerate(_text_of(path).split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            row = msgspec.json.decode(line, type=CaptionRow)
        except msgspec.DecodeError as error:
            raise Img2kgError(f"{where}: {error}") from error
        yield CaptionRow(row.image, row.captions, split_named(row.split, where))


def judged_by_captions(path: StrPath, patterns: Patterns) -> Iterator[JudgedPhoto]:
    """A concept is true where two lower-cased captions match, and false where none does."""
    for row in caption_rows(path):
        verdicts = {}
        for label, pattern in patterns.items():
            matches = sum(bool(pattern.search(caption.lower())) for caption in row.captions)
            if not 0 < matches < _WITNESSES:
                verdicts[label] = bool(matches)
        yield JudgedPhoto(Path(path).parent / row.image, row.split, verdicts)


def judged_by_scenes(source: Source, split: str) -> Iterator[JudgedPhoto]:
    """A built-in concept that some row of the file has is false of the rows that lack it."""
    ontology = builtin()
    rows = source.scenes("train", "val", "test")
    judged = {ontology.concept_for(concept.label) for scene in rows for concept in scene.concepts}
    for scene in source.scenes(split, held_out=True) if judged - {None} else ():
        stated = filter(None, (ontology.concept_for(concept.label) for concept in scene.concepts))
        true = {broader for term in stated for broader in (term, *ontology.broader(term))}
        if scene.image:
            yield JudgedPhoto(scene.image, split, {t.label: t in true for t in judged if t})


def _label_of(name: str) -> str:
    term = builtin().concept_for(name)
    if term is None:
        raise ValueError(f"there is no concept {name!r}")
    return term.label


def _text_of(path: StrPath) -> str:
    try:
        return Path(path).read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise Img2kgError(f"cannot read {path} as UTF-8 text: {error}") from error
