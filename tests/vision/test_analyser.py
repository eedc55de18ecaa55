"""The shipped models on real photos, at each precision."""

import os
import subprocess
import sys

import pytest
import torch
from support import PHOTOS, ROOT

import img2kg
from img2kg import Box, Scene, SceneObject
from img2kg.photos.decode import open_photo
from img2kg.pipeline.engine import load_models
from img2kg.vision import geometry
from img2kg.vision.detection import Detections, distinct
from img2kg.vision.settings import Settings, plan

RIDING = (
    SceneObject("person", Box(250, 40, 360, 280)),
    SceneObject("horse", Box(150, 130, 480, 390)),
)


@pytest.fixture(scope="module")
def analyser():
    return load_models(plan(Settings(device="cpu")))


@pytest.fixture(scope="module")
def coffee():
    image = open_photo(PHOTOS / "coffee.jpg")
    return image, image.size


def facts(analyser, objects, image=None):
    (scene,) = analyser.relate([Scene(width=600, height=400, objects=objects)], [image])
    return {fact[:3]: fact.score for fact in analyser.plan.keep(scene).relations}


def assert_alike(ours, theirs):
    sure = [thing for thing in theirs if thing.score > 0.97]
    assert sure
    for label, box, _ in sure:
        rivals = torch.tensor([thing.box for thing in ours if thing.label == label])
        assert geometry.iou(torch.tensor(box), rivals).max() > 0.85


def test_int8_finds_what_fp32_does(analyser, coffee):
    exact = load_models(plan(Settings(device="cpu", exact=True)))
    (ours,), (theirs,) = analyser.analyse([coffee]), exact.analyse([coffee])
    assert {"cup", "spoon", "dining table"} <= {thing.label for thing in ours.objects}
    assert_alike(ours.objects, theirs.objects)
    image = coffee[0]
    assert facts(analyser, RIDING, image) == pytest.approx(facts(exact, RIDING, image), abs=0.01)


def test_int8_does_not_saturate_without_vnni(analyser, coffee):
    command = [sys.executable, "-m", "img2kg", "extract", PHOTOS / "coffee.jpg", "--device", "cpu"]
    old = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    scenes = os.environ["IMG2KG_CACHE"] + "/old.jsonl"
    subprocess.run([*command, "--no-cache", "-o", scenes], env=old, check=True)
    assert_alike(next(img2kg.read_scenes(scenes)).objects, analyser.analyse([coffee])[0].objects)


def test_geometry_decides_between_riding_and_standing_by(analyser):
    assert (0, "rides", 1) in facts(analyser, RIDING)
    aside = SceneObject("person", Box(60, 150, 140, 390)), RIDING[1]
    assert {predicate for _, predicate, _ in facts(analyser, aside)} == {"beside", "leftOf"}


def test_an_unseen_label_borrows_from_its_meaning(analyser):
    assert "stallion" not in analyser.relations.about["labels"]
    assert (0, "rides", 1) in facts(analyser, (RIDING[0], RIDING[1]._replace(label="stallion")))


def test_confidence_ignores_the_detectors_scores(analyser):
    assert facts(analyser, tuple(o._replace(score=0.3) for o in RIDING)) == facts(analyser, RIDING)


def test_vgg16_is_skipped_where_there_is_no_pair(analyser, coffee, monkeypatch):
    monkeypatch.setattr(analyser, "convolutions", lambda _: pytest.fail("VGG16 ran"))
    assert analyser.analyse([coffee] * 2, [(), RIDING[:1]])[1].objects == RIDING[:1]


def test_a_crowd_has_a_few_facts_each(analyser):
    corners = [(50 * (n % 10), 70 * (n // 10)) for n in range(50)]
    crowd = tuple(SceneObject("person", Box(x, y, x + 55, y + 110)) for x, y in corners)
    assert 25 < len(facts(analyser, crowd)) <= 5 * len(crowd)


def test_running_out_of_memory_halves_the_batch(analyser, coffee, monkeypatch):
    (alone,), convolutions = analyser.analyse([coffee], [RIDING]), analyser.convolutions

    def tight(pixels):
        if len(pixels) > 2:
            raise torch.OutOfMemoryError
        return torch.cat([convolutions(one[None]) for one in pixels])

    monkeypatch.setattr(analyser, "convolutions", tight)
    monkeypatch.setattr(analyser, "batch_size", 8)
    assert analyser.analyse([coffee] * 5, [RIDING] * 5) == [alone] * 5
    assert analyser.batch_size == 2


def test_guesses_at_one_object_become_one_box():
    boxes = [
        [0.1, 0.1, 0.5, 0.5],
        [0.14, 0.1, 0.54, 0.5],
        [0.6, 0.6, 0.9, 0.9],
        [0.6, 0.6, 0.9, 0.9],
    ]
    found = Detections(*map(torch.tensor, (boxes, [0.95, 0.95, 0.97, 0.92], [1, 1, 2, 3])))
    assert distinct(found, {1: "dog", 2: "car", 3: "truck"}, (100, 100), 0.9) == (
        ("car", (60, 60, 90, 90), 0.97),
        ("dog", (12, 10, 52, 50), 0.95),
    )


def test_the_mlp_alone_answers_by_the_order_of_the_pair(coffee):
    alone = load_models(plan(Settings(device="cpu", deictic="mlp")))
    scores = alone.relations.score_boxes(Scene(width=600, height=400, objects=RIDING))
    ends, (feature_map,) = (
        torch.tensor([[0, 1], [1, 0]]),
        alone.feature_maps({0: coffee[0]}).values(),
    )
    columns = [alone.relations.columns[name] for name in ("above", "below")]
    forward, backward = alone.log_odds(scores, ends, feature_map)[:, columns]
    torch.testing.assert_close(forward, backward.flip(0))
    assert abs(forward[0] - backward[0]) > 0.01


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_agrees_with_the_cpu():
    subprocess.run([sys.executable, ROOT / "benchmarks/gpu.py", "--photos", "32"], check=True)
