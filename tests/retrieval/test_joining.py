"""Matching all photos at once, against trying every choice of objects in each."""

import random
from itertools import permutations

import pytest
from knowledge.samples import as_store, random_scene

import img2kg
from img2kg.knowledge import graphfile
from img2kg.knowledge.facts import facts_of
from img2kg.knowledge.ontology import builtin
from img2kg.retrieval import joining, triples

LABELS, PREDICATES = ["person", "dog", "cat"], ["on", "beside", "holds"]
SCENES = [random_scene(seed, 2 + seed % 5, seed % 14, LABELS, PREDICATES) for seed in range(40)]


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    img2kg.write(SCENES, path := tmp_path_factory.mktemp("joining") / "graph.ttl")
    return path


def strongest(scene, classes, links):
    ontology = builtin()
    facts, sure = facts_of(scene, ontology, "urn:x:"), {}
    for s, relation, o, score in facts.statements:
        for fact in ontology.rules.entailed(s, relation.name, o):
            sure[fact] = max(score, sure.get(fact, 0))
    for at, thing in enumerate(facts.things):
        sure |= {(at, kind.name): thing.claim.score for kind in ontology.types(thing.kind)}

    def strength(chosen):
        wanted = [
            *zip(chosen, classes, strict=True),
            *((chosen[s], p, chosen[o]) for s, p, o in links),
        ]
        return min(sure.get(fact, 0) for fact in wanted)

    return max(map(strength, permutations(range(len(facts.things)), len(classes))), default=0)


@pytest.mark.parametrize("most_joined", [joining.MOST_JOINED, 3])
def test_each_photo_gets_its_best_solution(graph, monkeypatch, most_joined):
    monkeypatch.setattr(joining, "MOST_JOINED", most_joined)
    finder, store, chance = img2kg.Finder(graph), img2kg.Finder(as_store(graph)), random.Random(0)
    matched = 0
    for _ in range(60):
        classes = chance.choices(["Person", "Dog", "Animal", "Object"], k=chance.randint(2, 4))
        pairs = [chance.sample(range(len(classes)), 2) for _ in range(chance.randint(0, 3))]
        links = [(s, chance.choice(["near", "near", *PREDICATES]), o) for s, o in pairs]
        atoms = [f"{name}(x{at})" for at, name in enumerate(classes)]
        formula = " & ".join(atoms + [f"{p}(x{s},x{o})" for s, p, o in links])
        found = finder.find(formula)
        best = {scene.name: strongest(scene, classes, links) for scene in SCENES}
        assert {m.name: m.confidence for m in found} == {n: p for n, p in best.items() if p}
        for match in found:
            assert min(c.score for c in (*match.objects, *match.relations)) == match.confidence
            assert len(set(match.object_iris)) == len(classes)
        assert store.find(formula).page == found.page
        matched += found.total
    assert matched > 300


def test_a_large_files_columns_are_made_once_and_again_if_damaged(graph, cache_folder, monkeypatch):
    expected = img2kg.find(graph, "dog near person").page
    monkeypatch.setattr(graphfile, "INDEX_FROM_BYTES", 0)
    assert img2kg.find(graph, "dog near person").page == expected != ()
    (kept,) = cache_folder.glob("graphs/*/*.npz")
    kept.write_bytes(kept.read_bytes()[:5000])
    assert img2kg.find(graph, "dog near person").page == expected
    monkeypatch.setattr(triples.Triples, "read", lambda *_: pytest.fail("the graph was read"))
    assert img2kg.find(graph, "dog near person").page == expected
