"""Training rows, one an ordered pair, kept in a file so that a data set needn't fit in memory."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from img2kg.knowledge.ontology import builtin
from img2kg.scene import Scene
from img2kg.training.labelling import Labelling
from img2kg.training.rooms.scenes import Room
from img2kg.training.rooms.truth import RELATIONS
from img2kg.vision import geometry
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.relations.pairs import Pairs
from img2kg.words import plain

PairRows = NDArray[Any]
UNKNOWN = -1
_SILENT_PAIRS = 6  # drawn from a scene, among pairs that no label speaks of
_ROOM_PAIRS = 24  # of a simulated room, among those that are related or whose boxes meet
STRANGERS = 1000  # labels that stand for classes which no data has
_APART_PAIRS = 4  # and among closed pairs with no relation whose boxes don't meet


class RowMaker:
    """Turns scenes into rows, and numbers the labels that it meets."""

    def __init__(self, relations: Sequence[str], seed: int) -> None:
        self.columns = {name: column for column, name in enumerate(relations)}
        self.interactions = [at for name, at in self.columns.items() if _is_interaction(name)]
        self.labels: dict[str, int] = {}
        self.strangers = range(-STRANGERS, 0)  # counted from the end of the table of text vectors
        self.label_counts: Counter[str] = Counter()
        self._random, self._renaming = random.Random(seed), random.Random(seed + 1)
        self.dtype = np.dtype(
            [
                ("objects", "i4", 2),
                ("boxes", "f4", (2, 4)),
                ("aspect", "f4"),
                ("labels", "i4", 2),
                ("rivalry", "f2", geometry.RIVALRY),
                ("context", "f2", geometry.CONTEXT),
                ("source", "i2"),
                ("truth", "i1", (len(relations),)),  # 1, 0 or UNKNOWN
                ("mention", "i1", (len(relations),)),
            ]
        )

    def number(self, label: str) -> int:
        return self.labels.setdefault(label, len(self.labels))

    def rows(
        self, scene: Scene, labelling: Labelling, source: int, *, axioms: bool = True
    ) -> PairRows:
        """A scene's labelled pairs and hard negatives, and a sample of the others.

        With `axioms`, what follows from the labels is known too.
        """
        stated = labelling.stated(scene)
        known = labelling.implied(stated) if axioms else labelling.reworded(stated)
        known = {fact: truth for fact, truth in known.items() if fact[1] in self.columns}
        closed = labelling.closed_pairs(scene)
        labelled = {(s, o) for s, _, o in known}
        meet = _boxes_meet(scene)
        wanted = labelled | {(s, o) for s, o in closed if meet[s][o]}
        chosen = sorted(wanted) + self._sample(sorted(closed - wanted), _APART_PAIRS)
        if not scene.false_relations:
            chosen += self._silent_pairs(len(scene.objects), labelled | closed)
        if not chosen:
            return np.zeros(0, self.dtype)

        names = [plain(thing.label) for thing in scene.objects]
        self.label_counts.update(names)
        if not labelling.predicates.as_spelled and self._renaming.random() < 0.5:
            names = [_detectors_words().get(name, name) for name in names]
        rows = self._unjudged(scene, [self.number(name) for name in names], chosen, source)

        absent = np.array([0 if name in labelling.named else UNKNOWN for name in self.columns])
        quiz = labelling.is_quiz  # which says nothing of what people would mention
        rows["mention"] = UNKNOWN if quiz else absent
        rows["truth"] = np.where([[pair in closed] for pair in chosen], absent, UNKNOWN)
        place = {pair: number for number, pair in enumerate(chosen)}
        for (s, relation, o), truth in known.items():
            cell = place[s, o], self.columns[relation]
            rows["truth"][cell] = truth
            if relation in labelling.named and not quiz:
                rows["mention"][cell] = truth
        return rows

    def room_rows(self, room: Room, source: int) -> PairRows:
        """A room's pairs that are related or whose boxes meet, and a few of the others."""
        scene, verdicts = room
        meet = _boxes_meet(scene)
        wanted = {(s, o) for (s, o), judged in verdicts.items() if meet[s][o] or any(judged[:-1])}
        wanted |= {(o, s) for s, o in wanted}
        chosen = self._sample(sorted(wanted), _ROOM_PAIRS)
        chosen += self._sample(sorted(verdicts.keys() - wanted), _SILENT_PAIRS)
        strangers = self._sample(self.strangers, self._random.randint(1, 6))
        labels = [
            self.number(thing.label) if thing.label else self._random.choice(strangers)
            for thing in scene.objects
        ]
        rows = self._unjudged(scene, labels, chosen, source)
        for pairs, names in (chosen, RELATIONS), ([(o, s) for s, o in chosen], _room_converses()):
            judged = [[UNKNOWN if v is None else v for v in verdicts[pair]] for pair in pairs]
            for name, truth in zip(names, np.array(judged).T, strict=True):
                if name in self.columns:
                    rows["truth"][:, self.columns[name]] = truth
        nameless = rows["labels"][:, 0] < 0
        for verb in self.interactions:  # no cuboid holds or rides
            rows["truth"][nameless, verb] = rows["mention"][nameless, verb] = 0
        return rows

    def _unjudged(
        self, scene: Scene, labels: list[int], pairs: list[tuple[int, int]], source: int
    ) -> PairRows:
        rows, index = np.zeros(len(pairs), self.dtype), np.array(pairs)
        boxes, rows["aspect"] = geometry.unit_boxes(scene)
        subjects, targets = index.T
        rows["objects"], rows["source"] = index, source
        rows["boxes"], rows["labels"] = boxes.numpy()[index], np.array(labels)[index]
        rows["rivalry"] = geometry.rivalry(boxes, torch.tensor(labels)).numpy()[subjects, targets]
        rows["context"] = geometry.context(boxes).numpy()[subjects, targets]
        rows["truth"] = rows["mention"] = UNKNOWN
        return rows

    def _silent_pairs(self, count: int, taken: set[tuple[int, int]]) -> list[tuple[int, int]]:
        drawn = self._sample(range(count * count), _SILENT_PAIRS)
        pairs = (divmod(number, count) for number in drawn)
        return [(s, o) for s, o in pairs if s != o and (s, o) not in taken]

    def _sample(self, items: Sequence[Any], most: int) -> list[Any]:
        return self._random.sample(items, min(most, len(items)))


