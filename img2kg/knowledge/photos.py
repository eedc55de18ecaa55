"""Scenes as photos: each with a lasting identity, and the copies of one file as one photo."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import count
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.knowledge.facts import Facts, facts_of, name_of, title
from img2kg.knowledge.ontology import Ontology
from img2kg.scene import Scene


class Photo(NamedTuple):
    """A scene that is ready to be written."""

    id: str  # 32 hex digits
    scene: Scene
    facts: Facts | None  # None for a further copy of an earlier photo, which adds only a name
    number: int  # how many other photos came before its first copy


def photos_of(scenes: Iterable[Scene], ontology: Ontology, base: str) -> Iterator[Photo]:
    """One Photo a scene. Memory is flat: those seen so far are listed in a temporary file."""
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE seen (id PRIMARY KEY, maker, facts, title, number) WITHOUT ROWID")
        numbers = count()
        for number, given in enumerate(scenes, 1):
            photo_id, scene = _identified(given, number)
            facts = facts_of(scene, ontology, base)
            # One detector may score two copies a hair apart, in different batches on a GPU.
            claims = *scene.objects, *scene.concepts
            detected = scene.extraction and all(claim.author == "model" for claim in claims)
            maker = hash(scene.extraction) if detected else None
            summary = hash((*facts.things, *facts.statements, *facts.topics))
            row = db.execute("SELECT * FROM seen WHERE id = ?", [photo_id]).fetchone()
            if row is None:
                values = photo_id, maker, summary, title(scene), next(numbers)
                db.execute("INSERT INTO seen VALUES (?, ?, ?, ?, ?)", values)
                yield Photo(photo_id, scene, facts, values[-1])
            elif row[2] == summary or (detected and row[1] == maker):
                yield Photo(photo_id, Scene(name=scene.name), None, row[4])
            else:
                raise Img2kgError(
                    f"scene {number} ({title(scene)}) is the same photo as an earlier one "
                    f"({row[3]}) but has other objects, relations or concepts: keep one of the two"
                )


def _identified(scene: Scene, number: int) -> tuple[str, Scene]:
    """The photo's id, from its content where that is known, and otherwise from its name."""
    sha256 = scene.sha256 and scene.sha256.lower()
    if sha256 and not re.fullmatch("[0-9a-f]{64}", sha256):
        raise Img2kgError(f"scene {number} ({title(scene)}): its sha256 is not 64 hex digits")
    if not sha256 and scene.image and scene.image.is_file():
        with scene.image.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    name = name_of(scene)
    if not (sha256 or name):
        raise Img2kgError(
            f"scene {number} has no sha256, image, name or id, so its photo can't be identified"
        )
    digest = sha256 or hashlib.sha256(json.dumps([name, scene.id]).encode()).hexdigest()
    return digest[:32], scene.replace(name=name, sha256=sha256)
