"""`--papers`: Faster R-CNN, VGG16, the RoI classifier and the FC-7 MLP, and nothing newer."""

import json

import pytest
from support import PHOTOS, run, succeeds

import img2kg
from img2kg.vision import settings
from img2kg.vision.detectors.registry import find_detector
from img2kg.vision.hub import VGG16


def test_the_detector_is_faster_rcnn_unless_another_is_named(monkeypatch):
    asked = []
    monkeypatch.setattr(
        settings, "find_detector", lambda n: asked.append(n) or find_detector("detr")
    )
    for options in {"papers": True}, {"papers": True, "detector": "detr"}, {}:
        settings.plan(img2kg.Settings(device="cpu", **options))
    assert asked == ["faster-rcnn", "detr", "detr"]


def test_vgg16_and_the_mlp_decide_and_siglip_never_runs(tmp_path, monkeypatch):
    siglip = "img2kg.vision.encoders.siglip.SiglipEncoder.__init__"
    monkeypatch.setattr(siglip, lambda *_: pytest.fail("SigLIP was loaded"))
    photo, papers = PHOTOS / "coffee.jpg", ("--papers", "--detector", "detr")
    succeeds("extract", photo, *papers, "--min-confidence", 0.2, "-o", tmp_path / "s.jsonl")
    (scene,) = img2kg.read_scenes(tmp_path / "s.jsonl")
    made = scene.extraction
    assert scene.relations and not scene.concepts
    assert (made.settings["pipeline"], made.settings["deictic"]) == ("papers", "mlp")
    assert [model.name for model in made.models if model.role == "features"] == [VGG16.repository]

    # The MLP is less near the floor about these boxes than about the cup and the spoon.
    photo, boxes = PHOTOS / "astronaut.jpg", tmp_path / "boxes.jsonl"
    things = {"person": [20, 15, 365, 511], "helmet": [280, 345, 505, 511]}
    things["spacecraft"] = [355, 0, 470, 290]
    objects = [{"label": label, "box": box} for label, box in things.items()]
    boxes.write_text(json.dumps({"image": str(photo), "objects": objects}))
    (scene,) = img2kg.extract(boxes=boxes, papers=True, min_confidence=0.2)
    fact = next(f for f in scene.relations if f.predicate in ("inFrontOf", "behind", "beside"))
    why = img2kg.explain_fact(photo, scene, fact, mask_size=112)
    assert why.evidence.geometry_and_labels == 0
    assert why.evidence.confidence == pytest.approx(fact.score, abs=0.03)
    assert not why.heatmap.flat


def test_the_roi_classifier_names_a_box_with_no_label(tmp_path):
    objects = [{"box": [0, 64, 331, 509]}, {"box": [257, 143, 326, 193]}]
    row = {"image": str(PHOTOS / "photographer.jpg"), "objects": objects}
    (boxes := tmp_path / "boxes.jsonl").write_text(json.dumps(row))
    extractor = img2kg.Extractor(boxes=boxes, papers=True, device="cpu")
    extractor.models().classifier.config.threshold = 0.6
    (scene,) = extractor.extract()
    assert [thing.label for thing in scene.objects] == ["person", ""]
    assert "object classifier" in {model.role for model in scene.extraction.models}


def test_another_deictic_mode_is_refused():
    assert "the MLP decides" in run("extract", PHOTOS, "--papers", "--deictic", "boxes").stderr
