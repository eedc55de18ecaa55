import json
import subprocess
import sys
from pathlib import Path

import pytest
import rdflib
from knowledge.samples import SCENES, WAREHOUSE, concepts, scene
from support import run

import img2kg
from img2kg import Img2kgError
from img2kg.knowledge import graphfile, graphindex
from img2kg.knowledge.rdffile import read_quads

EXAMPLES = Path(__file__).parents[2] / "examples/queries"
NAMES = "SELECT ?name { [] a schema:ImageObject ; schema:name ?name } ORDER BY ?name"
ANSWERS = {  # how many rows, and the first
    "animals-on-furniture": (1, ["nap.jpg", "cat", "couch"]),
    "claims": (11, ["lunch.jpg", "person"]),
    "concepts": (8, ["night.jpg", "street", 0.9]),
    "dogs-outdoors": (1, ["surf.jpg"]),
    "entailed-confidence": (18, ["lunch.jpg", "hot dog", "person", 0.9]),
    "models": (1, ["detector", "detr", "d" * 64, 6]),
    "objects": (8, ["person", 5, 4]),
    "person-riding-horse": (2, ["ranch.jpg"]),
    "regions": (5, ["lunch.jpg", "xywh=0,20,50,80"]),
    "without-people": (2, ["empty.jpg"]),
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.rq")), ids=lambda path: path.stem)
def test_example_queries(graph, concept_graph, path):
    graph = concept_graph if path.stem in ("concepts", "dogs-outdoors") else graph
    rows = [list(row.values()) for row in img2kg.query(graph, path.read_text())]
    count, first = ANSWERS[path.stem]
    assert (len(rows), rows[0][: len(first)]) == (count, first)
    assert len(run("query", graph, path).stdout.splitlines()) == count + 2


@pytest.mark.parametrize("name", ["claims", "entailed-confidence"])
def test_concepts_change_no_answer_about_relations(graph, name):
    sparql = (EXAMPLES / f"{name}.rq").read_text()
    at_sea = img2kg.to_graph(one.replace(concepts=concepts("beach:0.9")) for one in SCENES)
    ours, theirs = (img2kg.query(source, sparql).rows for source in (at_sea, graph))
    assert sorted(ours, key=str) == sorted(theirs, key=str)


def test_an_rdflib_graph_is_taken_wherever_a_file_is(graph, warehouse):
    made = img2kg.to_graph(SCENES)
    assert img2kg.query(made, NAMES) == img2kg.query(graph, NAMES)
    assert img2kg.open_graph(made).query("ASK { obj:Car rdfs:subClassOf obj:Vehicle }")
    assert img2kg.find(made, "dog near animal").page == img2kg.find(graph, "dog near animal").page
    assert img2kg.Finder(made).find("dog").total == 3
    assert img2kg.load_ontology(rdflib.Graph().parse(data=WAREHOUSE)).classes == warehouse.classes


def test_an_rdflib_graph_keeps_its_literals_and_named_graphs():
    dataset, a = rdflib.Dataset(), rdflib.URIRef("a:a")
    dataset.add((rdflib.BNode("no name"), a, rdflib.Literal(0.123456789012345)))
    dataset.graph(a).add((a, a, rdflib.Literal("Málaga", "es")))
    assert {(quad.object.value, str(quad.graph_name)) for quad in read_quads(dataset)} == {
        ("0.123456789012345", "DEFAULT"),
        ("Málaga", "<a:a>"),
    }
    dataset.add((a, a, rdflib.URIRef("no iri")))
    with pytest.raises(Img2kgError, match="not RDF: 'a:a' 'a:a' 'no iri'"):
        img2kg.open_graph(dataset)


@pytest.mark.parametrize("wrong", [SCENES, None, b"graph.ttl"], ids=lambda x: type(x).__name__)
def test_a_value_of_the_wrong_type_is_named(graph, wrong):
    for call in (
        img2kg.Finder,
        img2kg.load_ontology,
        lambda value: img2kg.query(value, NAMES),
        lambda value: img2kg.query(graph, value),
        lambda value: img2kg.find(graph, value),
    ):
        with pytest.raises(Img2kgError, match=f"^.{{,60}} not {type(wrong).__name__}.{{,50}}$"):
            call(wrong)


def test_formats(tmp_path):
    img2kg.write([scene("=1+1\x1b[2J,\n.jpg")], path := tmp_path / "graph.trig")
    assert run("query", path, NAMES).stdout.splitlines()[2] == "=1+1\\x1b[2J,\\n.jpg"
    assert run("query", path, NAMES, "--format", "csv").stdout == 'name\n"\'=1+1\\x1b[2J,\n.jpg"\n'
    answer = json.loads(run("query", path, "-", "--format", "json", input=NAMES).stdout)
    assert answer["results"]["bindings"][0]["name"]["type"] == "literal"
    assert run("query", path, "ASK { obj:Car rdfs:subClassOf obj:Vehicle }").stdout == "true\n"
    assert "obj:Dog a owl:Class" in run("query", path, "CONSTRUCT WHERE { obj:Dog a ?c }").stdout


@pytest.mark.parametrize(
    ("sparql", "message"),
    [
        ("SELECT * {\n?s ex:p ?o }", "line 2.*the prefix ex: is not declared"),
        ("SELECT * { ?s ?p ?o", "a { is never closed"),
        ("\x1b[32mASK {}", r"invisible character '\\x1b'"),
        ("ASK\xa0{}", r"invisible character '\\xa0'"),
        ("DELETE WHERE { ?s ?p ?o }", "a query only reads"),
        pytest.param("ASK" + "{" * 9999, "nest more than", id="deep"),
    ],
)
def test_a_bad_query_names_its_fault(graph, sparql, message):
    with pytest.raises(Img2kgError, match=message):
        img2kg.query(graph, sparql)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ttl", b"<a:a> <a:b> <a:c> .\n<a:a> <a:b> .\n", "a.ttl, line 2: "),
        ("a.jsonld", b'{"@id": "a:a",\n\n"a:b": }', "a.jsonld, line 3: "),
        ("a.rdf", b'<a xmlns="a:">\n<b>\n</c>', "a.rdf, line 3: "),
        ("a.ttl", "<a:a> <a:b> <a:c> .".encode("utf-16"), "is UTF-16"),
        ("a.rdf", b'<a xmlns="a:">\n<b>cut short</b>', "a.rdf, line 2: bad XML"),
        ("a.rdf", b'<?xml version="1.0" encoding="Big5"?><a/>', "its encoding is Big5"),
        ("a.jsonld", b'{\n"a:b": "caf\xe9"}', "a.jsonld, line 2: not UTF-8"),
        ("a.jsonld", b"// mine\n{}", "not valid JSON near '// mine"),
        ("a.jsonl", b"{}", "name ends in .ttl"),
    ],
)
def test_a_bad_file_names_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    done = run("query", tmp_path / name, NAMES)
    assert done.exit_code == 1 and message in done.stderr


