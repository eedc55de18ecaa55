"""Reading labelled data, and what each kind of source is taken to say."""

import json

import pytest

from img2kg.errors import Img2kgError
from img2kg.formats.scenefile import write_scenes
from img2kg.knowledge.ontology import relation_names, relation_rules
from img2kg.scene import Box, Relation, Scene, SceneObject
from img2kg.training.labelling import Labelling, PredicateMap, learnable, reference_source
from img2kg.training.pairs import UNKNOWN, RowMaker
from img2kg.training.sources import find_sources

RELATIONS = ["above", "below", "beside", "holds", "near", "rides"]
THINGS = tuple(
    SceneObject(label, Box(x, 0, x + 20, 20))
    for label, x in (("person", 0), ("horse", 5), ("cup", 10), ("person", 15))
)


def labelling(negatives, *named, denies=False):
    return Labelling(PredicateMap(relation_rules()), negatives, dict.fromkeys(named, 10), denies)


def targets(labelling, relations, false=()):
    scene = Scene(
        objects=THINGS,
        relations=tuple(Relation(*r) for r in relations),
        false_relations=tuple(Relation(*r) for r in false),
    )
    return {
        (s, name, o): bool(value)
        for row in RowMaker(RELATIONS, 0).rows(scene, labelling, 0)
        for s, o in [row["objects"].tolist()]
        for name, value in zip(RELATIONS, row["truth"], strict=True)
        if value != UNKNOWN
    }


def test_a_vcoco_negative_says_nothing_about_beside_or_about_unlabelled_people():
    assert targets(labelling("subjects", "holds", "rides"), [(0, "ride instr", 1)]) == {
        (0, "rides", 1): True,
        (0, "near", 1): True,
        (1, "near", 0): True,
        (1, "rides", 0): False,
        (0, "holds", 1): False,
    } | {(0, name, o): False for name in ("holds", "rides") for o in (2, 3)}


def test_in_a_partial_source_only_the_axioms_make_a_relation_false():
    assert targets(labelling("none", "below", "holds"), [(0, "under", 1)]) == {
        (0, "below", 1): True,
        (1, "above", 0): True,
        (0, "above", 1): False,
        (1, "below", 0): False,
    }


def test_a_false_statement_denies_only_itself():
    known = targets(labelling("none", "beside"), [], [(0, "Next to", 1)])
    assert known == {(0, "beside", 1): False, (1, "beside", 0): False}


def test_every_learned_relation_of_the_ontology_is_known_by_its_name():
    for name in relation_names():
        assert PredicateMap().meanings(name) == (name,)


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize(
    ("relation", "predicates"),
    [
        ("wears", ["wearing", "WEARING", "wears a", "is wearing an", "wore"]),
        ("holds", ["holding", "Holds", "are holding the", "carries", "carrying", "carried"]),
        ("rides", ["riding", "riding a", "riding on", "rides in"]),
        ("sitsOn", ["sitting on", "Sitting-On", "sittingOn", "has been sitting on a", "seated on"]),
        ("liesOn", ["laying on", "lying on", "sleeping on"]),
        ("on", ["ON", "is on", "on the top of", "upon", "on."]),
        ("below", ["underneath", "under a"]),
        ("inFrontOf", ["in the front of", "IN FRONT OF"]),
        ("looksAt", ["looking at", "watches"]),
        ("cuts", ["cutting"]),
    ],
)
def test_a_predicate_is_known_in_any_of_its_forms(own, relation, predicates):
    assert {PredicateMap(open=own).meanings(p) for p in predicates} == {(relation,)}


def test_words_that_only_look_alike_mean_nothing():
    assert not any(map(PredicateMap().meanings, ["cute", "one", "the", "watched by", "on side of"]))


def test_a_passive_predicate_swaps_its_ends():
    pairs = labelling("pairs", "holds", "rides")
    assert targets(pairs, [(2, "is held by", 0)]) == targets(pairs, [(0, "holds", 2)])


def test_relations_of_no_use_are_counted(tmp_path, caplog, monkeypatch):
    rows = [(0, "has", 1), (0, "has", 2), (0, "left of", 1), (0, "holding", 0), (0, "riding", 1)]
    scene = Scene(objects=THINGS, relations=tuple(Relation(*row) for row in [*rows, rows[-1]]))
    val = Scene(objects=THINGS, relations=(Relation(0, "wearing", 2),))
    made = Labelling.of(
        find_sources([tmp_path / "vg.jsonl"])[0], PredicateMap(), [scene], val=[val]
    )
    monkeypatch.setattr("img2kg.training.labelling.MOST_RELATIONS", 1)
    assert learnable([made]) == ["rides"]
    counts = [message.rpartition(": ")[2] for message in caplog.messages]
    assert counts == ["2 ('has' 2)", "1 ('wearing' 1)", "1", "1", "1 ('holds' 1)"]


