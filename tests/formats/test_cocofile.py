import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pycocotools import mask as masks
from test_scenefile import VALUES, places

from img2kg import Box, Img2kgError, Relation, Scene, SceneObject, read_boxes, read_scenes
from img2kg.formats import cocofile
from img2kg.tally import MOST_NAMED

IMAGE = {"id": 7, "file_name": "a.jpg", "width": 640, "height": 480}
NOTE = {"id": 1, "image_id": 7, "category_id": 3, "bbox": [10.1, 20, 0.2, 40], "iscrowd": 0}
COCO = {"images": [IMAGE], "annotations": [NOTE], "categories": [{"id": 3, "name": "amphora"}]}


@pytest.fixture
def put(tmp_path):
    def put(name, content=""):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return put


def naming(*names):
    return {"images": [{"id": n, "file_name": f} for n, f in enumerate(names)], "annotations": []}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_boxes_become_corners_and_crowds_are_counted(tmp_path, caplog, encoding):
    notes = [
        NOTE | {"segmentation": [[1, 2, 3, 4, 5, 6]]},
        NOTE | {"iscrowd": 1.0},
        {"image_id": "7", "bbox": ["1", 2, 3, 4], "score": 0.5},
    ]
    (tmp_path / "b.json").write_text(json.dumps(COCO | {"annotations": notes}), encoding)
    objects = (
        SceneObject("amphora", Box(10.1, 20, 10.3, 60)),
        SceneObject("", Box(1, 2, 4, 6), score=0.5),
    )
    assert list(read_boxes(tmp_path / "b.json")) == [
        Scene(image=tmp_path / "a.jpg", width=640, height=480, objects=objects, id="7")
    ]
    assert "left out as crowds, since they have `iscrowd`: 1 ('amphora' 1)" in caplog.text


PIXELS = np.zeros((480, 640), np.uint8, order="F")
PIXELS[30:72, 80:120] = 1
PACKED = {"size": [480, 640], "counts": masks.encode(PIXELS)["counts"].decode()}
RUNS = {"size": [480, 640], "counts": [80 * 480 + 30, *[42, 438] * 39, 42, 520 * 480 + 408]}
CVAT = {"occluded": False}


@pytest.mark.parametrize(
    "shape",
    [
        {"bbox": [79, 31, 42, 40], "attributes": CVAT | {"rotation": 90.0}, "segmentation": []},
        {"bbox": [79, 31, 42, 40], "rotation": "270"},
        {"bbox": [80, 30, 40, 42], "rotation": [0.1, 0.2, 0.3]},
        {"bbox": [80, 30, 40, 42], "iscrowd": 1, "segmentation": RUNS, "attributes": CVAT},
        {"bbox": [80, 30, 40, 42], "iscrowd": 1, "segmentation": PACKED, **CVAT},
        {"bbox": [80, 30, 40, 42], "segmentation": RUNS, "attributes": {"rotation": 30}},
        {"bbox": [120, 72, -40, -42]},
        {"bbox": ["80.0", "30", "40", "42"], "area": float("nan"), "id": None},
        {"bbox": [], "segmentation": [[80, 30, 90, 40, 85, 50], [120, 72, 110, 60, 100, 65]]},
        {"bbox": None, "segmentation": RUNS},
        {"bbox": [0, 0, 0, 0], "segmentation": PACKED},
        {"bbox": None, "keypoints": [80, 72, 2, 0, 0, 0, 120, 30, 1]},
    ],
)
def test_each_shape_gives_the_box_around_it(put, caplog, shape):
    [scene] = read_boxes(put("b.json", COCO | {"annotations": [NOTE | shape]}))
    assert (scene.objects, caplog.text) == ((SceneObject("amphora", Box(80, 30, 120, 72)),), "")


def test_a_rectangle_turns_about_its_centre(put):
    note = NOTE | {"bbox": [100, 100, 40, 20], "attributes": {"rotation": 30}}
    [scene] = read_boxes(put("b.json", COCO | {"annotations": [note]}))
    assert scene.objects[0].box == pytest.approx((97.68, 91.34, 142.32, 128.66), abs=0.01)


