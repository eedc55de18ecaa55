import numpy as np
import pyoxigraph as ox
import pyshacl
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from knowledge.samples import SCENES, scene
from rdflib import RDF, RDFS
from support import run

import img2kg
from img2kg import Box, Img2kgError, Relation, Scene, SceneObject
from img2kg.knowledge.namespaces import expand
from img2kg.knowledge.rdffile import SYNTAXES

ODD_NAMES = ["a b%20#[1].jpg", "q\"'\\\n.jpg", "旅行/é🙂.jpg", "bad\udcff\x00\x1b.jpg", "<&>.jpg"]
ODD = [
    scene(
        name, "t-shirt:0.123456, 3D printer, 猫, , a/b#c", (0, "näher als", 1), (2, "1st", 4, 1e-5)
    )
    for name in ODD_NAMES
]
RDFLIB_NAMES = {".jsonld": "json-ld", ".rdf": "xml", ".nq": "nquads", ".ttl": "turtle"}


def node(name):
    return rdflib.URIRef(expand(name))


def conforms(graph):
    shapes = rdflib.Graph().parse(data=run("ontology", "--shapes").stdout)
    return pyshacl.validate(graph, shacl_graph=shapes)[::2]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("extension", SYNTAXES)
def test_rdflib_and_oxigraph_read_the_same_triples_in_every_syntax(tmp_path, extension, warehouse):
    scenes = [*SCENES, *ODD, scene("w.jpg", "fork lift, pallet", (0, "lifts", 1))]
    img2kg.write(scenes, path := tmp_path / f"graph{extension}", ontology=warehouse)
    expected = set(img2kg.to_graph(scenes, ontology=warehouse))
    dataset = rdflib.Dataset()
    dataset.parse(path, format=RDFLIB_NAMES.get(extension, extension[1:]))
    assert {quad[:3] for quad in dataset.quads()} == expected
    lines = ox.serialize(ox.parse(path=path), format=ox.RdfFormat.N_TRIPLES)
    assert set(rdflib.Graph().parse(data=lines, format="nt")) == expected
    assert not any(isinstance(term, rdflib.BNode) for triple in expected for term in triple)


def test_the_shape_of_a_photo():
    graph = img2kg.to_graph(SCENES[3:4])
    cat, couch = (graph.value(None, RDF.type, node(f"obj:{name}")) for name in ("Cat", "Couch"))
    assert cat.endswith(f"/photo/{SCENES[3].sha256[:32]}/cat-0-20-50.5-80")
    assert set(graph.objects(cat, RDF.type)) == set(
        map(node, ["obj:Cat", "obj:Mammal", "obj:Animal", "kg:Object"])
    )
    assert set(graph.predicates(cat, couch)) == set(map(node, ["rel:sitsOn", "rel:on", "rel:near"]))
    assert set(graph.predicates(couch, cat)) == {node("rel:near")}
    (claim,) = graph.subjects(RDF.type, RDF.Statement)
    assert graph.value(claim, node("kg:confidence")) == rdflib.Literal(
        "0.8", datatype=node("xsd:decimal")
    )


def test_output_meets_the_shapes_and_damage_does_not():
    bare = Scene(id="7", objects=(SceneObject("dog", Box(-3, 0, 0, 0), score=1),))
    graph = img2kg.to_graph([*SCENES, ODD[3], bare, SCENES[0].replace(name="copy.jpg")])
    passed, report = conforms(graph)
    assert passed, report
    cat, horse = (graph.value(None, RDF.type, node(f"obj:{name}")) for name in ("Cat", "Horse"))
    graph.set((graph.value(None, RDF.subject, cat), RDF.object, horse))
    graph.set((cat, node("kg:confidence"), rdflib.Literal("1.5", datatype=node("xsd:decimal"))))
    graph.remove((cat, node("kg:x"), None))
    assert "Results (3)" in conforms(graph)[1]


def test_copies_are_one_photo_and_rivals_are_refused():
    graph = img2kg.to_graph([SCENES[0], SCENES[0].replace(name="copy.jpg")])
    (photo,) = graph.subjects(RDF.type, node("schema:ImageObject"))
    assert set(map(str, graph.objects(photo, node("schema:name")))) == {"ride.jpg", "copy.jpg"}
    with pytest.raises(Img2kgError, match="same photo as an earlier one"):
        img2kg.to_graph([SCENES[0], SCENES[0].replace(relations=(), extraction=None)])


def test_the_weaker_of_two_contradicting_claims_is_left_out(caplog):
    both = scene("a.jpg", "cat, dog", (0, "above", 1, 0.6), (0, "below", 1, 0.9), (0, "on", 0))
    assert img2kg.formula(both) == "∃x∃y: Cat(x) ∧ Dog(y) ∧ Below(x,y)"
    assert "contradicts" in caplog.text and "to itself" in caplog.text


def test_own_labels_are_declared_and_no_label_is_a_plain_object():
    graph = img2kg.to_graph([scene("a.jpg", "Oil Can, ", (0, "bolted to", 1))], base="urn:mine:")
    can, bolted = (
        rdflib.URIRef("urn:mine:class/OilCan"),
        rdflib.URIRef("urn:mine:relation/boltedTo"),
    )
    assert (can, RDFS.subClassOf, node("kg:Object")) in graph
    assert (bolted, RDF.type, node("owl:ObjectProperty")) in graph
    (unlabelled,) = graph.objects(None, bolted)
    assert list(graph.objects(unlabelled, RDF.type)) == [node("kg:Object")]


def test_numpy_numbers_stay_numbers():
    thing = SceneObject("dog", Box(*np.float32([1, 2, 3.5, 4])), score=np.float32(0.9))
    graph = img2kg.to_graph([Scene(name="a", width=np.int64(9), objects=(thing,))])
    assert [float(v.value) for v in graph.objects(None, node("kg:confidence"))] == [0.9]


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.text(st.characters(), min_size=1), st.text(st.characters()), st.text(st.characters()))
def test_any_words_give_valid_rdf_and_a_true_formula(tmp_path_factory, name, label, predicate):
    objects = SceneObject(label, Box(0, 0, 1, 1)), SceneObject("dog", Box(0, 0, 2, 2))
    one = Scene(name=name, objects=objects, relations=(Relation(0, f"is {predicate}", 1),))
    img2kg.write([one], path := tmp_path_factory.getbasetemp() / "words.rdf")
    assert set(rdflib.Graph().parse(path)) == set(img2kg.to_graph([one]))
    assert img2kg.find(path, img2kg.formula(one)).total == 1


def test_a_failure_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "graph.nt").write_text("earlier")
    with pytest.raises(Img2kgError, match="can't be identified"):
        img2kg.write([*SCENES, Scene()], path)
    with pytest.raises(Img2kgError, match="not an absolute IRI"):
        img2kg.write(SCENES, path, base="my photos")
    with pytest.raises(Img2kgError, match="must end in"):
        img2kg.write(SCENES, tmp_path / "graph.txt")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
