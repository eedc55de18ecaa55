"""A scene's concepts in graphs, stores and searches."""

import json

import pyshacl
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from knowledge.samples import ABOUT, DOCK, SCENES, as_store, concepts, scene
from knowledge.stores import by_hand, held, load, stated
from rdflib import RDF, SKOS
from support import run

import img2kg
from img2kg import Concept, Img2kgError
from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.rdffile import SYNTAXES
from img2kg.knowledge.terms import DEFAULT_BASE

CON, KG, SCHEMA = (rdflib.Namespace(PREFIXES[name]) for name in ("con", "kg", "schema"))
YARD = scene("yard.jpg", concepts=(DOCK,))


def claims(graph):
    statements = graph.subjects(RDF.predicate, SCHEMA.about)
    scores = {graph.value(s, RDF.object): graph.value(s, KG.confidence) for s in statements}
    return {concept: score and float(score) for concept, score in scores.items()}


def test_broader_concepts_are_written_out_and_only_stated_ones_have_claims(caplog):
    rejected = Concept("kitchen", score=0.99, verdict="rejected")
    stated_ones = concepts("Beaches:0.5, beach:0.9, Edvard Munch")
    graph = img2kg.to_graph([scene("a.jpg", concepts=(*stated_ones, rejected))])
    munch = rdflib.URIRef(f"{DEFAULT_BASE}concept/EdvardMunch")
    assert claims(graph) == {CON.Beach: 0.9, munch: None}
    about = set(graph.objects(None, SCHEMA.about))
    assert about >= {CON.Beach, CON.Outdoors, munch}
    assert about == set(graph.subjects(RDF.type, SKOS.Concept))
    assert not about & {CON.Kitchen, CON.Indoors}
    assert graph.value(CON.Beach, SKOS.prefLabel) == rdflib.Literal("beach", "en")
    assert CON.Outdoors in graph.transitive_objects(CON.Beach, SKOS.broader)
    assert not caplog.text


@pytest.mark.parametrize("extension", SYNTAXES)
def test_every_syntax_has_the_same_triples(written, thesaurus, extension):
    scenes = [*ABOUT, YARD, scene("odd.jpg", concepts=concepts("<b>\"c++\" & 'é'</b>, 猫"))]
    _, turtle = written(scenes, ontology=thesaurus)
    assert written(scenes, extension, ontology=thesaurus)[1] == turtle


def test_a_concept_is_declared_once(written, thesaurus):
    again = [one.replace(sha256=f"{number:x}" * 64) for number, one in enumerate([*ABOUT, YARD])]
    path, _ = written([*ABOUT, YARD, *again], ".nt", ontology=thesaurus)
    lines = path.read_text("utf-8").splitlines()
    assert len(lines) == len(set(lines))


def test_the_shapes_take_claims_about_concepts_and_no_others(thesaurus):
    shapes = rdflib.Graph().parse(data=run("ontology", "--shapes").stdout)
    graph = img2kg.to_graph([*ABOUT, YARD], ontology=thesaurus)
    assert pyshacl.validate(graph, shacl_graph=shapes)[0]
    graph.set((next(graph.subjects(RDF.object, CON.Beach)), RDF.predicate, SCHEMA.name))
    assert not pyshacl.validate(graph, shacl_graph=shapes)[0]


def test_an_iri_is_kept_with_or_without_its_ontology(thesaurus):
    twins = DOCK, DOCK.replace(iri="urn:other", score=0.6), Concept("beach", "urn:beach", score=0.5)
    for ontology, count in (None, 3), (thesaurus, 5):
        graph = img2kg.to_graph([scene("a.jpg", concepts=twins)], ontology=ontology)
        assert claims(graph) == {rdflib.URIRef(claim.iri): claim.score for claim in twins}
        assert len(set(graph.objects(None, SCHEMA.about))) == count
        assert img2kg.find(graph, "dry dock")[0].concepts == (DOCK,)


