"""`--concepts`, and `--ontology` classes that name boxes."""

import json
import subprocess
import sys

import pytest
from support import PHOTOS, run, succeeds

import img2kg
from img2kg.knowledge.ontology import builtin
from img2kg.pipeline.entries import own_concepts
from img2kg.vision.encoders import siglip_text

COFFEE, CAT, ASTRONAUT = (PHOTOS / f"{name}.jpg" for name in ("coffee", "cat", "astronaut"))
PREFIXES = """
@prefix ex: <https://example.org/> . @prefix obj: <https://w3id.org/img2kg/object#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(PREFIXES + text if name.endswith(".ttl") else text, "utf-8")
        return tmp_path / name

    return save


def labels(claims):
    return [claim.label for claim in claims]


def test_new_terms_cost_no_pass_over_the_photos_and_are_read_once(models, saved, monkeypatch):
    before = list(img2kg.extract([COFFEE, ASTRONAUT], device="cpu"))
    terms = saved("terms.txt", "espresso\nastronauts\nsteam ploughing\n")
    after = list(img2kg.extract([COFFEE, ASTRONAUT], device="cpu", concepts=terms))
    new = [set(a.concepts) - set(b.concepts) for a, b in zip(after, before, strict=True)]
    assert [labels(concepts) for concepts in new] == [["espresso"], ["astronauts"]]
    assert after[0].relations == before[0].relations
    assert "own_words" in after[0].extraction.settings
    assert models.inferences == 2

    monkeypatch.setattr(siglip_text, "embed_captions", lambda _: pytest.fail("the text model ran"))
    fewer = saved("fewer.txt", "Espresso\n")
    assert "Espresso" in labels(next(img2kg.extract(COFFEE, device="cpu", concepts=fewer)).concepts)
    assert list(img2kg.extract([COFFEE, ASTRONAUT], device="cpu")) == before


def test_skos_keeps_its_iris_and_broader_concepts(saved, tmp_path):
    skos = saved(
        "subjects.ttl",
        """ex:1 a skos:Concept ; skos:prefLabel "espresso" ; skos:broader ex:2 .
        ex:2 a skos:Concept ; skos:prefLabel "refreshments" .
        ex:3 a skos:Concept ; skos:prefLabel "monochrome" .""",
    )
    graph, photos = tmp_path / "graph.ttl", (COFFEE, PHOTOS / "photographer.jpg")
    succeeds("extract", *photos, "--device", "cpu", "--concepts", skos, "-o", graph)
    query = """SELECT ?name ?concept { [] schema:name ?name ; schema:about ?concept
        FILTER(STRSTARTS(STR(?concept), "https://example.org/")) } ORDER BY ?concept"""
    assert succeeds("query", graph, query, "--format", "csv").stdout.split()[1:] == [
        "coffee.jpg,https://example.org/1",
        "coffee.jpg,https://example.org/2",
        "photographer.jpg,https://example.org/3",
    ]
    for term in "espresso", "monochrome":
        photo = photos[term == "monochrome"]
        options = "--concept", term, "--concepts", skos, "--mask-size", 112, "--json"
        why = succeeds("explain", photo, "--device", "cpu", *options, "-o", tmp_path / "why.png")
        assert json.loads(why.stdout)["claim"]["iri"].startswith("https://example.org/")


def test_terms_that_are_all_built_in_need_no_text_model(models, saved, monkeypatch):
    monkeypatch.setattr(siglip_text, "embed_captions", lambda _: pytest.fail("the text model ran"))
    files = (
        saved("a.txt", "Beaches"),
        saved("b.ttl", 'ex:1 a skos:Concept ; skos:prefLabel "monochrome" .'),
    )
    (scene,) = img2kg.extract(PHOTOS / "photographer.jpg", device="cpu", concepts=files)
    built_in, own = scene.concepts
    assert (own.iri, own.score) == ("https://example.org/1", built_in.score)


def test_a_users_class_names_a_box_that_keeps_its_relations(models, saved):
    (before,) = img2kg.extract(COFFEE, device="cpu")
    classes = """ex:EspressoCup rdfs:subClassOf obj:Cup . ex:BeerTankard rdfs:subClassOf obj:Cup .
        ex:SphynxCat rdfs:subClassOf obj:Cat . ex:Astronaut rdfs:subClassOf obj:Person .
        ex:Forklift a owl:Class ."""
    ontology = img2kg.load_ontology(saved("mine.ttl", classes))
    coffee, cat, astronaut = img2kg.extract(
        [COFFEE, CAT, ASTRONAUT], device="cpu", ontology=ontology
    )
    assert labels(coffee.objects) == ["espresso cup", *labels(before.objects[1:])]
    assert coffee.relations == before.relations
    assert labels(cat.objects) == ["cat"]
    assert astronaut.objects[0].label == "person"
    assert models.inferences == 3
    assert img2kg.find(img2kg.to_graph([coffee], ontology=ontology), "cup on table").total == 1


def test_given_labels_stand_and_only_unlabelled_boxes_are_named(saved):
    objects = [
        {"label": "horse", "box": [0, 1, 600, 395], "score": 0.9},
        {"box": [171, 18, 411, 287]},
    ]
    rows = saved("boxes.jsonl", json.dumps({"image": str(COFFEE), "objects": objects}))
    assert labels(next(img2kg.extract(boxes=rows)).objects) == ["horse", "tableware"]
    ontology = img2kg.load_ontology(saved("mine.ttl", "ex:EspressoCup rdfs:subClassOf obj:Cup ."))
    (scene,) = img2kg.extract(boxes=rows, ontology=ontology)
    assert labels(scene.objects) == ["horse", "espresso cup"]


def test_no_term_for_a_colour_gender_age_or_origin_is_scored(caplog):
    refused = "Women", "elderly people", "red", "Dark Blue", "African Americans", "Asian workers"
    kept = "red squirrel", "African elephant", "manhole", "Black Sea", "old town", "Indian Ocean"
    assert labels(own_concepts(builtin(), refused + kept)) == list(kept)
    assert "'Women'" in caplog.text


def test_a_bad_file_is_named_with_its_line_and_is_never_the_output(saved):
    terms = saved("terms.txt", "harbour\n???\n")
    assert "terms.txt, line 2" in run("extract", COFFEE, "--concepts", terms).stderr
    skos = saved("s.ttl", 'ex:1 a skos:Concept ; skos:prefLabel "quay" .')
    assert "also an input" in run("extract", COFFEE, "--concepts", skos, "-o", skos).stderr
    assert "has no concepts" in run("extract", COFFEE, "--concepts", skos, "--papers").stderr


def test_a_default_run_on_a_cpu_needs_neither_a_text_model_nor_vgg16():
    script = f"""if True:
        import sys, img2kg
        from img2kg.vision import hub
        file = hub.Pretrained.file

        def only_images(weights, *name):
            assert weights in (hub.DETR, hub.SIGLIP), weights
            return file(weights, *name)

        hub.Pretrained.file = only_images
        (scene,) = img2kg.extract({str(ASTRONAUT)!r}, device="cpu")
        labels = [thing.label for thing in scene.objects]
        assert any("helmet" in (labels[r.subject], labels[r.object]) for r in scene.relations)
        assert not {{"transformers", "sentencepiece"}} & sys.modules.keys()
        assert not [model for model in scene.extraction.models if "vgg" in model.name]
    """
    subprocess.run([sys.executable, "-c", script], check=True)