def test_splits_are_known_in_their_usual_spellings(tmp_path):
    names = ["valid", "Validation", "dev", "val2017", " TRAIN", "training set", "", "test-dev"]
    write_scenes([Scene(id=str(n), split=s) for n, s in enumerate(names)], tmp_path / "a.jsonl")
    (source,) = find_sources([tmp_path])
    ids = ["".join(s.id for s in source.scenes(split)) for split in ("val", "train", "test")]
    assert ids == ["0123", "456", "7"]


def test_an_unknown_split_is_refused_with_its_line(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"split": "train"}\n\n{"split": "trian"}\n')
    with pytest.raises(Img2kgError, match=r"a\.jsonl, line 3: the split 'trian'"):
        list(find_sources([tmp_path])[0].scenes("train"))


def test_missing_photos_are_said_once_and_their_rows_are_kept(tmp_path, caplog):
    write_scenes([Scene(image=tmp_path / "gone.jpg"), Scene(), Scene()], tmp_path / "a.jsonl")
    (source,) = find_sources([tmp_path])
    for _ in range(2):
        assert [scene.image for scene in source.scenes("train", "val")] == [None] * 3
    missing, unpictured = caplog.messages
    assert "gone.jpg: there is no such file" in missing
    assert unpictured.endswith("only boxes and labels: 2")


def test_one_way_of_being_on_something_does_not_judge_the_others(tmp_path):
    scene = Scene(objects=THINGS, relations=(Relation(0, "stand on", 1), Relation(0, "hold", 2)))
    made = Labelling.of(find_sources([tmp_path / "hico.jsonl"])[0], PredicateMap(), [scene])
    assert made.named == {"holds": 1}
    assert made.stated(scene) == {(0, "on", 1): True, (0, "holds", 2): True}


def test_a_relation_of_an_object_to_itself_is_ignored():
    assert targets(labelling("pairs", "holds"), [(0, "hold", 0)]) == {}


def test_the_source_with_real_negatives_calibrates_a_relation():
    labellings = [
        labelling("none", "above", "holds", "wears"),
        labelling("none", "below", denies=True),
        labelling("subjects", "holds"),
        labelling("pairs", "holds", "wears"),
    ]
    assert [reference_source(name, labellings) for name in ("above", "holds", "wears")] == [1, 2, 3]


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def test_vrds_official_files(tmp_path, caplog):
    row = {
        "subject": {"category": 0, "bbox": [1, 2, 3, 4]},
        "predicate": 0,
        "object": {"category": 1, "bbox": [5, 6, 7, 8]},
    }
    bad = row | {"predicate": 1}
    write(tmp_path, objects=["person", "horse"], predicates=["ride"])
    write(tmp_path, annotations_train={"a.jpg": []}, annotations_test={"b.jpg": [row, row, bad]})
    (source,) = find_sources([tmp_path])
    (scene,) = source.scenes("test")
    assert scene.objects == (
        SceneObject("person", Box(3, 1, 4, 2)),
        SceneObject("horse", Box(7, 5, 8, 6)),
    )
    assert scene.relations == (Relation(0, "ride", 1),) * 2
    assert (source.negatives, len(list(source.scenes("train", "val")))) == ("none", 1)
    assert caplog.text.count("b.jpg, relation 2: predicates.json has no entry 1") == 1


def test_visual_genomes_official_files(tmp_path):
    relation = {
        "predicate": "ON",
        "subject": {"name": "cup", "x": 1, "y": 2, "w": 3, "h": 4},
        "object": {"names": ["table"], "x": 0, "y": 5, "w": 9, "h": 4},
    }
    write(tmp_path, image_data=[{"image_id": n, "width": 10, "height": 12} for n in range(100)])
    write(
        tmp_path, relationships=[{"image_id": n, "relationships": [relation]} for n in range(100)]
    )
    (tmp_path / "VG_100K_2").mkdir()
    (tmp_path / "VG_100K_2/0.jpg").touch()
    (source,) = find_sources([tmp_path])
    first, *others = source.scenes("train", "val")
    assert first.objects == (
        SceneObject("cup", Box(1, 2, 4, 6)),
        SceneObject("table", Box(0, 5, 9, 9)),
    )
    assert (first.image.name, first.height, others[0].image) == ("0.jpg", 12, None)
    assert 3 < len(list(source.scenes("val"))) < 20


def test_damaged_official_files_are_named(tmp_path):
    write(tmp_path, image_data=[])
    (tmp_path / "relationships.json").write_text('[{"image_id": 1, "relat')
    with pytest.raises(Img2kgError, match=r"relationships\.json: not plain UTF-8 JSON"):
        list(find_sources([tmp_path])[0].scenes("train"))


def test_a_folder_with_no_data_is_named(tmp_path):
    with pytest.raises(Img2kgError, match="holds no scene file"):
        find_sources([tmp_path])
