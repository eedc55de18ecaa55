"""Logins, retries and refusals, with a gate of our own in front of a real store."""

import base64
import time
import urllib.request
from itertools import count

import pytest
from support import run

SECRET = "s3cret-t0ken"


@pytest.fixture
def push(serve, oxigraph, graph, request):
    """Pushes through `gate(request)`, which answers it, or returns None to let it through."""

    def forward(asked):
        headers = {name: asked.headers[name] for name in ("Accept", "Content-Type")}
        onward = urllib.request.Request(oxigraph + asked.path, asked.body, headers)
        with urllib.request.urlopen(onward, timeout=30) as reply:
            return 200, {"Content-Type": reply.headers["Content-Type"]}, reply.read()

    def through(gate, *options, secret=SECRET):
        url = serve(lambda asked: gate(asked) or forward(asked))
        name = f"urn:gate:{url.rpartition(':')[2]}"
        secrets = {"IMG2KG_PASSWORD": secret, "IMG2KG_TOKEN": secret}
        done = run("push", graph, f"{url}/update", "--graph", name, *options, env=secrets)
        assert secret not in done.output
        assert done.exit_code == ("Error" in done.stderr)
        return done.stderr

    return through


@pytest.mark.parametrize(
    ("options", "header", "what"),
    [
        (
            ["--user", "ann"],
            f"Basic {base64.b64encode(f'ann:{SECRET}'.encode()).decode()}",
            "password",
        ),
        (["--auth", "bearer"], f"Bearer {SECRET}", "token"),
    ],
)
def test_logins(push, options, header, what):
    def gate(asked):
        if asked.headers["Authorization"] != header:
            return 401, {"WWW-Authenticate": f'{header.split()[0]} realm="store"'}, b""
        return None

    assert "6 added" in push(gate, *options)
    assert f"rejected the {what}" in push(gate, *options, secret="mistaken")
    assert "wants a login" in push(gate)


def test_a_secret_is_neither_echoed_nor_redirected(push, serve):
    assert "***" in push(
        lambda asked: (500, {}, str(asked.headers["Authorization"]).encode()), "--auth", "bearer"
    )
    calls = []
    other = serve(lambda asked: calls.append(asked) or (200, {}, b""))
    for status in (301, 302, 307):
        said = push(lambda _, status=status: (status, {"Location": other}, b""), "--auth", "bearer")
        assert f"redirects to {other}" in said
    assert not calls


def test_only_what_may_pass_is_retried(push):
    tries = count()
    assert "6 added" in push(lambda _: next(tries) % 3 < 2 and (503, {}, b""))
    for status, expected, message in [(503, 3, "busy or down"), (400, 1, "refused the request")]:
        calls = []
        said = push(
            lambda asked, s=status, c=calls: c.append(asked) or (s, {}, b""), "--retries", 2
        )
        assert message in said and len(calls) == expected


def test_a_silent_store_times_out(push):
    said = push(lambda _: time.sleep(0.5) or (200, {}, b""), "--timeout", 0.1, "--retries", 0)
    assert "gave no answer in 0.1 s" in said


def test_batches_shrink_to_fit_but_never_split_a_photo(push):
    assert "6 added" in push(lambda asked: len(asked.body) > 40_000 and (413, {}, b""))
    assert "never sent in parts" in push(lambda asked: len(asked.body) > 5000 and (413, {}, b""))


def test_success_that_stores_nothing_is_an_error(push):
    page = 200, {"Content-Type": "text/html"}, b"<h1>Welcome</h1>"
    assert "answered with a web page" in push(lambda _: page)
    assert "did not change" in push(lambda asked: asked.path == "/update" and page)


def test_every_request_names_its_charset(push):
    types = set()
    assert "6 added" in push(lambda asked: types.add(asked.headers["Content-Type"]))
    assert types == {
        "application/sparql-update; charset=UTF-8",
        "application/x-www-form-urlencoded; charset=UTF-8",
    }


def test_a_login_in_the_url_is_refused_unseen(graph, oxigraph):
    done = run("push", graph, oxigraph.replace("//", f"//ann:{SECRET}@"))
    assert "the URL holds a login" in done.stderr and SECRET not in done.output
