"""Pushes to real stores, read back and compared."""

from contextlib import suppress
from itertools import count

import pytest
from knowledge.samples import RUN, SCENES, WAREHOUSE, random_scene, scene
from knowledge.stores import by_hand, held, names
from support import run

import img2kg
from img2kg import Img2kgError
from img2kg.knowledge.lines import difference, may_be_respelled
from img2kg.knowledge.terms import DEFAULT_BASE
from img2kg.scene import Metadata

ODD = scene("旅行/é🙂 \"q'\\\n%20.jpg", "t-shirt:0.123456, 猫", (0, "näher als", 1))
AGAIN = [
    one.replace(
        objects=one.objects[:2],
        relations=one.relations[:1],
        extraction=RUN.replace(version="2"),
    )
    for one in SCENES
]


RIDE = f"{DEFAULT_BASE}photo/{SCENES[0].sha256[:32]}"
DOG = f"{RIDE}/dog-20-20-50.5-80"


def test_the_store_gets_the_file_and_twice_is_once(store, written):
    path, triples = written([*SCENES, ODD, random_scene(0, 50, 150), ODD.replace(name="copy")])
    assert img2kg.push(path, store, dry_run=True).added == 8
    assert not held(store)
    assert img2kg.push(path, store).added == 8
    assert held(store) == triples
    again = img2kg.push(path, store)
    assert (again.unchanged, again.triples, again.requests) == (8, 0, 0)
    assert held(store) == triples


def test_new_facts_replace_ours_and_spare_the_users(store, written):
    img2kg.push(written([*SCENES, ODD])[0], store)
    theirs = by_hand(
        store, "INSERT", f"<{DOG}> rdfs:label 'Rex' ; a obj:Cat . <urn:album> <urn:shows> <{DOG}> ."
    )
    other_path, others = written(SCENES[:1], base="urn:elsewhere:")
    img2kg.push(other_path, store)

    path, triples = written(AGAIN[:4])
    assert img2kg.push(path, store).replaced == 4
    assert held(store) == written([*AGAIN[:4], *SCENES[4:], ODD])[1] | theirs | others
    assert img2kg.push(path, store, prune=True, yes=True).pruned == 3
    assert held(store) == triples | theirs | others


def test_an_rdflib_graph_is_pushed_like_its_file(store, written):
    assert img2kg.push(img2kg.to_graph([*SCENES, ODD]), store).added == 7
    path, triples = written([*SCENES, ODD])
    assert held(store) == triples
    assert img2kg.push(path, store).unchanged == 7


def test_a_restored_triple_is_reported(store, written):
    path, triples = written(SCENES)
    img2kg.push(path, store)
    by_hand(store, "DELETE", f"<{DOG}> a obj:Dog .")
    theirs = by_hand(store, "INSERT", f"<{DOG}> a obj:Cat .")
    for dry_run in (True, False):
        done = img2kg.push(path, store, dry_run=dry_run)
        assert (done.amended, done.unchanged, done.triples) == (1, 5, 1)
    assert held(store) == triples | theirs


def test_a_position_and_a_time_are_replaced(store, written):
    def at(*metadata):
        fields = dict(zip(Metadata.__struct_fields__, metadata, strict=False))
        return written([SCENES[0].replace(metadata=Metadata(**fields))])

    img2kg.push(at("2019-07-01T12:30:00+00:00", None, None, 1, 36.7201944, -4.4203056)[0], store)
    for path, triples in (at("2019-07-01", None, None, 1, 1.2345678, 100.125), at()):
        assert img2kg.push(path, store).replaced == 1
        assert held(store) == triples
        assert img2kg.push(path, store).unchanged == 1


def test_values_are_replaced_in_a_stores_own_spelling():
    """A store that keeps any spelling may be loaded from the dump of one that has its own."""
    line = '<urn:a> <urn:b> "{}"^^<http://www.w3.org/2001/XMLSchema#{}>'.format
    ours = {line("1.0", "decimal"), line("2019-07-01T12:30:00+02:00", "dateTime")}
    respelled = {line("1", "decimal"), line("2019-07-01T10:30:00.000Z", "dateTime")}
    theirs = {line("1.5", "decimal"), line("2019-07-01T12:30:00Z", "dateTime")}
    assert all(map(may_be_respelled, ours))
    assert difference(respelled | theirs, set(), ours) == ([], [])
    assert difference(respelled | theirs, ours, set()) == (sorted(ours | respelled), [])


def test_a_graph_that_moved_to_another_base_is_replaced_there(store, written):
    img2kg.push(written(SCENES)[0], store)
    before = held(store)
    path, _ = written(SCENES)
    path.write_text(path.read_text().replace(DEFAULT_BASE, "urn:moved:"))
    img2kg.push(path, store)
    path, triples = written(AGAIN, base="urn:moved:")
    img2kg.push(path, store)
    assert held(store) == before | triples


