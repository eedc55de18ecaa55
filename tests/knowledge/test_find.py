import json
import random
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from knowledge.samples import SCENES, as_store, random_scene, scene
from support import run

import img2kg
from img2kg import Img2kgError
from img2kg.knowledge.ontology import builtin
from img2kg.knowledge.rdffile import read_quads
from img2kg.retrieval import joining, matching

MANY = list(builtin().classes)
# As img2kg 0.1.0 wrote "man rides horse" and "man on bike", less the boxes and the records.
OLD_PHOTO = """
@prefix : <https://w3id.org/img2kg/id/photo/0/> .
@prefix class: <https://w3id.org/img2kg/id/class/> .
class:Man a owl:Class ; rdfs:subClassOf kg:Object ; rdfs:label "man" .
class:Bike a owl:Class ; rdfs:subClassOf kg:Object ; rdfs:label "bike" .
:photo a schema:ImageObject ; schema:name "old.jpg" ; foaf:depicts :man, :horse, :bike .
:man a class:Man, kg:Object ; rel:rides :horse ; rel:on :bike .
:horse a obj:Horse, obj:Animal, kg:Object .
:bike a class:Bike, kg:Object .
"""


@pytest.fixture(scope="module")
def finder(graph):
    return img2kg.Finder(graph)


def finder_of(scenes, folder, **options):
    img2kg.write(scenes, folder / "graph.nt", **options)
    return img2kg.Finder(folder / "graph.nt")


@pytest.mark.parametrize(
    ("search", "names"),
    [
        ("dog beside person", "walk"),
        ("A Person NEXT TO the dogs.", "walk"),
        ("“people riding horses”", "ride ranch"),
        ("horse ridden by woman", "ride ranch"),
        ("horse riding person", ""),
        ("person riding horse, dog near horse", "ride"),
        ("person riding horse and dog near another horse", "ranch"),
        ("person riding horse beside dog", "ride"),
        ("animal on furniture", "nap"),
        ("kitty is sitting on a sofa", "nap"),
        ("person to the right of person", "walk"),
        ("person wearing tie and holding hot-dog", "lunch"),
        ("person holding hot dogs and wine glasses", "lunch"),
        ("person with cat", ""),
        ("dog", "walk ranch ride"),
        ("two horses", "ranch"),
        ("3 animals", "ranch"),
        ("something on couch", "nap"),
        ("∃x∃y: Person(x) ∧ Dog(y) ∧ Beside(x,y)  # walk.jpg", "walk"),
        ("exists a, b. (person(a) & dog(b) & NextTo(a, b))", "walk"),
        ("Horse(x) and Horse(y) and x != y", "ranch"),
        ("∃x∃y: Dog(x) ∧ Animal(y)", "ranch ride"),
        ("∃x: Dog(x) ∧ Cat(x)", ""),
        ("∃x∃y: SitsOn(x,y)", "nap"),
    ],
)
def test_photos_in_order(finder, search, names):
    assert [match.name.removesuffix(".jpg") for match in finder.find(search)] == names.split()


def test_evidence_is_the_best_claim_behind_an_entailed_fact(finder):
    (match,) = finder.find("person near dog")
    assert match.confidence == 0.88
    assert match.relations == (img2kg.Relation(1, "beside", 0, score=0.88),)
    assert match.objects == SCENES[2].objects[1::-1]
    assert match.evidence == "dog 0.97 beside (0.88) person 0.96"


def test_floor_and_pages(finder):
    assert [m.name for m in finder.find("person riding horse", min_confidence=0.91)] == ["ride.jpg"]
    assert not finder.find("two people", min_confidence=0.6)
    page = finder.find("dog", limit=1, offset=1)
    assert (page.total, [m.name for m in page]) == (3, ["ranch.jpg"])
    assert finder.find("⊤").total == finder.find("true").total == len(SCENES)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ("dog besid person", "'besid' is not a known relation: did you mean 'beside'"),
        ("giraff", "did you mean 'giraffe'"),
        ("dog person", "put a relation or a comma"),
        ("dog beside", "needs an object on each side"),
        ("three people on two horses", "unclear"),
        ("999 dogs", "at most 300"),
        ("  ", "names no object"),
        ("∃x: Dgo(x)", "did you mean 'dog'"),
        ("∃x: Dog(y)", "'y' has no ∃"),
        ("∃x: ¬Dog(x)", "character 5: a search takes only ∃ and ∧"),
        ("∃x: Dog(x) ∧", "found the end"),
        pytest.param("(" * 99_000, "found the end", id="deep"),
        pytest.param("dog, " * 30_000, "longer than", id="long"),
        pytest.param("dog, " * 1001, "at most 2,000 words", id="wordy"),
        pytest.param(" & ".join(f"{c}(x)" for c in MANY), "at most 10 classes", id="classes"),
    ],
)
def test_a_bad_search_names_its_fault(finder, search, message):
    with pytest.raises(Img2kgError, match=message):
        finder.find(search)


