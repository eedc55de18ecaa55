"""Recall@K, as the scene-graph literature reports it (Lu et al., 2016)."""

from collections.abc import Callable, Iterable, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from img2kg.scene import Fact, Scene
from img2kg.training.labelling import Labelling
from img2kg.training.metrics import match
from img2kg.training.trials import Predictor, Trials, triples

CUTS = (50, 100)
MISSED = 10**6
# One row a labelled relation, with the place of the prediction that took it, from 0.
RANKED = np.dtype(
    [("photo", "i4"), ("relation", "i2"), ("unseen", "?"), ("k=1", "i4"), ("k=all", "i4")]
)


def ranks(
    predictor: Predictor,
    labelling: Labelling,
    photos: Iterable[tuple[Scene, Scene | None]],
    has_seen: Callable[[str, str, str], bool],
) -> dict[str, Trials]:
    """Rank predictions for each (labelled, detected) photo, by task.

    Without a detected scene the task is predicate detection: each distinct labelled pair is given.
    With one, phrase and relationship detection rank all pairs of its objects.
    """
    names = predictor.names
    named = torch.tensor([name in labelling.named for name in names])
    numbers = {name: number for number, name in enumerate(labelling.named)}
    rows: dict[str, list[tuple[Any, ...]]] = {}
    for photo, (labelled, detected) in enumerate(photos):
        facts = labelling.named_facts(labelled)
        truths = triples(labelled, facts)
        scene = detected or labelled
        pairs = sorted({(s, o) for s, _, o in facts})
        if detected:
            pairs = list(permutations(range(len(scene.objects)), 2))
        guesses: Sequence[list[Fact]] = [[], []]
        if pairs and facts and named.any():
            scores = predictor.score(scene, pairs).rank * named
            if detected:
                sure = torch.tensor([thing.score or 1 for thing in scene.objects])
                scores = scores * sure[torch.tensor(pairs)].prod(1, keepdim=True)
            guesses = [best_facts(scores, pairs, names, k) for k in (1, int(named.sum()))]
        for task in ("phrase", "relationship") if detected else ("predicate",):
            places = []
            for ranked in guesses:
                taken = match(triples(scene, ranked), truths, phrase=task == "phrase")
                places.append({truth: place for place, truth in enumerate(taken)})
            rows.setdefault(task, []).extend(
                (
                    photo,
                    numbers[t.names[1]],
                    not has_seen(*t.names),
                    *(p.get(n, MISSED) for p in places),
                )
                for n, t in enumerate(truths)
            )
    return {task: np.array(found, RANKED) for task, found in rows.items() if found}


def best_facts(
    scores: Tensor, pairs: Sequence[tuple[int, int]], names: Sequence[str], k: int
) -> list[Fact]:
    """The highest of [P, R] scores, best first, with at most k relations for a pair."""
    values, columns = scores.sort(dim=1, descending=True, stable=True)
    order = values[:, :k].flatten().argsort(descending=True, stable=True)[: max(CUTS)]
    cells = (divmod(at, k) for at in order.tolist())
    return [(pairs[row][0], names[int(columns[row, place])], pairs[row][1]) for row, place in cells]


def recall(rows: Trials, cut: int, k: str) -> float:
    return float((rows[k] < cut).mean()) if len(rows) else np.nan


def mean_recall(rows: Trials, cut: int, k: str) -> float:
    """Each relation counts the same, however rare."""
    counts, hits = np.bincount(rows["relation"]), np.bincount(rows["relation"], rows[k] < cut)
    return float((hits[counts > 0] / counts[counts > 0]).mean())
