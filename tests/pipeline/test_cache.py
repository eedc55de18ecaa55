"""The store under the result cache, and the `cache` command. No model runs here."""

import os
import random
import subprocess
import sys

import pytest
from click.testing import CliRunner
from support import without_privileges

import img2kg
from img2kg.cache import cache_dir
from img2kg.cli import main
from img2kg.knowledge import graphfile, graphindex
from img2kg.pipeline.store import Store

OURS = {
    "results": "results-1.sqlite",
    "models": "detr-0123456789abcdef.lock",
    "features": f"{'0' * 64}.npy",
}
ENTRIES = {b"key %d" % n: random.Random(n).randbytes(300) for n in range(200)}


@pytest.fixture
def filled(tmp_path):
    store = Store(tmp_path / "store")
    for key, value in ENTRIES.items():
        store.put(key, value)
    store.close()
    return tmp_path / "store"


def flip_bytes(seed):
    def damage(data):
        chance = random.Random(seed)
        for _ in range(40):
            data[chance.randrange(100 if seed % 2 else 4096, len(data))] ^= 0xFF
        return data

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + bytes(len(data) - 4096),
        lambda data: data.replace(b"value BLOB", b"vxlue BLOB"),
        lambda data: data.replace(b"CREATE TABLE", b"\xffREATE TABLE"),
        lambda data: data[:18] + b"\x09" + data[19:],
        *map(flip_bytes, range(8)),
    ],
)
def test_a_damaged_store_gives_no_wrong_value_and_mends(filled, damage):
    filled.write_bytes(damage(bytearray(filled.read_bytes())))
    store = Store(filled)
    for _ in range(2):  # damage that comes to light late costs the entries mended before it
        for key, value in ENTRIES.items():
            if (found := store.get(key)) != value:
                assert found is None
                store.put(key, value)
    assert {key: store.get(key) for key in ENTRIES} == ENTRIES
    store.close()


def test_processes_share_a_new_store(tmp_path):
    script = """if True:
        import sys
        from pathlib import Path
        from img2kg.pipeline.store import Store
        store = Store(Path("store"))
        for n in range(300):
            store.put(f"{sys.argv[1]}{n}".encode(), b"value")
    """
    writers = [subprocess.Popen([sys.executable, "-c", script, w], cwd=tmp_path) for w in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    store = Store(tmp_path / "store")
    assert {store.get(f"{w}{n}".encode()) for w in "abc" for n in range(300)} == {b"value"}
    store.close()


def test_a_full_disk_is_a_message_and_keeps_earlier_entries(filled):
    script = """if True:
        import os, resource, sys
        from pathlib import Path
        from img2kg.pipeline.store import Store
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        Store(Path(sys.argv[1])).put(b"large", os.urandom(500_000))
    """
    ended = subprocess.run([sys.executable, "-c", script, filled], capture_output=True, text=True)
    assert "Img2kgError: cannot use the cache in" in ended.stderr
    store = Store(filled)
    assert {key: store.get(key) for key in ENTRIES} == ENTRIES
    store.close()


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("IMG2KG_CACHE", str(tmp_path))
    return tmp_path


def test_see_and_clear(root):
    for part, entry in OURS.items():
        (cache_dir(part) / entry).write_bytes(bytes(1_500_000))
    (root / "mine.txt").touch()
    assert CliRunner().invoke(main, ["cache"]).stdout.count("1.5 MB") == 3
    assert CliRunner().invoke(main, ["cache", "clear", "results"]).exit_code == 0
    assert sorted(path.name for path in root.iterdir()) == ["features", "mine.txt", "models"]
    assert CliRunner().invoke(main, ["cache", "clear"]).exit_code == 0
    assert [path.name for path in root.iterdir()] == ["mine.txt"]


def test_clearing_spares_a_users_own_folder_of_the_same_name(root):
    (root / "models").mkdir()
    (root / "models/thesis.pt").touch()
    cache_dir("models")
    result = CliRunner().invoke(main, ["cache", "clear"])
    assert result.exit_code == 1
    assert "did not make" in result.stderr
    assert (root / "models/thesis.pt").exists()


def test_clearing_spares_what_a_user_put_in_our_folder(root):
    for name in (OURS["models"], "relations.safetensors", "detr-finetuned"):
        (cache_dir("models") / name).touch()
    assert CliRunner().invoke(main, ["cache", "clear"]).exit_code == 0
    left = {path.name for path in (root / "models").iterdir()}
    assert left == {"CACHEDIR.TAG", "relations.safetensors", "detr-finetuned"}


def test_indexing_removes_only_our_own_old_indexes(root, monkeypatch):
    monkeypatch.setattr(graphfile, "INDEX_FROM_BYTES", 0)
    mine = [root / "graphs" / name for name in (".git", ".obsidian", "2019", *"abcde")]
    killed = root / "graphs" / f"{'0' * 16}-{'1' * 16}.partabc"
    for folder in (*mine, killed):
        (folder / "work").mkdir(parents=True)
        os.utime(folder, (0, 0))
    for number in range(graphindex.INDEXES_KEPT + 2):
        (graph := root / f"{number}.nt").write_text(f"<urn:a> <urn:b> <urn:{number}> .")
        assert img2kg.query(graph, f"SELECT * {{ ?s ?p <urn:{number}> }}").rows
    assert all((folder / "work").exists() for folder in mine)
    assert len(list((root / "graphs").iterdir())) == len(mine) + graphindex.INDEXES_KEPT


def test_a_large_graph_is_queried_with_a_read_only_cache(root):
    (graph := root / "large.nt").write_text(
        f'<urn:a> <urn:b> "{"x" * graphfile.INDEX_FROM_BYTES}" .'
    )
    root.chmod(0o555)
    command = [sys.executable, "-m", "img2kg", "query", graph, "SELECT ?s { ?s <urn:b> [] }"]
    assert b"urn:a" in subprocess.check_output(without_privileges(command))
