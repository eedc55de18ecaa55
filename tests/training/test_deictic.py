"""Synthetic scenes, and the whole-image classifier that learns from them."""

import unicodedata

import pytest
from PIL import Image
from support import run, succeeds

import img2kg
from img2kg.training.labelled import read_examples
from img2kg.training.synth import COLOURS, Kit, synthesize
from img2kg.vision.deictic import DeicticClassifier


def test_labels_agree_with_the_boxes():
    for _, scene in synthesize(Kit.load("test"), 60):
        ((subject, predicate, target),) = (claim.fact for claim in scene.relations)
        a, b = scene.objects[subject].box, scene.objects[target].box
        beside = a.x2 <= b.x1 or b.x2 <= a.x1
        apart = beside or a.y2 <= b.y1 or b.y2 <= a.y1
        assert {"above": a.y2 <= b.y1, "beside": beside, "behind": not apart}[predicate]


def test_the_splits_share_no_class_or_colour_and_a_seed_repeats(tmp_path):
    for name, colour in ("a", "red"), ("b", "green"), ("c", "blue"):
        (tmp_path / "cutouts" / name).mkdir(parents=True)
        Image.new("RGBA", (40, 30), colour).save(tmp_path / "cutouts" / name / "1.png")
    for name in "xy":
        succeeds("synth", tmp_path / "cutouts", "-o", tmp_path / name, "--train", 9, "--test", 3)
    x, y = (list(img2kg.read_scenes(tmp_path / name / "scenes.jsonl")) for name in "xy")
    assert [s.image.read_bytes() for s in x] == [s.image.read_bytes() for s in y]
    train, test = ({o.label for s in x if s.split == n for o in s.objects} for n in COLOURS)
    assert (train, test) == ({"a", "c"}, {"b"})
    assert not set(COLOURS["train"]) & set(COLOURS["test"])
    assert "not empty" in run("synth", "-o", tmp_path / "x").stderr


def test_the_shipped_classifier_knows_shapes_that_it_never_saw():
    answers = [
        img2kg.explain_image(image, mask_size=224).relation == scene.relations[0].predicate
        for image, scene in synthesize(Kit.load("test"), 9, seed=1)
    ]
    assert sum(answers) >= 8


def test_a_table_of_any_relations_trains_the_papers_network(tmp_path):
    lines = ["image,subject,relation,object"]
    for number, (image, scene) in enumerate(synthesize(Kit.load("train"), 21)):
        image.save(tmp_path / f"{number}.png")
        lines.append(f"{number}.png,sign,well {scene.relations[0].predicate},wall")
    (table := tmp_path / "labels.csv").write_text("\r\n".join(lines), "utf-8-sig")
    model = tmp_path / "model.safetensors"
    result = succeeds("train", "deictic", table, "--paper", "--epochs", 8, "-o", model)
    assert "labels.csv, val:" in result.stdout
    classifier = DeicticClassifier.load(model)
    assert classifier.relations == ["well above", "well behind", "well beside"]
    assert [tuple(p.shape) for p in classifier.parameters()][::2] == [
        (512, 4096),
        (256, 512),
        (3, 256),
    ]
    curve = classifier.config.training["curve"]
    assert curve[-1]["loss"] < curve[0]["loss"]


def test_a_table_as_people_type_it(tmp_path):
    names = ["a.png", "b.png", unicodedata.normalize("NFD", "é.png")]
    for name in names:
        (tmp_path / name).touch()
    (table := tmp_path / "a.csv").write_text(
        "My photos\n\nImage;Relation;Split\na.png;Next to;\nb.png;next_to;Valid\n"
        "é.png;next to;TEST\né.png;next  to;test\n",
        "utf-8",
    )
    examples = list(dict.fromkeys(read_examples(table)))
    assert [e[1:] for e in examples] == [("next to", split) for split in ("train", "val", "test")]
    assert all(e.image.samefile(tmp_path / n) for e, n in zip(examples, names, strict=True))


def test_relations_that_differ_in_case_are_one_across_files(tmp_path):
    for name, relation in ("a", "Beside"), ("b", "beside"), ("c", "above"):
        Image.new("RGB", (32, 32), f"#{name * 3}").save(tmp_path / f"{name}.png")
        (tmp_path / f"{name}.csv").write_text(f"image,relation\n{name}.png,{relation}\n")
    tables, recipe = sorted(tmp_path.glob("*.csv")), img2kg.DeicticRecipe(epochs=1)
    about = img2kg.train_deictic(tables, tmp_path / "a.safetensors", recipe)
    assert about["relations"] == ["above", "beside"]


def test_scenes_that_are_no_examples_are_counted(tmp_path, caplog):
    (tmp_path / "a.png").touch()
    row = '{"image": "a.png", "objects": [{"box": [0, 0, 1, 1]}], "relations": [[0, "on", 0]]}'
    (tmp_path / "scenes.jsonl").write_text(f'{row}\n{{"image": "a.png"}}\n{{}}\n')
    assert len(read_examples(tmp_path)) == 1
    assert caplog.messages[0].endswith("no photo or no relation: 2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("picture,relation\na.png,on", "must name the columns"),
        ("image,relation\nabsent.png,on", "line 2: there is no picture"),
        ("Title\nimage,relation,split\na.png,on,spare", "line 3: the split 'spare'"),
        ("image,relation\na.png,on", "at least two relations"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, text, message):
    (tmp_path / "a.png").touch()
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(img2kg.Img2kgError, match=message):
        img2kg.train_deictic([tmp_path / "a.csv"], tmp_path / "a.safetensors")
