"""The shipped models on real photos, at each precision."""

import os
import random
import subprocess
import sys
import textwrap
from dataclasses import replace

import pytest
import torch
from support import PHOTOS, ROOT

import img2kg
from img2kg import Box, Scene, SceneObject
from img2kg.photos.decode import open_photo
from img2kg.pipeline.decoding import Decoder
from img2kg.pipeline.engine import load_models
from img2kg.vision import geometry
from img2kg.vision.detectors.base import Detections, distinct
from img2kg.vision.encoders.base import PhotoRegions
from img2kg.vision.relations import scorer, shortlist
from img2kg.vision.settings import Settings, plan

RIDING = (
    SceneObject("person", Box(250, 40, 360, 280)),
    SceneObject("horse", Box(150, 130, 480, 390)),
)


@pytest.fixture(scope="module")
def analyser():
    return load_models(plan(Settings(device="cpu")))


@pytest.fixture(scope="module")
def with_vgg():
    return load_models(replace(plan(Settings(device="cpu")), relation_pixels=True))


@pytest.fixture(scope="module")
def coffee():
    image = open_photo(PHOTOS / "coffee.jpg")
    return image, image.size


def facts(analyser, objects, image=None, min_confidence=None):
    photo = PhotoRegions.of([image])[0] if image else None
    scene = analyser.relate(Scene(width=600, height=400, objects=objects), photo)
    scene = Decoder(analyser.plan.thresholds, min_confidence)(scene)
    return {fact.fact: fact.score for fact in scene.relations}


def assert_alike(ours, theirs):
    sure = [thing for thing in theirs if thing.score > 0.97]
    assert sure
    for one in sure:
        rivals = torch.tensor([thing.box for thing in ours if thing.label == one.label])
        assert geometry.iou(torch.tensor(one.box), rivals).max() > 0.85


def test_int8_finds_what_fp32_does(with_vgg, coffee):
    exact = load_models(replace(plan(Settings(device="cpu", exact=True)), relation_pixels=True))
    [(ours, *_)], [(theirs, *_)] = with_vgg.analyse([coffee]), exact.analyse([coffee])
    assert {"cup", "spoon", "dining table"} <= {thing.label for thing in ours.objects}
    assert_alike(ours.objects, theirs.objects)
    image = coffee[0]
    assert facts(with_vgg, RIDING, image) == pytest.approx(facts(exact, RIDING, image), abs=0.01)


def test_int8_does_not_saturate_without_vnni(analyser, coffee):
    command = [sys.executable, "-m", "img2kg", "extract", PHOTOS / "coffee.jpg", "--device", "cpu"]
    old = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    scenes = os.environ["IMG2KG_CACHE"] + "/old.jsonl"
    subprocess.run([*command, "--no-cache", "-o", scenes], env=old, check=True)
    [(scene, *_)] = analyser.analyse([coffee])
    assert_alike(next(img2kg.read_scenes(scenes)).objects, scene.objects)


def test_geometry_decides_between_riding_and_standing_by(analyser):
    assert (0, "rides", 1) in facts(analyser, RIDING)
    aside = SceneObject("person", Box(60, 150, 140, 390)), RIDING[1]
    assert {predicate for _, predicate, _ in facts(analyser, aside)} == {"beside", "leftOf"}


def test_an_unseen_label_borrows_from_its_meaning(analyser):
    assert "stallion" not in analyser.scorer.config.labels
    assert (0, "rides", 1) in facts(analyser, (RIDING[0], RIDING[1].replace(label="stallion")))


def test_a_synonym_has_the_relations_of_its_class(analyser):
    def labelled(*labels):
        return tuple(o.replace(label=label) for o, label in zip(RIDING, labels, strict=True))

    assert facts(analyser, labelled("Man", "pony")) == facts(analyser, RIDING)
    assert facts(analyser, labelled("girl", "bike")) == facts(
        analyser, labelled("person", "bicycle")
    )


def test_a_doubtful_detection_lowers_an_interaction_but_a_given_box_never_does(analyser):
    def riding(analyser, score):
        horse = RIDING[1].replace(score=score, author="model")
        return facts(analyser, (RIDING[0], horse), min_confidence=0)[0, "rides", 1]

    given = load_models(plan(Settings(device="cpu", given_boxes=True)))
    assert riding(given, 0.3) == facts(analyser, RIDING)[0, "rides", 1]
    assert riding(analyser, 0.3) < riding(analyser, 0.999) - 0.1


def test_an_interaction_loses_confidence_where_the_photo_does_not_show_it(analyser, coffee):
    detected = tuple(thing.replace(score=0.99, author="model") for thing in RIDING)
    unseen = facts(analyser, detected)[0, "rides", 1]
    assert facts(analyser, detected, coffee[0], 0).get((0, "rides", 1), 0) < unseen - 0.2


