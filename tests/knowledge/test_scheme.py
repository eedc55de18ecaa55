"""The concept scheme is sound SKOS, and keeps to what a photo may be said to show."""

import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
import rdflib
from rdflib import RDF, SKOS

from img2kg.vision.detectors import coco

ONTOLOGIES = Path(__file__).parents[2] / "ontologies"
SCHEME = rdflib.URIRef("https://w3id.org/img2kg/concept")
CON = rdflib.Namespace(f"{SCHEME}#")
KG = rdflib.Namespace("https://w3id.org/img2kg/core#")
FACETS = ["places", "activities", "events", "conditions", "media", "genres", "things"]

BANNED_WORDS = {
    "colour": """red orange yellow green blue purple violet pink brown grey gray black white
        beige golden silver""",
    "gender": """man men woman women male female boy girl lady ladies gentleman gentlemen guy
        he she his her bride groom husband wife mother father son daughter""",
    "age": """baby babies infant toddler child children kid teen teenager youth young adult
        old elderly senior""",
}


@pytest.fixture(scope="module")
def graph():
    return rdflib.Graph().parse(ONTOLOGIES / "concepts.ttl")


@pytest.fixture(scope="module")
def concepts(graph):
    return set(graph.subjects(RDF.type, SKOS.Concept))


def texts(graph, *predicates):
    return [text for predicate in predicates for text in graph.objects(None, predicate)]


def test_the_scheme_holds_at_least_300_concepts(graph, concepts):
    assert len(concepts) >= 300
    assert (SCHEME, RDF.type, SKOS.ConceptScheme) in graph
    assert set(graph.subjects(SKOS.inScheme, SCHEME)) == concepts


@pytest.mark.parametrize("predicate", [SKOS.prefLabel, SKOS.definition], ids=lambda p: p.fragment)
def test_each_concept_has_exactly_one(graph, concepts, predicate):
    counts = Counter(graph.subjects(predicate))
    assert {concept for concept in concepts if counts[concept] != 1} == set()


@pytest.mark.parametrize(
    "predicates", [(SKOS.prefLabel, SKOS.altLabel), (KG.prompt,)], ids=["label", "prompt"]
)
def test_no_text_is_shared(graph, predicates):
    counts = Counter(map(str, texts(graph, *predicates)))
    assert [text for text, count in counts.items() if count > 1] == []


def test_labels_and_prompts_are_lower_case_english(graph):
    for text in texts(graph, SKOS.prefLabel, SKOS.altLabel, KG.prompt):
        assert text.language == "en", text
        assert str(text) == text.lower().strip()


def test_broader_links_concepts_without_a_cycle(graph, concepts):
    assert set(graph.objects(None, SKOS.broader)) <= concepts
    broader = {concept: set(graph.objects(concept, SKOS.broader)) for concept in concepts}
    TopologicalSorter(broader).prepare()  # Raises CycleError, naming the cycle.


def test_the_top_concepts_are_those_with_no_broader_one(graph, concepts):
    top = set(graph.subjects(SKOS.topConceptOf, SCHEME))
    assert top == concepts - set(graph.subjects(SKOS.broader))


def test_each_concept_is_in_exactly_one_facet(graph, concepts):
    assert set(graph.subjects(RDF.type, SKOS.Collection)) == {CON[name] for name in FACETS}
    assert Counter(graph.objects(None, SKOS.member)) == Counter(concepts)


def test_a_concept_without_a_prompt_has_narrower_ones(graph, concepts):
    unprompted = concepts - set(graph.subjects(KG.prompt))
    assert unprompted <= set(graph.objects(None, SKOS.broader))


def test_no_concept_repeats_a_coco_class(graph):
    labels = set(map(str, texts(graph, SKOS.prefLabel, SKOS.altLabel)))
    assert labels & set(coco.CLASSES.values()) == set()


@pytest.mark.parametrize("kind", BANNED_WORDS)
def test_no_label_or_prompt_has_a_word_for(graph, kind):
    banned = re.compile(rf"\b({'|'.join(BANNED_WORDS[kind].split())})s?\b")
    for text in texts(graph, SKOS.prefLabel, SKOS.altLabel, KG.prompt):
        assert not banned.search(re.sub("black[ -]and[ -]white", "", text)), text
