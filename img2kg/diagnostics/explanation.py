"""What `explain` finds, as text and as JSON."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from PIL import Image

from img2kg.diagnostics.occlusion import FLAT, Heatmap, Region
from img2kg.diagnostics.wording import names_of, place_in_photo, scored, sentence, the
from img2kg.knowledge.logic import formula
from img2kg.scene import Box, Concept, Relation, Scene, SceneObject
from img2kg.vision import geometry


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
        if self.heatmap.grid.max() < FLAT:
            return ["Covering any one part of the photo does not weaken it."]
        strongest = self.heatmap.regions(self.size)[0]
        return [f"It weakens most when {self._part(strongest.box)} is covered."]

    def _part(self, box: Box) -> str:
        return place_in_photo(box, self.size)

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
    """A photo's scene, whose relations are numbered from 1, and the evidence for one claim."""

    scene: Scene
    claim: Relation | Concept | SceneObject | None  # None where the photo has none
    evidence: Evidence | None  # for a learned relation

    @property
    def fact(self) -> Relation | None:
        return self.claim if isinstance(self.claim, Relation) else None

    @property
    def number(self) -> int | None:
        return self.scene.relations.index(self.fact) + 1 if self.fact else None

    @property
    def pair(self) -> tuple[int, ...]:
        """The positions of the objects that the claim is about."""
        if isinstance(self.claim, SceneObject):
            return (self.scene.objects.index(self.claim),)
        return (self.fact.subject, self.fact.object) if self.fact else ()

    @property
    def headline(self) -> str:
        names = names_of(self.scene)
        if self.fact:
            return sentence(self.fact, names)
        if self.claim is None:
            return "Nothing found"
        assert not isinstance(self.claim, Relation)
        return scored(names[self.pair[0]] if self.pair else self.claim.label, self.claim)

    def findings(self) -> list[str]:
        return [self._grounds(), *super().findings()] if self.claim else []

    def _grounds(self) -> str:
        names = names_of(self.scene)
        if isinstance(self.claim, Concept):
            return "It rests on the look of the whole photo."
        if self.fact is None:
            return f"It rests on what the box of {the(names[self.pair[0]])} shows."
        subject, target = (the(names[at]) for at in self.pair)
        given = all(self.scene.objects[at].author == "person" for at in self.pair)
        ends = f"{'the labels given to' if given else 'seeing'} {subject} and {target}"
        if self.evidence is None:
            return f"It rests on {ends}, and follows from where their boxes lie."
        if not self.evidence.geometry_and_labels:
            return f"It rests on {ends}, and on how the two look together."
        grounds = f"It rests on {ends}, and on how such things usually relate when placed so."
        before, after = self.evidence.confidence_without_pixels, self.evidence.confidence
        if abs(after - before) < 0.01:
            return grounds
        return f"{grounds} How they look moves the confidence from {before:.2f} to {after:.2f}."

    def _part(self, box: Box) -> str:
        """The place, and the claim's object that lies there. Of two, the smaller."""
        boxes = {at: self.scene.objects[at].box for at in self.pair}
        place = super()._part(box)
        for at in sorted(boxes, key=lambda at: boxes[at].width * boxes[at].height):
            if geometry.shared(*torch.tensor([box, boxes[at]], dtype=torch.float64)) > 1 / 3:
                return f"the part of {the(names_of(self.scene)[at])} near {place}"
        return place

    def text(self) -> str:
        scene, names = self.scene, names_of(self.scene)
        lines = [self.name]
        if scene.objects:
            lines.append(f"Objects: {', '.join(map(scored, names, scene.objects))}")
        if scene.concepts:
            lines.append(f"Concepts: {', '.join(scored(c.label, c) for c in scene.concepts)}")
        lines += [f"{n:>3}. {sentence(f, names)}" for n, f in enumerate(scene.relations, 1)]
        which = f"fact {self.number}, " if self.fact else ""
        question = f"Why {which}{self.headline}?" if self.claim else f"{self.headline}."
        return "\n".join([*lines, "", formula(scene), "", question, *self.findings()])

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
            "concepts": [concept.summary() for concept in self.scene.concepts],
            "fact": self.number,
            "claim": self.claim and self.claim.summary(),
            "findings": self.findings(),
            "evidence": evidence,
        }


def _sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
