import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import pyoxigraph as ox
import pytest
from knowledge.samples import ABOUT, SCENES, THESAURUS, WAREHOUSE
from knowledge.stores import HEADER, stated
from support import needs

import img2kg
from img2kg.knowledge import ontology
from img2kg.knowledge.namespaces import expand
from img2kg.knowledge.stores import connection, shared
from img2kg.knowledge.subjects import read_subjects

VIRTUOSO_INI = """
[Database]
DatabaseFile = v.db
TransactionFile = v.trx
[TempDatabase]
DatabaseFile = temp.db
TransactionFile = temp.trx
[Parameters]
ServerPort = 127.0.0.1:{sql}
DisableUnixSocket = 1
CaseMode = 2
NumberOfBuffers = 5000
[HTTPServer]
ServerPort = 127.0.0.1:{http}
ServerThreads = 4
[SPARQL]
ResultSetMaxRows = 1000
MaxQueryExecutionTime = 20
"""
_GRAPHS = count()


@pytest.fixture(scope="session")
def graph(tmp_path_factory):
    path = tmp_path_factory.mktemp("graph") / "graph.ttl"
    img2kg.write(SCENES, path)
    return path


@pytest.fixture(scope="session")
def concept_graph(tmp_path_factory):
    path = tmp_path_factory.mktemp("concepts") / "graph.ttl"
    img2kg.write(ABOUT, path)
    return path


@pytest.fixture
def thesaurus(tmp_path):
    (path := tmp_path / "thesaurus.ttl").write_text(THESAURUS, "utf-8")
    return ontology.builtin().extended(read_subjects(path).skos)


@pytest.fixture
def written(tmp_path):
    """Writes scenes, and returns the file and its triples."""
    numbers = count()

    def write(scenes, suffix=".ttl", **options):
        img2kg.write(scenes, path := tmp_path / f"{next(numbers)}{suffix}", **options)
        return path, stated(path)

    return write


@pytest.fixture
def warehouse(tmp_path):
    (path := tmp_path / "warehouse.ttl").write_text(WAREHOUSE)
    return img2kg.load_ontology(path)


@pytest.fixture
def later_ontology(monkeypatch):
    """Makes the built-in ontology that of a later release, with more axioms and a label less."""

    def change(turtle, label):
        dropped = ox.NamedNode(expand("rdfs:label")), ox.Literal(label, language="en")
        triples = [t for t in ontology.builtin_triples() if (t.predicate, t.object) != dropped]
        triples += [quad.triple for quad in ox.parse(HEADER + turtle, ox.RdfFormat.TURTLE)]
        for module in (ontology, shared):
            monkeypatch.setattr(module, "builtin_triples", lambda: tuple(triples))
        return ontology.Ontology()

    return change


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_PAUSE", 0.001)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _serving(command, port, folder):
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None, f"{command[0]} stopped"
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def oxigraph(tmp_path_factory):
    port = _free_port()
    command = [Path(sys.executable).with_name("oxigraph"), "serve", "--bind", f"127.0.0.1:{port}"]
    with _serving(command, port, tmp_path_factory.mktemp("oxigraph")) as url:
        yield url


@pytest.fixture(scope="session")
def virtuoso(tmp_path_factory):
    needs("virtuoso-t", "virtuoso-opensource-7-bin")
    folder, port = tmp_path_factory.mktemp("virtuoso"), _free_port()
    (folder / "virtuoso.ini").write_text(VIRTUOSO_INI.format(sql=_free_port(), http=port))
    with _serving(["virtuoso-t", "+foreground"], port, folder) as url:
        yield url


@pytest.fixture(params=["oxigraph", "virtuoso"])
def store(request):
    """An empty graph of a real store."""
    url, name = request.getfixturevalue(request.param), f"urn:test:{next(_GRAPHS)}"
    if request.param == "oxigraph":
        return img2kg.Endpoint(f"{url}/update", graph=name)
    login = img2kg.Login("dba", "dba")  # what a new database is made with
    return img2kg.Endpoint(f"{url}/sparql-auth", graph=name, login=login, timeout=30)


@pytest.fixture
def serve():
    """Starts a server on loopback. `answer(request)` gives its status, headers and body."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, body = answer(self)
                with suppress(OSError):  # the client may have given up
                    self.send_response(status)
                    for name, value in {**headers, "Content-Length": len(body)}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)

            def do_GET(self):
                self.do_POST()

            def log_message(self, *arguments):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
