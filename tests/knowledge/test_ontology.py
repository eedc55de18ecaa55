from pathlib import Path

import owlrl
import pytest
import rdflib
from knowledge.samples import SCENES, WAREHOUSE, random_scene, scene
from rdflib import OWL, RDF, RDFS, SKOS
from support import needs, run

import img2kg
from img2kg import Img2kgError
from img2kg.knowledge.namespaces import OURS, PREFIXES
from img2kg.knowledge.ontology import FOLDER, builtin
from img2kg.vision.detectors import coco
from img2kg.words import spelling_key

WORDNET = Path("/usr/share/wordnet/data.noun")
LIFT = scene("lift.jpg", "Gabelstapler, pallet:0.9, person", (0, "lifts", 1, 0.8), (0, "lifts", 2))


@pytest.fixture(scope="module")
def owl():
    return rdflib.Graph().parse(data=run("ontology").stdout)


def test_every_coco_label_has_a_class_of_its_own():
    classes = {builtin().class_for(label) for label in coco.CLASSES.values()}
    assert len(classes - {None}) == 80


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("man Men WOMAN children kids people persons Human-Beings", "person"),
        ("bike bikes Bicycles", "bicycle"),
        ("puppies dogs", "dog"),
        ("knives", "knife"),
        ("buses", "bus"),
        ("sofas couches", "couch"),
        ("tennis_ball", "sports ball"),
        ("table bat glass glasses coach screen kitchenware thing", None),
        ("manes skies cares", None),
    ],
)
def test_a_word_types_a_box_only_if_it_names_the_class_or_a_kind_of_it(labels, expected):
    for label in labels.split():
        assert getattr(builtin().class_for(label), "label", None) == expected, label


def test_a_users_own_class_wins_its_word_but_hides_nothing(tmp_path):
    more = 'ex:Man a owl:Class . ex:Scrambler a owl:Class ; skos:altLabel "bike", "Mofa\u00e9" .'
    (path := tmp_path / "mine.ttl").write_text(WAREHOUSE + more, "utf-8")
    ontology = img2kg.load_ontology(path)
    found = [ontology.class_for(label).name for label in ("man", "bikes", "mofae\u0301", "boy")]
    assert found == ["Man", "Scrambler", "Scrambler", "Person"]
    graph = img2kg.to_graph([*SCENES, scene("chess.jpg", "man")], ontology=ontology)
    assert [img2kg.find(graph, words).total for words in ("man", "person", "own man")] == [5, 4, 1]


def test_a_users_class_keeps_its_name_and_words_when_ours_gains_them(tmp_path, caplog):
    more = """ex:Lion a owl:Class . ex:Headgear a owl:Class ; skos:altLabel "Hat" .
        ex:Katze a owl:Class ; rdfs:label "tiger" ."""
    (path := tmp_path / "mine.ttl").write_text(WAREHOUSE + more)
    ontology = img2kg.load_ontology(path)
    assert not caplog.text
    found = [ontology.class_for(label).name for label in ("Lion", "lions", "Hat", "Tiger")]
    assert found == ["Lion", "Lion", "Headgear", "Katze"]
    own = ["Fork_2d_lift", "Headgear", "Katze", "Lion", "Pallet"]
    assert [term.name for term in ontology.own_classes] == own
    zoo = scene("zoo.jpg", "lion")
    assert img2kg.formula(zoo, ontology=ontology) == "∃x: Lion(x)"
    graph = img2kg.to_graph([zoo], ontology=ontology)
    (lion,) = graph.subjects(RDF.type, rdflib.URIRef("https://example.org/warehouse#Lion"))
    assert lion.endswith("/lion-0-20-50.5-80")
    assert img2kg.find(graph, "lion").total == img2kg.find(graph, "own lion").total == 1


def test_a_class_of_0_1_0_keeps_its_name(tmp_path, caplog):
    (path := tmp_path / "mine.ttl").write_text(WAREHOUSE + "ex:Dog a owl:Class .")
    ontology = img2kg.load_ontology(path)
    assert ontology.class_for("dog") == builtin().classes["Dog"]
    assert "the label 'dog' means obj:Dog" in caplog.text


@pytest.mark.parametrize("step", ["rdfs:subClassOf", "rdfs:subPropertyOf"])
def test_a_hierarchy_past_the_limit_is_refused(tmp_path, step):
    chain = "".join(f"ex:t{n} {step} ex:t{n + 1} ." for n in range(5000))
    (path := tmp_path / "mine.ttl").write_text(WAREHOUSE + chain)
    with pytest.raises(Img2kgError, match="entails over 200 terms"):
        img2kg.load_ontology(path)


