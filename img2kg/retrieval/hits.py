"""The photos that `search` ranked, as plain data and as text."""

import json
from dataclasses import asdict, dataclass

from img2kg.knowledge.answer import csv_text, escape_formula
from img2kg.knowledge.terms import one_line
from img2kg.retrieval.pages import Listed, Paged


@dataclass(frozen=True, slots=True)
class Clue:
    """Something in a photo that the search names."""

    text: str  # such as "person 0.99 rides (0.91) horse 0.98"
    confidence: float
    stated: bool  # by the graph. Otherwise it is a guess, which only the index holds
    objects: tuple[str, ...] = ()  # the IRIs of those that the graph has


@dataclass(frozen=True, slots=True)
class Hit(Listed):
    """A photo, and what its place in the ranking rests on."""

    score: float  # it orders the photos of one search, and is no probability
    likeness: float  # the cosine between its embedding and that of the text or the example
    stated: bool  # whether the graph states all that was asked, so that `find` lists it too
    clues: tuple[Clue, ...]

    @property
    def status(self) -> str:
        return "stated" if self.stated else "guess"

    @property
    def evidence(self) -> str:
        """Such as "stated: dog 0.98; guess: about beach 0.41, likeness 0.13"."""
        facts = ", ".join(clue.text for clue in self.clues if clue.stated)
        guesses = [clue.text for clue in self.clues if not clue.stated]
        guessed = "guess: " + ", ".join([*guesses, f"likeness {self.likeness:.2f}"])
        return f"stated: {facts}; {guessed}" if facts else guessed


@dataclass(frozen=True)
class Hits(Paged[Hit]):
    """A page of all the photos, the best first."""

    reading: str  # the part of the text that the graph's evidence bears on, or ""
    unread: tuple[str, ...]  # the words that only the embedding answers for

    def to_table(self) -> str:
        return "".join(
            f"{hit.score:6.2f}  {hit.status:6}  {names}  {one_line(hit.evidence)}\n"
            for hit, names in self._with_names()
        )

    def to_csv(self) -> str:
        """A row for each name of each photo."""
        rows = [
            [str(hit.score), escape_formula(name), hit.photo, hit.status, hit.evidence]
            for hit in self
            for name in hit.names or [""]
        ]
        return csv_text([["score", "name", "photo", "status", "evidence"], *rows])

    def to_json(self) -> str:
        about = {"reading": self.reading, "unread": self.unread, "total": self.total}
        return json.dumps(about | {"photos": list(map(asdict, self))}) + "\n"