def test_a_weak_box_changes_nothing_for_the_others(analyser):
    rival = SceneObject("horse", Box(170, 160, 520, 400), score=0.4, weak=True)
    alone, both = (
        analyser.scorer.score_all(analyser.scorer.pairs_of(Scene(width=600, height=400, objects=o)))
        for o in (RIDING, (*RIDING, rival))
    )
    torch.testing.assert_close(both.truth[:2, :2], alone.truth, atol=1e-4, rtol=0)


@pytest.mark.parametrize("labels", [("", ""), ("widget", "plinth"), ("cube", "box")])
def test_unknown_classes_fall_back_on_geometry_in_the_room(analyser, labels):
    def predicates(*boxes):
        found = facts(analyser, tuple(map(SceneObject, labels, boxes)))
        entailed = set().union(*(analyser.scorer.rules.entailed(*fact) for fact in found))
        return {name for subject, name, _ in entailed if subject == 0}

    assert predicates(Box(285, 195, 325, 245), Box(250, 225, 370, 310)) == {"on", "near"}
    assert predicates(Box(280, 200, 325, 340), Box(250, 215, 370, 275)) == {"inFrontOf"}
    assert "above" not in predicates(Box(285, 170, 325, 205), Box(250, 250, 370, 330))


def test_a_stack_is_seen_among_many_small_things_of_its_classes(analyser):
    stack = [("cube", Box(295, 205, 315, 230)), ("box", Box(278, 220, 338, 262))]
    others = [(stack[n % 2][0], Box(20 + 70 * n, 300, 50 + 70 * n, 335)) for n in range(8)]
    assert (0, "on", 1) in facts(analyser, tuple(SceneObject(*one) for one in stack + others))


def test_people_who_meet_only_in_the_picture_are_not_near(analyser):
    close = SceneObject("person", Box(150, 30, 290, 390))
    far, level = (close.replace(box=b) for b in (Box(295, 90, 335, 190), Box(295, 35, 430, 392)))
    assert not {"beside", "near"} & {name for _, name, _ in facts(analyser, (close, far))}
    assert "beside" in {name for _, name, _ in facts(analyser, (close, level))}


def test_vgg16_is_skipped_where_there_is_no_pair(with_vgg, coffee, monkeypatch):
    monkeypatch.setattr(with_vgg.encoder, "convolutions", lambda _: pytest.fail("VGG16 ran"))
    assert with_vgg.analyse([coffee] * 2, [(), RIDING[:1]])[1].scene.objects == RIDING[:1]


def test_a_crowd_has_a_few_facts_each(analyser):
    corners = [(50 * (n % 10), 70 * (n // 10)) for n in range(50)]
    crowd = tuple(SceneObject("person", Box(x, y, x + 55, y + 110)) for x, y in corners)
    assert 25 < len(facts(analyser, crowd)) <= 5 * len(crowd)


def test_pairs_score_alike_in_parts_and_at_once(with_vgg, coffee, monkeypatch):
    things = tuple(SceneObject("cup", Box(40 * n, 9 * n, 40 * n + 50, 200)) for n in range(9))
    at_once = facts(with_vgg, things, coffee[0], min_confidence=0)
    monkeypatch.setattr(scorer, "_PAIRS_AT_ONCE", 7)
    monkeypatch.setattr("img2kg.vision.analyser._PAIRS_AT_ONCE", 3)
    assert len(at_once) > 8
    assert facts(with_vgg, things, coffee[0], min_confidence=0) == pytest.approx(at_once, abs=0.002)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_hundreds_of_boxes_take_little_memory():
    script = """
        from pathlib import Path
        from img2kg import Box, Scene, SceneObject
        from img2kg.pipeline.engine import load_models
        from img2kg.vision.settings import Settings, plan

        def peak_kb():
            return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])

        analyser, before = load_models(plan(Settings(device="cpu"))), peak_kb()
        boxes = (Box(n, n % 37, n + 20, n % 37 + 40) for n in range(300))
        analyser.relate(Scene(objects=tuple(SceneObject("bottle", b) for b in boxes)))
        print(peak_kb() - before)
    """
    assert int(subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)])) < 400_000


def test_threads_may_meet_new_labels_at_once():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        from img2kg.vision.text import vector_of

        with ThreadPoolExecutor(4) as pool:
            mug, beaker, lorry, _ = pool.map(vector_of, ["mug", "beaker", "lorry", "amphora"])
        assert mug @ beaker > mug @ lorry
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


