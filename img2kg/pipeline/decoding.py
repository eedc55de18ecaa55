"""From scored candidates to the few facts that a photo gets. It needs no model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from img2kg.knowledge.consistency import ConsistentFacts
from img2kg.knowledge.ontology import Ontology, builtin
from img2kg.knowledge.terms import DEFAULT_BASE, class_term, relation_term
from img2kg.scene import Box, Relation, Scene
from img2kg.vision.relations.budget import FACTS_EACH, leading_pairs


@dataclass(frozen=True)
class Decoder:
    """Applies the thresholds of relations and concepts, or one `min_confidence` to all claims."""

    thresholds: Mapping[str, float]
    min_confidence: float | None = None
    ontology: Ontology = field(default_factory=builtin)
    concept_threshold: float = 0

    @property
    def identity(self) -> str:
        """All that decides the result, for a cache's key."""
        thresholds = self.thresholds, self.concept_threshold
        return repr((thresholds, self.min_confidence, self.ontology.additions))

    def __call__(self, candidates: Scene) -> Scene:
        """The scene's facts, given candidates by falling chance that a person mentions them.

        What is under the floor goes first, and so can neither displace a fact nor use up a budget.
        A relation that others entail is taken late, as it says the least.
        """
        if self.min_confidence is None:
            concepts = (c for c in candidates.concepts if c.certainty >= self.concept_threshold)
            scene = candidates.above(0, self.thresholds).replace(concepts=tuple(concepts))
        else:
            scene = self._with_floor_recorded(candidates.above(self.min_confidence))
        pairs = leading_pairs((claim.subject, claim.object, 1) for claim in scene.relations)
        parents = self.ontology.rules.parents
        general = set().union(*parents.values()) - parents.keys()
        learned = [claim for claim in scene.relations if (claim.subject, claim.object) in pairs]
        learned.sort(key=lambda claim: (claim.predicate in general, -claim.certainty))
        defined = left_of([thing.box for thing in scene.objects])
        return scene.replace(relations=tuple(self._take([*learned, *defined], scene)))

    def _take(self, claims: Iterable[Relation], scene: Scene) -> Iterator[Relation]:
        """Those that are new, consistent and within budget, and that close no cycle.

        Whether a claim is taken never depends on those after it.
        """
        ontology = self.ontology
        classes = [class_term(thing.label, ontology, DEFAULT_BASE) for thing in scene.objects]
        facts = ConsistentFacts(ontology, classes)
        successors: defaultdict[tuple[str, int], set[int]] = defaultdict(set)
        spent: Counter[int] = Counter()
        for claim in claims:
            name = relation_term(claim.predicate, ontology, DEFAULT_BASE).name
            fact = claim.subject, name, claim.object
            if spent[claim.subject] >= FACTS_EACH or fact in facts.true:
                continue
            ordered = [f for f in facts.entailed(fact) if f[1] in ontology.rules.asymmetric]
            if any(_reaches(successors, p, o, s) for s, p, o in ordered) or not facts.add(fact):
                continue
            spent[claim.subject] += 1
            for subject, predicate, target in ordered:
                successors[predicate, subject].add(target)
            yield claim

    def _with_floor_recorded(self, scene: Scene) -> Scene:
        if scene.extraction is None:
            return scene
        floor = str(float(self.min_confidence or 0))
        return scene.replace(extraction=scene.extraction.with_setting("min_confidence", floor))


def left_of(boxes: Sequence[Box]) -> Iterator[Relation]:
    """Each box with its nearest neighbour to the right, if one is level with it and close.

    A is left of B when A's centre is left of all of B, and B's centre is right of all of A.
    """
    for number, a in enumerate(boxes):
        neighbours = [
            (b.x1, other)
            for other, b in enumerate(boxes)
            if (a.x1 + a.x2) / 2 < b.x1
            and (b.x1 + b.x2) / 2 > a.x2
            and b.x1 - a.x2 < max(a.width, b.width)
            and min(a.y2, b.y2) - max(a.y1, b.y1) > max(a.height, b.height) / 3
        ]
        if neighbours:
            yield Relation(number, "leftOf", min(neighbours)[1], score=1.0)


def _reaches(
    successors: defaultdict[tuple[str, int], set[int]], predicate: str, start: int, goal: int
) -> bool:
    seen, pending = set(), [start]
    while pending:
        node = pending.pop()
        seen.add(node)
        pending += successors[predicate, node] - seen
    return goal in seen
