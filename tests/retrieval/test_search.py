"""`search` with the real models, and the index that `extract` writes for it."""

import csv
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from knowledge.samples import concepts, scene
from PIL import Image
from support import PHOTOS, run, succeeds

import img2kg
from img2kg import Img2kgError
from img2kg.retrieval import columns, rows
from img2kg.retrieval.index import index_path
from img2kg.scene import Metadata
from img2kg.vision.analysis import Analysis, Embedding


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    shutil.copytree(PHOTOS, folder / "photos")
    shutil.copy(PHOTOS / "cat.jpg", folder / "photos/=copy.jpg")
    succeeds("extract", folder / "photos", "-o", folder / "graph.ttl")
    return folder / "graph.ttl"


@pytest.fixture(scope="module")
def searcher(graph):
    return img2kg.Searcher(graph)


@pytest.fixture
def copied(graph, tmp_path):
    for file in graph, index_path(graph):
        shutil.copy(file, tmp_path)
    return tmp_path / graph.name


class Guessed:
    """Scenes that all look alike, whose claims under 0.5 stay out of the graph."""

    has_vectors = True

    def __init__(self, *scenes):
        self.scenes = scenes

    def __iter__(self):
        for one in self.scenes:
            self.last = one
            yield one.above(0.5)

    def analysis(self):
        return Analysis(self.last, Embedding(bytes(2 * 768)))


@pytest.fixture(scope="module")
def guesses(tmp_path_factory):
    scenes = Guessed(
        scene("empty.jpg", metadata=Metadata(taken="1936-03-01")),
        scene("cup.jpg", "cup:0.9"),
        scene("apart.jpg", "person:0.9, cup:0.9", concepts=concepts("beach:0.3")),
        scene("maybe.jpg", "person:0.9, cup:0.9", (0, "holds", 1, 0.4)),
        scene("sure.jpg", "person:0.9, cup:0.9", (0, "holds", 1, 0.8)),
        scene("own.jpg", "fox cub, c++", (0, "sniffs", 1), concepts=concepts("dry dock")),
    )
    img2kg.write(scenes, path := tmp_path_factory.mktemp("guesses") / "graph.nt")
    return img2kg.Searcher(path)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("espresso", "coffee.jpg"),
        ("woman in an orange spacesuit", "astronaut.jpg"),
        ("whiskers", "=copy.jpg"),
        ("ein Mann mit Stativ", "photographer.jpg"),
        ("photographer.jpg", "photographer.jpg"),
    ],
)
def test_any_words_find_their_photo(searcher, text, name):
    hits = searcher.search(text)
    assert (hits[0].name, len(hits), hits.total) == (name, 4, 4)


def test_facts_outrank_guesses_and_are_marked_apart(guesses):
    hits = guesses.search("person holding cup", limit=4)
    assert [(hit.name, hit.status, hit.evidence) for hit in hits] == [
        ("sure.jpg", "stated", "stated: person 0.90 holds (0.80) cup 0.90; guess: likeness 0.00"),
        ("maybe.jpg", "guess", "guess: person 0.90 holds (0.40) cup 0.90, likeness 0.00"),
        ("apart.jpg", "guess", "stated: person 0.90, cup 0.90; guess: likeness 0.00"),
        ("cup.jpg", "guess", "stated: cup 0.90; guess: likeness 0.00"),
    ]
    assert guesses.search("person holding cup", limit=2, offset=1).page == hits.page[1:3]


@pytest.mark.parametrize(
    ("text", "name", "stated"),
    [
        ("woman holding cup", "sure.jpg", False),
        ("person holding a chipped cup", "sure.jpg", False),
        ("outdoors", "apart.jpg", False),
        ("cup without people", "cup.jpg", True),
        ("cup -people", "cup.jpg", True),
        ("cup with no visible people", "cup.jpg", False),
        ("cup without tourists or people", "cup.jpg", False),
        ("person without a care holding cup", "sure.jpg", False),
        ("before 1940", "empty.jpg", True),
        ("fox cubs sniffing c++ in a dry dock", "own.jpg", True),
    ],
)
def test_a_photo_is_stated_only_if_all_the_words_are(guesses, text, name, stated):
    best, second, *_ = guesses.search(text)
    assert (best.name, best.stated) == (name, stated)
    assert best.score > second.score


def test_what_search_calls_stated_is_what_find_lists(graph, searcher):
    finder = img2kg.Finder(graph)
    for text in "cup on table", "person", "no people", "cat or spoon near cup", "monochrome":
        stated = {hit.photo: hit.clues[0] for hit in searcher.search(text) if hit.stated}
        found = {match.photo: match.object_iris for match in finder.find(text)}
        assert {photo: clue.objects for photo, clue in stated.items()} == found != {}


