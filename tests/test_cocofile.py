import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_scenefile import VALUES, places

from img2kg import Box, Img2kgError, Scene, SceneObject, cocofile, read_boxes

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
def test_boxes_become_corners_and_crowds_are_left_out(tmp_path, encoding):
    notes = [
        NOTE | {"segmentation": [[1, 2, 3, 4, 5, 6]]},
        NOTE | {"iscrowd": 1.0},
        {"image_id": "7", "bbox": ["1", 2, 3, 4], "score": 0.5},
    ]
    (tmp_path / "b.json").write_text(json.dumps(COCO | {"annotations": notes}), encoding)
    objects = SceneObject("amphora", Box(10.1, 20, 10.3, 60)), SceneObject("", Box(1, 2, 4, 6), 0.5)
    assert list(read_boxes(tmp_path / "b.json")) == [
        Scene(image=tmp_path / "a.jpg", width=640, height=480, objects=objects, id="7")
    ]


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
    ],
)
def test_photos_are_found_in_usual_layouts(put, file, name, photo):
    photo = put(f"set/{photo}")
    assert [scene.image for scene in read_boxes(put(f"set/{file}", naming(name)))] == [photo]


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
        ({"annotations": [NOTE, NOTE | {"image_id": 8}]}, r"annotations\[1\]: no image .* 8"),
        ({"annotations": [NOTE | {"category_id": 0}]}, r"annotations\[0\]: no category .* 0"),
        ({"annotations": [NOTE | {"bbox": [9, 9, -1, 2]}]}, r"annotations\[0\]: .* is not \[x"),
        ({"annotations": [NOTE | {"bbox": []}]}, r"annotations\[0\].bbox"),
        ({"images": [IMAGE, IMAGE]}, r"images\[1\]: an earlier one"),
        ({"images": [{"id": 7}]}, r"file_name.*images\[0\]"),
    ],
)
def test_a_bad_row_is_named(put, change, cause):
    with pytest.raises(Img2kgError, match=rf"b\.json.*{cause}"):
        read_boxes(put("b.json", COCO | change))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "truncated"),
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
