"""The choice of a photo's facts among its cached candidates, which needs no model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from img2kg.knowledge.ontology import relation_rules
from img2kg.scene import Scene
from img2kg.vision.decoding import select


@dataclass(frozen=True)
class Selection:
    """Each relation's own threshold, or one `min_confidence` for all objects and relations."""

    thresholds: Mapping[str, float]
    min_confidence: float | None

    def __call__(self, candidates: Scene) -> Scene:
        scene = select(candidates, relation_rules(), self.thresholds, self.min_confidence)
        if self.min_confidence is None or scene.extraction is None:
            return scene
        floor = "min_confidence", str(float(self.min_confidence))
        settings = tuple(sorted((*scene.extraction.settings, floor)))
        return replace(scene, extraction=replace(scene.extraction, settings=settings))
