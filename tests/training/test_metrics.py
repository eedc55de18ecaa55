"""Each metric on a case small enough to work out on paper."""

import numpy as np
import pytest
import torch

from img2kg.scene import Box, Relation, Scene, SceneObject
from img2kg.training import recall, trials
from img2kg.training.baseline import Frequency
from img2kg.training.calibration import lowest_threshold, platt
from img2kg.training.labelling import Labelling, PredicateMap
from img2kg.training.metrics import (
    Triple,
    average_precision,
    calibration_error,
    calibration_interval,
    interval,
    match,
)

A, B, FAR = Box(0, 0, 10, 10), Box(20, 0, 30, 10), Box(50, 50, 60, 60)
NAMES = ("person", "rides", "horse")


def scene(relations, boxes=(A, B), labels=("person", "horse")):
    objects = tuple(SceneObject(label, box) for label, box in zip(labels, boxes, strict=True))
    return Scene(objects=objects, relations=tuple(Relation(*r) for r in relations))


def labelling(negatives="pairs"):
    return Labelling(
        PredicateMap(as_spelled=True), negatives, {"feeds": 1, "rides": 1}, denies=False
    )


def test_each_truth_is_matched_once():
    truth = Triple(NAMES, A, B)
    assert match([truth, truth], [truth]) == [0, -1]
    assert match([truth], [truth, truth]) == [0]


def test_a_match_needs_the_names_and_half_of_each_box():
    guesses = [
        Triple(("person", "feeds", "horse"), A, B),
        Triple(NAMES, Box(0, 0, 10, 4.9), B),
        Triple(NAMES, Box(0, 0, 10, 5), B),
    ]
    assert match(guesses, [Triple(NAMES, A, B)]) == [-1, -1, 0]


def test_a_phrase_needs_only_the_union():
    swapped, truth = [Triple(NAMES, B, A)], [Triple(NAMES, A, B)]
    assert (match(swapped, truth), match(swapped, truth, phrase=True)) == ([-1], [0])


def test_k_limits_the_relations_of_a_pair():
    scores, pairs = torch.tensor([[0.9, 0.8], [0.1, 0.5]]), [(0, 1), (1, 0)]
    assert recall.best_facts(scores, pairs, "ab", 1) == [(0, "a", 1), (1, "b", 0)]
    assert recall.best_facts(scores, pairs, "ab", 2)[:3] == [(0, "a", 1), (0, "b", 1), (1, "b", 0)]


def test_recall_of_the_frequency_baseline():
    # Training makes "rides" the first guess for a person and a horse, and "feeds" the second.
    train = [scene([(0, "rides", 1)])] * 2 + [scene([(0, "feeds", 1)])]
    baseline = Frequency(["feeds", "rides"], labelling(), train)
    test = [
        scene([(0, "rides", 1)]),
        scene([(0, "rides", 1), (0, "feeds", 1)]),
        scene([(0, "rides", 1)], labels=("person", "camel")),
    ]
    rows = recall.ranks(baseline, labelling(), [(s, None) for s in test], baseline.has_seen)[
        "predicate"
    ]
    assert recall.recall(rows, 50, "k=1") == 3 / 4
    assert recall.recall(rows, 50, "k=all") == 1
    assert recall.recall(rows, 1, "k=all") == 3 / 4
    assert recall.mean_recall(rows, 50, "k=1") == (1 + 0) / 2
    assert rows["unseen"].tolist() == [False, False, False, True]


def test_end_to_end_counts_only_people_who_have_labels():
    baseline = Frequency(["feeds", "rides"], labelling(), [scene([(0, "rides", 1)])])
    labelled = scene([(0, "rides", 1), (0, "feeds", 1)])
    bystander = scene([], (A, B, FAR), ("person", "horse", "person"))
    wrong_horse = scene([], (A, FAR))
    photos = trials.related(baseline, [(labelled, bystander), (labelled, wrong_horse)])
    rows = trials.end_to_end(baseline.names, labelling("subjects"), photos)
    offered = rows[rows["confidence"] > 0.6]
    assert offered[["photo", "true"]].tolist() == [(0, True), (1, False)]
    assert rows["true"].sum() == 4


def test_by_photo_asks_only_for_the_verb_and_the_class():
    baseline = Frequency(["feeds", "rides"], labelling(), [scene([(0, "rides", 1)])])
    two_horses = scene([], (A, B, FAR), ("person", "horse", "horse"))
    photos = [(scene([(0, name, 1)]), two_horses) for name in ("rides", "feeds")]
    rows = trials.by_photo(baseline.names, labelling(), trials.related(baseline, photos))
    assert rows[rows["confidence"] > 0.6][["photo", "true"]].tolist() == [(0, True), (1, False)]
    assert rows["true"].sum() == 2


def test_average_precision():
    assert average_precision([3, 2, 1], [True, False, True]) == pytest.approx((1 + 2 / 3) / 2)


def test_calibration_error_uses_bins_of_equal_mass():
    # The bins hold (0.6, 0.6) with one true, and (0.9, 0.9) with both true: gaps of 0.1 and 0.1.
    assert calibration_error([0.9, 0.6, 0.9, 0.6], [1, 1, 1, 0], bins=2) == pytest.approx(0.1)


def test_intervals_redraw_whole_photos():
    hits = np.array([0, 1] * 50)
    assert interval(np.arange(100) // 2, lambda drawn: hits[drawn].mean()) == (0.5, 0.5)
    low, high = interval(np.arange(100), lambda drawn: hits[drawn].mean())
    assert (low, high) == pytest.approx((0.4, 0.6), abs=0.02)


def test_lowest_threshold():
    scores, true = np.array([0.9, 0.8, 0.7, 0.6]), np.array([True, True, False, False])
    assert lowest_threshold(scores, true, 0.6) == 0.61
    assert lowest_threshold(scores, ~true, 0.6) == 1


def test_platt_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, 20_000)
    rows = np.zeros(len(logits), trials.TRIAL)
    rows["true"] = random.random(len(logits)) < 1 / (1 + np.exp(-logits))
    rows["confidence"] = 1 / (1 + np.exp(-(2 * logits + 1)))
    assert platt(rows) == pytest.approx((0.5, -0.5), abs=0.05)


@pytest.mark.parametrize("overconfidence", [0, 0.1])
def test_the_calibration_interval_holds_the_figure_and_the_truth(overconfidence):
    random, held = np.random.default_rng(0), 0
    for _ in range(20):
        confidence = random.uniform(0.6, 1, 150)
        true = random.random(150) < confidence - overconfidence
        low, high = calibration_interval(np.arange(150) // 2, confidence, true)
        assert low <= calibration_error(confidence, true) <= high < low + 0.3
        held += low <= overconfidence <= high
    assert held >= 18
