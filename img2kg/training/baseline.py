"""The frequency baseline: what the two labels alone say, by counting the training rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np
import torch
from numpy.typing import NDArray

from img2kg.scene import Relation, Scene
from img2kg.training.labelling import Labelling
from img2kg.training.trials import Scored
from img2kg.words import plain

THRESHOLD = 0.5


class Frequency:
    """Ranks by how often a pair of labels has each relation; is as confident as that was true.

    The frequencies of all pairs count as one more example of each, and so serve an unseen one.
    """

    def __init__(self, names: list[str], labelling: Labelling, scenes: Iterable[Scene]) -> None:
        self.names = names
        self._seen: set[tuple[str, str, str]] = set()
        columns = {name: column for column, name in enumerate(names)}
        # For each pair of labels and each relation: times named, times true, times judged.
        counts: defaultdict[tuple[str, str], NDArray[np.float64]]
        counts = defaultdict(lambda: np.zeros((3, len(names))))
        for scene in scenes:
            labels = [plain(thing.label) for thing in scene.objects]
            for s, name, o in labelling.named_facts(scene):
                self._seen.add((labels[s], name, labels[o]))
                if name in columns:
                    counts[labels[s], labels[o]][0, columns[name]] += 1
            for (s, name, o), true in labelling.verdicts(scene, names).items():
                counts[labels[s], labels[o]][1:, columns[name]] += (true, 1)
        self._counts = dict(counts)
        named, true, judged = sum(counts.values(), np.full((3, len(names)), 1e-9))
        self._prior = np.stack([named / named.sum(), true / (judged + 1), np.ones(len(names))])

    def has_seen(self, subject: str, relation: str, target: str) -> bool:
        return (subject, relation, target) in self._seen

    def score(self, scene: Scene, pairs: Sequence[tuple[int, int]]) -> Scored:
        labels = [plain(thing.label) for thing in scene.objects]
        counts = np.stack(
            [self._counts.get((labels[s], labels[o]), 0 * self._prior) for s, o in pairs]
        )
        named, true, judged = (counts + self._prior).swapaxes(0, 1)
        return Scored(
            torch.from_numpy(true / judged),
            torch.from_numpy(named / named.sum(1, keepdims=True)),
        )

    def relate(self, scene: Scene) -> Scene:
        pairs = list(permutations(range(len(scene.objects)), 2))
        confidence = self.score(scene, pairs).confidence if pairs else torch.zeros(0, 0)
        facts = tuple(
            Relation(subject, name, target, score=chance)
            for (subject, target), chances in zip(pairs, confidence.tolist(), strict=True)
            for name, chance in zip(self.names, chances, strict=True)
            if chance >= THRESHOLD
        )
        return scene.replace(relations=facts)
