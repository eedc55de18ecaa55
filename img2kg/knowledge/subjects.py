"""The user's own subject terms, for `extract --concepts`: lists of words, and SKOS."""

from pathlib import Path
from typing import NamedTuple

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.formats.termlist import MAX_TERMS, TOO_MANY, read_terms
from img2kg.knowledge.rdffile import SYNTAXES
from img2kg.knowledge.skos import read_skos
from img2kg.words import spelling_key


class Subjects(NamedTuple):
    """What some concept files hold, each thing once."""

    terms: tuple[str, ...] = ()  # from text files
    skos: tuple[ox.Triple, ...] = ()  # from RDF files, for `Ontology.extended`


def read_subjects(*files: StrPath) -> Subjects:
    """Read SKOS from the files with an RDF extension, and one term a line from the others."""
    terms: dict[str, str] = {}
    for file in files:
        if not _is_rdf(file):
            for term in read_terms(file):
                terms.setdefault(spelling_key(term), term)
    skos = read_skos([file for file in files if _is_rdf(file)])
    concepts = {triple.subject for triple in skos}
    if len(terms) + len(concepts) > MAX_TERMS:
        raise Img2kgError(f"{', '.join(map(str, files))}: {TOO_MANY}")
    return Subjects(tuple(terms.values()), skos)


def _is_rdf(file: StrPath) -> bool:
    return Path(file).suffix.lower() in (*SYNTAXES, ".owl")
