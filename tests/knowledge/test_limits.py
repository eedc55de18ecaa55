"""However long or deep a query or a file is, it gets an answer or a refusal that names a limit."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import run

import img2kg
from img2kg import Img2kgError
from img2kg.knowledge import worker
from img2kg.knowledge.rdffile import read_quads

COUNT = "SELECT (COUNT(*) AS ?n) {{ {} }}"
DOGS = COUNT.format("?s a obj:Dog")
ENDLESS = COUNT.format("?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l")
RDF = '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="a:">{}</r:RDF>'


def repeated(template, times, between=" "):
    return between.join(template.format(n=n, next=n + 1) for n in range(times))


def number(answer):
    (row,) = answer
    return row["n"]


@pytest.fixture(scope="module")
def opened(graph):
    return img2kg.open_graph(graph)


LARGE = {
    "sum": (f"SELECT ({repeated('1', 40_000, '+')} AS ?n) {{}}", 40_000),
    "or": (COUNT.format(f"?s kg:x ?x FILTER({repeated('?x={n}', 300, '||')})"), 16),
    "in": (COUNT.format(f"?s kg:x ?x FILTER(?x IN ({repeated('{n}', 10_000, ',')}))"), 16),
    "values": (COUNT.format(f"VALUES ?x {{ {repeated('{n}', 10_000)} }} ?s kg:x ?x"), 16),
    "union": (COUNT.format(repeated("{{ ?s kg:x {n} }}", 300, "UNION")), 16),
    "optional": (COUNT.format("?s a obj:Dog " + repeated("OPTIONAL {{ ?s kg:x ?x{n} }}", 40)), 3),
    "patterns": (COUNT.format("?s a obj:Dog ." + repeated("?s kg:x ?x{n} .", 40)), 3),
    "path": (COUNT.format(f"?s a/{repeated('rdfs:seeAlso?', 40, '/')} obj:Dog"), 3),
    "sub-selects": (COUNT.format("SELECT * {" * 45 + "?s a obj:Dog" + "}" * 45), 3),
    "brackets like an IRI": (f"SELECT (IF(0<{'(' * 9000}1{')' * 9000}&&1>0, 7, 0) AS ?n) {{}}", 7),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_query_is_answered_also_from_a_thread(opened, name):
    query, expected = LARGE[name]
    with ThreadPoolExecutor() as pool:
        assert number(pool.submit(img2kg.query, opened, query).result()) == expected


@pytest.mark.parametrize(
    "pattern",
    [
        pytest.param(repeated("?s kg:x ?x{n} .", 3000), id="patterns"),
        pytest.param(repeated("{{?s ?p {n}}}", 5000, "UNION"), id="union"),
        pytest.param("FILTER(" + "SUBSTR(" * 45 + "'a'" + ", 1)" * 45 + ")", id="functions"),
    ],
)
def test_a_query_that_cannot_be_planned_is_refused(opened, monkeypatch, pattern):
    with monkeypatch.context() as patch:
        patch.setattr(worker, "PLANNING_SECONDS", 0.2)
        with pytest.raises(Img2kgError, match=r"too complex to plan in the limit of 0\.2 seconds"):
            opened.query(COUNT.format(pattern))
    assert number(opened.query(DOGS)) == 3


def test_an_endless_query_is_stopped_and_holds_up_no_other(graph, opened):
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(img2kg.query, opened, ENDLESS, timeout=1)
        assert [number(answer) for answer in pool.map(opened.query, [DOGS] * 3)] == [3, 3, 3]
        with pytest.raises(Img2kgError, match="stopped after 1 seconds"):
            endless.result()
    assert "stopped after 0.2 seconds" in run("query", graph, ENDLESS, "--timeout", 0.2).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows tells no process of its parent's end")
def test_an_endless_query_ends_with_its_caller(graph):
    """Here the worker shares its caller's stderr, which closes only when both have ended."""
    script = """if True:
        import os, subprocess, sys, threading, img2kg
        subprocess.DEVNULL = None
        graph = img2kg.open_graph(sys.argv[1])
        graph.query("ASK {}")
        threading.Timer(0.5, os._exit, [9]).start()
        graph.query(sys.argv[2])
    """
    command = [sys.executable, "-c", script, graph, ENDLESS]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == 9


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_query_cannot_take_all_memory(graph, monkeypatch):
    monkeypatch.setattr(worker, "MAX_MEMORY", 400_000_000)
    doubling = repeated("BIND(CONCAT(?t{n}, ?t{n}) AS ?t{next})", 40)
    with pytest.raises(Img2kgError, match=r"limit of 0\.4 GB of memory"):
        img2kg.query(graph, f"SELECT (STRLEN(?t40) AS ?n) {{ BIND('text' AS ?t0) {doubling} }}")


