"""Scores of predictions against labels."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from img2kg.scene import Box
from img2kg.vision import geometry

MATCH = 0.5  # the least IoU at which two boxes are the same object
_BINS = 5
_DRAWS = 500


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


def lowest_threshold(
    scores: NDArray[Any], true: NDArray[Any], precision: float, least: float = 0.5
) -> float:
    """The lowest hundredth from `least` at which this precision is reached, or 1 if none."""
    for threshold in (step / 100 for step in range(round(100 * least), 100)):
        asserted = true[scores >= threshold]
        if len(asserted) and asserted.mean() >= precision:
            return threshold
    return 1.0


def calibration_error(confidence: ArrayLike, truth: ArrayLike, bins: int = _BINS) -> float:
    """The mean gap between confidence and accuracy, over bins that hold equally many facts."""
    gaps = _gaps_by_bin(confidence, truth, bins)
    return float(abs(gaps.sum(0)).sum() / max(len(gaps), 1))


def calibration_interval(
    photos: ArrayLike, confidence: ArrayLike, truth: ArrayLike
) -> tuple[float, float]:
    """A 95% interval for the calibration error, or a wider one.

    Noise can only add to a sum of absolute gaps, so the error of redrawn facts runs high, and its
    percentiles may lie wholly above the figure. But the figure is off by no more than its bins'
    gaps are together, and that distance can be bootstrapped.
    """
    gaps = _gaps_by_bin(confidence, truth, _BINS)
    measured = gaps.mean(0)
    distances = [abs(gaps[drawn].mean(0) - measured).sum() for drawn in _redrawn(photos)]
    error, radius = calibration_error(confidence, truth), float(np.percentile(distances, 95))
    return max(0, error - radius), min(1, error + radius)


def interval(
    photos: ArrayLike, statistic: Callable[[NDArray[np.int64]], float]
) -> tuple[float, float]:
    """A 95% bootstrap interval, stretched if need be to hold the figure itself.

    `photos` gives each item's photo, and `statistic` takes the positions of the drawn items.
    """
    figure = statistic(np.arange(np.size(photos)))
    low, high = np.percentile([statistic(drawn) for drawn in _redrawn(photos)], [2.5, 97.5])
    return float(min(low, figure)), float(max(high, figure))


def _gaps_by_bin(confidence: ArrayLike, truth: ArrayLike, bins: int) -> NDArray[np.float64]:
    """[facts, bins]: each fact's confidence less its truth, in the column of its bin."""
    gaps = np.asarray(confidence) - np.asarray(truth)
    table = np.zeros((len(gaps), bins))
    for column, rows in enumerate(np.array_split(np.argsort(confidence, kind="stable"), bins)):
        table[rows, column] = gaps[rows]
    return table


def _redrawn(photos: ArrayLike) -> Iterator[NDArray[np.int64]]:
    """Positions of items, drawn photo by photo, since those of one photo aren't independent."""
    distinct, photo_of = np.unique(photos, return_inverse=True)
    random, items = np.random.default_rng(0), np.arange(len(photo_of))
    for times in random.multinomial(len(distinct), [1 / len(distinct)] * len(distinct), _DRAWS):
        yield items.repeat(times[photo_of])
