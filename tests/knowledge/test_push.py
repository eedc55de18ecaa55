"""Pushes to real stores, read back and compared."""

from contextlib import suppress
from dataclasses import replace
from itertools import count

import pyoxigraph as ox
import pytest
from knowledge.samples import RUN, SCENES, random_scene, scene
from support import run

import img2kg
from img2kg import Img2kgError
from img2kg.knowledge.answer import value_of
from img2kg.knowledge.terms import DEFAULT_BASE

ODD = scene("旅行/é🙂 \"q'\\\n%20.jpg", "t-shirt:0.123456, 猫", (0, "näher als", 1))
AGAIN = [
    replace(
        one,
        objects=one.objects[:2],
        relations=one.relations[:1],
        extraction=replace(RUN, version="2"),
    )
    for one in SCENES
]


def comparable(triples):
    """Stores keep a number's value, and not its spelling. Virtuoso rounds a WKT point."""
    rows = (tuple(map(value_of, triple)) for triple in triples)
    return {(s, p, o[:10] if p.endswith("asWKT") else o) for s, p, o in rows}


def held(store):
    return comparable(store.select("?s ?p ?o", "?s ?p ?o"))


@pytest.fixture
def written(tmp_path):
    """Writes scenes, and returns the file and its triples."""
    numbers = count()

    def write(scenes, **options):
        img2kg.write(scenes, path := tmp_path / f"{next(numbers)}.ttl", **options)
        return path, comparable(quad.triple for quad in ox.parse(path=path))

    return write


def test_the_store_gets_the_file_and_twice_is_once(store, written):
    path, triples = written([*SCENES, ODD, random_scene(0, 50, 150), replace(ODD, name="copy")])
    assert img2kg.push(path, store, dry_run=True).added == 8
    assert not held(store)
    assert img2kg.push(path, store).added == 8
    assert held(store) == triples
    assert img2kg.push(path, store).unchanged == 8
    assert held(store) == triples


def test_new_facts_replace_ours_and_spare_the_users(store, written):
    img2kg.push(written([*SCENES, ODD])[0], store)
    dog = f"{DEFAULT_BASE}photo/{SCENES[0].sha256[:32]}/dog-20-20-50.5-80"
    added = f"""
        <{dog}> <http://www.w3.org/2000/01/rdf-schema#label> "Rex" ;
            a <https://w3id.org/img2kg/object#Cat> .
        <urn:album> <urn:shows> <{dog}> ."""
    store.update(f"INSERT DATA {{ GRAPH <{store.graph}> {{ {added} }} }}")
    theirs = comparable(quad.triple for quad in ox.parse(added, ox.RdfFormat.TURTLE))
    other_path, others = written(SCENES[:1], base="urn:elsewhere:")
    img2kg.push(other_path, store)

    path, triples = written(AGAIN[:4])
    assert img2kg.push(path, store).replaced == 4
    assert held(store) == written([*AGAIN[:4], *SCENES[4:], ODD])[1] | theirs | others
    assert img2kg.push(path, store, prune=True).pruned == 3
    terms = {
        t for t in held(store) if t[0].startswith((f"{DEFAULT_BASE}class", f"{DEFAULT_BASE}rel"))
    }
    assert held(store) - terms == triples | theirs | others
    with pytest.raises(Img2kgError, match="would empty the store"):
        img2kg.push(written([])[0], store, prune=True)


def test_facts_from_an_earlier_ontology_are_replaced(store, written, warehouse):
    lift = scene("lift.jpg", "fork lift, pallet, person", (0, "lifts", 1, 0.8))
    img2kg.push(written([lift], ontology=warehouse)[0], store)
    assert img2kg.find(store, "vehicle holding load")[0].confidence == 0.8
    path, triples = written([lift])
    img2kg.push(path, store)
    assert {t for t in held(store) if "/photo/" in t[0]} == {
        t for t in triples if "/photo/" in t[0]
    }


def test_query_and_find_answer_as_on_the_file(store, graph):
    img2kg.push(graph, store, with_ontology=True)
    for search in ("horse near person", "person riding horse, dog near horse", "two animals", "⊤"):
        assert img2kg.find(store, search).page == img2kg.find(graph, search).page
    assert img2kg.query(store, "ASK { obj:Dog rdfs:subClassOf obj:Animal }")
    assert not img2kg.query(store, "ASK { ?x a obj:Zebra }")
    assert len(img2kg.query(store, "CONSTRUCT WHERE { ?x a obj:Dog }").triples) == 3


def test_a_push_cut_after_any_request_leaves_whole_photos(store, written, monkeypatch):
    (old_path, old), (new_path, new) = written(SCENES[:3]), written(AGAIN[:3])
    update, mixed = store.update, False
    for allowed in range(1, 6):
        img2kg.push(old_path, store)
        sent = count(1)

        def cut(text, sent=sent, allowed=allowed):
            update(text)
            if next(sent) > allowed:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(store, "update", cut)
            img2kg.push(new_path, store, batch_size=50)
        now, states = held(store), set()
        for one in SCENES[:3]:
            parts = [{t for t in each if one.sha256[:32] in t[0]} for each in (old, new, now)]
            states.add(parts[:2].index(parts[2]))
        mixed |= len(states) == 2
        img2kg.push(new_path, store)
        assert held(store) == new
    assert mixed


def test_commands_on_the_default_graph(oxigraph, graph):
    assert "6 added" in run("push", graph, f"{oxigraph}/update").stderr
    assert "ride.jpg" in run("find", f"{oxigraph}/query", "person riding horse").stdout
    assert "is a query URL" in run("push", graph, f"{oxigraph}/query").stderr


def test_virtuosos_refusals_name_their_cause(virtuoso, graph):
    def push(path, password, *options):
        return run(
            "push", graph, virtuoso + path, *options, env={"IMG2KG_PASSWORD": password}
        ).stderr

    named, login = ["--graph", "urn:test:refusals"], ["--user", "dba"]
    assert "rejected the password of dba" in push("/sparql-auth", "wrong", *named, *login)
    assert "wants a login" in push("/sparql-auth", "", *named)
    assert "no permission" in push("/sparql", "", *named)
    assert "pass --graph" in push("/sparql-auth", "dba", *login)
    assert "6 added" in push("/sparql-auth", "dba", *named, *login)
    cut = run("query", f"{virtuoso}/sparql", "SELECT * { ?s ?p ?o }")
    assert "cut the answer off" in cut.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<a:a> <a:b> [] .", "blank node"),
        ("<a:g> { <a:a> <a:b> 1 }", "named graph"),
        ("<a:a> .", "line 1"),
    ],
)
def test_a_faulty_file_changes_nothing(oxigraph, tmp_path, text, message):
    (path := tmp_path / "a.trig").write_text(f"<a:first> <a:is> <a:fine> . {text}")
    store = img2kg.Endpoint(f"{oxigraph}/update", graph="urn:test:faulty")
    with pytest.raises(Img2kgError, match=message):
        img2kg.push(path, store)
    assert not held(store)