def test_a_bad_iri_is_refused(tmp_path):
    with pytest.raises(Img2kgError, match=r"a\.jpg: the concept 'urn:a> b' is not an absolute IRI"):
        img2kg.to_graph([scene("a.jpg", concepts=(Concept("dock", "urn:a> b"),))])
    (path := tmp_path / "a.jsonl").write_text('{"concepts": [{"label": "a", "iri": "dock"}]}')
    with pytest.raises(Img2kgError, match=r"line 1: .*concepts\[0\]\.iri"):
        list(img2kg.read_scenes(path))


def test_copies_of_a_photo_must_agree_on_what_a_person_said():
    with pytest.raises(Img2kgError, match="other objects, relations or concepts"):
        img2kg.to_graph([scene("a.jpg", concepts=concepts(word)) for word in ("beach", "night")])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.text(st.characters(), max_size=30))
def test_any_term_gives_valid_rdf_and_a_true_formula(tmp_path_factory, text):
    one = scene("a.jpg", concepts=(Concept(f"{text}x"),))
    img2kg.write([one], path := tmp_path_factory.getbasetemp() / "terms.rdf")
    assert set(rdflib.Graph().parse(path)) == set(img2kg.to_graph([one]))
    assert img2kg.find(path, img2kg.formula(one)).total == 1


def test_push_and_prune_are_exact(store, written):
    path, triples = written([*ABOUT, YARD])
    img2kg.push(path, store)
    again = img2kg.push(path, store)
    assert (again.unchanged, again.requests, held(store)) == (6, 0, triples)
    by_label = 'ASK { [] schema:about/skos:prefLabel "outdoors"@en }'
    assert img2kg.query(store, by_label)

    changed = [one.replace(concepts=concepts("kitchen:0.5")) for one in ABOUT[:2]]
    assert img2kg.push(written(changed)[0], store).replaced == 2
    assert held(store) == written([*changed, *ABOUT[2:], YARD])[1]
    path, triples = written(SCENES)
    img2kg.push(path, store, prune=True, yes=True)
    assert held(store) == triples


def test_collections_share_a_concept_until_the_last_lets_go(store, written):
    ours, theirs = written(ABOUT), written(ABOUT[:1], base="urn:other:")
    for path, _ in ours, theirs:
        img2kg.push(path, store)
    assert held(store) == ours[1] | theirs[1]
    assert img2kg.push(ours[0], store).requests == 0
    path, ours_now = written(SCENES)
    img2kg.push(path, store, prune=True, yes=True)
    assert held(store) == ours_now | theirs[1]
    path, theirs_now = written(SCENES, base="urn:other:")
    img2kg.push(path, store, prune=True, yes=True)
    assert held(store) == ours_now | theirs_now


def test_a_declaration_follows_the_ontology(store, written, thesaurus):
    for ontology in None, thesaurus, None:
        path, triples = written([YARD], ontology=ontology)
        img2kg.push(path, store, prune=True)
        assert held(store) == triples


def test_a_pushed_ontology_keeps_a_concept_that_no_photo_has(oxigraph, written):
    store = img2kg.Endpoint(f"{oxigraph}/update", graph="urn:test:with-ontology")
    img2kg.push(written([scene("surf.jpg")])[0], store, with_ontology=True)
    before = held(store)
    img2kg.push(written(ABOUT[:1])[0], store)
    img2kg.push(written([scene("surf.jpg")])[0], store)
    assert held(store) == before


def test_a_vocabulary_that_the_user_loaded_stays_whole(store, written):
    dock = f'<{DOCK.iri}> a skos:Concept ; skos:prefLabel "dry dock" ; skos:scopeNote "Ours" .'
    theirs = by_hand(store, "INSERT", dock)
    load(store, written([YARD])[0])
    path, _ = written([scene("yard.jpg")])
    img2kg.push(path, store)
    assert held(store) == stated(path) | theirs


