"""Scores of predictions against labels."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from img2kg.scene import Box
from img2kg.vision import geometry

MATCH = 0.5  # the least IoU at which two boxes are the same object


class Triple(NamedTuple):
    """A relation with its objects spelled out, so that it compares across scenes."""

    names: tuple[str, str, str]  # subject's label, predicate, object's label
    subject: Box
    object: Box


def match(ranked: Sequence[Triple], truths: Sequence[Triple], phrase: bool = False) -> list[int]:
    """For each prediction in turn, the truth that it takes, or -1. Each truth is taken once.

    The names must agree, and both boxes (for a phrase, their union) must overlap by IoU 0.5.
    """
    if not ranked or not truths:
        return [-1] * len(ranked)
    ours, theirs = (
        torch.tensor([(t.subject, t.object) for t in triples], dtype=torch.float32)
        for triples in (ranked, truths)
    )
    if phrase:
        ours, theirs = (geometry.union(b[:, :1], b[:, 1:]) for b in (ours, theirs))
    fits = geometry.iou(ours[:, None], theirs[None]).amin(-1).numpy()  # [ranked, truths]
    fits *= np.array([[a.names == b.names for b in truths] for a in ranked])
    taken = []
    for row in fits:
        best = int(row.argmax())
        taken.append(best if row[best] >= MATCH else -1)
        if taken[-1] >= 0:
            fits[:, best] = 0
    return taken


def average_precision(scores: ArrayLike, truth: ArrayLike) -> float:
    """The mean of the precision at each true item, in order of falling score."""
    hits = np.asarray(truth)[np.argsort(-np.asarray(scores), kind="stable")]
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float(precision[hits].mean()) if hits.any() else 0.0


def lowest_threshold(scores: NDArray[Any], true: NDArray[Any], precision: float) -> float:
    """The lowest of 0.5, 0.51, ... at which this precision is reached, or 1 if there is none."""
    for threshold in (step / 100 for step in range(50, 100)):
        asserted = true[scores >= threshold]
        if len(asserted) and asserted.mean() >= precision:
            return threshold
    return 1.0


def calibration_error(confidence: ArrayLike, truth: ArrayLike, bins: int = 5) -> float:
    """The mean gap between confidence and accuracy, over bins that hold equally many facts."""
    gaps = (np.asarray(confidence) - np.asarray(truth))[np.argsort(confidence, kind="stable")]
    return float(sum(abs(part.sum()) for part in np.array_split(gaps, bins)) / max(len(gaps), 1))


def interval(
    photos: ArrayLike, statistic: Callable[[NDArray[np.int64]], float], draws: int = 500
) -> tuple[float, float]:
    """A 95% bootstrap interval. Items are redrawn photo by photo, since they aren't independent.

    `photos` gives each item's photo, and `statistic` takes the positions of the drawn items.
    """
    distinct, photo_of = np.unique(photos, return_inverse=True)
    random, items = np.random.default_rng(0), np.arange(len(photo_of))
    times = random.multinomial(len(distinct), [1 / len(distinct)] * len(distinct), draws)
    low, high = np.percentile([statistic(items.repeat(t[photo_of])) for t in times], [2.5, 97.5])
    return float(low), float(high)