def test_terms_have_definitions_and_no_word_has_two_meanings(owl):
    terms = [*builtin().classes.values(), *builtin().relations.values()]
    meanings = {}
    for term in terms:
        assert owl.value(rdflib.URIRef(term.iri), SKOS.definition), term
        for word in (term.label, *term.synonyms, *term.search_words, *term.reverse_words):
            assert meanings.setdefault(spelling_key(word), term) == term, word


def test_the_axioms_keep_to_owl_2_dl(owl):
    """Each term is declared as one kind, and every property is simple. SKOS itself is not DL."""
    owl = owl - rdflib.Graph().parse(FOLDER / "concepts.ttl")
    kinds = {OWL.Class, OWL.ObjectProperty, OWL.DatatypeProperty, OWL.AnnotationProperty}
    for s, p, o in owl:
        assert p != OWL.propertyChainAxiom and o != OWL.TransitiveProperty
        for term in (s, p, o):
            if isinstance(term, rdflib.URIRef) and str(term).startswith((*OURS, str(SKOS))):
                assert len(kinds.intersection(owl.objects(term, RDF.type))) == 1, term
        if p in (RDFS.subClassOf, RDFS.domain):
            assert (o, RDF.type, OWL.Class) in owl


def test_wordnet_links_name_synsets_with_our_words(owl):
    lines = needs(WORDNET, "wordnet-base").read_text().splitlines()
    synsets = {line[:8]: line.lower() for line in lines}
    links = [(s, o) for s, o in owl.subject_objects(SKOS.closeMatch) if "wordnet" in o]
    assert len(links) > 80
    for term, link in links:
        words = " ".join(owl.objects(term, RDFS.label | SKOS.altLabel)).split()
        assert any(word[:6] in synsets[link[-10:-2]] for word in words), term


def test_a_reasoner_adds_nothing_and_finds_no_contradiction(owl, warehouse):
    messy = [random_scene(seed, 4, 12, ["person", "dog", "bed"]) for seed in range(6)]
    written = img2kg.to_graph([*SCENES, *messy, LIFT], ontology=warehouse)
    closed = written + owl
    reasoner = owlrl.OWLRL_Semantics(closed, False, False)
    reasoner.closure()
    assert not reasoner.error_messages
    vocabularies = PREFIXES["obj"], PREFIXES["rel"], "https://example.org/", PREFIXES["schema"]
    assert not [
        (s, p, o)
        for s, p, o in closed - written
        if "/photo/" in s and str(o if p == RDF.type else p).startswith(vocabularies)
    ]


def test_find_and_formulas_honour_a_users_ontology(tmp_path, warehouse, caplog):
    img2kg.write([LIFT], path := tmp_path / "graph.ttl", ontology=warehouse)
    assert "left out 'Gabelstapler [0, 20, 50.5, 100] lifts person" in caplog.text  # it is no load
    for search in (
        "vehicle holding load",
        "pallets lifted by fork lift",
        "pallet near Gabelstapler",
    ):
        (match,) = img2kg.find(path, search)
        assert (match.confidence, match.relations[0].predicate) == (0.8, "lifts")
    assert img2kg.find(path, img2kg.formula(LIFT, ontology=warehouse))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("ex:partOf a owl:TransitiveProperty .", "uses owl:TransitiveProperty"),
        ("ex:Van rdfs:subClassOf obj:Vehicel .", "img2kg has no obj:Vehicel"),
        ('ex:Van rdfs:subClassOf "vehicle" .', "needs an IRI"),
        ("ex:lifts a owl:SymmetricProperty .", "contradict each other"),
        ("ex:over owl:inverseOf rel:below .", "has two inverses"),
        ("ex:Baby rdfs:subClassOf ex:Load, obj:Person .", "two disjoint classes"),
        ("ex:Van a foo:Class .", r"mine\.ttl, line 14: .*foo"),
    ],
)
def test_a_faulty_ontology_is_refused(tmp_path, more, message):
    (path := tmp_path / "mine.ttl").write_text(WAREHOUSE + more)
    with pytest.raises(Img2kgError, match=message):
        img2kg.load_ontology(path)


def test_equivalents_are_honoured_and_restrictions_named(tmp_path, caplog):
    more = "ex:Hound owl:equivalentClass obj:Dog ; rdfs:subClassOf [ a owl:Restriction ] ."
    (path := tmp_path / "mine.ttl").write_text(WAREHOUSE + more, "utf-8-sig")
    img2kg.write(SCENES, tmp_path / "graph.ttl", ontology=img2kg.load_ontology(path))
    assert img2kg.find(tmp_path / "graph.ttl", "hounds").total == 3
    assert "restrictions" in caplog.text


def test_the_command_writes_other_syntaxes(owl, tmp_path):
    run("ontology", "-o", tmp_path / "img2kg.rdf")
    assert set(rdflib.Graph().parse(tmp_path / "img2kg.rdf")) == set(owl)
