"""The photos that a search found, as plain data and as text."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from img2kg.errors import Img2kgError
from img2kg.knowledge.answer import csv_text, escape_formula
from img2kg.knowledge.terms import one_line
from img2kg.scene import Concept, Relation, SceneObject


@dataclass(frozen=True, slots=True)
class Match:
    """A photo, and the evidence that it shows what was asked for."""

    photo: str  # its IRI
    names: tuple[str, ...]  # one for each copy of the file, sorted
    confidence: float  # that of the weakest piece of evidence
    objects: tuple[SceneObject, ...]  # in the order that the search names them
    object_iris: tuple[str, ...]
    relations: tuple[Relation, ...]  # the claims as made: "rides" may be the evidence for "near"
    concepts: tuple[Concept, ...] = ()  # likewise: "beach" may be the evidence for "outdoors"
    taken: str | None = None  # its day, month or year, if the search names a date

    @property
    def name(self) -> str:
        return self.names[0] if self.names else self.photo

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
class Matches:
    """A page of a search's photos, the most confident first."""

    page: tuple[Match, ...]
    total: int  # on all pages
    formula: str  # how the search was read
    sparql: tuple[str, ...]  # the queries whose rows were matched
    undecided: tuple[str, ...]  # IRIs of crowded photos that may match too: checking took too long
    reading: str  # the formula in plain words
    notes: tuple[str, ...]  # to show the user: words that were widened, or an ambiguous reading

    def __iter__(self) -> Iterator[Match]:
        return iter(self.page)

    def __len__(self) -> int:
        return len(self.page)

    def __getitem__(self, index: int) -> Match:
        return self.page[index]

    def to_table(self) -> str:
        names = [one_line(", ".join(match.names or [match.photo])) for match in self]
        width = min(60, max(map(len, names), default=0))
        return "".join(
            f"{match.confidence:.2f}  {name:{width}}  {one_line(match.evidence)}".rstrip() + "\n"
            for match, name in zip(self, names, strict=True)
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


def page_of(limit: int | None, offset: int) -> slice:
    if offset < 0 or (limit or 0) < 0:
        raise Img2kgError("the limit and the offset cannot be negative")
    return slice(offset, None if limit is None else offset + limit)


def _score(template: str, score: float | None) -> str:
    return "" if score is None else template.format(f"{score:.2f}")