@pytest.fixture(scope="module")
def finders(concept_graph):
    return img2kg.Finder(concept_graph), img2kg.Finder(as_store(concept_graph))


@pytest.mark.parametrize(
    ("search", "names"),
    [
        ("beach", "surf"),
        ("Kitchens", "party"),
        ("painting", "scream"),
        ("surfing", "surf"),
        ("person surfing", "surf"),
        ("street at night", "night"),
        ("a street during the night", "night"),
        ("dog on the beach", "surf"),
        ("cat on the beach", ""),
        ("person on surfboard at the beach with a dog", "surf"),
        ("person in kitchen, cup", "party"),
        ("indoors", "party"),
        ("edvard munch", "scream"),
        ("hat", "shop party"),
        ("hats, kitchen", "party"),
        ("one hat", "shop"),
        ("person wearing hat", "shop"),
        ("person near hat", "shop"),
        ("person holding cup and hat", ""),
        ("painting, Edvard Munch on a pier", "scream"),
        ("About(Night) & about(street)", "night"),
        ("∃x: Hat(x)", "shop"),
        ("∃x: Dog(x) ∧ About(Outdoors)", "surf"),
        ("Near(x,y)", "surf shop"),
    ],
)
def test_photos_in_order(finders, search, names):
    for finder in finders:
        found = finder.find(search)
        assert [match.name.removesuffix(".jpg") for match in found] == names.split()
        assert finder.find(found.formula).page == found.page


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ("kitchn", "did you mean 'kitchen'"),
        ("About(Baech)", "'Baech' is not a known concept: did you mean 'beach'"),
        ("two beaches", "has no count"),
        ("person holding beach", "'holds' needs an object"),
        ("hat, tree, door, flag, gate, fence", "at most 5 words that are both"),
        ("∃x: Dog(x) ∨ (About(Beach))", "not '∨'"),
    ],
)
def test_a_bad_search_names_its_fault(finders, search, message):
    with pytest.raises(Img2kgError, match=message):
        finders[0].find(search)


def test_a_broader_concept_is_as_sure_as_the_best_claim_under_it(concept_graph):
    (match,) = img2kg.find(concept_graph, "dog outdoors")
    assert (match.confidence, match.evidence) == (0.8, "dog 0.80, about beach 0.90")
    assert not img2kg.find(concept_graph, "street at night", min_confidence=0.7)
    (photo,) = json.loads(run("find", concept_graph, "night", "--format", "json").stdout)["photos"]
    assert photo["concepts"] == [{"label": "night", "iri": None, "score": 0.6}]


def test_a_users_term_hides_no_grammar_and_no_relation():
    own = concepts("a, two, near, not, eating, 1920")
    one = scene("a.jpg", "dog, dog, pizza", (0, "near", 1), (0, "eats", 2), concepts=own)
    finder = img2kg.Finder(img2kg.to_graph([one]))
    assert finder.find("a dog near two dogs").formula.endswith("Near(x,y) ∧ Near(x,z)")
    assert finder.find("dog eating a pizza").formula.endswith("Eats(x,y)")
    assert finder.find("dog eating").formula.endswith("∨ (∃x: Dog(x) ∧ About(Eating))")
    assert finder.find("1920").total == finder.find("About(Two)").total == 1


def test_a_store_answers_as_the_file_does(store, written, thesaurus):
    path, _ = written([*ABOUT, YARD], ontology=thesaurus)
    img2kg.push(path, store)
    on_store, on_file = img2kg.Finder(store), img2kg.Finder(path)
    for search in (
        "outdoors",
        "hat",
        "dog on the beach",
        "Seefahrt",
        "graving docks",
        "edvard munch",
    ):
        assert on_store.find(search).page == on_file.find(search).page != ()
    by_hand(store, "INSERT", f"<{on_file.find('night')[0].photo}> schema:about con:Snow .")
    assert img2kg.find(store, "snow")[0].confidence == 1
