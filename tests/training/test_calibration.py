"""Thresholds and confidences that are fitted on a detector's own boxes."""

import json

import pytest
import torch
from support import PHOTOS, succeeds

import img2kg
from img2kg import Box, Relation
from img2kg.training.fitting import Schedule, TrainingRun
from img2kg.training.trials import ModelPredictor
from img2kg.vision.settings import RELATIONS


@pytest.fixture(scope="module")
def coffee():
    """The detector's own objects as labels: the cup, the table and the spoon come first."""
    (scene,) = img2kg.extract(PHOTOS / "coffee.jpg", object_threshold=0.5, device="cpu")
    return scene.replace(relations=(), extraction=None, split="val")


def test_the_object_threshold_rises_to_shut_out_what_is_not_labelled(coffee, tmp_path):
    def fitted(objects):
        img2kg.write_scenes([coffee.replace(objects=objects)], data := tmp_path / "val.jsonl")
        printed = succeeds("evaluate", data, "--calibrate", "--format=json", "--device=cpu").stdout
        return json.loads(printed)["object_threshold"]

    _, table, spoon, *_ = coffee.objects
    assert fitted(coffee.objects) == 0.5
    assert spoon.score < fitted(coffee.objects[:2]) <= table.score


def test_detected_boxes_lose_confidence_as_they_are_wrong_and_true_ones_do_not(coffee, tmp_path):
    cup, table, spoon = (thing.replace(score=None, author="person") for thing in coffee.objects[:3])
    fact = (Relation(0, "on", 1),)
    right = coffee.replace(objects=(cup, table, spoon), relations=fact, split=None)
    wrong = right.replace(objects=(cup.replace(box=Box(30, 40, 200, 280)), table, spoon))
    img2kg.write_scenes(([right] * 6 + [wrong]) * 9, data := tmp_path / "rows.jsonl")
    recipe = img2kg.RelationsRecipe(epochs=6, branches=("labels", "masks", "boxes"))
    model = tmp_path / "on.safetensors"
    img2kg.train_relations(img2kg.find_sources([data]), model, recipe, start=RELATIONS)
    predictor = ModelPredictor(img2kg.Settings(relations=model, device="cpu"))
    given = predictor.score(right, [(0, 1)]).confidence[0, predictor.names.index("on")]
    [(_, detected)] = predictor.detect_all([right])
    scores = {claim.fact: claim.score for claim in predictor.relate(detected).relations}
    assert given > 0.95
    assert scores[0, "on", 1] == pytest.approx(6 / 7, abs=0.03)
    assert {"on", "holds"} <= predictor.scorer.model.rescored.keys()


@pytest.mark.parametrize("may_keep_start", [False, True])
def test_untrained_weights_never_win_the_choice_of_an_epoch(may_keep_start, tmp_path):
    model, scores = torch.nn.Linear(1, 1), iter([1.0, 0.0, 0.0])
    start = model.weight.item()
    schedule = Schedule(2, batch=1, rate=0.1, decay=0, may_keep_start=may_keep_start)
    run = TrainingRun(tmp_path, 0, "cpu", lambda _: None)
    run.fit("stage", model, schedule, 4, lambda _: model.weight.sum(), lambda: next(scores))
    assert (model.weight.item() == start) == may_keep_start
