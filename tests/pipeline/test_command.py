"""`img2kg extract`, from files to the bytes of a graph."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pyoxigraph as ox
import pytest
import rdflib
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from img2kg.cli import main
from img2kg.formats.scenefile import read_scenes
from img2kg.knowledge.output import write
from img2kg.pipeline.extractor import Extractor, extract
from img2kg.pipeline.results import Results, digest
from img2kg.pipeline.store import Store

SYNTAXES = [".ttl", ".nt", ".nq", ".trig", ".jsonld", ".rdf"]
NAME = ox.NamedNode("https://schema.org/name")
PHOTO = ox.NamedNode("https://schema.org/ImageObject")


def run(*arguments):
    return CliRunner().invoke(
        main, ["extract", "--device", "cpu", *map(str, arguments)], catch_exceptions=False
    )


def command(*arguments):
    return [sys.executable, "-m", "img2kg", "extract", "--device", "cpu", *map(str, arguments)]


def names_in(path):
    quads = list(ox.parse(path=path))
    photos = {quad.subject for quad in quads if quad.object == PHOTO}
    return {q.object.value for q in quads if q.predicate == NAME and q.subject in photos}


def test_the_command_and_the_library_write_the_same_bytes(models, examples, tmp_path):
    result = run(examples / "coffee.jpg", "-o", tmp_path / "a.ttl")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "detr on cpu" in result.stderr
    assert "(1 analysed, 0 already known)" in result.stderr
    write(extract(examples / "coffee.jpg", device="cpu", cache=False), tmp_path / "b.ttl")
    graph = (tmp_path / "a.ttl").read_bytes()
    assert graph == (tmp_path / "b.ttl").read_bytes() == run(examples / "coffee.jpg").stdout_bytes
    assert b"obj:Cup" in graph
    assert os.fsencode(examples) not in graph


def test_some_skipped_is_status_3(models, add_strips, folder, tmp_path):
    add_strips([0])
    (folder / "empty\n.jpg").touch()
    (folder / "raw.cr2").touch()
    (folder / "Thumbs.db").touch()
    result = run(folder, "-o", tmp_path / "graph.ttl")
    assert result.exit_code == 3
    assert "empty\\n.jpg': the file is empty" in result.stderr
    assert "raw.cr2: camera RAW" in result.stderr
    assert "Skipped 2 files" in result.stderr
    assert names_in(tmp_path / "graph.ttl") == {"000.jpg"}


@pytest.mark.parametrize(
    ("name", "message"), [("a.jpg", "no photo could be read"), ("a.mov", "found no photos")]
)
def test_nothing_read_fails_and_keeps_the_old_output(models, folder, tmp_path, name, message):
    (folder / name).write_text("damaged")
    (tmp_path / "graph.ttl").write_text("old")
    result = run(folder, "-o", tmp_path / "graph.ttl")
    assert (result.exit_code, models.loads) == (1, 0)
    assert message in result.stderr
    assert (tmp_path / "graph.ttl").read_text() == "old"


@pytest.mark.parametrize("output", ["missing/graph.ttl", "graph.txt", "link.ttl", "photos/b.ttl"])
def test_a_bad_output_fails_before_the_work(models, add_strips, folder, tmp_path, output):
    [photo] = add_strips([0])
    content = photo.read_bytes()
    (tmp_path / "link.ttl").symlink_to(photo)
    shutil.copy(photo, folder / "b.ttl")
    result = run(folder, "-o", tmp_path / output)
    assert (result.exit_code, models.loads) == (1, 0)
    assert output in result.stderr
    assert [path.read_bytes() for path in folder.iterdir()] == [content, content]


def test_the_output_is_never_a_named_input(models, add_strips, tmp_path):
    (scenes := tmp_path / "corrected.jsonl").write_text("{}")
    result = run(*add_strips([0]), scenes, "-o", scenes)
    assert (result.exit_code, scenes.read_text()) == (1, "{}")
    assert "also an input" in result.stderr


def test_awkward_names_in_every_syntax(models, add_strips, folder, tmp_path):
    [photo] = add_strips([0])
    plain = ["a b.jpg", "100%.jpg", "#1 [2].jpg", '"it\'s" <&> \\.jpg', "é 写真 🙂.jpg", "a\nb.jpg"]
    plain += ["x/IMG_0001.jpg", "y/IMG_0001.jpg"]
    odd = [os.fsdecode(name) for name in (b"caf\xe9.jpg", b"caf\xe8.jpg", b"\x01.jpg", b"\r.jpg")]
    for name in plain + odd:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(photo, folder / name)
    photo.unlink()
    for suffix in [*SYNTAXES, ".jsonl", ".fol", ".p"]:
        assert run(folder, "-o", tmp_path / f"graph{suffix}").exit_code == 0
    names = names_in(tmp_path / "graph.ttl")
    assert names > set(plain)
    assert len(names) == len(plain + odd)
    for suffix in SYNTAXES:
        assert names_in(tmp_path / f"graph{suffix}") == names
        dataset = rdflib.Dataset(default_union=True)
        dataset.parse(tmp_path / f"graph{suffix}")
        assert set(map(str, dataset.objects(None, rdflib.URIRef(NAME.value)))) >= names
    assert all(scene.image.is_file() for scene in read_scenes(tmp_path / "graph.jsonl"))
    assert models.inferences == 1


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    names=st.sets(
        (st.binary(max_size=6) | st.text(max_size=4).map(str.encode)).filter(
            lambda name: not set(name) & set(b"/\0")
        ),
        min_size=1,
        max_size=5,
    ),
    suffix=st.sampled_from(SYNTAXES),
)
def test_any_names_stay_apart_in_valid_rdf(models, add_strips, names, suffix):
    [photo] = add_strips([0])
    with tempfile.TemporaryDirectory() as root:
        for name in names:
            shutil.copy(photo, Path(root, f"x{os.fsdecode(name)}.jpg"))
        write(extract(root, device="cpu"), output := Path(root, f"graph{suffix}"))
        assert len(names_in(output)) == len(names)


def test_a_position_is_written_only_when_asked_for(models, add_strips, tmp_path, monkeypatch):
    exif = Image.Exif()
    exif.update({0x10F: "Canon", 0x110: "EOS 5D", 0x8769: {0x9003: "2019:07:14 09:05:33"}})
    exif[0x8825] = {1: "S", 2: (33.0, 51.0, 36.0), 3: "E", 4: (151.0, 12.0, 0.0)}
    [photo] = add_strips([0], exif=exif)
    stored, put = [], Store.put
    monkeypatch.setattr(Store, "put", lambda *entry: (stored.append(entry[2]), put(*entry)))

    def written(suffix, *options):
        run(photo, "-o", tmp_path / f"graph{suffix}", *options)
        return (tmp_path / f"graph{suffix}").read_text()

    private = written(".nt")
    assert all(fact in private for fact in ("Canon", "EOS 5D", "2019-07-14T09:05:33", '"1333"'))
    assert b"33.86" not in b"".join(stored)
    located = written(".nt", "--gps")
    assert '<http://www.w3.org/2003/01/geo/wgs84_pos#lat> "-33.86"' in located
    assert "POINT(151.2 -33.86)" in located
    assert all("33.86" not in written(suffix) for suffix in [*SYNTAXES, ".jsonl", ".fol", ".p"])
    for gps, latitude in [(False, None), (True, -33.86)]:
        [scene] = extract(Image.open(photo), device="cpu", gps=gps)
        assert scene.metadata.latitude == latitude


def test_an_unchanged_rerun_imports_no_model_library(models, add_strips, folder):
    add_strips([0])
    first = run(folder).stdout_bytes
    again = subprocess.run(
        command(folder), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, capture_output=True
    )
    imported = {line.split()[-1] for line in again.stderr.decode().splitlines()}
    assert again.stdout == first
    assert imported & {"PIL", "torch", "openvino"} == {"PIL"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_bytes(models, add_strips, folder, tmp_path, stop):
    paths = add_strips(range(16))
    (output := tmp_path / "graph.ttl").write_text("old")
    with paths[1].open("rb") as stream:
        early = digest(stream)
    results = Results(Extractor(device="cpu").plan.extraction, None, lasting=True)
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    arguments = command(folder, "-o", output)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, preexec_fn=heed) as process:
        with closing(results):
            while process.poll() is None and not results.result(early):
                time.sleep(0.005)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert (output.read_text(), sorted(tmp_path.iterdir())) == ("old", [output, folder])
    assert run(folder, "-o", output).exit_code == 0
    assert models.inferences < len(paths)
    assert output.read_bytes() == run(folder, "--no-cache").stdout_bytes
