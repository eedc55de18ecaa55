"""Occlusion against Captum, and `explain` against the model that made the claim."""

import json
import math
import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from captum.attr import Occlusion
from PIL import Image
from support import PHOTOS, run, succeeds
from torch.nn import functional as F

import img2kg
from img2kg import Box, Relation, Scene, SceneObject
from img2kg.diagnostics.explaining import occlude_claim
from img2kg.diagnostics.occlusion import GREY, Mask, occlude
from img2kg.photos.decode import open_photo
from img2kg.pipeline.engine import load_models
from img2kg.scene import Extraction, Model
from img2kg.vision import geometry
from img2kg.vision.deictic import DeicticClassifier, describe_pictures
from img2kg.vision.encoders.incremental import IncrementalConvolutions
from img2kg.vision.encoders.vgg16 import Vgg16Encoder
from img2kg.vision.pixels import to_pixels
from img2kg.vision.runtimes.registry import runtime_for
from img2kg.vision.settings import Settings, plan

VGG = Vgg16Encoder(runtime_for("cpu"))
COFFEE = PHOTOS / "coffee.jpg"
SCENE = Scene(
    width=600,
    height=400,
    objects=(SceneObject("spoon", Box(20, 30, 90, 120)), SceneObject("cup", Box(95, 20, 200, 130))),
    relations=(Relation(0, "beside", 1), Relation(0, "leftOf", 1)),
)


def captums(score, side, cells):
    """Captum's map for a score of feature maps, which the whole network computes each time."""
    pixels, step = to_pixels(open_photo(COFFEE), (side, side))[None].float(), side // cells
    occlusion = Occlusion(lambda batch: score(VGG.encode(batch)))
    return occlusion.attribute(pixels, (3, step, step), (3, step, step), GREY)[0, 0, ::step, ::step]


def test_the_whole_image_map_equals_captums():
    classifier = DeicticClassifier.load()

    def log_chance(maps):
        return F.log_softmax(classifier(describe_pictures(VGG, maps)), 1)[:, 0]

    options = {"relation": classifier.relations[0], "mask_size": 56, "device": "cpu"}
    ours, expected = img2kg.explain_image(COFFEE, **options).heatmap, captums(log_chance, 224, 4)
    assert not ours.flat
    torch.testing.assert_close(torch.tensor(ours.grid).float(), expected, atol=1e-3, rtol=0)


def test_any_callable_can_be_occluded():
    pixels = torch.zeros(3, 8, 8, dtype=torch.uint8)
    heatmap = occlude(lambda batch: batch[:, 0, 1, 6].float(), pixels, Mask(112, 112))
    assert heatmap.grid.tolist() == [[0, GREY], [0, 0]]


def test_a_facts_map_equals_captums():
    analyser = load_models(replace(plan(Settings(device="cpu")), relation_pixels=True))
    scorer = analyser.scorer
    pairs, index = scorer.pairs_of(SCENE), torch.tensor([[0, 1]])

    def log_chance(maps):
        log_odds = scorer.log_odds(pairs, index, VGG.describe(maps, pairs.regions(index)[0]))
        return F.logsigmoid(log_odds[:, scorer.model.columns["beside"]])

    expected = captums(log_chance, VGG.side, 4)
    ours, _ = occlude_claim(analyser, open_photo(COFFEE), SCENE, SCENE.relations[0], Mask(56, 56))
    assert ours.peak > 1e-4
    assert ours.grid[-1, -1] == 0
    torch.testing.assert_close(torch.tensor(ours.grid).float(), expected, atol=1e-5, rtol=0)


@torch.no_grad()
def test_any_change_gives_the_whole_networks_output():
    torch.manual_seed(0)
    parts = [(torch.nn.Conv2d(n, 4, 3, padding=1), torch.nn.ReLU()) for n in (3, 4, 4)]
    layers = torch.nn.Sequential(*parts[0], torch.nn.MaxPool2d(2), *parts[1], *parts[2])
    base = torch.randn(3, 12, 20)
    variants = base + torch.randn(30, 3, 12, 20) * (torch.rand(30, 1, 12, 20) < 0.01)
    torch.testing.assert_close(IncrementalConvolutions(layers, base)(variants), layers(variants))


