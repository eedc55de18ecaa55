import signal
import subprocess
import sys

import pytest

from img2kg.cache import cache_dir
from img2kg.errors import Img2kgError
from img2kg.files import replacing


@pytest.fixture
def old(tmp_path):
    (tmp_path / "graph.ttl").write_bytes(b"old")
    return tmp_path / "graph.ttl"


def write_in_a_process(path, then):
    script = f"""if True:
        import os, resource, signal, sys
        from img2kg.files import replacing
        with replacing(sys.argv[1]) as stream:
            stream.write(b"new" * 100_000)
            {then}
    """
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)


def test_the_new_file_keeps_the_old_ones_mode_and_links(old):
    old.chmod(0o600)
    (link := old.with_name("link.ttl")).symlink_to(old)
    with replacing(link) as stream:
        stream.write(b"new")
        assert old.read_bytes() == b"old"
    assert (old.read_bytes(), old.stat().st_mode & 0o777, link.is_symlink()) == (
        b"new",
        0o600,
        True,
    )


def test_a_killed_writer_leaves_the_old_file_and_no_litter(old):
    assert write_in_a_process(old, "os.kill(os.getpid(), 9)").returncode == -signal.SIGKILL
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"old", [old])


def test_running_out_of_room_leaves_the_old_file_and_no_litter(old):
    ended = write_in_a_process(old, "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))")
    assert f"Img2kgError: cannot write {old}: File too large" in ended.stderr
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"old", [old])


@pytest.mark.parametrize("name", ["missing/a.ttl", "graph.ttl/a.ttl", ".", "loop", "x" * 300])
def test_an_unwritable_path_fails_on_entry(old, name):
    (old.parent / "loop").symlink_to("loop")
    with pytest.raises(Img2kgError, match="cannot write"):
        replacing(old.parent / name).__enter__()


def test_an_unusable_cache_folder_says_what_to_do(old, monkeypatch):
    monkeypatch.setenv("IMG2KG_CACHE", str(old))
    with pytest.raises(Img2kgError, match="Set IMG2KG_CACHE"):
        cache_dir("results")