def test_a_higher_floor_brings_out_what_a_weaker_fact_entailed(analyser):
    player = SceneObject("person", Box(100, 20, 330, 400))
    things = player, SceneObject("tennis racket", Box(280, 180, 325, 240))
    ((fact, confidence),) = facts(analyser, things).items()
    assert fact == (0, "holds", 1)
    assert list(facts(analyser, things, min_confidence=confidence + 0.001)) == [(0, "near", 1)]


@pytest.mark.parametrize("floor", [None, 0, 0.5, 0.8, 0.95])
def test_the_shortlist_has_every_pair_that_a_floor_would_take(analyser, floor, monkeypatch):
    chance, labels = random.Random(1), ["person", "chair", "cup", "dining table", "bottle"]
    corners = [(chance.randrange(450), chance.randrange(250)) for _ in range(30)]
    things = tuple(
        SceneObject(
            chance.choice(labels), Box(x, y, x + 150, y + 150), score=chance.uniform(0.7, 1)
        )
        for x, y in corners
    )
    shortlisted = facts(analyser, things, min_confidence=floor)
    monkeypatch.setattr(shortlist, "leading_pairs", lambda offers: {o[:2] for o in offers})
    assert shortlisted == facts(analyser, things, min_confidence=floor)


def test_provenance_lists_the_models_that_ran(analyser, coffee):
    def roles(analyser, objects):
        [(scene, *_)] = analyser.analyse([coffee], [objects])
        return {model.role for model in scene.extraction.models} - {"relations"}

    given = load_models(plan(Settings(device="cpu", given_boxes=True)))
    siglip, lion = {"features", "vocabulary"}, RIDING[1].replace(label="lion")
    assert roles(given, RIDING) == roles(given, (RIDING[0], lion)) == siglip
    assert roles(given, (RIDING[0], lion.replace(label="stallion"))) == siglip | {"label vectors"}
    assert roles(analyser, RIDING[:1]) == siglip | {"detector", "int8 ranges"}
    papers = load_models(plan(Settings(device="cpu", given_boxes=True, papers=True)))
    assert roles(papers, RIDING[:1]) == set()
    assert roles(papers, RIDING) == {"features", "int8 ranges"}


def test_a_class_beyond_coco_has_its_relations(analyser):
    assert (0, "rides", 1) in facts(analyser, (RIDING[0], RIDING[1].replace(label="camel")))


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated:")]
)
def test_running_out_of_memory_halves_the_batch(analyser, coffee, error, monkeypatch):
    encoder = analyser.namer.encoder
    (alone,), encode = analyser.analyse([coffee], [RIDING]), encoder.encode
    room = 2

    def tight(pixels):
        if len(pixels) > room:
            raise error
        return encode(pixels)

    monkeypatch.setattr(encoder, "encode", tight)
    monkeypatch.setattr(analyser, "batch_size", 8)
    assert analyser.analyse([coffee] * 5, [RIDING] * 5) == [alone] * 5
    assert analyser.batch_size == 2
    room = 0
    with pytest.raises(img2kg.Img2kgError, match="no room for one photo: use --device cpu"):
        analyser.analyse([coffee] * 2, [RIDING] * 2)


def test_guesses_at_one_object_become_one_box():
    boxes = [
        [0.1, 0.1, 0.5, 0.5],
        [0.14, 0.1, 0.54, 0.5],
        [0.6, 0.6, 0.9, 0.9],
        [0.6, 0.6, 0.9, 0.9],
    ]
    found = Detections(*map(torch.tensor, (boxes, [0.95, 0.95, 0.97, 0.92], [1, 1, 2, 3])))
    assert distinct(found, {1: "dog", 2: "car", 3: "truck"}, (100, 100), 0.9) == (
        SceneObject("car", Box(60, 60, 90, 90), score=0.97),
        SceneObject("dog", Box(12, 10, 52, 50), score=0.95),
    )


def test_the_mlp_alone_answers_by_the_order_of_the_pair(coffee):
    alone = load_models(plan(Settings(device="cpu", deictic="mlp")))
    pairs = alone.scorer.pairs_of(Scene(width=600, height=400, objects=RIDING))
    index, (photo,) = torch.tensor([[0, 1], [1, 0]]), PhotoRegions.of([coffee[0]])
    columns = [alone.scorer.model.columns[name] for name in ("above", "below")]
    forward, backward = alone.log_odds(pairs, index, photo)[:, columns]
    torch.testing.assert_close(forward, backward.flip(0))
    assert abs(forward[0] - backward[0]) > 0.01


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_agrees_with_the_cpu():
    subprocess.run([sys.executable, ROOT / "benchmarks/gpu.py", "--photos", "32"], check=True)
