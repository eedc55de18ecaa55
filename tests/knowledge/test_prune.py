"""Pruning removes what is gone, and asks before it removes much."""

import os
import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from knowledge.samples import scene
from knowledge.stores import held, load, names
from support import PHOTOS, run

import img2kg
from img2kg import Img2kgError
from img2kg.photos.formats import UnreadablePhoto

ALBUM = [scene(f"{'ab'[n % 2]}/{n:02}.jpg", "cat:0.9") for n in range(20)]


class Extracted(list):
    """Scenes with an account of skipped files, as `extract` gives them."""

    def __init__(self, scenes, *unread):
        super().__init__(scenes)
        skipped = [UnreadablePhoto(Path("/home/ann/photos"), "damaged", name) for name in unread]
        self.report = SimpleNamespace(skipped=skipped)


@pytest.fixture
def album(store, written):
    img2kg.push(written(ALBUM)[0], store)
    return store


@pytest.fixture
def arguments(oxigraph, written, request):
    """The URL and options of a store that has the album, and the store."""
    store = img2kg.Endpoint(f"{oxigraph}/update", graph=f"urn:test:{request.node.originalname}")
    img2kg.push(written(ALBUM)[0], store)
    return [store.url, "--graph", store.graph, "--prune"], store


def test_a_tenth_goes_unasked_and_more_does_not(album, written):
    before, (path, triples) = held(album), written([*ALBUM[3:], scene("new.jpg", "dog")])
    with pytest.raises(Img2kgError, match="3 of the store's 20 photos: a/00"):
        img2kg.push(path, album, prune=True)
    with pytest.raises(Img2kgError, match="nothing was changed"):
        img2kg.push(path, album, prune=True, ask=lambda warning: False)
    with pytest.raises(Img2kgError, match="would empty the store"):
        img2kg.push(written([])[0], album, prune=True, yes=True)
    assert held(album) == before

    done = img2kg.push(written(ALBUM[2:])[0], album, prune=True)
    assert (done.pruned, done.pruned_names) == (2, ["a/00.jpg", "b/01.jpg"])
    img2kg.push(path, album, prune=True)
    assert held(album) == triples


def test_a_renamed_photo_loses_its_old_name_only_by_pruning(album, written):
    path, triples = written([one.replace(name=f"2020/{one.name}") for one in ALBUM])
    done = img2kg.push(path, album, prune=True)
    assert (done.amended, done.pruned, len(done.pruned_names)) == (20, 0, 20)
    assert held(album) == triples

    img2kg.push(written(ALBUM[:5])[0], album)  # a second collection
    with pytest.raises(Img2kgError, match="5 of the store's 20 photos, or their names"):
        img2kg.push(path, album, prune=True)
    assert len(names(album)) == 25
    img2kg.push(path, album, prune=True, yes=True)
    assert held(album) == triples


@pytest.mark.parametrize(
    ("unread", "spared"),
    [
        (["a/00.jpg"], 1),
        (["a"], 10),
        (["a/", "b/01.jpg"], 11),
        (["a/0"], 0),
        ([""], 20),
        (["photos/a/00.jpg"], 1),
        (["00.jpg"], 1),
        (["photos/a"], 10),
        (["b/00.jpg"], 0),
    ],
)
def test_unread_files_and_folders_are_spared(album, written, caplog, unread, spared):
    path, _ = written(Extracted([scene("new.jpg")], *unread))
    assert "ann" not in re.sub('"packed":"[^"]*"', "", path.read_text())
    assert img2kg.push(path, album, prune=True, yes=True).pruned == 20 - spared
    assert len(names(album)) == spared + 1
    assert (f"could not read their files: {spared}" in caplog.text) == bool(spared)
    assert not img2kg.query(album, "ASK { [] kg:unread [] }")


def test_an_unread_copy_keeps_its_name(store, written):
    load(store, written(Extracted([ALBUM[0], ALBUM[0].replace(name="copy.jpg")], "old.jpg"))[0])
    graph = img2kg.to_graph(Extracted(ALBUM[:1], "copy.jpg"))
    assert img2kg.push(graph, store, prune=True).unchanged == 1
    assert names(store) == ["a/00.jpg", "copy.jpg"]
    assert not img2kg.query(store, "ASK { [] kg:unread [] }")


def test_with_no_terminal_it_takes_yes(arguments, written):
    (options, store), (path, triples) = arguments, written(ALBUM[:3])
    listed = run("push", path, *options, "--dry-run")
    assert listed.stdout.splitlines() == sorted(f"Would prune {one.name}" for one in ALBUM[3:])
    refused = run("push", path, *options, input="y\n")
    assert refused.exit_code == 1 and "and 12 more" in refused.stderr
    assert len(names(store)) == 20
    assert "17 pruned" in run("push", path, *options, "--yes").stderr
    assert held(store) == triples


def test_on_a_terminal_it_asks(arguments, written):
    options, store = arguments
    command = [sys.executable, "-m", "img2kg", "push", written(ALBUM[:3])[0], *options]
    for answer, left in ((b"\n", 20), (b"y\n", 3)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
        os.close(keyboard)
        os.close(terminal)
        assert "17 of the store's 20 photos" in done.stderr and "Go ahead?" in done.stderr
        assert len(names(store)) == left


def test_extract_prunes_but_not_what_it_failed_to_read(arguments, tmp_path):
    options, store = arguments
    (folder := tmp_path / "photos").mkdir()
    shutil.copy(PHOTOS / "cat.jpg", folder)
    (folder / "a").mkdir()
    (folder / "a/00.jpg").write_text("damaged")

    refused = run("extract", folder, "--push", *options)
    assert refused.exit_code == 1 and "19 of the store's 20 photos" in refused.stderr
    kept = Path(re.search("kept in (.*graph.ttl)", refused.stderr)[1])
    assert "1 added" in run("push", kept, *options, "--dry-run").stderr
    shutil.rmtree(kept.parent)
    assert len(names(store)) == 20

    (folder / "b").symlink_to(tmp_path / "unmounted")
    assert run("extract", folder, folder / "b", "--push", *options, "--yes").exit_code == 3
    assert names(store) == ["a/00.jpg", *(one.name for one in ALBUM[1::2]), "cat.jpg"]
    assert "--prune needs --push" in run("extract", folder, "--prune").stderr