def test_a_mask_that_is_not_cvats_can_be_a_crowd(put):
    crowd = NOTE | {"iscrowd": 1, "segmentation": RUNS}
    assert [s.objects for s in read_boxes(put("b.json", COCO | {"annotations": [crowd]}))] == [()]


@pytest.mark.parametrize("unknown", [None, 0, -1, float("nan")])
def test_images_need_no_annotations_id_or_size(put, tmp_path, unknown):
    image = {"id": None, "file_name": "a.jpg", "width": unknown, "height": unknown}
    scenes = read_boxes(put("b.json", {"images": [image, image | {"file_name": None}]}))
    assert list(scenes) == [Scene(image=tmp_path / "a.jpg"), Scene()]


def test_roboflows_super_category_is_no_class(put):
    categories = [{"id": 0, "name": "pots", "supercategory": "none"}, *COCO["categories"]]
    [scene] = read_boxes(put("b.json", COCO | {"categories": categories}))
    assert [thing.label for thing in scene.objects] == ["amphora"]


@pytest.mark.parametrize(
    ("file", "name", "photo"),
    [
        ("train/_annotations.coco.json", "a.jpg", "train/a.jpg"),
        ("annotations/instances_val2017.json", "a.jpg", "val2017/a.jpg"),
        ("annotations/instances_default.json", "x/a.jpg", "images/default/x/a.jpg"),
        ("labels.json", "a.jpg", "data/a.jpg"),
        ("pots.coco.json", "a.jpg", "pots/a.jpg"),
        ("result.json", "images\\1\\a.jpg", "images/1/a.jpg"),
        ("result.json", "/somebody/else/a.jpg", "images/a.jpg"),
        ("result.json", "C:\\Users\\me\\a.jpg", "a.jpg"),
        ("result.json", "..\\..\\media\\upload\\4\\a.jpg", "images/a.jpg"),
        ("result.json", "/data/local-files/?d=site%2Fa%20b.jpg", "site/a b.jpg"),
        ("result.json", "s3://bucket/site/a.jpg", "images/a.jpg"),
        ("result.json", "https://example.org/x/caf%C3%A9.jpg?key=1", "images/café.jpg"),
        ("result.json", "images/a%20b.jpg", "images/a b.jpg"),
        ("result.json", "images/a%20b.jpg", "images/a%20b.jpg"),
    ],
)
def test_photos_are_found_in_usual_layouts(put, file, name, photo):
    photo = put(f"set/{photo}")
    assert [scene.image for scene in read_boxes(put(f"set/{file}", naming(name)))] == [photo]


@pytest.mark.parametrize(("written", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_in_either_form(put, written, stored):
    name = unicodedata.normalize(written, "Málaga/café.jpg")
    photo = put(unicodedata.normalize(stored, name))
    coco, lines = put("b.json", naming(name)), put("b.jsonl", {"image": name})
    for [scene] in read_boxes(coco), read_boxes(lines), read_scenes(lines):
        assert scene.image.samefile(photo)


def test_a_missing_photo_is_not_taken_from_another_set(put, tmp_path):
    put("val/1.jpg"), put("val/2.jpg"), put("images/3.jpg")
    scenes = read_boxes(put("val.json", naming("1.jpg", "2.jpg", "3.jpg")))
    assert {scene.image.parent for scene in scenes} == {tmp_path / "val"}


@pytest.mark.parametrize(
    ("file", "content"), [("b.json", naming("old/a.jpg")), ("b.jsonl", {"image": "old/a.jpg"})]
)
def test_a_named_folder_comes_before_the_files_own(put, file, content):
    old, new = put("old/a.jpg"), put("moved/here/a.jpg")
    assert [scene.image for scene in read_boxes(put(file, content))] == [old]
    assert [scene.image for scene in read_boxes(put(file, content), new.parent)] == [new]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"image_id": 8}, "no image has the id 8"),
        ({"image_id": None}, "$.image_id"),
        ({"category_id": 0}, "no category has the id 0"),
        ({"bbox": []}, "no bbox"),
        ({"bbox": [1, 2, 3]}, "is not [x, y, width, height]"),
        ({"bbox": [1, 2, 3, float("nan")]}, "$.bbox[3]"),
        ({"bbox": None, "segmentation": PACKED | {"counts": "ooo"}}, "$.counts"),
        ({"bbox": None, "segmentation": RUNS | {"size": [0, 0]}}, "$.size"),
        ({"rotation": "n/a"}, "not an angle"),
        ({"score": 87}, "$.score"),
    ],
)
def test_a_bad_annotation_is_named_and_left_out(put, caplog, change, cause):
    [scene] = read_boxes(put("b.json", COCO | {"annotations": [NOTE, NOTE | change]}))
    [message] = caplog.messages
    assert (len(scene.objects), "b.json, annotations[1]: " in message) == (1, True)
    assert cause in message


