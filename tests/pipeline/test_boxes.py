"""`extract --boxes`"""

import json
import re
import shutil

import pytest
from click.testing import CliRunner
from PIL import Image

from img2kg import Box, Img2kgError, extract, read_scenes
from img2kg.cli import main
from img2kg.tally import MOST_NAMED
from img2kg.vision.settings import MOST_OBJECTS, Settings, plan

POT = {"label": "amphora", "box": [10, 2, 100, 18]}
LID = {"label": "lid", "box": [150, 2, 250, 18]}


def run(*arguments):
    return CliRunner().invoke(
        main, ["extract", "--device", "cpu", *map(str, arguments)], catch_exceptions=False
    )


@pytest.fixture
def boxes(tmp_path):
    """Writes rows as a scene file, and returns its path."""

    def write(*rows):
        (tmp_path / "b.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return tmp_path / "b.jsonl"

    return write


def row(number, *objects, **more):
    return {"image": f"photos/{number:03}.jpg", "objects": objects or [POT], **more}


def test_any_labels_reach_the_graph_from_either_format(
    models, add_strips, boxes, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(models.analyser, "plan", plan(Settings(device="cpu", given_boxes=True)))
    add_strips([0])
    coco = {
        "images": [{"id": 1, "file_name": "000.jpg", "width": 1333, "height": 20}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [10, 2, 90, 16]},
            {"image_id": 1, "category_id": 2, "bbox": [150, 2, 100, 16]},
        ],
        "categories": [{"id": 1, "name": "amphora"}, {"id": 2, "name": "lid"}],
    }
    (tmp_path / "b.json").write_text(json.dumps(coco))
    result = run("--boxes", boxes(row(0, POT, LID)))
    assert result.exit_code == 0
    assert all(word in result.stdout for word in ("Amphora", "Lid", "rel:leftOf", '"000.jpg"'))
    assert "detr" not in result.stdout + result.stderr
    assert run("--boxes", tmp_path / "b.json").stdout == result.stdout
    assert run(folder, "--boxes", tmp_path / "b.json").stdout == result.stdout
    assert models.inferences == 2  # one row states a size, and the other does not


def test_a_box_with_no_label_is_named_in_coco_or_beyond(models, examples, boxes):
    corners = [17, 15, 362, 509], [360, 38, 457, 291], [470, 0, 510, 30]
    rows = boxes(
        {"image": str(examples / "astronaut.jpg"), "objects": [{"box": b} for b in corners]}
    )
    [scene] = extract(boxes=rows, device="cpu")
    assert [thing.label for thing in scene.objects] == ["person", "spacecraft", ""]


def test_only_edited_rows_are_analysed_again(models, add_strips, boxes, folder):
    add_strips([0, 1])
    list(extract(boxes=boxes(row(0), row(1)), device="cpu"))
    scenes = list(extract(boxes=boxes(row(0, id="x"), row(1, LID)), device="cpu"))
    assert [(s.id, s.objects[0].label) for s in scenes] == [("x", "amphora"), (None, "lid")]
    assert models.inferences == 3
    assert not any(scene.objects for scene in extract(folder, device="cpu"))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (row(2), "002.jpg: No such file"),
        (row(1, width=640, height=480), "says 640x480, but the photo is 1334x20"),
        (row(1, width=20, height=1334), "EXIF orientation"),
        (row(1, *[POT | {"box": [x, 4, 200, 36]} for x in (0, 9)], LID), "for another size"),
        (row(1, POT | {"box": [0.1, 0.1, 0.5, 0.9]}), "must be in pixels"),
        (row(1, *[POT] * (MOST_OBJECTS + 1)), "over the limit"),
        (row(1, sha256="0" * 64), "another file's"),
        (row(0, LID), "other boxes in"),
        ({"objects": [POT]}, "names no photo"),
    ],
)
def test_a_row_that_does_not_fit_is_named_and_skipped(
    models, add_strips, boxes, tmp_path, bad, cause
):
    add_strips([0, 1])
    result = run(
        "--boxes", boxes(row(0, POT | {"box": [-1, 0, 9, 20.5]}), bad), "-o", tmp_path / "o.jsonl"
    )
    [message] = [line for line in result.stderr.splitlines() if cause in line]
    assert (result.exit_code, message.endswith("b.jsonl, line 2)")) == (3, True)
    assert [s.objects[0].box for s in read_scenes(tmp_path / "o.jsonl")] == [Box(0, 0, 9, 20)]


