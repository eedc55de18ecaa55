import io
import socket

import pytest
import SPARQLWrapper as sw
from knowledge.samples import ABOUT, SCENES, as_store, random_scene, scene
from PIL import Image
from support import ROOT

import img2kg
from img2kg.photos.decode import open_photo

HORSES = "SELECT ?x { ?x a obj:Horse }"


@pytest.fixture(scope="module")
def client(archive):
    return img2kg.viewer_app(archive / "graph.ttl", archive / "photos", timeout=3).test_client()


def picture(client, archive, name):
    (iri,) = (m.photo for m in img2kg.find(archive / "graph.ttl", "true") if m.name == name)
    return client.get("/picture", query_string={"iri": iri, "large": 1})


def test_pictures_are_upright_and_carry_no_metadata(client, archive):
    heic = open_photo(ROOT / "tests/photos/data/coffee-sideways.heic")
    for name, size in ("turned\\xe9.jpg", (40, 80)), ("phone.heic", heic.size):
        image = Image.open(io.BytesIO(picture(client, archive, name).data))
        assert (image.size, image.format, dict(image.getexif())) == (size, "JPEG", {})


def test_only_named_photos_within_the_folder_are_served(client, archive):
    for name in "../outside.jpg", str(archive / "outside.jpg"), "link.jpg", "nap.jpg":
        assert picture(client, archive, name).mimetype == "image/svg+xml"
    assert client.get("/picture?iri=urn:unnamed.jpg").status_code == 404
    assert client.get("/picture?iri=unnamed.jpg").status_code == 400


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_are_refused(client, headers):
    assert client.get("/api/summary", headers=headers).status_code in (400, 403)


@pytest.mark.parametrize(
    ("method", "directly"), [(sw.GET, False), (sw.POST, False), (sw.POST, True)]
)
def test_sparqlwrapper_gets_its_answers(site, method, directly):
    wrapper = sw.SPARQLWrapper(f"{site}sparql")
    wrapper.setMethod(method)
    wrapper.setRequestMethod(sw.POSTDIRECTLY if directly else sw.URLENCODED)
    wrapper.setQuery(HORSES)
    assert len(wrapper.queryAndConvert().getElementsByTagName("result")) == 3
    wrapper.setReturnFormat(sw.JSON)
    assert len(wrapper.queryAndConvert()["results"]["bindings"]) == 3
    wrapper.setReturnFormat(sw.RDFXML)
    wrapper.setQuery("CONSTRUCT WHERE { ?x a obj:Horse }")
    assert len(wrapper.queryAndConvert()) == 3


def test_queries_only_read_stay_local_and_end(client):
    def ask(**form):
        return client.post("/sparql", data=form)

    assert ask(update="CLEAR ALL").status_code == 403
    assert "only reads" in ask(query="CLEAR ALL").text
    assert "line 1" in ask(query="SELECT ?x { ?x }").text
    assert "add a LIMIT" in ask(query="SELECT ?a { ?a ?b ?c . ?d ?e ?f }").text
    assert (
        ask(query="SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }").status_code == 503
    )
    assert not ask(query=HORSES, **{"default-graph-uri": "urn:none"}).json["results"]["bindings"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        service = f"SERVICE <http://127.0.0.1:{listener.getsockname()[1]}/> {{ ?s ?p ?o }}"
        assert "SERVICE" in ask(query=f"SELECT * {{ {service} }}").text
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_long_query_is_answered(client):
    query = f"SELECT ({'+'.join('1' * 20_000)} AS ?n) {{}}"
    answer = client.post("/sparql", data={"query": query}, headers={"Accept": "text/csv"})
    assert answer.text.split() == ["n", "20000"]


def test_own_words_show_as_typed(tmp_path):
    desk = scene("desk.jpg", "iPhone 15 Pro, table", (0, "liegt über", 1))
    img2kg.write([desk], graph := tmp_path / "graph.ttl")
    client = img2kg.viewer_app(graph).test_client()
    summary = client.get("/api/summary").json
    assert [term["label"] for term in summary["classes"]] == ["iPhone 15 Pro", "table"]
    (card,) = client.get("/api/search?q=own table").json["photos"]
    (fact,) = client.get("/api/photo", query_string={"iri": card["iri"]}).json["facts"]
    assert fact["predicate"] == "liegt über"


def test_a_photo_lists_its_concepts_and_the_counts_ignore_them(tmp_path):
    img2kg.write(ABOUT, graph := tmp_path / "graph.ttl")
    client = img2kg.viewer_app(graph).test_client()
    (card,) = client.get("/api/search?q=dog on the beach").json["photos"]
    photo = client.get("/api/photo", query_string={"iri": card["iri"], "floor": 0.8}).json
    assert [(c["label"], c["score"]) for c in photo["concepts"]] == [("beach", 0.9)]
    assert photo["formula"].endswith("On(x,y) ∧ About(Beach)")
    summary = client.get("/api/summary").json
    assert {t["name"]: t["photos"] for t in summary["relations"]} == {
        "near": 2,
        "on": 1,
        "wears": 1,
    }


def test_a_rewritten_graph_is_read_again(tmp_path):
    img2kg.write(SCENES[:1], graph := tmp_path / "graph.ttl")
    client = img2kg.viewer_app(graph).test_client()
    img2kg.write(SCENES, graph)
    assert client.get("/api/summary").json["photos"] == len(SCENES)


def test_searching_in_memory_equals_searching_by_sparql(tmp_path):
    labels, predicates = ["person", "dog", "bed"], ["on", "sitsOn", "beside", "above", "holds"]
    scenes = [random_scene(seed, 5, 8, labels, predicates) for seed in range(40)]
    img2kg.write(scenes, graph := tmp_path / "graph.ttl")
    loaded, plain = img2kg.Finder(as_store(graph)), img2kg.Finder(graph)
    for search in "two dogs", "person near animal", "dog on thing, dog near person", "⊤":
        for floor in 0, 0.6:
            ours, theirs = (f.find(search, min_confidence=floor).page for f in (loaded, plain))
            assert ours == theirs != ()