WORDS = (
    "dog hats people near holding eating sitting beach in on and or no not without with that , "
    'two 0 999 exactly at most another before 1940 2019-02-30 1/2/3 a.jpg it ∃x ( " \x00 \udcff'
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split(" ")) | st.text(max_size=3), max_size=12))
def test_no_word_is_refused(guesses, words):
    hits = guesses.search(" ".join([*words, "x"]))
    assert len(hits) == 6
    assert (hits.to_table() + hits.to_csv() + hits.to_json()).encode()


def test_an_example_may_be_a_name_an_iri_or_a_new_file(searcher, tmp_path):
    best = searcher.search(like="coffee.jpg")[0]
    assert (best.name, best.stated) == ("coffee.jpg", False)
    assert best.likeness == pytest.approx(1, abs=0.001)
    assert searcher.search(like=best.photo)[0] == searcher.search(like=PHOTOS / "coffee.jpg")[0]
    Image.open(PHOTOS / "coffee.jpg").reduce(2).save(new := tmp_path / "new.png")
    assert searcher.search(like=new)[0].photo == best.photo
    new.write_text("no picture")
    for like, message in (new, "new.png: damaged"), ("tea.jpg", "neither a file nor a photo"):
        with pytest.raises(Img2kgError, match=message):
            searcher.search(like=like)


def test_the_command(graph):
    done = succeeds("search", graph, "cup", "on", "table", "--limit", 1)
    assert done.stdout.split()[1:5] == ["stated", "coffee.jpg", "stated:", "cup"]
    table = succeeds("search", graph, "--like", "cat.jpg", "--format", "csv").stdout
    assert [row["name"] for row in csv.DictReader(table.splitlines())][:2] == [
        "'=copy.jpg",
        "cat.jpg",
    ]
    answer = json.loads(succeeds("search", graph, "sleepy cat", "--format", "json").stdout)
    assert (answer["unread"], answer["photos"][0]["clues"][0]["stated"]) == (["sleepy"], True)
    assert run("search", graph).exit_code == run("search", graph, "a", "--like", "b").exit_code == 2
    assert "never in a store" in run("search", "http://127.0.0.1/query", "cat").stderr


def test_words_need_no_torch(graph, searcher):
    searcher.search("to prepare the model")
    code = f"import img2kg, sys; img2kg.search({str(graph)!r}, 'cat'); exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def edit(graph):
    graph.write_bytes(graph.read_bytes().replace(b'"cat.jpg"', b'"dog.jpg"'))


def cut_short(graph):
    os.truncate(index_path(graph), 9000)


def flip_a_byte(graph):
    data = bytearray(index_path(graph).read_bytes())
    data[data.index(b"photo.vector.npy") + 500] ^= 1
    index_path(graph).write_bytes(data)


def from_the_future(graph):
    with zipfile.ZipFile(index_path(graph), "w") as file:
        file.writestr("header.json", '{"format": "img2kg-index/99"}')


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda graph: index_path(graph).unlink(), "graph.ttl has no search index"),
        (edit, "belongs to another graph"),
        (lambda graph: img2kg.write([scene("a.jpg")], graph), "belongs to another graph"),
        (cut_short, "is damaged"),
        (flip_a_byte, "is damaged"),
        (from_the_future, "another release of img2kg (img2kg-index/99)"),
    ],
)
def test_an_unusable_index_is_named_with_its_cure(copied, spoil, cause):
    assert img2kg.search(copied, like="cat.jpg").total == 4
    spoil(copied)
    done = run("search", copied, "--like", "cat.jpg")
    assert done.exit_code == 1
    assert cause in done.stderr and f"`img2kg extract PHOTOS -o {copied}`" in done.stderr


def test_the_index_is_whole_private_and_the_same_each_time(copied, monkeypatch):
    before = index_path(copied).read_bytes()
    with pytest.raises(Img2kgError, match="the same photo"):
        img2kg.write(Guessed(scene("a.jpg", "dog"), scene("a.jpg", "cat")), copied)
    assert index_path(copied).read_bytes() == before
    assert sorted(copied.parent.iterdir()) == [copied, index_path(copied)]

    copied.chmod(0o600)
    scenes = Guessed(*(scene(f"{n}.jpg", "dog, bed", (0, "on", 1, 0.3)) for n in range(9)))
    img2kg.write(scenes, copied)
    in_memory = index_path(copied).read_bytes()
    monkeypatch.setattr(columns, "_BUFFERED", 5)
    monkeypatch.setattr(rows, "_SPILL_EVERY", 2)
    img2kg.write(scenes, copied)
    assert index_path(copied).read_bytes() == in_memory != before
    assert index_path(copied).stat().st_mode & 0o777 == 0o600


def test_only_an_rdf_file_gets_an_index(tmp_path):
    for name in "scenes.jsonl", "graph.fol":
        img2kg.write(Guessed(scene("a.jpg")), tmp_path / name)
    assert len(list(tmp_path.iterdir())) == 2