def test_a_label_that_gains_a_class_leaves_nothing_behind(store, written, later_ontology):
    room = scene("room.jpg", "glow globe, Oil can, cat", (0, "dazzles", 2), (2, "beside", 1))
    img2kg.push(written([room])[0], store, with_ontology=True)
    later = later_ontology("obj:GlowGlobe a owl:Class ; rdfs:subClassOf obj:Furniture .", "cat")
    path, triples = written([scene("room.jpg", "glow globe, oil CAN, cat")], ontology=later)
    img2kg.push(path, store, with_ontology=True)
    assert img2kg.query(store, "ASK { [] a obj:GlowGlobe, obj:Furniture }")
    assert {t for t in held(store) if t[0].startswith(DEFAULT_BASE)} == triples
    assert not img2kg.query(store, "ASK { obj:Cat rdfs:label [] }")


def test_an_own_ontology_goes_when_revised_or_pruned(store, written, warehouse, tmp_path):
    lift = scene("lift.jpg", "fork lift, pallet, person", (0, "lifts", 1, 0.8))
    img2kg.push(written([lift], ontology=warehouse)[0], store)
    assert img2kg.find(store, "vehicle holding load")[0].confidence == 0.8
    (revision := tmp_path / "revised.ttl").write_text(WAREHOUSE.replace("Vehicle", "Furniture"))
    path, revised = written([lift], ontology=img2kg.load_ontology(revision))
    img2kg.push(path, store)
    assert held(store) == revised

    img2kg.push(written(SCENES)[0], store)
    path, triples = written([lift, *SCENES])
    img2kg.push(path, store)
    assert held(store) == triples | {t for t in revised if "/id/photo/" not in t[0]}
    img2kg.push(path, store, prune=True)
    assert held(store) == triples


def test_an_ontology_stays_while_a_photo_needs_it(store, written, warehouse, tmp_path):
    path, first = written([scene("a.jpg", "fork lift")], ontology=warehouse)
    img2kg.push(path, store)
    (revision := tmp_path / "revised.ttl").write_text(WAREHOUSE.replace("Vehicle", "Furniture"))
    path, second = written([scene("b.jpg", "fork lift")], ontology=img2kg.load_ontology(revision))
    img2kg.push(path, store)
    assert held(store) == first | second
    img2kg.push(written([scene("b.jpg")])[0], store)
    path, last = written([scene("b.jpg"), scene("a.jpg", "fork lift")], ontology=warehouse)
    img2kg.push(path, store)
    assert held(store) == last


def test_collections_that_share_a_photo_keep_their_names_for_it(store, written):
    first, first_triples = written(SCENES[:2])
    second, second_triples = written([SCENES[0].replace(name="best/Málaga.jpg"), SCENES[2]])
    img2kg.push(first, store)
    done = img2kg.push(second, store)
    assert (done.added, done.amended) == (1, 1)
    for path in (first, second, first):
        assert img2kg.push(path, store).unchanged == 2
        assert held(store) == first_triples | second_triples
    assert img2kg.push(written(AGAIN[:1])[0], store).replaced == 1
    assert names(store) == ["best/Málaga.jpg", "ranch.jpg", "ride.jpg", "walk.jpg"]


def test_no_cut_of_a_file_harms_a_photo(oxigraph, written, caplog):
    store = img2kg.Endpoint(f"{oxigraph}/update", graph="urn:test:cut")
    path, triples = written([SCENES[5], SCENES[3]], ".nt")
    img2kg.push(path, store)
    lines = path.read_text().splitlines(keepends=True)
    for length in range(len(lines)):
        path.write_text("".join(lines[:length]))
        with suppress(Img2kgError):
            img2kg.push(path, store, prune=True)
        assert held(store) == triples
    path.write_text("".join(lines[:-9]))
    with pytest.raises(Img2kgError, match="is the file cut short"):
        img2kg.push(path, store, prune=True, yes=True)

    path, triples = written([SCENES[5], SCENES[3].replace(relations=())], ".nt")
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(sorted(lines, key=lambda line: ".region" in line)[:-3]))
    img2kg.push(path, store, prune=True)
    assert held(store) == triples
    assert "edited or cut short" in caplog.text


@pytest.mark.parametrize("record", ["{", '{"packed":"AAAA"}', '{"from":"a later release"}'])
def test_a_record_that_cannot_be_read_is_named(store, written, record):
    img2kg.push(written(SCENES)[0], store)
    by_hand(store, "INSERT", f"<{RIDE}> kg:record '{record}' .")
    before = held(store)
    with pytest.raises(Img2kgError, match=f"cannot read the kg:record of {RIDE}"):
        img2kg.push(written(AGAIN)[0], store)
    assert held(store) >= before


def test_query_and_find_answer_as_on_the_file(store, graph):
    img2kg.push(graph, store, with_ontology=True)
    for search in ("horse near person", "person riding horse, dog near horse", "two animals", "⊤"):
        assert img2kg.find(store, search).page == img2kg.find(graph, search).page
    assert img2kg.query(store, "ASK { obj:Car rdfs:subClassOf obj:Vehicle }")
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
