"""The photos that are about a concept, and the claims that say so."""

from collections import defaultdict
from typing import NamedTuple

from img2kg.knowledge.namespaces import OURS
from img2kg.knowledge.ontology import Ontology, Term
from img2kg.knowledge.query import OpenGraph
from img2kg.knowledge.search.pattern import Meaning
from img2kg.knowledge.search.tables import certainty, number, text
from img2kg.knowledge.sparql import values
from img2kg.knowledge.terms import is_minted
from img2kg.scene import Concept

_PHOTOS = "?photo schema:about ?node ; a schema:ImageObject"
_CLAIMS = (
    "?claim rdf:object ?node ; rdf:predicate schema:about ; rdf:subject ?photo "
    "OPTIONAL { ?claim kg:confidence ?score }"
)


class About(NamedTuple):
    claims: dict[str, Concept]  # by photo, the best: "beach" may be the evidence for "outdoors"
    sparql: tuple[str, ...]


def photos_about(source: OpenGraph, ontology: Ontology, topic: Meaning, floor: float) -> About:
    """The photos that are about any of a word's concepts, with at least this confidence."""
    wanted = {term.iri: term for term in topic.terms}
    narrower = {
        term.iri: term
        for term in ontology.concepts.values()
        if term in topic.terms or not topic.terms.isdisjoint(ontology.broader(term))
    }
    queries = []
    stated = {}
    for clause in values(wanted):
        queries.append(f"SELECT ?photo ?node WHERE {{ {clause} {_PHOTOS} }}")
        for photo, node in sorted(source.select("?photo ?node", f"{clause} {_PHOTOS}"), key=str):
            stated[text(photo)] = wanted[text(node)]
    supports = defaultdict(list)
    for clause in values(narrower) if stated else ():
        queries.append(f"SELECT ?photo ?node ?score WHERE {{ {clause} {_CLAIMS} }}")
        for photo, node, score in source.select("?photo ?node ?score", f"{clause} {_CLAIMS}"):
            supports[text(photo)].append(claim_of(narrower[text(node)], number(score)))
    best = {}
    for photo_iri, concept in stated.items():
        # A triple with no claim behind it was added by a person.
        claim = max(supports[photo_iri] or [claim_of(concept, None)], key=_strength)
        if certainty(claim.score) >= floor:
            best[photo_iri] = claim
    return About(best, tuple(queries))


def claim_of(concept: Term, score: float | None) -> Concept:
    """The claim as a scene has it, in which only a user's own SKOS concept has an IRI."""
    by_label = concept.iri.startswith(OURS) or is_minted(concept)
    return Concept(concept.label, None if by_label else concept.iri, score=score)


def _strength(claim: Concept) -> tuple[float, str, str]:
    return certainty(claim.score), claim.label, claim.iri or ""
