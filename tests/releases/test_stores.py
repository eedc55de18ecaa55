"""A new extraction exactly replaces what 0.1.0 put in a store."""

import ast
import urllib.request
from urllib.parse import quote

import pyoxigraph as ox
import pytest
from knowledge.stores import by_hand, held, load, names, stated
from support import ROOT

import img2kg
from img2kg.knowledge import records, turtle
from img2kg.knowledge.lines import RECORD
from img2kg.knowledge.ontology import builtin_triples
from img2kg.knowledge.release_0_1.vocabulary import builtin_ontology

OLD = ROOT / "tests/releases/0.1.0"
OWN_BASE = "https://example.org/archive/"
CUP = "https://w3id.org/img2kg/id/photo/3f1c7f90bc7535706c51ef693290dcf2/cup-172-18-239-269"
LATER = """
obj:Lamp a owl:Class ; rdfs:subClassOf obj:Furniture .
obj:Cup rdfs:subClassOf obj:Lamp .
rel:on rdfs:subPropertyOf rel:above .
"""


@pytest.fixture
def later(later_ontology, monkeypatch):
    """An ontology and a writer that differ from those of 0.1.0."""
    monkeypatch.setattr(turtle, "_region", lambda thing, _: f":{thing.slug} kg:boxed true .\n")
    monkeypatch.setattr(turtle, "_decimal", lambda number: f"{number:.2f}")
    return later_ontology(LATER, "dining table")


def again():
    """The photos of graph.ttl, by other settings and with no position."""
    for one in img2kg.read_scenes(OLD / "scenes.jsonl"):
        made = one.extraction.replace(version="2")
        yield one.replace(extraction=made, metadata=one.metadata.replace(latitude=None))


@pytest.mark.parametrize("name", ["graph.ttl", "own.ttl"])
def test_the_records_stand_for_every_triple(name):
    quads = list(ox.parse(path=OLD / name))
    found = {}
    for quad in quads:
        if str(quad.predicate) == RECORD:
            found.setdefault(quad.subject.value, set()).add(quad.object.value)
    reader = records.Reader(found.__getitem__)
    lines = {line for node in found for line in reader.lines(node, found[node])}
    for line in {line for node in found for line in reader.term_records(node, found[node])}:
        (quad,) = ox.parse(f"{line} .", ox.RdfFormat.N_TRIPLES)
        lines |= reader.lines(quad.subject.value, {quad.object.value}) - {line}
    assert lines == set(map(str, quads))


@pytest.mark.parametrize("put", [load, lambda store, path: img2kg.push(path, store)])
def test_a_later_release_leaves_nothing_of_0_1_0_and_all_of_the_users(store, written, later, put):
    for name in ("graph.ttl", "own.ttl"):
        put(store, OLD / name)
        assert img2kg.push(OLD / name, store).unchanged == 2
    assert held(store) == stated(OLD / "graph.ttl") | stated(OLD / "own.ttl")
    theirs = by_hand(
        store,
        "INSERT",
        f"<{CUP}> a obj:Vase ; rdfs:label 'my cup' . <{OWN_BASE}class/Lamp> rdfs:label 'Lampe' .",
    )

    path, photos = written(again(), ontology=later)
    assert img2kg.push(path, store).replaced == 2
    path, own = written(img2kg.read_scenes(OLD / "own.jsonl"), base=OWN_BASE, ontology=later)
    assert img2kg.push(path, store, prune=True).replaced == 2
    assert held(store) == photos | own | theirs


@pytest.mark.parametrize("syntax", ["ttl", "nt", "nq", "trig", "jsonld", "rdf"])
def test_each_syntax_is_replaced_after_oxigraphs_own_loader(oxigraph, written, syntax):
    store = img2kg.Endpoint(f"{oxigraph}/update", graph=f"urn:loaded:{syntax}")
    upload = urllib.request.Request(
        f"{oxigraph}/store?graph={quote(store.graph)}",
        (OLD / f"graph.{syntax}").read_bytes(),
        {"Content-Type": ox.RdfFormat.from_extension(syntax).media_type},
    )
    urllib.request.urlopen(upload, timeout=30).close()
    assert img2kg.push(OLD / f"graph.{syntax}", store).unchanged == 2
    path, triples = written(again())
    img2kg.push(path, store)
    assert held(store) == triples


def test_names_of_0_1_0_are_kept_until_pruned(store, written):
    load(store, OLD / "graph.ttl")
    path, triples = written([next(again()).replace(name="kitten.jpg")])
    img2kg.push(path, store)
    assert names(store) == ["cat.jpg", "coffee.jpg", "copies/Málaga.jpg", "kitten.jpg"]
    assert img2kg.push(path, store, prune=True, yes=True).pruned == 1
    assert held(store) == triples


def test_the_ontology_that_0_1_0_pushed_is_replaced(store, written, later_ontology, tmp_path):
    (old := tmp_path / "ontology.ttl").write_text(builtin_ontology())
    load(store, old)
    later_ontology("", "dining table")
    path, triples = written(again())
    img2kg.push(path, store, with_ontology=True)
    (new := tmp_path / "ontology.nt").write_text("".join(f"{t} .\n" for t in builtin_triples()))
    now = {triple for triple in held(store) - triples if not triple[1].endswith("#record")}
    label = "http://www.w3.org/2000/01/rdf-schema#label"
    assert stated(new) - now == {
        ("https://w3id.org/img2kg/object#DiningTable", label, "dining table")
    }
    assert now <= stated(new)


def test_the_migration_imports_nothing_that_may_change():
    for file in (ROOT / "img2kg/knowledge/release_0_1").glob("*.py"):
        imports = ast.walk(ast.parse(file.read_text("utf-8")))
        for line in (ast.unparse(n) for n in imports if isinstance(n, ast.Import | ast.ImportFrom)):
            assert "img2kg" not in line or "img2kg.knowledge.release_0_1." in line


def test_a_packed_record_still_unpacks():
    """It is that of the cat in graph.ttl, and fails if the preset dictionary is touched."""
    cat = "https://w3id.org/img2kg/id/photo/7edf71ccb1560cfcc509bff4be894099"
    record = (OLD.parent / "packed-record.json").read_text().strip()
    lines = records.Reader(lambda _: set()).lines(cat, {record})
    written = {str(quad) for quad in ox.parse(path=OLD / "graph.ttl") if cat in quad.subject.value}
    assert lines - written == records.record_lines(cat, [record])
    assert {line.split()[1] for line in written - lines} == {RECORD, "<https://schema.org/name>"}
