"""How writing, querying, searching and pushing scale. docs/graph-speed.md holds the figures.

    python benchmarks/graphs.py write SCENES graph.ttl --photos 100000
    python benchmarks/graphs.py query graph.ttl
    python benchmarks/graphs.py view graph.ttl
    python benchmarks/graphs.py push graph.ttl
    python benchmarks/graphs.py rdflib graph.ttl    # the baseline

SCENES is a scene file from `img2kg extract`. Its scenes are repeated with new hashes, shifted
boxes and other scores. Set IMG2KG_CACHE to an empty folder to time the first query.
"""

import gc
import hashlib
import os
import random
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import click

import img2kg
from img2kg import Box, Scene
from img2kg.knowledge.namespaces import PREFIXES

QUERY = Path(__file__).parents[1] / "examples/queries/person-riding-horse.rq"
SEARCHES = [
    "",
    "dog",
    "person riding horse",
    "animal on furniture",
    "person holding cup, cup near dining table",
    "person",
    "two people",
    "object near object",
    "person beside person",
]

graph_argument = click.argument("graph", type=click.Path(path_type=Path))


@click.group(help=__doc__)
def main() -> None:
    pass


def varied(scenes: Iterable[Scene], count: int) -> Iterator[Scene]:
    chance = random.Random(0)

    def lowered(score: float | None) -> float:
        return round((score or 1) * chance.uniform(0.9, 1), 3)

    for number, scene in zip(range(count), cycle(scenes)):
        shift = chance.randrange(20)
        yield scene.replace(
            name=f"{number // 1000}/{number}.jpg",
            sha256=hashlib.sha256(str(number).encode()).hexdigest(),
            objects=tuple(
                o.replace(box=Box(*(corner + shift for corner in o.box)), score=lowered(o.score))
                for o in scene.objects
            ),
            relations=tuple(r.replace(score=lowered(r.score)) for r in scene.relations),
        )


def report(what: str, seconds: float, cpu: float, peak_kilobytes: int) -> None:
    print(f"{what:52} {seconds:7.2f} s {cpu:7.2f} s CPU {peak_kilobytes / 1e3:6.0f} MB", flush=True)


@contextmanager
def timed(what: str) -> Iterator[None]:
    started, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    report(what, time.perf_counter() - started, time.process_time() - cpu, peak)


def time_command(what: str, *arguments: object) -> None:
    """A whole `img2kg` process, start-up included."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "img2kg", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{what} failed")
    report(what, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)


@main.command()
@click.argument("scenes", type=click.Path(exists=True, path_type=Path))
@graph_argument
@click.option("--photos", default=10_000, show_default=True)
def write(scenes: Path, graph: Path, photos: int) -> None:
    """The time includes varying the scenes."""
    with timed(f"write {photos:,} photos"):
        img2kg.write(varied(img2kg.read_scenes(scenes), photos), graph)
    print(f"{graph.stat().st_size / 1e6:,.0f} MB")


@main.command()
@graph_argument
def query(graph: Path) -> None:
    time_command("first query", "query", graph, QUERY)
    time_command("repeated query", "query", graph, QUERY)
    time_command("find 'person riding horse'", "find", graph, "person riding horse", "--limit", 50)


@main.command()
@graph_argument
def view(graph: Path) -> None:
    """What the viewer's page asks of its server."""
    with timed("load"):
        ask = img2kg.viewer_app(graph).test_client().get
    for search in SEARCHES:
        with timed(search or "all photos"):
            found = ask("/api/search", query_string={"q": search}).json
        with timed(f"  its next page, of {found['total']:,} photos"):
            ask("/api/search", query_string={"q": search, "page": 1})
    with timed("a photo"):
        ask("/api/photo", query_string={"iri": found["photos"][0]["iri"]})


@main.command()
@graph_argument
def push(graph: Path) -> None:
    """To a new Oxigraph on this machine. CPU time and memory are img2kg's alone."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    command = [str(Path(sys.executable).with_name("oxigraph")), "serve", "--bind", address]
    with tempfile.TemporaryDirectory() as data, subprocess.Popen([*command, "-l", data]) as server:
        try:
            for what in ("push", "repeated push"):
                time_command(what, "push", graph, f"http://{address}/update")
        finally:
            server.kill()


@main.command("rdflib")
@graph_argument
def baseline(graph: Path) -> None:
    """rdflib gets its terms ready-made, so its time to build a Graph is that of `add` alone."""
    import rdflib

    parsed = rdflib.Graph()
    with timed("rdflib: parse and query"):
        rows = len(parsed.parse(graph).query(QUERY.read_text(), initNs=PREFIXES))
    if rows != len(img2kg.query(graph, QUERY.read_text()).rows):
        raise click.ClickException("rdflib and img2kg give different answers")
    triples = list(parsed)
    del parsed
    gc.collect()
    with timed(f"rdflib: build and serialise {len(triples):,} triples"):
        built = rdflib.Graph()
        for triple in triples:
            built.add(triple)
        built.serialize(format="turtle", encoding="utf-8")


if __name__ == "__main__":
    main()
