"""The graphs and scene files of 0.1.0 open whole."""

import pytest
from support import ROOT, succeeds

import img2kg
from img2kg.viewer.collection import Collection

OLD = ROOT / "tests/releases/0.1.0"
GRAPHS = [f"graph.{syntax}" for syntax in ("ttl", "nt", "nq", "trig", "jsonld", "rdf")]
COFFEE = "https://w3id.org/img2kg/id/photo/3f1c7f90bc7535706c51ef693290dcf2"
NAMES = ["cat.jpg", "coffee.jpg", "copies/Málaga.jpg"]


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_is_queried_searched_and_viewed(name):
    named = img2kg.query(OLD / name, "SELECT ?n { [] a schema:ImageObject ; schema:name ?n }")
    assert sorted(row["n"] for row in named) == NAMES
    assert img2kg.query(OLD / name, "ASK { [] wgs84:lat 36.7201944 }")
    assert "coffee.jpg" in succeeds("find", OLD / name, "tableware on furniture").stdout

    collection = Collection(OLD / name, OLD / "photos")
    shown, (_, stored, _) = collection.scene(COFFEE), img2kg.read_scenes(OLD / "scenes.jsonl")
    assert collection.summary["photos"] == 2
    assert shown.objects == stored.objects
    assert set(shown.relations) == set(stored.relations)
    assert shown.extraction == stored.extraction
    assert collection.thumbnail(COFFEE).startswith(b"\xff\xd8")


@pytest.mark.parametrize(
    ("search", "name"),
    [
        ("man riding bike", "street.jpg"),
        ("lamp shines on man", "street.jpg"),
        ("lamp", "street.jpg"),  # it was minted as class/Lamp, and obj:Lamp came later
        ("man holding iPhone 15 Pro", "street.jpg"),
        ("vehicle holding load", "depot.jpg"),
        ("pallet lifted by Gabelstapler", "depot.jpg"),
    ],
)
def test_own_classes_and_an_own_ontology_are_searched(search, name):
    assert name in succeeds("find", OLD / "own.ttl", search).stdout


def test_a_later_super_class_finds_the_objects_that_lack_it():
    assert [match.name for match in img2kg.find(OLD / "graph.ttl", "mammal")] == ["cat.jpg"]


def test_own_classes_are_viewed():
    collection = Collection(OLD / "own.ttl", None)
    photos = img2kg.query(OLD / "own.ttl", "SELECT ?p { ?p schema:name 'street.jpg' }")
    street = collection.scene(next(iter(photos))["p"])
    assert {thing.label for thing in street.objects} == {"man", "bike", "lamp", "iPhone 15 Pro"}
    assert {claim.predicate for claim in street.relations} == {"rides", "holds", "shinesOn"}


@pytest.mark.parametrize("read", [img2kg.read_scenes, img2kg.read_boxes])
def test_a_scene_file_is_read(read):
    cat, coffee, copy = read(OLD / "scenes.jsonl")
    assert [cat.name, coffee.name, copy.name] == NAMES
    assert coffee.image.samefile(OLD / "photos/coffee.jpg")
    assert coffee.objects[0] == img2kg.SceneObject(
        "cup", img2kg.Box(172, 18, 411, 287), score=0.999
    )
    assert coffee.relations[0] == img2kg.Relation(0, "on", 1, score=0.993)
    assert (coffee.metadata.make, coffee.metadata.latitude) == ("Nikon", 36.7201944)
    assert coffee.extraction.version == "0.1.0"