PIECES = (
    "dog person horses near beside riding and with , ; the two 0 7 another not ∃x ∃y exists x y : "
    "( ) ∧ & Dog(x) Person(y) Near(x,y) On(x,x) ⊤ != # \" ' < > { } \\ \x00 \udcff ² İ"
)


@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES.split(" ")) | st.text(max_size=3), max_size=9), st.booleans()
)
def test_any_text_gives_an_answer_or_a_message(finder, pieces, spaced):
    try:
        found = finder.find((" " if spaced else "").join(pieces))
    except Img2kgError as error:
        assert str(error).encode()
    else:
        assert finder.find(found.formula).page == found.page


def test_every_photo_satisfies_its_own_formula(tmp_path):
    crowds = [random_scene(1, 50, links) for links in (0, 20, 60, 300)]
    crowds += [random_scene(2, 50, links, predicates=["beside"]) for links in (15, 30, 49, 150)]
    crowds.append(random_scene(3, 50, 40, ["person", "car", "animal", "dog", "", "c++"]))
    scenes = [*SCENES, *crowds]
    img2kg.write(scenes, tmp_path / "all.fol")
    finder = finder_of(scenes, tmp_path)
    for one, line in zip(scenes, (tmp_path / "all.fol").read_text().splitlines(), strict=True):
        assert one.name in [match.name for match in finder.find(line)]
    assert not finder.find("51 people")


def test_the_solver_agrees_with_trying_everything():
    chance = random.Random(0)
    solved = 0
    for _ in range(400):
        names, count = "abcdef"[: chance.randint(3, 6)], chance.randint(2, 4)

        def rows(arity, names=names):
            options = list(permutations(names, arity))
            kept = chance.sample(options, chance.randint(1, len(options)))
            return {row: chance.randint(1, 20) / 20 for row in kept}

        tables = {"p": rows(2), "q": rows(2)}
        needs = [matching.Constraint((x,), (), rows(1)) for x in range(count)]
        for name in chance.choices("pq", k=chance.randint(0, 4)):
            ends = tuple(chance.sample(range(count), 2))
            needs.append(matching.Constraint(ends, (name, f"^{name}"), tables[name]))

        def strength(objects, needs=needs):
            return min(n.rows.get(tuple(objects[x] for x in n.variables), 0) for n in needs)

        best = max(map(strength, permutations(names, count)), default=0)
        found = matching.best_solution(count, needs)
        assert (found.confidence if found else 0) == best
        if found:
            solved += 1
            assert strength(found.objects) == best and len(set(found.objects)) == count
    assert 100 < solved < 400


def test_a_photo_that_takes_too_long_is_named(tmp_path, monkeypatch):
    ring = [(n, "beside", (n + 1) % 8) for n in range(8)]
    img2kg.write([scene("ring.jpg", ", ".join(["person"] * 8), *ring)], path := tmp_path / "g.ttl")
    triangle = "Beside(a,b) & Beside(b,c) & Beside(c,a)"
    assert img2kg.find(path, triangle).undecided == ()
    monkeypatch.setattr(joining, "MOST_JOINED", 0)
    monkeypatch.setattr(matching, "EFFORT", 0)
    assert "Too crowded to decide" in run("find", path, triangle).stderr


def test_own_labels_are_words_too(tmp_path):
    own = scene("a.jpg", "fox cub, c++, Café table, dog", (0, "sniffs", 1), (2, "bolted to", 1))
    finder = finder_of([own], tmp_path, base="https://example.org/")
    assert finder.find("fox cubs sniffing C++, cafe\u0301 tables bolted to c++")[0].confidence == 1
    assert not finder.find("dog sniffs c++")


def names(finder, search):
    found = finder.find(search)
    assert finder.find(found.formula).page == found.page
    return " ".join(sorted(match.name.removesuffix(".jpg") for match in found))


def test_a_known_synonym_joins_its_class_and_keeps_its_label(tmp_path):
    mine = scene("mine.jpg", "Man, horse, bikes", (0, "rides", 1), (2, "beside", 1))
    finder = finder_of([*SCENES, mine], tmp_path)
    assert names(finder, "man riding a horse") == "mine ranch ride"
    assert finder.find("person riding horse beside vehicle")[0].evidence == (
        "Man rides horse, bikes beside horse"
    )


