"""The tutorial's commands, which train a small Faster R-CNN and query what it finds."""

import json
import pickle
import re
import shlex
from pathlib import Path

import pytest
from support import PHOTOS, ROOT, run, succeeds

import img2kg
from img2kg import Box, Scene, SceneObject
from img2kg.training.box_scores import box_ap
from img2kg.training.detector import _scenes
from img2kg.vision.hub import VGG16


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder in which the commands ran, and the result of each."""
    folder, page = tmp_path_factory.mktemp("tutorial"), (ROOT / "docs/tutorial.md").read_text()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, text in re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
            Path(name).write_text(text)
        commands = [shlex.split(line) for line in re.findall(r"^    img2kg (.*)", page, re.M)]
        return folder, {words[0]: succeeds(*words) for words in commands if words[0] != "view"}


def test_the_tutorial_ends_with_answers(tutorial):
    _, results = tutorial
    assert ".png" in results["find"].stdout
    assert len(results["query"].stdout.splitlines()) > 3


def test_the_papers_pipeline_runs_with_its_faster_rcnn(tutorial):
    folder, _ = tutorial
    photos = sorted((folder / "new").rglob("*.png"))[:6]
    options = {"detector": folder / "detector.safetensors", "object_threshold": 0.2}
    scenes = list(img2kg.extract(photos, papers=True, min_confidence=0.2, **options))
    models = {(m.role, m.name) for scene in scenes for m in scene.extraction.models}
    assert {name for role, name in models if role == "features"} == {VGG16.repository}
    assert ("detector", "detector.safetensors") in models
    assert any(fact.predicate != "leftOf" for scene in scenes for fact in scene.relations)
    assert not any(scene.concepts for scene in scenes)


def test_the_detector_has_learned_and_int8_keeps_it(tutorial):
    folder, _ = tutorial
    labelled = list(img2kg.read_scenes(folder / "new/scenes.jsonl"))
    options = {"detector": folder / "detector.safetensors", "object_threshold": 0.05}
    exact, tuned = (
        box_ap(labelled, list(img2kg.extract(folder / "new", exact=exact, **options)))["AP50"]
        for exact in (True, False)
    )
    assert exact > 0.3
    assert tuned > exact - 0.1


def test_training_goes_on_from_a_detector_with_coco_json(tutorial, tmp_path):
    folder, _ = tutorial
    scenes = list(img2kg.read_scenes(folder / "labelled/scenes.jsonl"))[:40]
    coco = {
        "images": [{"id": n, "file_name": s.image.name} for n, s in enumerate(scenes)],
        "categories": [{"id": 7, "name": "Thing"}],
        "annotations": [
            {"image_id": n, "category_id": 7, "bbox": [*box[:2], box.width, box.height]}
            for n, scene in enumerate(scenes)
            for box in (thing.box for thing in scene.objects)
        ],
    }
    (data := tmp_path / "labels.json").write_text(json.dumps(coco))
    recipe = img2kg.DetectorRecipe(str(folder / "detector.safetensors"), epochs=5, side=96)
    about = img2kg.train_detector(data, tmp_path / "a", recipe, photos=folder / "labelled/train")
    assert about["labels"] == ["Thing"]
    assert about["training"]["val"]["AP50"] > 0.3
    assert str(folder) not in json.dumps(about)


@pytest.mark.parametrize(
    ("image", "thing", "message"),
    [
        ("coffee.jpg", SceneObject("cup", Box(0, 0, 0.5, 0.5)), "line 1: .* must be in pixels"),
        ("absent.jpg", SceneObject("cup", Box(0, 0, 9, 9)), "line 1: .*absent.jpg"),
        ("coffee.jpg", SceneObject("cup", Box(0, 0, 9, 9)), "both training and validation"),
    ],
)
def test_bad_rows_are_named(tmp_path, image, thing, message):
    img2kg.write_scenes([Scene(image=PHOTOS / image, objects=(thing,))], tmp_path / "a.jsonl")
    with pytest.raises(img2kg.Img2kgError, match=message):
        img2kg.train_detector(tmp_path / "a.jsonl", tmp_path / "a.safetensors")


def test_what_training_leaves_out_is_said(tmp_path, caplog):
    cup, photo = SceneObject("cup", Box(0, 0, 9, 9)), PHOTOS / "coffee.jpg"
    bad = cup.replace(box=Box(0, 0, 9000, 9)), cup.replace(label="")
    others = cup.replace(label="Cup"), cup.replace(label="spoon")
    rows = [
        Scene(image=photo, objects=(cup, *bad)),
        Scene(image=photo, objects=others, split="valid"),
        Scene(image=photo, split="Test"),
        Scene(objects=(cup,)),
    ]
    img2kg.write_scenes(rows, tmp_path / "a.jsonl")
    [train], [val] = _scenes(tmp_path / "a.jsonl", None)
    assert (train.objects, val.objects) == ((cup,), (cup, others[1]))
    endings = "alone: 1", "no photo: 1", "600x400 photo", "no label", "1 ('spoon' 1)"
    assert all(m.endswith(end) for m, end in zip(caplog.messages, endings, strict=True))


def test_a_model_file_runs_no_code(tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (weights := tmp_path / "a.pth").write_bytes(pickle.dumps(Touching(), 2))
    assert "is not the state dict" in run("extract", PHOTOS, "--detector", weights).stderr
    assert not (tmp_path / "touched").exists()


def test_ap_worked_out_on_paper():
    a, b, c = (Box(x, 0, x + 10, 10) for x in (0, 20, 40))
    labelled = Scene(objects=(SceneObject("cup", a), SceneObject("cup", b)))
    found = [SceneObject("cup", box, score=score) for box, score in ((a, 0.9), (c, 0.8), (b, 0.7))]
    expected = (51 * 1 + 50 * 2 / 3) / 101  # precision at COCO's 101 levels of recall
    assert box_ap([labelled], [Scene(objects=tuple(found))])["AP"] == pytest.approx(expected)
    assert box_ap([labelled], [Scene()]) == {"AP": 0, "AP50": 0}
