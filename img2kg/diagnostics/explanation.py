"""What `explain` finds, as text and as JSON."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from PIL import Image

from img2kg.diagnostics.occlusion import FLAT, Heatmap, Region
from img2kg.diagnostics.wording import names_of, sentence
from img2kg.knowledge.logic import formula
from img2kg.scene import Relation, Scene


class Evidence(NamedTuple):
    """The two terms that add up to a fact's log-odds, in fp32."""

    geometry_and_labels: float
    pixels: float

    @property
    def confidence(self) -> float:
        return _sigmoid(sum(self))

    @property
    def confidence_without_pixels(self) -> float:
        return _sigmoid(self.geometry_and_labels)

    @property
    def pixel_share(self) -> float:
        """The pixels' part of the two terms' sizes, from 0 to 1."""
        return abs(self.pixels) / (abs(self.pixels) + abs(self.geometry_and_labels) or 1)


@dataclass(frozen=True)
class Explanation(ABC):
    """A claim about one photo, and the heatmap of its evidence."""

    name: str
    image: Image.Image  # upright RGB, which may be smaller than `size`
    size: tuple[int, int]
    heatmap: Heatmap | None  # None where there is no claim to explain
    threshold: float

    @property
    @abstractmethod
    def headline(self) -> str:
        """The claim, in a few words."""

    @abstractmethod
    def text(self) -> str:
        """What `img2kg explain` prints."""

    @property
    def regions(self) -> list[Region]:
        """Those whose E is above the threshold, strongest first, in pixels of the photo."""
        return self.heatmap.regions(self.size, self.threshold) if self.heatmap else []

    def findings(self) -> list[str]:
        """Sentences on where the claim came from."""
        if self.heatmap is None:
            return []
        if self.heatmap.flat:
            return [f"The map is flat: no mask moves the loss by as much as {FLAT} nats."]
        grid = self.heatmap.grid
        return [
            f"{len(self.regions)} of {grid.size} regions have E above {self.threshold:g}; "
            f"E runs from {grid.min():+.3f} to {grid.max():+.3f} nats."
        ]

    def to_json(self) -> dict[str, Any]:
        """What `img2kg explain --json` prints."""
        heatmap = self.heatmap and {
            "mask_size": self.heatmap.mask.size,
            "stride": self.heatmap.mask.stride,
            "flat": self.heatmap.flat,
            "grid": self.heatmap.grid.tolist(),
            "threshold": self.threshold,
            "regions": [region._asdict() for region in self.regions],
        }
        width, height = self.size
        return {"image": self.name, "width": width, "height": height, "heatmap": heatmap}


@dataclass(frozen=True)
class ImageExplanation(Explanation):
    """The whole-image classifier's probabilities, and the relation that the heatmap is for."""

    probabilities: dict[str, float]
    relation: str

    @property
    def headline(self) -> str:
        return f"{self.relation} ({self.probabilities[self.relation]:.2f})"

    def text(self) -> str:
        ranked = sorted(self.probabilities.items(), key=lambda item: -item[1])
        lines = [f"  {probability:.3f}  {relation}" for relation, probability in ranked]
        return "\n".join([self.name, *lines, "", f"Why {self.headline}?", *self.findings()])

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"probabilities": self.probabilities, "relation": self.relation}


@dataclass(frozen=True)
class FactExplanation(Explanation):
    """A photo's scene, whose relations are numbered from 1, and the evidence for one of them."""

    scene: Scene
    number: int | None  # None where the photo has no fact
    evidence: Evidence | None  # None too for a fact that the boxes define

    @property
    def fact(self) -> Relation | None:
        return self.scene.relations[self.number - 1] if self.number else None

    @property
    def pair(self) -> tuple[int, ...]:
        """The positions of the fact's subject and object."""
        return (self.fact.subject, self.fact.object) if self.fact else ()

    @property
    def headline(self) -> str:
        if self.fact:
            return sentence(self.fact, names_of(self.scene))
        return "No fact to explain" if self.scene.objects else "No object found"

    def findings(self) -> list[str]:
        if self.fact is None:
            return [f"Objects: {', '.join(names_of(self.scene))}."] if self.scene.objects else []
        if self.evidence is None:
            return [f"{self.fact.predicate} is defined by the two boxes: pixels play no part."]
        (before, added), share = self.evidence, self.evidence.pixel_share
        return [
            f"Log-odds: {before:+.2f} from geometry and labels ({1 - share:.0%}), "
            f"{added:+.2f} from pixels ({share:.0%}). "
            f"Without pixels the confidence is {self.evidence.confidence_without_pixels:.2f}.",
            *super().findings(),
        ]

    def text(self) -> str:
        names = names_of(self.scene)
        facts = [f"{n:>3}. {sentence(f, names)}" for n, f in enumerate(self.scene.relations, 1)]
        question = f"Why fact {self.number}, {self.headline}?" if self.fact else f"{self.headline}."
        lines = [self.name, *facts, "", formula(self.scene), "", question, *self.findings()]
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        evidence = self.evidence and self.evidence._asdict() | {
            "pixel_share": self.evidence.pixel_share,
            "confidence": self.evidence.confidence,
            "confidence_without_pixels": self.evidence.confidence_without_pixels,
        }
        return super().to_json() | {
            "objects": [thing.summary() for thing in self.scene.objects],
            "facts": [fact.summary() for fact in self.scene.relations],
            "formula": formula(self.scene),
            "fact": self.number,
            "evidence": evidence,
        }


def _sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