def test_terms_come_back_from_the_worker_unchanged(opened):
    values = r"""VALUES ?x { "a\tb\n\"" "" "é"@es 1.5 1e0 "many"^^xsd:integer UNDEF obj:Dog }"""
    assert opened.query(f"SELECT ?x {{ {values} }}").rows == opened.select("?x", values)


def test_an_answer_too_deep_to_read_is_refused(opened):
    deep = "BIND(1 AS ?t0) " + repeated("BIND(TRIPLE(<a:a>, <a:a>, ?t{n}) AS ?t{next})", 200)
    for form in "SELECT ?t200", "CONSTRUCT { <a:a> <a:a> ?t200 }":
        with pytest.raises(Img2kgError, match=r"cannot be read: .*nest"):
            opened.query(f"{form} {{ {deep} }}")


def triple_terms(depth):
    return "<a:a> <a:b> " + "<<( <a:a> <a:b> " * depth + "<a:c>" + " )>>" * depth + " .\n"


def with_entities(declarations, text):
    return f"<!DOCTYPE r:RDF [{declarations}]>" + RDF.format(f"<A><b>{text}</b></A>")


DOUBLING = '<!ENTITY e0 "ha">' + repeated('<!ENTITY e{next} "&e{n};&e{n};">', 60)
CHAINED_TERMS = {f"t{n}": f"t{n + 1}:" for n in range(20_000)} | {"t20000": "a:"}
PAST_A_LIMIT = {
    "terms.nt": (triple_terms(100_000), "triple terms nest more than 100 deep"),
    "comments.ttl": (triple_terms(200).replace("<<(", "<<( # )>>\n"), "triple terms nest"),
    "objects.jsonld": ('{"a:b":' * 101 + "1" + "}" * 101, "brackets nest more than 100 deep"),
    "arrays.jsonld": ("[" * 100_000 + "]" * 100_000, "brackets nest more than 100 deep"),
    "context.jsonld": (json.dumps({"@context": CHAINED_TERMS, "t0": 1}), "over 300 other terms"),
    "elements.rdf": (RDF.format("<A><b>" * 30_000 + "</b></A>" * 30_000), "elements nest more"),
    "unused.rdf": (with_entities(DOUBLING, ""), "entity of more than 1,000 bytes"),
    "used.rdf": (with_entities(DOUBLING, "&e60;"), "limit on input amplification"),
    "chain.rdf": (
        with_entities(repeated('<!ENTITY e{n} "&e{next};">', 100_000), "&e0;"),
        "more than 300 XML entities",
    ),
    "literal.ttl": (f'<a:a> <a:b> "{"a" * 2**24}" .', "maximal size of 16777216"),
}
WITHIN_THE_LIMITS = {
    "terms.nt": (triple_terms(100) * 3, 3),
    "strings.ttl": (f'<a:a> <a:b> "{"<<( " * 200}", """\n"{"<<( " * 201}""" .', 2),
    "blanks.ttl": ("<a:a> <a:b> " + "[ <a:b> " * 10_000 + "1" + "]" * 10_000 + ".", 10_001),
    "objects.jsonld": ('{"a:b":' * 100 + "1" + "}" * 100, 100),
    "context.jsonld": (
        json.dumps({"@context": {"x": "a:"} | {f"t{n}": f"x:{n}" for n in range(3000)}, "t0": 1}),
        1,
    ),
    "entities.rdf": (with_entities('<!ENTITY a "urn:a"> <!ENTITY b "&a;#">', "&b;"), 2),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(tmp_path, name):
    content, message = PAST_A_LIMIT[name]
    (path := tmp_path / name).write_text(content)
    for read in img2kg.open_graph, img2kg.load_ontology:
        with pytest.raises(Img2kgError, match=f"{name}.*{message}"):
            read(path)


@pytest.mark.parametrize("name", WITHIN_THE_LIMITS)
def test_a_file_within_the_limits_is_read_whole(tmp_path, name):
    content, statements = WITHIN_THE_LIMITS[name]
    (path := tmp_path / name).write_text(content)
    assert len(list(read_quads(path))) == statements
