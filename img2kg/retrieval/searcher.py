"""All of a graph's photos ranked for any words, or for an example."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.retrieval.clues import ClueFinder
from img2kg.retrieval.columns import Column
from img2kg.retrieval.evidence import EvidenceScorer
from img2kg.retrieval.hits import Clue, Hit, Hits
from img2kg.retrieval.index import Index, check_index, read_index
from img2kg.retrieval.language.paraphrase import paraphrase
from img2kg.retrieval.language.request import Request, read_loosely, tidied
from img2kg.retrieval.language.words import Lexicon, quoted
from img2kg.retrieval.pages import page_of
from img2kg.retrieval.tables import Tables
from img2kg.vision.encoders.queries import embed_example, embed_text
from img2kg.vision.hub import SIGLIP_SCALE
from img2kg.vision.sizes import input_size

PAGE = 20


class Searcher:
    """Searches the index that `extract` wrote beside a graph file. Threads may share it.

    It holds the index in memory. After another `extract`, make a new Searcher.
    """

    def __init__(self, graph: StrPath) -> None:
        check_index(graph)
        pool = ThreadPoolExecutor(1)
        self._reading = pool.submit(read_index, graph)  # while the first search loads its model
        pool.shutdown(wait=False)

    @property
    def index(self) -> Index:
        return self._reading.result()

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.index.ontology)

    def search(
        self,
        text: str | None = None,
        *,
        like: StrPath | None = None,
        limit: int | None = PAGE,
        offset: int = 0,
    ) -> Hits:
        """The photos that best fit any `text`, or that look most `like` a photo.

        That may be a file, or the name or IRI of one of the graph's. `limit=None` gives all.
        """
        page = page_of(limit, offset)
        if (text is None) == (like is None):
            raise Img2kgError("give either some words or a photo to be like")
        if like is not None:
            vector, request = self._example(like), Request((), {})
        elif text := tidied(text or ""):
            vector = embed_text(text)
            request = read_loosely(text, self.lexicon, self._is_name)
        else:
            raise Img2kgError("the search is empty: give some words")
        likeness = self.index.vectors @ vector
        logits = EvidenceScorer(Tables(self.index.columns, with_guesses=True)).logits(request)
        hubness = self.index.columns["photo.hubness"] if like is None else 0
        scores = SIGLIP_SCALE * (likeness - hubness) + logits.max(0)
        photos = _best(scores, page.stop)[page]
        stated, clues = self._clues(request, photos, logits[:, photos].argmax(0))
        columns = self.index.columns
        hits = map(
            Hit,
            columns.photos.at(photos),
            columns.names_of(photos),
            scores[photos].astype(float).round(3).tolist(),
            likeness[photos].astype(float).round(4).tolist(),
            (photo in stated for photo in photos.tolist()),
            (tuple(clues.get(photo, ())) for photo in photos.tolist()),
        )
        unread = (*request.widened, *request.unread)
        return Hits(tuple(hits), len(columns), paraphrase(request.patterns), unread)

    def _clues(
        self, request: Request, photos: Column, patterns: Column
    ) -> tuple[set[int], dict[int, list[Clue]]]:
        """The photos of which all is stated, and each photo's clues to its best pattern."""
        if not request.patterns:
            return set(), {}
        clues = ClueFinder(self.index, photos).stated(request.patterns)
        is_all_read = request.is_whole and not (request.unread or request.widened)
        stated = set(clues) if is_all_read else set()
        is_left = ~np.isin(photos, list(clues))
        for place in np.unique(patterns[is_left]).tolist():
            finder = ClueFinder(self.index, photos[is_left & (patterns == place)])
            clues |= finder.in_pieces(request.patterns[place])
        return stated, clues

    def _is_name(self, name: str) -> bool:
        return bool(len(self.index.columns.named(name)))

    def _example(self, photo: StrPath) -> Column:
        """The index has the vector of a photo that it knows."""
        columns, name = self.index.columns, os.fspath(photo)
        if is_file := os.path.isfile(name):  # noqa: PTH113
            with Path(name).open("rb") as stream:
                known = columns.hashes.rows_of(hashlib.file_digest(stream, "sha256").hexdigest())
        else:
            known = columns.photos.rows_of(name) or columns.named(name).tolist()
        if known[1:]:
            raise Img2kgError(
                f"{len(known):,} photos are named {quoted(name)}: give its folder too"
            )
        if not (known or is_file):
            raise Img2kgError(f"{quoted(name)} is neither a file nor a photo of the graph")
        return self.index.vectors[known[0]] if known else _embed_file(name)


def search(
    graph: StrPath,
    text: str | None = None,
    *,
    like: StrPath | None = None,
    limit: int | None = PAGE,
    offset: int = 0,
) -> Hits:
    """One search, such as `search("graph.ttl", "dog in the rain")`. For many, keep a Searcher."""
    return Searcher(graph).search(text, like=like, limit=limit, offset=offset)


def _embed_file(path: str) -> Column:
    from img2kg.photos.decode import read_picture  # its decoders are slow to import

    return embed_example(read_picture(path, input_size).image)


def _best(scores: Column, count: int | None) -> Column:
    """At least this many of the best photos, in order. Equal ones keep the index's order."""
    least = np.partition(scores, -count)[-count] if count and count < len(scores) else -np.inf
    photos = np.flatnonzero(scores >= least)
    return photos[np.argsort(-scores[photos], kind="stable")]
