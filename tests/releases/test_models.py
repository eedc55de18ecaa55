"""Models that 0.1.0 trained still give what they gave then, and can be trained further."""

import json
import lzma
from pathlib import Path

import pytest

import img2kg

FOLDER = Path(__file__).parent / "0.1.0/models"
PICTURE = FOLDER / "above.png"
EXPECTED = json.loads((FOLDER / "expected.json").read_bytes())
EXACT = {"device": "cpu", "exact": True}


@pytest.fixture
def unpacked(tmp_path):
    def unpack(kind):
        path = tmp_path / f"{kind}.safetensors"
        path.write_bytes(lzma.decompress((FOLDER / f"{path.name}.xz").read_bytes()))
        return path

    return unpack


def test_the_detector_finds_the_same_boxes(unpacked):
    options = {"detector": unpacked("detector"), "object_threshold": 0.5}
    (scene,) = img2kg.extract(PICTURE, **options, **EXACT)
    for thing, (label, box, score) in zip(scene.objects, EXPECTED["objects"], strict=True):
        assert thing.label == label
        assert thing.box == pytest.approx(box, abs=1)
        assert thing.score == pytest.approx(score, abs=0.005)


def test_the_detector_runs_in_int8_with_its_own_ranges(unpacked):
    (scene,) = img2kg.extract(
        PICTURE, detector=unpacked("detector"), object_threshold=0.5, device="cpu"
    )
    _, best, _ = EXPECTED["objects"][0]
    assert any(thing.box == pytest.approx(best, abs=4) for thing in scene.objects)


def test_the_relation_model_gives_the_same_fact_on_the_same_evidence(unpacked):
    model = unpacked("relations")
    (scene,) = img2kg.extract(boxes=FOLDER / "boxes.jsonl", relations=model, **EXACT)
    assert [[r.subject, r.predicate, r.object, r.score] for r in scene.relations] == EXPECTED[
        "relations"
    ]
    for deictic, expected in EXPECTED["evidence"].items():
        options = {"relations": model, "deictic": deictic, "mask_size": 224, "device": "cpu"}
        why = img2kg.explain_fact(PICTURE, scene, scene.relations[0], **options)
        assert list(why.evidence) == pytest.approx(expected, abs=0.005)


def test_the_relation_model_can_be_trained_further(unpacked, tmp_path):
    (scene,) = img2kg.read_scenes(FOLDER / "boxes.jsonl")
    row = img2kg.Scene(objects=scene.objects, relations=(img2kg.Relation(0, "shades", 1),))
    img2kg.write_scenes([row] * 20, data := tmp_path / "more.jsonl")
    about = img2kg.train_relations(
        img2kg.find_sources([data]),
        tmp_path / "further.safetensors",
        img2kg.RelationsRecipe(epochs=1),
        start=unpacked("relations"),
    )
    assert {"above", "hangs over"} <= about["thresholds"].keys()


def test_the_classifier_gives_the_same_probabilities(unpacked):
    why = img2kg.explain_image(PICTURE, model=unpacked("deictic"), mask_size=224, device="cpu")
    assert why.probabilities == pytest.approx(EXPECTED["probabilities"], abs=0.005)