def test_what_a_parser_passes_over_is_named(tmp_path, caplog):
    values = ["kept", {"@value": "lost", "@language": "de "}, {"@id": "a:no iri"}]
    (path := tmp_path / "a.jsonld").write_text(json.dumps({"@id": "a:a", "a:b": values}))
    assert [quad.object.value for quad in read_quads(path)] == ["kept"]
    assert "a.jsonld: left out 2 of its statements" in caplog.text
    (path := tmp_path / "a.nt").touch()
    assert not img2kg.query(path, NAMES)
    assert "a.nt is empty" in caplog.text


def test_a_bad_query_file_is_named(graph, tmp_path):
    for content, cause in (b"", "empty"), (NAMES.encode("utf-16"), "not UTF-8"):
        (path := tmp_path / "mine.rq").write_bytes(content)
        assert f"mine.rq: the query is {cause}" in run("query", graph, path).stderr


def test_nothing_is_fetched_unasked(graph, tmp_path, serve):
    calls = []
    url = serve(lambda request: calls.append(request.path) or (500, {}, b""))
    (remote := tmp_path / "a.jsonld").write_text(json.dumps({"@context": url, "@id": "a:a"}))
    assert "never fetches" in run("query", remote, NAMES).stderr
    for keyword in (
        "SERVICE ",
        "service",
        "SERVICE SILENT ",
        "SERVIC\\u0045 ",
        "?a ?b 1.SERVICE#\n",
    ):
        assert run("query", graph, f"ASK {{ {keyword}<{url}> {{ ?s ?p ?o }} }}").exit_code == 1
    assert not img2kg.query(graph, f"ASK FROM <{url}> {{ ?s ?p ?o }}")
    assert img2kg.query(graph, 'ASK { BIND("SERVICE <a:a> {}" AS ?service) }')
    assert not calls
    run("query", graph, f"ASK {{ SERVICE <{url}> {{ ?s ?p ?o }} }}", "--allow-service")
    assert calls


def test_an_index_is_reused_until_its_file_changes(tmp_path, monkeypatch, cache_folder):
    monkeypatch.setattr(graphfile, "INDEX_FROM_BYTES", 0)
    img2kg.write(SCENES, path := tmp_path / "graph.ttl")
    assert len(img2kg.query(path, NAMES).rows) == 6
    with monkeypatch.context() as patch:
        patch.delattr(graphindex, "loaded")
        assert img2kg.find(path, "dog").total == 3
    (index,) = (cache_folder / "graphs").glob("*-*")
    (index / "CURRENT").write_text("damaged")
    assert len(img2kg.query(path, NAMES).rows) == 6
    img2kg.write(SCENES[:2], path)
    assert len(img2kg.query(path, NAMES).rows) == 2
    assert not index.exists()


def test_graph_commands_never_import_torch(graph, oxigraph):
    commands = [["query", graph, "ASK {}"], ["find", graph, "dog"]]
    commands.append(["push", graph, f"{oxigraph}/update", "--dry-run"])
    script = (
        "import json, sys; from img2kg.cli import main\n"
        "for command in json.loads(sys.argv[1]): main(command, standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, json.dumps(commands, default=str)], check=True)
