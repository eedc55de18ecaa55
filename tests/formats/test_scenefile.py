import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from img2kg.errors import Img2kgError
from img2kg.formats.scenefile import FORMAT, MAX_LINE, MAX_OBJECTS, read_scenes, tidy, write_scenes
from img2kg.scene import Box, Concept, Extraction, Metadata, Model, Relation, Scene, SceneObject

quick = settings(max_examples=100, derandomize=True, deadline=None)

DOG = {"label": "dog", "box": [210, 250, 380, 410]}
ROW = {
    "image": "photos/a.jpg",
    "width": 640,
    "height": 480,
    "objects": [{"label": "person", "box": [10, 20, 200, 400], "score": 0.99}, DOG],
    "relations": [[1, "beside", 0, 0.91]],
}


def read(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scenes.jsonl")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_scenes(path))


def test_the_documented_row(tmp_path):
    (tmp_path / "s.jsonl").write_bytes(b"\xef\xbb\xbf" + json.dumps(ROW).encode() + b"\r\n\r\n")
    [scene] = read_scenes(tmp_path / "s.jsonl")
    assert scene == Scene(
        image=tmp_path / "photos/a.jpg",
        width=640,
        height=480,
        objects=(
            SceneObject("person", Box(10, 20, 200, 400), score=0.99),
            SceneObject("dog", Box(210, 250, 380, 410)),
        ),
        relations=(Relation(1, "beside", 0, score=0.91),),
    )
    write_scenes([scene], tmp_path / "t.jsonl")
    assert json.loads((tmp_path / "t.jsonl").read_text()) == ROW | {"format": FORMAT}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8-sig"])
def test_other_unicode_encodings(encoding):
    text = '{"name": "é"}\r\n{"name": "写"}\r\n'
    assert [scene.name for scene in read(text.encode(encoding))] == ["é", "写"]


def test_only_a_weak_object_says_so(tmp_path):
    sure = SceneObject("dog", Box(1, 2, 3, 4), score=0)
    write_scenes([Scene(objects=(sure, sure.replace(weak=True)))], file := tmp_path / "s.jsonl")
    written = {"label": "dog", "box": [1, 2, 3, 4], "score": 0}
    assert json.loads(file.read_text())["objects"] == [written, written | {"weak": True}]


def test_an_object_may_have_no_label():
    box = {"box": DOG["box"]}
    [scene] = read(json.dumps({"objects": [box, box | {"label": None}, box | {"label": " "}]}))
    assert [thing.label for thing in scene.objects] == ["", "", ""]


def test_labels_and_predicates_have_one_spelling():
    row = {"objects": [DOG | {"label": "cafe\u0301"}], "relations": [[0, " next\xa0to", 0]]}
    [scene] = read(json.dumps(row))
    assert (scene.objects[0].label, scene.relations[0].predicate) == ("caf\xe9", "next to")


def test_what_pandas_makes_of_a_row():
    [scene] = read(json.dumps({"width": 640.0, "height": "480", "id": 7, "relations": None}))
    assert scene == Scene(width=640, height=480, id="7")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"realtions": []}, "unknown field `realtions`"),
        ({"width": 0}, r"\$.width"),
        ({"width": True}, r"\$.width"),
        ({"image": "a\0.jpg"}, r"\$.image"),
        ({"sha256": "abc"}, r"\$.sha256"),
        ({"objects": [{"label": "dog", "bbox": [1, 2, 3, 4]}]}, "bbox"),
        ({"objects": [DOG | {"label": 18}]}, r"objects\[0\].label"),
        ({"objects": [DOG | {"box": [1, 2, 3]}]}, r"objects\[0\].box"),
        ({"objects": [DOG | {"box": [1, 2, 3, 10**400]}]}, r"objects\[0\].box"),
        ({"objects": [DOG | {"box": [1, 2, 3, float("nan")]}]}, r"objects\[0\].box"),
        ({"objects": [DOG | {"box": [210, 250, 170, 160]}]}, r"not \[x1, y1, x2, y2\]"),
        ({"objects": [DOG | {"score": 99}]}, r"objects\[0\].score"),
        ({"objects": [DOG] * (MAX_OBJECTS + 1)}, "<= 1000"),
        ({"relations": [[0, "on", 2]]}, "missing object"),
        ({"relations": [[0, "on", -1]]}, "missing object"),
        ({"relations": [[0.5, "on", 1]]}, r"relations\[0\]"),
        ({"relations": [[0, "on", 1, 0.5, 0]]}, r"relations\[0\]"),
        ({"metadata": {"taken": "2019-02-30T10:00:00"}}, r"\$.metadata"),
        ({"metadata": {"taken": "2019-02-03T10:00:00+23:00"}}, "time zone"),
        ({"metadata": {"latitude": 1}}, "go together"),
        ({"format": "img2kg-scenes/2", "masks": []}, "a newer img2kg"),
    ],
)
def test_a_bad_row_is_named_with_its_line(change, cause):
    with pytest.raises(Img2kgError, match=rf"scenes.jsonl, line 2: .*{cause}"):
        read(f"{json.dumps(ROW)}\n{json.dumps(ROW | change)}\n")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: json.dumps(ROW, indent=2), "one whole JSON object on each line"),
        (lambda: json.dumps([ROW]), "Expected `object`, got `array`"),
        (lambda: '{"image": "é.jpg"}'.encode("cp1252"), "not UTF-8"),
        (lambda: '{"width": 1, "width": 2}', "appears twice"),
        (lambda: "[" * 1_000_000, "nested too deeply"),
        (lambda: '{"width": ' + "1" * 100_000 + "}", "line 1"),
        (lambda: " " * MAX_LINE + "{}", "longer than the limit"),
    ],
)
def test_a_bad_file_is_refused(make, cause):
    with pytest.raises(Img2kgError, match=cause):
        read(make())


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Img2kgError, match=r"none\.jsonl: No such file"):
        list(read_scenes(tmp_path / "none.jsonl"))


