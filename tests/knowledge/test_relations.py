"""The relations that came after 0.1.0: their words, and how they give way to a user's own."""

import pyoxigraph as ox
import pyshacl
import pytest
import rdflib
from knowledge.samples import WAREHOUSE, concepts, scene
from knowledge.stores import held, load

import img2kg
from img2kg.knowledge import records
from img2kg.knowledge.namespaces import expand
from img2kg.knowledge.ontology import SHAPES, builtin
from img2kg.knowledge.rdffile import SYNTAXES
from img2kg.knowledge.terms import DEFAULT_BASE

DONE_TO = {
    "reads": "book",
    "cuts": "cake",
    "drinksFrom": "cup",
    "talksOn": "cell phone",
    "kicks": "sports ball",
    "throws": "frisbee",
    "catches": "frisbee",
    "hits": "sports ball",
}
DOINGS = [scene(name, f"person, {thing}", (0, name, 1, 0.9)) for name, thing in DONE_TO.items()]
CAFE = scene("cafe", "person, window", concepts=concepts("reading, drinking, cutting"))


def names(finder, search):
    return " ".join(sorted(match.name for match in finder.find(search)))


def own_ontology(folder, turtle):
    (path := folder / "mine.ttl").write_text(WAREHOUSE + turtle)
    return img2kg.load_ontology(path)


@pytest.fixture(scope="module")
def finder():
    return img2kg.Finder(img2kg.to_graph([*DOINGS, CAFE]))


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("person reading book", "reads"),
        ("person cutting cake", "cuts"),
        ("person drinking from cup", "drinksFrom"),
        ("person talking on phone", "talksOn"),
        ("ball kicked by person", "kicks"),
        ("person throwing frisbee", "throws"),
        ("person catching frisbee", "catches"),
        ("person hitting ball", "hits"),
        ("person near something", "cuts drinksFrom reads talksOn"),
        ("reading", "cafe reads"),
        ("person reading", "cafe reads"),
        ("person drinking", "cafe drinksFrom"),
        ("cutting", "cafe cuts"),
    ],
)
def test_a_phrase_finds_the_relation_or_the_concept(finder, search, found):
    assert names(finder, search) == found


def test_reading_by_is_no_passive(finder):
    assert "Near(x,y) ∧ About(Reading)" in finder.find("person reading by window").formula


@pytest.mark.parametrize("extension", SYNTAXES)
def test_every_syntax_carries_them(tmp_path, extension):
    img2kg.write(DOINGS, path := tmp_path / f"graph{extension}")
    predicates = {quad.predicate.value for quad in ox.parse(path=path)}
    assert predicates >= {expand(f"rel:{name}") for name in DONE_TO}


def test_they_meet_the_shapes():
    shapes = rdflib.Graph().parse(SHAPES)
    assert pyshacl.validate(img2kg.to_graph(DOINGS), shacl_graph=shapes)[0]


def test_what_is_ridden_on_is_a_class_and_entails_nothing():
    ontology = builtin()
    mounts = ontology.annotations(ontology.relations["rides"], "kg:riddenOn")
    assert mounts and set(mounts) <= {term.iri for term in ontology.classes.values()}
    graph = img2kg.to_graph([scene("ride", "person, horse", (0, "rides", 1))])
    assert not img2kg.query(graph, "ASK { ?x rel:on ?y }")


def test_a_users_relation_keeps_its_name_its_words_and_its_axioms(tmp_path, caplog):
    more = """ex:cuts a owl:SymmetricProperty .
        ex:scans a owl:ObjectProperty ; skos:altLabel "reads" ."""
    ontology = own_ontology(tmp_path, more)
    found = [ontology.relation_for(word).name for word in ("cuts", "reads", "cuts_2", "hits")]
    assert found == ["cuts", "scans", "cuts_2", "hits"]
    theirs = scene("theirs", "road, river", (0, "cuts", 1), (1, "cuts", 0))
    ours = scene("ours", "person, cake", (0, "cuts_2", 1))
    assert img2kg.formula(theirs, ontology=ontology).endswith("Cuts(x,y) ∧ Cuts(y,x)")
    finder = img2kg.Finder(img2kg.to_graph([theirs, ours], ontology=ontology))
    assert names(finder, "something cuts something") == "ours theirs"
    assert names(finder, "something near something") == names(finder, "Cuts_2(x,y)") == "ours"
    assert finder.find("road cutting river").formula.endswith(" Cuts(x,y)")
    assert not caplog.text


@pytest.mark.parametrize(
    ("more", "displaced"),
    [
        ("ex:holds a owl:ObjectProperty .", set()),
        ("ex:cuts a owl:ObjectProperty .", {"cuts"}),
        ('ex:scans a owl:ObjectProperty ; skos:altLabel "Reads" .', {"reads"}),
        ("ex:cuts rdfs:subPropertyOf rel:cuts .", {"cuts"}),
        ("ex:cuts owl:equivalentProperty rel:cuts .", set()),
    ],
)
def test_a_name_is_displaced_unless_the_users_relation_follows(tmp_path, more, displaced):
    assert own_ontology(tmp_path, more).displaced_relations == displaced


def as_0_1_0_wrote(one, predicate):
    """N-Triples of a person who does this to a cake, from a record of 0.1.0."""
    photo = f"{DEFAULT_BASE}photo/{one.sha256[:32]}"
    objects = [[thing.label, *thing.box, thing.score] for thing in one.objects]
    fields = {"objects": objects, "relations": [[0, predicate, 1, 0.9]]}
    record = {records.as_json(fields), records.of_name(one.name)}
    lines = records.Reader(lambda _: set()).lines(photo, record)
    minted = f"<{DEFAULT_BASE}relation/{predicate}>"
    lines.add(f"{minted} <{expand('rdf:type')}> <{expand('owl:ObjectProperty')}>")
    lines.add(f'{minted} <{expand("rdfs:label")}> "{predicate}"')
    return "".join(f"{line} .\n" for line in lines)


@pytest.mark.parametrize("predicate", ["cuts", "cutting"])
def test_a_minted_relation_is_found_with_ours_and_then_replaced(
    store, written, tmp_path, predicate
):
    old = scene("old", "person, cake", (0, predicate, 1, 0.9))
    (path := tmp_path / "old.nt").write_text(as_0_1_0_wrote(old, predicate))
    load(store, path)
    img2kg.push(written(DOINGS[1:2])[0], store)
    finder = img2kg.Finder(store)
    for search in "person cuts cake", "person cutting cake", "cake cut by person":
        said = {match.name: match.relations[0].predicate for match in finder.find(search)}
        assert said == {"old": predicate, "cuts": "cuts"}
        assert names(finder, finder.find(search).formula) == "cuts old"

    path, triples = written([old, DOINGS[1]])
    assert img2kg.push(path, store).replaced == 1
    assert held(store) == triples
