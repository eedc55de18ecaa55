"""The search index: one file beside a graph, with its photos' vectors, facts and guesses."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.knowledge.ontology import Ontology, builtin
from img2kg.knowledge.query import is_url
from img2kg.knowledge.rdffile import input_syntax
from img2kg.knowledge.terms import one_line
from img2kg.retrieval.columns import DAMAGE, LAYOUT, Column, Columns, header_of
from img2kg.vision.hub import SIGLIP

FORMAT = f"img2kg-index/{LAYOUT}"
SUFFIX = ".img2kg-index"
WIDTH = 768  # of a vector


class Index(NamedTuple):
    columns: Columns
    vectors: Column  # [photos, 768], each of length 1
    ontology: Ontology


def index_path(graph: StrPath) -> Path:
    """Beside the file itself, where `graph` is a link."""
    return Path(f"{os.path.realpath(graph) if Path(graph).is_symlink() else graph}{SUFFIX}")


def header_for(graph: StrPath, declared: list[ox.Triple]) -> dict[str, Any]:
    """`declared` has the terms and axioms that are not built in."""
    return {
        "format": FORMAT,
        "graph": {"size": Path(graph).stat().st_size, "sha256": _sha256(graph)},
        "encoder": SIGLIP.sha256,
        "ontology": "".join(f"{triple} .\n" for triple in declared),
    }


def check_index(graph: StrPath) -> None:
    """Raise an error that says what to do, unless this very graph has an index that we can use."""
    if not isinstance(graph, str | os.PathLike) or is_url(graph):
        raise Img2kgError(
            "`search` needs a graph file from `img2kg extract`, as its index is kept beside that "
            "file and never in a store. `find` takes a store too"
        )
    input_syntax(graph)
    path = index_path(graph)
    try:
        header = header_of(path)
        if header["format"] != FORMAT or header["encoder"] != SIGLIP.sha256:
            raise _unusable(graph, f"{path} is from another release of img2kg ({header['format']})")
        if not _is_of(graph, header["graph"]):
            raise _unusable(graph, f"{path} belongs to another graph, or the graph has changed")
    except FileNotFoundError:
        raise _unusable(graph, f"{graph} has no search index") from None
    except DAMAGE as error:
        raise _damaged(graph) from error
    except OSError as error:
        raise Img2kgError(f"cannot read {path}: {error.strerror}") from error


def read_index(graph: StrPath) -> Index:
    """That of a graph which has passed `check_index`."""
    try:
        columns = Columns(index_path(graph))
        vectors = columns.pop("photo.vector").view(np.float16).reshape(len(columns), WIDTH)
        declared = list(ox.parse(columns.header["ontology"], ox.RdfFormat.N_TRIPLES))
    except (*DAMAGE, SyntaxError) as error:
        raise _damaged(graph) from error
    ontology = Ontology(quad.triple for quad in declared) if declared else builtin()
    return Index(columns, vectors.astype(np.float32), ontology)


def _is_of(graph: StrPath, expected: dict[str, Any]) -> bool:
    """An index is given its graph's time. While the two agree, the graph need not be read."""
    status = Path(graph).stat()
    if status.st_size != expected["size"]:
        return False
    is_untouched = status.st_mtime_ns == index_path(graph).stat().st_mtime_ns
    return is_untouched or _sha256(graph) == expected["sha256"]


def _sha256(path: StrPath) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _damaged(graph: StrPath) -> Img2kgError:
    return _unusable(graph, f"{index_path(graph)} is damaged")


def _unusable(graph: StrPath, cause: str) -> Img2kgError:
    return Img2kgError(
        f"{one_line(cause)}. `img2kg extract PHOTOS -o {one_line(str(graph))}` writes the graph "
        "again with a new index, unless it has --papers. Cached photos take no time"
    )