@pytest.fixture
def old_graph(graph, tmp_path):
    (path := tmp_path / "old.ttl").write_text(graph.read_text("utf-8") + OLD_PHOTO, "utf-8")
    return path


def test_a_class_of_an_older_graph_is_found_with_the_built_in_one(old_graph, store):
    triples = "".join(f"{quad.triple} ." for quad in read_quads(old_graph))
    store.update(f"INSERT DATA {{ GRAPH <{store.graph}> {{ {triples} }} }}")
    loaded = img2kg.Finder(as_store(old_graph))
    for finder in img2kg.Finder(old_graph), img2kg.Finder(store), loaded:
        for search in "man riding a horse", "people riding horses", "Man(x) & Rides(x,y)":
            assert names(finder, search) == "old ranch ride"
        assert names(finder, "person on vehicle") == names(finder, "own man") == "old"


def test_a_graphs_own_word_hides_no_built_in_meaning(tmp_path):
    own = [
        scene("desk.jpg", "table, cat", (1, "in", 0)),
        scene("pony.jpg", "horse, person", (0, "ridden by", 1)),
        scene("signs.jpg", "a, 2, i, thing", (0, "with", 1)),
    ]
    meal = scene("meal.jpg", "dining table, cat, bowl", (1, "inside", 2))
    path = tmp_path / "graph.ttl"
    img2kg.write([*SCENES, meal, *own], path)
    for finder in img2kg.Finder(path), img2kg.Finder(as_store(path)):
        assert names(finder, "tables") == "desk meal"
        assert names(finder, "dining table") == "meal"
        assert names(finder, "own table") == "desk"
        assert names(finder, "cat in thing") == "desk meal"
        assert names(finder, "horse ridden by person") == "pony ranch ride"
        assert names(finder, "a cat with a couch") == names(finder, "cat is on a sofa") == "nap"
        assert names(finder, "2 horses") == "ranch"
        assert names(finder, "2") == names(finder, "With(x,y)") == "signs"
        evidence = finder.find("horse ridden by person")[1].evidence
        assert evidence == "person 0.99 rides (0.91) horse 0.98"


def test_labels_show_as_typed_and_spellings_share_a_class(tmp_path):
    first = scene("a.jpg", "iPhone 15 Pro, USB-C hub", (0, "über", 1), (0, "plugged into", 1))
    second = scene("b.jpg", "i_phone_15_pro, iphone 15 pro, hub", (0, "pluggedInto", 2))
    finder = finder_of([first, second], tmp_path)
    labels = "SELECT ?c ?label { ?c a ?t ; rdfs:label ?label FILTER CONTAINS(STR(?c), '/id/') "
    labels += "VALUES ?t { owl:Class owl:ObjectProperty } }"
    declared = img2kg.query(finder.source, labels)
    assert sorted((row["c"].rpartition("/")[2], row["label"]) for row in declared) == [
        ("Hub", "hub"),
        ("IPhone15Pro", "iPhone 15 Pro"),
        ("Iphone15Pro", "iphone 15 pro"),
        ("UsbCHub", "USB-C hub"),
        ("_fc_ber", "über"),
        ("pluggedInto", "plugged into"),
    ]
    assert finder.find("iphone 15 pro über usb c hub")[0].evidence == "iPhone 15 Pro über USB-C hub"
    assert names(finder, "two IPHONE 15 PROs") == "b"
    with pytest.raises(Img2kgError, match="did you mean 'iPhone 15 Pro'"):
        finder.find("iphone15pr")


def test_the_command(graph):
    done = run("find", graph, "person", "riding", "horse", "--limit", 1, "--sparql")
    assert done.stdout == "0.91  ride.jpg  person 0.99 rides (0.91) horse 0.98\n"
    sparql, summary = done.stderr.split("\n\n")
    assert summary == "2 photos match ∃x∃y: Person(x) ∧ Horse(y) ∧ Rides(x,y)\n"
    assert len({row["photo"] for row in img2kg.query(graph, sparql)}) == 2
    (photo,) = json.loads(run("find", graph, "cat", "--format", "json").stdout)["photos"]
    assert photo["objects"][0]["box"] == [0, 20, 50.5, 100]
    assert run("find", graph, "cat", "--format", "csv").stdout.split("\n")[1].startswith("0.93,nap")
    assert run("find", graph, "zebra").exit_code == 1