def test_images_are_still_found_when_folders_are_links(tmp_path):
    (tmp_path / "deep/er").mkdir(parents=True)
    (tmp_path / "link").symlink_to("deep/er")
    photo = tmp_path / "a.jpg"
    photo.touch()
    write_scenes([Scene(image=photo)], tmp_path / "link/s.jsonl")
    write_scenes(read_scenes(tmp_path / "link/s.jsonl"), tmp_path / "t.jsonl")
    assert [scene.image for scene in read_scenes(tmp_path / "t.jsonl")] == [photo]


WORDS = st.text(min_size=1, max_size=8).map(tidy).filter(bool)
FILE_NAMES = st.binary(min_size=1, max_size=8).map(
    lambda name: name.replace(b"\0", b"0").decode(errors="surrogateescape")
)
SCORES = st.none() | st.floats(0, 1)
IRIS = st.sampled_from([None, "https://example.org/subjects#é"])
CLAIMS = {
    "score": SCORES,
    "author": st.sampled_from([None, "model", "person"]),
    "verdict": st.sampled_from([None, "accepted", "rejected"]),
}


@st.composite
def scenes(draw):
    span = st.lists(st.integers(-9, 9999) | st.floats(0, 1e4), min_size=2, max_size=2).map(sorted)
    box = st.builds(lambda xs, ys: Box(xs[0], ys[0], xs[1], ys[1]), span, span)
    objects = draw(st.lists(st.builds(SceneObject, WORDS, box, **CLAIMS), min_size=1, max_size=3))
    place = st.integers(0, len(objects) - 1)
    relations = st.lists(st.builds(Relation, place, WORDS, place, **CLAIMS), max_size=3).map(tuple)
    return Scene(
        concepts=tuple(draw(st.lists(st.builds(Concept, WORDS, IRIS, **CLAIMS), max_size=2))),
        name=draw(FILE_NAMES),
        sha256=draw(st.binary(min_size=32, max_size=32)).hex(),
        objects=tuple(objects),
        relations=draw(relations),
        false_relations=draw(relations),
        metadata=Metadata(
            taken=draw(st.datetimes()).isoformat(),
            make=draw(WORDS),
            orientation=6,
            latitude=0.0,
            longitude=-1.5,
        ),
        extraction=Extraction("1", (Model("detector", draw(FILE_NAMES), "0"),), {"a": "b"}),
    )


@settings(quick, max_examples=60)
@given(st.lists(scenes(), max_size=2))
def test_scenes_survive_a_file(written):
    with tempfile.TemporaryDirectory() as folder:
        write_scenes(written, Path(folder, "s.jsonl"))
        assert list(read_scenes(Path(folder, "s.jsonl"))) == written


KEYS = st.sampled_from(
    [*ROW, *DOG, "score", "name", "id", "format", "metadata", "taken", "extraction", "\ud800"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | FILE_NAMES,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def gives_scenes_or_a_message(content):
    try:
        return all(isinstance(scene, Scene) for scene in read(content))
    except Img2kgError as error:
        return "scenes.jsonl" in str(error)


@settings(quick, max_examples=400)
@given(st.integers(0, 999), VALUES)
def test_fuzzed_values(place, value):
    extra = {"metadata": {"taken": "2019-02-03T10:00:00"}, "extraction": None, "format": FORMAT}
    row = json.loads(json.dumps(ROW | extra))
    holders = list(places(row))
    holder, key = holders[place % len(holders)]
    holder[key] = value
    assert gives_scenes_or_a_message(json.dumps(row))


@settings(quick, max_examples=300)
@given(st.integers(0, 220), st.integers(0, 5), st.binary(max_size=4))
def test_fuzzed_bytes(start, length, noise):
    line = json.dumps(ROW).encode()
    assert gives_scenes_or_a_message(line[:start] + noise + line[start + length :])
