import re
import subprocess

import pytest
from knowledge.samples import ABOUT, DOCK, SCENES, WAREHOUSE, concepts, scene
from support import needs

import img2kg


def test_a_formula_a_photo(tmp_path):
    img2kg.write([SCENES[3], SCENES[5], scene("a\nb", "dog")], path := tmp_path / "graph.fol")
    assert path.read_text("utf-8").splitlines() == [
        "∃x∃y: Cat(x) ∧ Couch(y) ∧ SitsOn(x,y)  # nap.jpg",
        "⊤  # empty.jpg",
        "∃x: Dog(x)  # a\\nb",
    ]


@pytest.mark.parametrize(
    ("conjecture", "status"),
    [
        ("? [X,Y] : (animal(X) & furniture(Y) & near(Y,X))", "Theorem"),
        ("? [X,Y] : (horse(X) & horse(Y) & X != Y)", "Theorem"),
        ("? [X,Y] : (dog(X) & person(Y) & ~ on(X,Y))", "Theorem"),
        ("? [X,Y] : (vehicle(X) & class_load(Y) & holds(X,Y) & relation_liftedBy(Y,X))", "Theorem"),
        ("? [X,Y] : (horse(X) & person(Y) & rides(X,Y))", "CounterSatisfiable"),
        ("? [X,Y] : (cat(X) & above(X,Y))", "CounterSatisfiable"),
        ("$false", "CounterSatisfiable"),
    ],
)
def test_a_prover_tells_what_follows(tmp_path, warehouse, conjecture, status):
    own = scene("é\n.jpg", "fork lift, pallet, 猫, photo, ", (0, "lifts", 1), (2, "depicts", 3))
    img2kg.write([*SCENES, own], tmp_path / "graph.p", ontology=warehouse)
    assert proved(tmp_path, conjecture) == [status]


@pytest.mark.parametrize(
    ("conjecture", "status"),
    [
        ("? [X,Y] : (cuts(X,Y) & near(Y,X) & ~ cuts(Y,X))", "Theorem"),
        ("? [X,Y] : (kicks(X,Y) & near(X,Y))", "CounterSatisfiable"),
        ("? [X,Y] : (relation_cuts(X,Y) & near(X,Y))", "CounterSatisfiable"),
        ("? [X,Y] : (relation_cuts(X,Y) & relation_cuts(Y,X))", "Theorem"),
    ],
)
def test_a_prover_keeps_a_users_relation_apart_from_ours(tmp_path, conjecture, status):
    (path := tmp_path / "mine.ttl").write_text(WAREHOUSE + "ex:cuts a owl:SymmetricProperty .")
    links = (0, "cuts_2", 1), (0, "kicks", 2), (3, "cuts", 4)
    one = scene("a.jpg", "person, cake, sports ball, road, river", *links)
    img2kg.write([one], tmp_path / "graph.p", ontology=img2kg.load_ontology(path))
    assert proved(tmp_path, conjecture) == [status]


def test_a_formula_names_the_stated_concepts():
    assert img2kg.formula(ABOUT[0]).endswith("∧ On(x,z) ∧ About(Beach) ∧ About(Surfing)")
    assert img2kg.formula(ABOUT[1]) == "About(Night) ∧ About(Street)"


@pytest.mark.parametrize(
    ("conjecture", "status"),
    [
        ("? [P,X] : (about(P,con_outdoors) & depicts(P,X) & animal(X))", "Theorem"),
        ("? [P] : (about(P,concept_edvardMunch) & about(P,con_artwork))", "Theorem"),
        ("? [P] : (about(P,'https://example.org/ontology/c1') & about(P,con_outdoors))", "Theorem"),
        ("? [P] : (about(P,con_kitchen) & about(P,con_outdoors))", "CounterSatisfiable"),
        ("$false", "CounterSatisfiable"),
    ],
)
def test_a_prover_follows_broader_concepts(tmp_path, thesaurus, conjecture, status):
    odd = *concepts("x)). fof(a;axiom;$false). %, 猫, 1920s"), DOCK.replace(iri="urn:it's:é")
    scenes = [*ABOUT, scene("dock.jpg", concepts=(DOCK, *odd))]
    img2kg.write(scenes, path := tmp_path / "graph.p", ontology=thesaurus)
    assert "con_snow" not in path.read_text("ascii")  # no photo is about it
    assert proved(tmp_path, conjecture) == [status]


def proved(tmp_path, conjecture):
    (tmp_path / "ask.p").write_text(f"include('graph.p').\nfof(ask, conjecture, {conjecture}).\n")
    command = [needs("eprover", "eprover"), "--auto", "--silent", "--cpu-limit=20", "ask.p"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    return re.findall(r"SZS status (\w+)", done.stdout) or done.stderr
