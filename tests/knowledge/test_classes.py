"""The built-in classes as data: their hierarchy, words, prompts and WordNet links."""

import re
from pathlib import Path

import pytest
import rdflib
from rdflib import RDFS, SKOS
from support import needs

from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.ontology import FOLDER
from img2kg.words import plurals, spelling_key

KG, OBJ = rdflib.Namespace(PREFIXES["kg"]), rdflib.Namespace(PREFIXES["obj"])
WORDNET = Path("/usr/share/wordnet/data.noun")
BOX_WORDS = RDFS.label | SKOS.altLabel | KG.kindLabel
# Each class of release 0.1.0, by the parent that it had there.
RELEASED = {
    "Object": (
        "Person PottedPlant Animal Vehicle StreetFurniture Accessory SportsEquipment Tableware "
        "Food Furniture Fixture Electronics Appliance HouseholdItem"
    ),
    "Animal": "Bird Cat Dog Horse Sheep Cow Elephant Bear Zebra Giraffe",
    "Vehicle": "Bicycle Car Motorcycle Airplane Bus Train Truck Boat",
    "StreetFurniture": "TrafficLight FireHydrant StopSign ParkingMeter",
    "Accessory": "Backpack Umbrella Handbag Tie Suitcase",
    "SportsEquipment": (
        "Frisbee Skis Snowboard SportsBall Kite BaseballBat BaseballGlove Skateboard Surfboard "
        "TennisRacket"
    ),
    "Tableware": "Bottle WineGlass Cup Fork Knife Spoon Bowl",
    "Food": "Fruit Vegetable Sandwich HotDog Pizza Donut Cake",
    "Fruit": "Banana Apple Orange",
    "Vegetable": "Broccoli Carrot",
    "Furniture": "Chair Bench Couch Bed DiningTable",
    "Fixture": "Toilet Sink",
    "Electronics": "Tv Laptop Mouse Remote Keyboard CellPhone",
    "Appliance": "Microwave Oven Toaster Refrigerator HairDrier",
    "HouseholdItem": "Book Clock Vase Scissors TeddyBear Toothbrush",
}


@pytest.fixture(scope="module")
def graph():
    graph = rdflib.Graph()
    for name in ("objects.ttl", "animals.ttl", "things.ttl"):
        graph.parse(FOLDER / name)
    return graph


@pytest.fixture(scope="module")
def classes(graph):
    return sorted({term for term in graph.subjects() if term.startswith(OBJ)})


def above(graph, term):
    return set(graph.transitive_objects(term, RDFS.subClassOf)) - {term}


def test_the_classes_form_one_wide_tree(graph, classes):
    assert len(classes) >= 300
    for term in classes:
        for single in (RDFS.subClassOf, RDFS.label, SKOS.definition):
            assert len(list(graph.objects(term, single))) == 1, (term, single)
        assert KG.Object in above(graph, term), term


def test_person_has_no_sub_classes(graph):
    assert not list(graph.subjects(RDFS.subClassOf, OBJ.Person))


def test_released_classes_keep_their_super_classes(graph):
    for parent, names in RELEASED.items():
        for name in names.split():
            assert (KG.Object if parent == "Object" else OBJ[parent]) in above(graph, OBJ[name])


@pytest.mark.parametrize(("word", "name"), [("plant", "PottedPlant"), ("aircraft", "Airplane")])
def test_a_released_search_word_names_a_class_above_the_one_it_found(graph, word, name):
    named = graph.value(None, RDFS.label, rdflib.Literal(word, "en"))
    assert named in above(graph, OBJ[name])


def test_no_two_classes_share_a_word_or_its_plural(graph, classes):
    meanings = {}
    for term in classes:
        for word in (term.fragment, *graph.objects(term, BOX_WORDS | SKOS.hiddenLabel)):
            for form in (str(word), *plurals(str(word))):
                assert meanings.setdefault(spelling_key(form), term) == term, form


def test_prompts_are_bare_noun_phrases_of_one_class_each(graph, classes):
    meanings = {}
    for term in classes:
        for prompt in list(graph.objects(term, KG.prompt)) or graph.objects(term, RDFS.label):
            assert re.fullmatch(r"(?!(an?|the) )[a-z][a-z' -]*[a-z]", prompt), prompt
            assert meanings.setdefault(prompt, term) == term, prompt


def test_each_later_wordnet_link_is_a_noun_synset_with_a_word_of_the_class(graph):
    lines = {line[:8]: line for line in needs(WORDNET, "wordnet-base").read_text().splitlines()}
    links = [(s, o) for s, o in graph.subject_objects(SKOS.closeMatch) if "wordnet" in o]
    assert len(links) >= 300
    assert len({link for _, link in links}) == len(links)
    released = {OBJ[name] for names in RELEASED.values() for name in names.split()}
    for term, link in links:
        if term in released:  # matched more loosely, as "fruit" is to "edible fruit"
            continue
        assert link.endswith("-n"), term
        _, _, _, count, *rest = lines[link[-10:-2]].split()
        lemmas = {spelling_key(lemma) for lemma in rest[: 2 * int(count, 16) : 2]}
        assert lemmas & {spelling_key(word) for word in graph.objects(term, BOX_WORDS)}, term