def test_a_bad_box_costs_only_itself_and_is_named_on_a_rerun_too(
    models, add_strips, boxes, tmp_path
):
    add_strips([0])
    corners = [10, 2, 100, 22], [150, 2, 250, 26], [5, 5, 5, 9], [9, 30, 20, 40], [1, 2]
    file = boxes(row(0, POT, *(LID | {"box": box} for box in corners)))
    for _ in range(2):
        result = run("--boxes", file, "-o", tmp_path / "o.jsonl")
        [scene] = read_scenes(tmp_path / "o.jsonl")
        assert [o.box for o in scene.objects[1:]] == [(10, 2, 100, 20), (150, 2, 250, 20)]
        assert (result.exit_code, models.inferences) == (0, 1)
        assert re.findall(r"^(Left out|Clipped) .*?(objects.5.|\[.*?\])", result.stderr, re.M) == [
            ("Left out", "objects[5]"),
            ("Clipped", "[150, 2, 250, 26]"),
            ("Left out", "[5, 5, 5, 9]"),
            ("Left out", "[9, 30, 20, 40]"),
        ]


def test_a_flood_of_misfits_is_counted(models, add_strips, boxes):
    add_strips([0])
    result = run("--boxes", boxes(row(0, POT, *[LID | {"box": [5, 5, 5, 9]}] * 50)))
    assert result.stderr.count("it is empty") == MOST_NAMED
    assert "Left out 50 boxes in all" in result.stderr


def test_skipped_photos_have_the_names_that_they_would_have_had(models, add_strips, boxes, folder):
    add_strips([0, 1])
    file = boxes(row(0), {"image": "photos/gone/a.jpg"}, {"image": "photos/b.cr2"})
    (folder / "b.cr2").write_text("raw")
    (other := folder.with_name("other")).mkdir()
    scenes = extract([folder, other], boxes=file, device="cpu")
    assert [scene.name for scene in scenes] == ["photos/000.jpg"]
    names = [photo.name for photo in scenes.report.skipped]
    assert names == ["photos/gone/a.jpg", "photos/b.cr2", "photos/001.jpg"]


def test_paths_choose_the_rows_and_say_where_the_photos_are(models, add_strips, boxes, folder):
    first, *_ = add_strips([0, 1, 2])
    file = boxes(row(0), row(1), row(3))
    moved = shutil.copytree(folder, folder.with_name("moved"))
    chosen = extract(first, boxes=file, device="cpu")
    assert ([scene.name for scene in chosen], chosen.report.skipped) == (["000.jpg"], [])
    scenes = extract(moved, boxes=file, device="cpu")
    assert [scene.image for scene in scenes] == [moved / "000.jpg", moved / "001.jpg"]
    missing, unlisted = map(str, scenes.report.skipped)
    assert "003.jpg: No such file" in missing
    assert unlisted == f"{moved / '002.jpg'}: {file} has no row for it"


def test_a_bad_file_or_usage_fails_before_the_work(models, add_strips, boxes):
    add_strips([0])
    file = boxes(row(0), row(0, {"bbox": [1, 2, 3, 4]}))
    for arguments, status, cause in [
        (["--boxes", file], 1, "b.jsonl, line 2"),
        (["--boxes", file, "-o", file], 1, "also an input"),
        (["--boxes", file, "--detector", "detr"], 1, "replace the detector"),
        ([], 2, "--boxes"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, cause in result.stderr, models.loads) == (status, True, 0)
    with pytest.raises(Img2kgError, match="lists no photos"):
        list(extract(boxes=boxes(), device="cpu"))
    with pytest.raises(Img2kgError, match="need files"):
        list(extract(Image.new("L", (9, 9)), boxes=file, device="cpu"))
