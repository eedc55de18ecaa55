"""HTTP for SPARQL: SPARQLWrapper with authentication, retries and errors that name their cause."""

import base64
import re
import socket
import ssl
import time
import urllib.request
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from email.message import Message
from functools import partial
from http.client import HTTPException
from typing import Any, Literal, NamedTuple, cast
from urllib.error import HTTPError, URLError
from urllib.parse import urljoin, urlsplit

from SPARQLWrapper import POST, POSTDIRECTLY, SPARQLWrapper, Wrapper

from img2kg.errors import Img2kgError
from img2kg.knowledge.terms import one_line

FIRST_PAUSE = 0.5  # seconds before the first retry; each further one waits twice as long
_LONGEST_PAUSE = 60
_TRANSIENT = {408, 429, 502, 503, 504}
_DEADLOCK = "Virtuoso 40001"
_TOO_LARGE = re.compile(
    r"too large|too long|limit exceeded|limits the number of bytes|memory exhausted"
    r"|exceeded \d+ lines|too many arguments|memory pool size",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Login:
    """A user and password, or a bearer token.

    With no `scheme`, a password is sent once the server asks: by Digest if offered, else Basic.
    """

    user: str | None = None
    secret: str = field(default="", repr=False)
    scheme: Literal["basic", "digest", "bearer"] | None = None

    def __post_init__(self) -> None:
        if self.scheme == "bearer" and not re.fullmatch("[!-~]+", self.secret):
            raise Img2kgError("the token is empty, or has a space or a character outside ASCII")
        if self.scheme != "bearer" and not (self.user and self.user.isprintable()):
            raise Img2kgError("a login with a password needs a user name")


class RefusedError(Img2kgError):
    """The server was reached, and would not do what the request asked."""


class TooLargeError(RefusedError):
    """The server refused the request's size."""


class Reply(NamedTuple):
    headers: Message
    body: bytes


def checked_url(url: str) -> str:
    """The URL, if it is one that we can send to and name in a message."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if valid and "@" in parts.netloc:
        raise Img2kgError(
            "the URL holds a login: pass --user, and set IMG2KG_PASSWORD or type it when asked"
        )
    if not valid or not re.fullmatch("[!-~]+", url):
        raise Img2kgError("an endpoint is a URL in ASCII, such as http://localhost:7878/query")
    return url


def shown(url: str) -> str:
    """A URL without the parts that can hold a secret."""
    return one_line(re.sub(r"(?<=//)[^/]*@|[?#].*", "", url))


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry data and secrets to a URL that the user never named."""

    def redirect_request(self, *args: Any) -> None:
        return None


# SPARQLWrapper's `query` takes no opener. It calls its module's `urlopener`, which would follow
# redirects, and for Digest it replaces the whole program's opener. So during a query of ours, and
# at no other time, that call goes to our own opener.
_open_request: ContextVar[Callable[..., Any]] = ContextVar("open", default=urllib.request.urlopen)
Wrapper.urlopener = lambda request, **options: _open_request.get()(request, **options)  # type: ignore[attr-defined]


class Connection:
    """Sends by POST. It is for one thread at a time."""

    def __init__(self, login: Login | None, timeout: float, retries: int) -> None:
        if not timeout > 0:
            raise Img2kgError("the timeout must be more than 0 seconds")
        self._login, self._seconds, self._retries = login, timeout, retries
        self._scheme = login.scheme if login else None
        self._passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        self._digest = urllib.request.HTTPDigestAuthHandler(self._passwords)
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._digest_opener = urllib.request.build_opener(_NoRedirects, self._digest)

    def send_query(self, url: str, query: str, accept: str, graph: str | None) -> Reply:
        """Send a query as a form: Virtuoso never answers one that is the whole body."""
        client = _client(url, query, "SELECT", accept)
        if graph:
            client.addParameter("default-graph-uri", graph)
        return self._send(url, client)

    def send_update(self, url: str, update: str) -> Reply:
        """Send an update as the whole body, since some stores limit the size of a form."""
        client = _client(url, update, "INSERT", "application/sparql-results+json, */*;q=0.1")
        client.setRequestMethod(POSTDIRECTLY)
        return self._send(url, client)

    def _send(self, url: str, client: SPARQLWrapper) -> Reply:
        context = copy_context()
        context.run(_open_request.set, partial(self._open, url))
        return cast(Reply, context.run(client.query).response)

    def _open(self, url: str, request: urllib.request.Request) -> Reply:
        request.full_url = url  # SPARQLWrapper appends a "?", even where there is one
        # SPARQLWrapper names no charset, and Blazegraph then reads Latin-1.
        request.add_header("Content-Type", f"{request.get_header('Content-type')}; charset=UTF-8")
        attempt = 0
        while True:
            pause = FIRST_PAUSE * 2**attempt
            try:
                return self._try(url, request)
            except HTTPError as error:
                if self._learn_scheme(error):
                    continue
                said = self._text_of(error)
                failure = self._refusal(url, error, said)
                transient = error.code in _TRANSIENT or _DEADLOCK in said
                if (asked := error.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, int(asked))
            except (OSError, HTTPException) as error:
                cause = error.reason if isinstance(error, URLError) else error
                failure = self._outage(url, cause)
                transient = not isinstance(cause, socket.gaierror | ssl.SSLError)
            except ValueError as error:  # urllib meets a challenge that it doesn't know
                raise Img2kgError(f"{shown(url)}: cannot log in: {self._redact(error)}") from None
            if not transient or attempt >= self._retries:
                raise failure
            time.sleep(min(pause, _LONGEST_PAUSE))
            attempt += 1

    def _try(self, url: str, request: urllib.request.Request) -> Reply:
        request.remove_header("Authorization")  # of an earlier try
        login, opener = self._login, self._opener
        if login and self._scheme == "digest":
            self._passwords.add_password(None, url, login.user or "", login.secret)
            self._digest.reset_retry_count()
            opener = self._digest_opener
        elif login and self._scheme:
            request.add_unredirected_header("Authorization", self._authorization(login))
        with opener.open(request, timeout=self._seconds) as response:
            return Reply(response.headers, response.read())

    def _authorization(self, login: Login) -> str:
        if self._scheme == "bearer":
            return f"Bearer {login.secret}"
        pair = f"{login.user}:{login.secret}".encode(errors="surrogateescape")
        return f"Basic {base64.b64encode(pair).decode()}"

    def _learn_scheme(self, error: HTTPError) -> bool:
        if not self._login or self._scheme or error.code not in (401, 403):
            return False
        offers = " ".join(error.headers.get_all("WWW-Authenticate", [])).lower()
        self._scheme = "digest" if "digest " in offers else "basic"
        return True

    def _text_of(self, error: HTTPError) -> str:
        try:
            with error:
                body = error.read(4000).decode(errors="replace")
        except (OSError, HTTPException):
            return ""
        if error.headers.get_content_type() == "text/html":
            body = re.sub(r"<[^>]*>", " ", body)
        return " ".join(self._redact(body.partition("SPARQL query:")[0]).split())[:300]

    def _redact(self, said: object) -> str:
        text = str(said)
        if self._login and self._login.secret:
            for secret in (self._authorization(self._login).split()[1], self._login.secret):
                text = text.replace(secret, "***")
        return text

    def _refusal(self, url: str, error: HTTPError, said: str) -> Img2kgError:
        code, login = error.code, self._login
        detail = f"(HTTP {code}: {one_line(said)})" if said else f"(HTTP {code})"
        url_shown = shown(url)
        if 300 <= code < 400:
            target = self._redact(shown(urljoin(url, error.headers.get("Location", ""))))
            return Img2kgError(f"{url_shown} redirects to {target}: give that URL if you trust it")
        if code in (401, 403) and not login:
            return Img2kgError(f"{url_shown} wants a login: pass --user or --auth bearer {detail}")
        if code == 401 and login:
            wrong = "the token" if login.scheme == "bearer" else f"the password of {login.user}"
            return Img2kgError(f"{url_shown} rejected {wrong} (HTTP 401)")
        if code == 403 or re.search("(?i)no permission|access denied|read-only", said):
            return Img2kgError(f"{url_shown} gives this user no permission to do that {detail}")
        if code in (413, 414) or _TOO_LARGE.search(said):
            return TooLargeError(f"{url_shown} refused the request as too large {detail}")
        if "default graph specified" in said:
            return Img2kgError(f"{url_shown} has no default graph to write to: pass --graph IRI")
        if code in _TRANSIENT:
            return Img2kgError(f"{url_shown} is busy or down {detail}")
        return RefusedError(f"{url_shown} refused the request {detail}")

    def _outage(self, url: str, cause: object) -> Img2kgError:
        if isinstance(cause, TimeoutError):
            return Img2kgError(f"{shown(url)} gave no answer in {self._seconds:g} s: see --timeout")
        if isinstance(cause, BrokenPipeError | ConnectionResetError):
            # A server that refuses a size may hang up before we can read its answer.
            return TooLargeError(f"{shown(url)} hung up: it is down, or the request is too large")
        reason = getattr(cause, "strerror", None) or cause
        return Img2kgError(f"cannot reach {shown(url)}: {one_line(self._redact(reason))}")


def _client(url: str, text: str, form: str, accept: str) -> SPARQLWrapper:
    client = SPARQLWrapper(url, agent="img2kg")
    client.queryString, client.queryType = text, form  # setQuery() would guess the form
    client.setMethod(POST)
    client.setOnlyConneg(True)
    client.addCustomHttpHeader("Accept", accept)
    return client