def test_the_command_explains_the_claim_that_extract_made(tmp_path):
    result = succeeds("explain", COFFEE, "--json", "--mask-size", 56, "-o", tmp_path / "why.png")
    why, (scene,) = json.loads(result.stdout), img2kg.extract(COFFEE)
    assert {Relation(**fact) for fact in why["facts"]} == set(scene.relations)
    evidence = why["evidence"]
    log_odds = evidence["pixels"] + evidence["geometry_and_labels"]
    assert 1 / (1 + math.exp(-log_odds)) == pytest.approx(why["facts"][0]["score"], abs=0.01)
    assert len(why["heatmap"]["grid"]) == 4
    assert Image.open(tmp_path / "why.png").width > 1000


def test_a_facts_map_shows_its_objects_in_plain_words():
    why = img2kg.explain(COFFEE, fact=3, device="cpu")
    spoon, strongest = why.scene.objects[why.fact.subject], why.regions[0]
    assert [fact.predicate for fact in why.scene.relations] == ["on", "on", "near"]
    assert why.headline.startswith("spoon near cup")
    assert strongest.influence > 0.5
    assert geometry.shared(torch.tensor(strongest.box), torch.tensor(spoon.box)) > 0.3
    assert "when the part of the spoon near" in why.text()
    assert not {"nats", "log-odds", "E"} & set(why.text().split())
    assert 0 < (why.heatmap.grid != 0).sum() <= 36


def test_a_concept_or_a_label_is_explained_by_name():
    photo = PHOTOS / "photographer.jpg"
    concept = img2kg.explain(photo, concept="Black-and-White", mask_size=112)
    assert concept.claim.label == "black and white" and not concept.heatmap.flat
    label = img2kg.explain(PHOTOS / "astronaut.jpg", label="helmet", mask_size=56)
    assert label.regions[0].box.y1 >= 256 and label.regions[0].box.x1 >= 256
    assert label.to_json()["claim"]["label"] == "helmet"
    with pytest.raises(img2kg.Img2kgError, match="no concept 'beach': it has black and white"):
        img2kg.explain(photo, concept="beach")
    with pytest.raises(img2kg.Img2kgError, match="choose one"):
        img2kg.explain(photo, fact=1, label="person")


def test_text_goes_to_a_file_as_utf_8_whatever_the_code_page(tmp_path):
    command = [sys.executable, "-m", "img2kg", "explain", COFFEE, "--mask-size", "224"]
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "∃" in subprocess.check_output(command, cwd=tmp_path, env=windows).decode()


def test_a_fact_that_given_boxes_define_has_a_flat_map():
    why = img2kg.explain_fact(COFFEE, SCENE, SCENE.relations[1])
    assert why.heatmap.flat and not why.regions
    assert "the labels given to the spoon and the cup" in why.text()


def test_other_weights_than_those_that_made_the_claim_are_refused():
    made = Extraction("0.1.0", (Model("relations", "mine.safetensors", "0" * 64),), {})
    with pytest.raises(img2kg.Img2kgError, match=r"came from mine\.safetensors"):
        img2kg.explain_fact(COFFEE, SCENE.replace(extraction=made), SCENE.relations[0])


def test_an_empty_photo_is_a_normal_result_and_is_never_overwritten(tmp_path):
    Image.new("RGB", (600, 30), "white").save(blank := tmp_path / "blank.png")
    assert "Nothing found" in succeeds("explain", blank, "-o", tmp_path / "why.png").stdout
    assert "did not draw it" in run("explain", COFFEE, "-o", blank).stderr


@pytest.mark.parametrize("image", [COFFEE, None, PHOTOS / "absent.jpg"])
def test_a_scene_displays_in_a_notebook(image):
    assert SCENE.replace(image=image)._repr_png_().startswith(b"\x89PNG")