def test_a_flood_of_bad_boxes_is_counted(put, caplog):
    read_boxes(put("b.json", COCO | {"annotations": [NOTE, *[NOTE | {"bbox": []}] * 1234]}))
    assert len(caplog.messages) == MOST_NAMED + 1
    assert "Left out 1,234 boxes" in caplog.messages[-1]


@pytest.mark.parametrize(
    "bad", [{"box": [1, 2]}, {"box": [9, 9, 5, 5]}, {"box": [0, 0, 1, 1], "score": 9}, {}, None]
)
def test_a_bad_box_of_a_scene_file_takes_only_its_own_relations_along(put, caplog, bad):
    good = [{"label": label, "box": [0, 0, 9, 9]} for label in ("cup", "table")]
    row = {"objects": [bad, *good], "relations": [[0, "near", 1], [1, "on", 2]]}
    [scene] = read_boxes(put("b.jsonl", row))
    assert [thing.label for thing in scene.objects] == ["cup", "table"]
    assert scene.relations == (Relation(0, "on", 1),)
    assert "b.jsonl, line 1, objects[0]: " in caplog.text


def test_a_scene_file_of_corners_and_sizes_is_refused(put):
    boxes = [5, 5, 20, 20], [50, 50, 20, 20], [90, 5, 20, 20]
    with pytest.raises(Img2kgError, match=r"line 1, objects\[1\].*not a corner and a size"):
        read_boxes(put("b.jsonl", {"objects": [{"box": box} for box in boxes]}))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"annotations": [{"image_id": 7, "caption": "A pot"}] * 2}, "None of the file's 2 boxes"),
        ({"images": [IMAGE, IMAGE | {"file_name": "b.jpg"}]}, r"images\[1\]: an earlier one"),
        ({"images": [{"id": 7, "file_name": []}]}, r"images\[0\].file_name"),
    ],
)
def test_a_bad_row_is_named(put, change, cause):
    with pytest.raises(Img2kgError, match=rf"b\.json.*{cause}"):
        read_boxes(put("b.json", COCO | change))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid JSON"),
        (json.dumps([NOTE]), "got `array`.*COCO JSON"),
        ('{"image": "a.jpg"}\n{"image": "b.jpg"}\n', "ends in .jsonl"),
        ('{"info": ' + "[" * 100_000, "nested too deeply"),
        (" " * 200_001, "over the limit"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_refused(put, monkeypatch, content, cause):
    monkeypatch.setattr(cocofile, "MAX_BYTES", 200_000)
    with pytest.raises(Img2kgError, match=rf"b\.json: .*{cause}"):
        read_boxes(put("b.json", content))


@settings(
    max_examples=300,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(0, 999), VALUES)
def test_fuzzed_values(put, place, value):
    coco = json.loads(json.dumps(COCO))
    holders = list(places(coco))
    holder, key = holders[place % len(holders)]
    holder[key] = value
    try:
        assert all(isinstance(s.image, Path | None) for s in read_boxes(put("b.json", coco)))
    except Img2kgError as error:
        assert "b.json" in str(error)
