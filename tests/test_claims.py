"""Claims know their author and their verdict, in memory, in files and in graphs."""

import json

import pytest

import img2kg
from img2kg import Box, Concept, Relation, Scene, SceneObject

CUP = SceneObject("cup", Box(0, 0, 5, 5), score=0.9)
TABLE = SceneObject("dining table", Box(0, 5, 9, 9))
GHOST = SceneObject("cat", Box(1, 1, 2, 2), score=0.95, verdict="rejected")


def test_the_author_follows_from_the_score_unless_it_is_given():
    assert (CUP.author, TABLE.author) == ("model", "person")
    assert Concept("beach", score=0.4, author="person").author == "person"
    assert TABLE.replace(score=0.5).author == "person"


def test_a_persons_word_passes_any_floor():
    concepts = (
        Concept("beach", score=0.4),
        Concept("night", score=0.4, verdict="accepted"),
        Concept("party", score=0.4, author="person"),
    )
    scene = Scene(objects=(CUP, TABLE), concepts=concepts).above(0.99)
    assert (scene.objects, scene.concepts) == ((TABLE,), concepts[1:])


def test_an_accepted_claim_outranks_a_surer_one():
    relations = Relation(0, "below", 1, score=0.99), Relation(0, "above", 1, score=0.3)
    scene = Scene(objects=(CUP, TABLE), relations=relations)
    assert img2kg.formula(scene).endswith("Below(x,y)")
    accepted = relations[0], relations[1].replace(verdict="accepted")
    assert img2kg.formula(scene.replace(relations=accepted)).endswith("Above(x,y)")


def test_a_rejected_claim_stays_in_the_file_and_reaches_no_graph_or_training(tmp_path):
    relations = Relation(0, "on", 2, score=0.8), Relation(1, "on", 2, score=0.7, verdict="rejected")
    scene = Scene(name="a.jpg", objects=(GHOST, CUP, TABLE), relations=relations)
    img2kg.write_scenes([scene], path := tmp_path / "scenes.jsonl")
    assert json.loads(path.read_text())["relations"] == [
        [0, "on", 2, 0.8],
        [1, "on", 2, 0.7, None, "rejected"],
    ]
    assert list(img2kg.read_scenes(path)) == [scene]
    assert img2kg.formula(scene) == "∃x∃y: Cup(x) ∧ DiningTable(y)"
    assert not img2kg.find(img2kg.to_graph([scene]), "cat").total
    (source,) = img2kg.find_sources([path])
    (row,) = source.scenes("train")
    assert (row.relations, row.false_relations) == ((), (Relation(0, "on", 1),))


def test_a_changed_copy_is_checked_too():
    with pytest.raises(ValueError, match="names a missing object"):
        Scene(objects=(CUP, TABLE), relations=(Relation(0, "on", 1),)).replace(objects=())