def _is_interaction(relation: str) -> bool:
    """Whether it is something that a person does, which is what a relation's prompt words."""
    term = builtin().relations.get(relation)
    return bool(term and builtin().annotations(term, "kg:prompt"))


def _boxes_meet(scene: Scene) -> list[list[bool]]:
    boxes, _ = geometry.unit_boxes(scene)
    return (geometry.overlap(boxes[:, None], boxes[None]) > 0).all(-1).tolist()


@cache
def _room_converses() -> list[str | None]:
    return [builtin().rules.converse(name) for name in RELATIONS]


@cache
def _detectors_words() -> dict[str, str]:
    """COCO's label for each everyday word, so that "cup on table" teaches "dining table" too."""
    terms = ((label, builtin().class_for(label)) for label in CLASSES.values())
    return {w: label for label, t in terms if t for w in (*t.synonyms, *t.search_words)}


def spill(chunks: Iterator[NDArray[Any]], dtype: np.dtype[Any], path: Path) -> NDArray[Any]:
    """The chunks, joined in a file and mapped back."""
    with path.open("wb") as file:
        for chunk in chunks:
            file.write(chunk.tobytes())
    return np.memmap(path, dtype, "r") if path.stat().st_size else np.zeros(0, dtype)


def column(rows: PairRows, name: str, device: str) -> torch.Tensor:
    return torch.from_numpy(rows[name].copy()).to(device)


def as_pairs(rows: PairRows, device: str) -> Pairs:
    boxes, aspect, labels, rivalry, context = (column(rows, n, device) for n in Pairs._fields)
    return Pairs(boxes, aspect, labels.long(), rivalry.float(), context.float())
