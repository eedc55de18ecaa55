"""A triple store behind the SPARQL 1.1 Protocol."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.answer import Answer, Node
from img2kg.knowledge.sparql import gives_triples, with_prefixes
from img2kg.knowledge.stores.connection import Connection, Login, Reply, checked_url, shown
from img2kg.knowledge.terms import checked_iri, one_line

# XML comes first because Virtuoso's JSON is malformed for characters such as emoji.
_ROWS = "application/sparql-results+xml, application/sparql-results+json;q=0.5"
_TRIPLES = "text/turtle, application/n-triples;q=0.9, application/rdf+xml;q=0.5"
_UPDATE_TO_QUERY = {"/update": "/query", "/statements": ""}


class Endpoint:
    """One graph of a store: the one named `graph`, or the default one.

    Updates go to `url`. So do queries, unless it ends in /update or /statements, whose usual
    query URL is then taken, or `query_url` is given. `timeout` is in seconds.
    """

    def __init__(
        self,
        url: str,
        *,
        graph: str | None = None,
        query_url: str | None = None,
        login: Login | None = None,
        timeout: float = 60,
        retries: int = 4,
    ) -> None:
        self.url = checked_url(url)
        self.query_url = checked_url(query_url or _query_url(url))
        self.graph = None if graph is None else checked_iri(graph, "graph").value
        self._connection = Connection(login, timeout, retries)

    def query(self, query: str) -> Answer:
        """The whole answer. If the store cuts it short, that is an error."""
        answer, cap = self._capped(query)
        if cap:
            raise Img2kgError(
                f"{shown(self.query_url)} cut the answer off at its limit of {cap} rows: "
                "ask for fewer with LIMIT and OFFSET, or raise its ResultSetMaxRows"
            )
        return answer

    def select(self, columns: str, pattern: str) -> list[tuple[Node | None, ...]]:
        """Every row that matches a graph pattern, in pages if the store limits an answer."""
        query = f"SELECT {columns} WHERE {{{pattern}}}"
        answer, cap = self._capped(query)
        if not cap:
            return answer.rows
        ordered = f"SELECT {columns} WHERE {{ {{ {query} ORDER BY {columns} }} }}"
        rows: list[tuple[Node | None, ...]] = []
        while page := self._capped(f"{ordered} LIMIT {cap} OFFSET {len(rows)}")[0].rows:
            rows += page
        return rows

    def triples(self, pattern: str) -> list[str]:
        """Each ?node ?p ?o that matches, as N-Triples less the dot. Quicker than `select`."""
        reply, cap = self._ask(f"CONSTRUCT {{ ?node ?p ?o }} WHERE {{{pattern}}}", _TRIPLES)
        syntax = ox.RdfFormat.from_media_type(reply.headers.get_content_type())
        if syntax and not cap:
            with suppress(SyntaxError):  # `select` then names the fault, if its answer has one too
                return list(map(str, ox.parse(reply.body, syntax)))
        return [" ".join(map(str, row)) for row in self.select("?node ?p ?o", pattern)]

    def update(self, update: str) -> None:
        """Run an update, which must be safe to repeat: a lost answer makes us send it again."""
        self._connection.send_update(self.url, update)

    def _capped(self, query: str) -> tuple[Answer, int]:
        """The answer, and the store's limit on rows if the answer reached it."""
        reply, cap = self._ask(query, _TRIPLES if gives_triples(query) else _ROWS)
        return self._parsed(reply, gives_triples(query)), cap

    def _ask(self, query: str, accept: str) -> tuple[Reply, int]:
        text = with_prefixes(query)
        reply = self._connection.send_query(self.query_url, text, accept, self.graph)
        if reply.headers.get("X-SQL-State") == "S1TAT":
            raise Img2kgError(f"{shown(self.query_url)} ran out of time and gave half an answer")
        cap = reply.headers.get("X-SPARQL-MaxRows", "")
        return reply, int(cap) if cap.isdecimal() else 0

    def _parsed(self, reply: Reply, has_triples: bool) -> Answer:
        media = reply.headers.get_content_type()
        try:
            if has_triples and (syntax := ox.RdfFormat.from_media_type(media)):
                return Answer.of(quad.triple for quad in ox.parse(reply.body, syntax))
            if re.search("xml|json", media) and (
                results := ox.QueryResultsFormat.from_media_type(media)
            ):
                return Answer.of(ox.parse_query_results(reply.body, results))
            what = "a web page" if "html" in media else one_line(media)
        except SyntaxError as error:
            what = f"malformed data ({one_line(str(error))[:200]})"
        raise Img2kgError(
            f"{shown(self.query_url)} answered with {what}, not SPARQL results: "
            "is that the store's SPARQL endpoint?"
        )


def _query_url(url: str) -> str:
    parts = urlsplit(url)
    for ending, replacement in _UPDATE_TO_QUERY.items():
        if parts.path.endswith(ending):
            return parts._replace(path=parts.path.removesuffix(ending) + replacement).geturl()
    return url
