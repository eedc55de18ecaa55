"""Reading labelled data, and what each kind of source is taken to say."""

import json

import pytest

from img2kg.errors import Img2kgError
from img2kg.knowledge.ontology import relation_names, relation_rules
from img2kg.scene import Box, Relation, Scene, SceneObject
from img2kg.training.judgements import Judge, Vocabulary, authority
from img2kg.training.pairs import UNKNOWN, RowMaker
from img2kg.training.sources import find_sources

RELATIONS = ["above", "below", "beside", "holds", "near", "rides"]
THINGS = tuple(
    SceneObject(label, Box(x, 0, x + 20, 20))
    for label, x in (("person", 0), ("horse", 5), ("cup", 10), ("person", 15))
)


def judge(negatives, *named, denies=False):
    return Judge(Vocabulary(relation_rules()), negatives, dict.fromkeys(named, 10), denies)


def targets(judge, relations, false=()):
    scene = Scene(
        objects=THINGS,
        relations=tuple(Relation(*r) for r in relations),
        false_relations=tuple(Relation(*r) for r in false),
    )
    return {
        (s, name, o): bool(value)
        for row in RowMaker(RELATIONS, 0).rows(scene, judge, 0)
        for s, o in [row["objects"].tolist()]
        for name, value in zip(RELATIONS, row["truth"], strict=True)
        if value != UNKNOWN
    }


def test_a_vcoco_negative_says_nothing_about_beside_or_about_unlabelled_people():
    assert targets(judge("subjects", "holds", "rides"), [(0, "ride instr", 1)]) == {
        (0, "rides", 1): True,
        (0, "near", 1): True,
        (1, "near", 0): True,
        (1, "rides", 0): False,
        (0, "holds", 1): False,
    } | {(0, name, o): False for name in ("holds", "rides") for o in (2, 3)}


def test_in_a_partial_source_only_the_axioms_make_a_relation_false():
    assert targets(judge("none", "below", "holds"), [(0, "under", 1)]) == {
        (0, "below", 1): True,
        (1, "above", 0): True,
        (0, "above", 1): False,
        (1, "below", 0): False,
    }


def test_a_false_statement_denies_only_itself():
    known = targets(judge("none", "beside"), [], [(0, "Next to", 1)])
    assert known == {(0, "beside", 1): False, (1, "beside", 0): False}


def test_every_learned_relation_of_the_ontology_is_known_by_its_name():
    for name in relation_names() - {"leftOf", "rightOf"}:
        assert Vocabulary().meanings(name) == (name,)


def test_one_way_of_being_on_something_does_not_judge_the_others(tmp_path):
    scene = Scene(objects=THINGS, relations=(Relation(0, "stand on", 1), Relation(0, "hold", 2)))
    made = Judge.of(find_sources([tmp_path / "hico.jsonl"])[0], Vocabulary(), [scene])
    assert made.named == {"holds": 1}
    assert made.stated(scene) == {(0, "on", 1): True, (0, "holds", 2): True}


def test_a_relation_of_an_object_to_itself_is_ignored():
    assert targets(judge("pairs", "holds"), [(0, "hold", 0)]) == {}


def test_the_source_with_real_negatives_calibrates_a_relation():
    judges = [
        judge("none", "above", "holds", "wears"),
        judge("none", "below", denies=True),
        judge("subjects", "holds"),
        judge("pairs", "holds", "wears"),
    ]
    assert [authority(name, judges) for name in ("above", "holds", "wears")] == [1, 2, 3]


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def test_vrds_official_files(tmp_path):
    row = {
        "subject": {"category": 0, "bbox": [1, 2, 3, 4]},
        "predicate": 0,
        "object": {"category": 1, "bbox": [5, 6, 7, 8]},
    }
    write(tmp_path, objects=["person", "horse"], predicates=["ride"])
    write(tmp_path, annotations_train={"a.jpg": []}, annotations_test={"b.jpg": [row, row]})
    (source,) = find_sources([tmp_path])
    (scene,) = source.scenes("test")
    assert scene.objects == (("person", (3, 1, 4, 2), None), ("horse", (7, 5, 8, 6), None))
    assert scene.relations == ((0, "ride", 1, None),) * 2
    assert (source.negatives, len(list(source.scenes("train", "val")))) == ("none", 1)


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
    assert first.objects == (("cup", (1, 2, 4, 6), None), ("table", (0, 5, 9, 9), None))
    assert (first.image.name, first.height, others[0].image) == ("0.jpg", 12, None)
    assert 3 < len(list(source.scenes("val"))) < 20


def test_damaged_official_files_are_named(tmp_path):
    write(tmp_path, image_data=[])
    (tmp_path / "relationships.json").write_text('[{"image_id": 1, "relat')
    with pytest.raises(Img2kgError, match="official vg files"):
        list(find_sources([tmp_path])[0].scenes("train"))


def test_a_folder_with_no_data_is_named(tmp_path):
    with pytest.raises(Img2kgError, match="holds no scene file"):
        find_sources([tmp_path])
