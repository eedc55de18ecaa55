"""The photos that a search found, as plain data and as text."""

import json
from dataclasses import dataclass

from img2kg.knowledge.answer import csv_text, escape_formula
from img2kg.knowledge.terms import one_line
from img2kg.retrieval.pages import Listed, Paged
from img2kg.scene import Concept, Relation, SceneObject


@dataclass(frozen=True, slots=True)
class Match(Listed):
    """A photo, and the evidence that it shows what was asked for."""

    confidence: float  # that of the weakest piece of evidence
    objects: tuple[SceneObject, ...]  # in the order that the search names them
    object_iris: tuple[str, ...]
    relations: tuple[Relation, ...]  # the claims as made: "rides" may be the evidence for "near"
    concepts: tuple[Concept, ...] = ()  # likewise: "beach" may be the evidence for "outdoors"
    taken: str | None = None  # its day, month or year, if the search names a date

    @property
    def evidence(self) -> str:
        """Such as "person 0.99 rides (0.91) horse 0.98, about beach 0.87"."""
        things = [thing.label + _score(" {}", thing.score) for thing in self.objects]
        linked = {at for claim in self.relations for at in (claim.subject, claim.object)}
        parts = [
            f"{things[r.subject]} {r.predicate}{_score(' ({})', r.score)} {things[r.object]}"
            for r in self.relations
        ]
        parts += [thing for at, thing in enumerate(things) if at not in linked]
        parts += [f"about {claim.label}{_score(' {}', claim.score)}" for claim in self.concepts]
        return ", ".join([*parts, *([f"taken {self.taken}"] if self.taken else [])])


@dataclass(frozen=True)
class Matches(Paged[Match]):
    """A page of a search's photos, the most confident first."""

    formula: str  # how the search was read
    sparql: tuple[str, ...]  # the queries whose rows were matched
    undecided: tuple[str, ...]  # IRIs of crowded photos that may match too: checking took too long
    reading: str  # the formula in plain words
    notes: tuple[str, ...]  # to show the user: words that were widened, or an ambiguous reading

    def to_table(self) -> str:
        return "".join(
            f"{match.confidence:.2f}  {names}  {one_line(match.evidence)}".rstrip() + "\n"
            for match, names in self._with_names()
        )

    def to_csv(self) -> str:
        """A row for each name of each photo."""
        rows = [
            [
                str(match.confidence),
                escape_formula(name),
                match.photo,
                escape_formula(match.evidence),
            ]
            for match in self
            for name in match.names or [""]
        ]
        return csv_text([["confidence", "name", "photo", "evidence"], *rows])

    def to_json(self) -> str:
        """Objects, relations and concepts are as in a scene file."""
        photos = [
            {
                "photo": match.photo,
                "names": match.names,
                "confidence": match.confidence,
                "objects": [
                    {"iri": iri, **thing.summary()}
                    for iri, thing in zip(match.object_iris, match.objects, strict=True)
                ],
                "relations": [(*claim.fact, claim.score) for claim in match.relations],
                "concepts": [claim.summary() for claim in match.concepts],
                "taken": match.taken,
            }
            for match in self
        ]
        about = {"formula": self.formula, "total": self.total, "undecided": self.undecided}
        about |= {"reading": self.reading, "notes": self.notes}
        return json.dumps(about | {"photos": photos}) + "\n"


def _score(template: str, score: float | None) -> str:
    return "" if score is None else template.format(f"{score:.2f}")
