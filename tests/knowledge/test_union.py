"""Pushes without --graph, to stores whose default graph is or is not the union of their graphs."""

import re
from urllib.parse import parse_qs

import pyoxigraph as ox
import pytest
from knowledge.samples import SCENES
from knowledge.stores import by_hand, held
from support import run

import img2kg
from img2kg import Img2kgError
from img2kg.knowledge.terms import DEFAULT_BASE

DOG = f"<{DEFAULT_BASE}photo/{SCENES[0].sha256[:32]}/dog-20-20-50.5-80> a obj:Dog ."
EMPTIED = [one.replace(objects=(), relations=()) for one in SCENES]


@pytest.fixture
def start(serve):
    """A stand-in for RDF4J, where a query or a deletion that names no graph reaches them all."""

    def serving(union):
        data = ox.Store()

        def answer(asked):
            text = asked.body.decode()
            if asked.path == "/update":
                data.update(text)
                deletions = re.findall(r"DELETE DATA \{ \n(.*?) \.\n \}", text, re.S)
                for quad in ox.parse("".join(f"{d} ." for d in deletions), ox.RdfFormat.TURTLE):
                    for copy in list(data.quads_for_pattern(*quad.triple)) if union else ():
                        data.remove(copy)
                return 200, {}, b""
            form = parse_qs(text)
            graphs = [ox.NamedNode(iri) for iri in form.get("default-graph-uri", ())]
            graphs = graphs or [ox.DefaultGraph(), *(data.named_graphs() if union else ())]
            result = data.query(form["query"][0], default_graph=graphs)
            is_graph = isinstance(result, ox.QueryTriples)
            syntax = ox.RdfFormat.TURTLE if is_graph else ox.QueryResultsFormat.XML
            return 200, {"Content-Type": syntax.media_type}, result.serialize(format=syntax)

        url = f"{serve(answer)}/update"
        return data, img2kg.Endpoint(url), img2kg.Endpoint(url, graph="urn:named")

    return serving


def test_a_union_with_our_photos_in_a_named_graph_is_refused(start, graph, written, caplog):
    data, default, named = start(union=True)
    img2kg.push(graph, named)
    before, (path, triples) = set(data), written(EMPTIED)
    refused = run("push", path, default.url, "--prune", "--yes")
    assert refused.exit_code == 1
    assert "could delete from <urn:named>: refused. Pass --graph" in refused.stderr
    img2kg.push(path, default, dry_run=True)
    assert "may need --graph" in caplog.text
    assert set(data) == before and list(data.named_graphs()) == [ox.NamedNode("urn:named")]
    img2kg.push(path, named)
    assert held(named) == triples


def test_a_union_is_pushed_to_until_a_named_graph_would_lose_a_triple(start, graph, written):
    _, default, named = start(union=True)
    theirs = by_hand(named, "INSERT", "<urn:a> <urn:b> <urn:c> .")
    img2kg.push(written(EMPTIED)[0], default)
    assert img2kg.push(graph, default).replaced == 5
    theirs |= by_hand(named, "INSERT", DOG)
    with pytest.raises(Img2kgError, match="could delete from <urn:named>"):
        img2kg.push(written(EMPTIED)[0], default)
    assert held(named) == theirs


def test_a_copy_in_a_named_graph_is_no_union(start, graph, written):
    data, default, named = start(union=False)
    for store in (named, default):
        img2kg.push(graph, store)
    copy, (path, triples) = held(named), written(EMPTIED)
    img2kg.push(path, default)
    assert (held(default), held(named)) == (triples, copy)
    assert list(data.named_graphs()) == [ox.NamedNode("urn:named")]
