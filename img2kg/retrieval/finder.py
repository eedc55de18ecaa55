"""Photos that match a phrase or a formula, ranked by confidence."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.files import replacing
from img2kg.knowledge.graphfile import GraphFile
from img2kg.knowledge.ontology import Ontology
from img2kg.knowledge.query import GraphInput, ontology_of, open_graph
from img2kg.retrieval.claims import ClaimReader
from img2kg.retrieval.columns import DAMAGE, LAYOUT, Columns
from img2kg.retrieval.fetching import Fetcher
from img2kg.retrieval.language.paraphrase import is_ambiguous, paraphrase
from img2kg.retrieval.language.pattern import Pattern, either
from img2kg.retrieval.language.request import Request, read_exactly, tidied
from img2kg.retrieval.language.words import TRY_SEARCH, Lexicon, quoted
from img2kg.retrieval.pages import page_of
from img2kg.retrieval.queries import queries_of
from img2kg.retrieval.results import Matches
from img2kg.retrieval.solving import Ranking, rank
from img2kg.retrieval.tables import Tables
from img2kg.retrieval.triples import Triples

_SEARCHES_KEPT = 8


class _Found(NamedTuple):
    columns: Columns
    ranking: Ranking
    sparql: tuple[str, ...]


class Finder:
    """Searches one graph: a file, an rdflib Graph, an endpoint URL, or an `open_graph`.

    It remembers its last few searches, so turning a page is quick; a new Finder sees a store's
    later changes. On a file, several threads may use it at once.
    """

    def __init__(self, source: GraphInput) -> None:
        self.source = open_graph(source)
        self.ontology = ontology_of(self.source)
        self.lexicon = Lexicon(self.ontology)
        self.fetcher = Fetcher(self.source, self.ontology)
        # A file's facts are all in memory. A store is asked for those of each search.
        self.columns: Columns | None = None
        if isinstance(self.source, GraphFile):
            self.columns = _columns_of(self.source, self.ontology)
        self._found = lru_cache(_SEARCHES_KEPT)(self._find)

    def find(
        self, search: str, *, min_confidence: float = 0, limit: int | None = None, offset: int = 0
    ) -> Matches:
        """The photos that show a phrase or satisfy a formula. "true" gives all photos.

        Only objects, relations and concepts that score at least `min_confidence` count.
        """
        if not 0 <= min_confidence <= 1:
            raise Img2kgError("the least confidence must be between 0 and 1")
        page = page_of(limit, offset)
        request = read_exactly(tidied(search), self.lexicon, self._is_name)
        columns, ranking, sparql = self._found(request.patterns, min_confidence)
        matches = ClaimReader(columns, self.ontology).matches(request.patterns, ranking, page)
        return Matches(
            page=tuple(matches if columns is self.columns else self.fetcher.completed(matches)),
            total=len(ranking.photos),
            formula=either(request.patterns),
            sparql=sparql,
            undecided=tuple(columns.photos.at(ranking.undecided)),
            reading=paraphrase(request.patterns),
            notes=_notes(request),
        )

    def _find(self, patterns: tuple[Pattern, ...], floor: float) -> _Found:
        if self.columns is None:
            columns, sparql = self.fetcher.columns(patterns)
        else:
            columns, sparql = self.columns, queries_of(patterns, self.ontology)
        return _Found(columns, rank(patterns, Tables(columns, floor), self.ontology), sparql)

    def _is_name(self, name: str) -> bool:
        return bool(len(self._found((Pattern(names=(name,)),), 0).ranking.photos))


def find(
    source: GraphInput,
    search: str,
    *,
    min_confidence: float = 0,
    limit: int | None = None,
    offset: int = 0,
) -> Matches:
    """One search, such as `find("graph.ttl", "dog beside person")`. For many, keep a Finder."""
    return Finder(source).find(search, min_confidence=min_confidence, limit=limit, offset=offset)


def _notes(request: Request) -> tuple[str, ...]:
    notes = []
    if request.widened:
        read = " and ".join(f"{quoted(a)} as {quoted(b)}" for a, b in request.widened.items())
        notes.append(f"Read {read}, since the graph tells no more. {TRY_SEARCH}")
    if request.is_phrase and is_ambiguous(request.patterns):
        notes.append(f"Read as: {paraphrase(request.patterns)}.")
    return tuple(notes)


def _columns_of(graph: GraphFile, ontology: Ontology) -> Columns:
    """Those of a large file are made once, and kept with its index in the cache."""
    path = graph.cache_path(f"columns-{LAYOUT}.npz")
    if path:
        with suppress(OSError, *DAMAGE):
            return Columns(path)
    triples = Triples(ontology)
    triples.read(graph.quads())
    triples.write(stream := io.BytesIO())
    del triples
    if path:
        with suppress(Img2kgError, OSError), replacing(path) as kept:  # the cache may be read-only
            kept.write(stream.getbuffer())
    stream.seek(0)
    return Columns(stream)
