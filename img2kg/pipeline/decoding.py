"""From scored candidates to the few facts that a photo gets. It needs no model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from img2kg.knowledge.consistency import ConsistentFacts
from img2kg.knowledge.ontology import Ontology, Term, builtin, relation_names
from img2kg.knowledge.terms import DEFAULT_BASE, class_term, relation_term
from img2kg.scene import Box, Relation, Scene
from img2kg.vision.relations.budget import FACTS_EACH, leading_pairs
from img2kg.vision.relations.priority import HEIGHT_ORDER, SPECIFIC, minor_objects, tier

_SURE = 0.5  # the least confidence of a fact that brings a weak box into the graph


@dataclass(frozen=True)
class Decoder:
    """Applies the thresholds of relations and concepts, or one `min_confidence` to all claims."""

    thresholds: Mapping[str, float]
    min_confidence: float | None = None
    ontology: Ontology = field(default_factory=builtin)
    concept_threshold: float = 0
    unsaid: frozenset[str] = frozenset()  # relations whose names a user's ontology has taken

    @property
    def identity(self) -> str:
        """All that decides the result, for a cache's key."""
        thresholds = self.thresholds, self.concept_threshold, sorted(self.unsaid)
        return repr((thresholds, self.min_confidence, self.ontology.additions))

    def __call__(self, candidates: Scene) -> Scene:
        """The scene's facts, given candidates from the one most worth stating.

        What is under the floor goes first, and so can neither displace a fact nor use up a budget.
        The most specific facts are taken first, and among those the surest.
        """
        if self.min_confidence is None:
            concepts = (c for c in candidates.concepts if c.certainty >= self.concept_threshold)
            scene = candidates.above(0, self.thresholds).replace(concepts=tuple(concepts))
        else:
            scene = self._with_floor_recorded(candidates.above(self.min_confidence))
        offered = [claim for claim in scene.relations if self._may_stand(claim, scene)]
        pairs = leading_pairs((claim.subject, claim.object, 1) for claim in offered)
        learned = [claim for claim in offered if (claim.subject, claim.object) in pairs]
        learned.sort(key=lambda claim: (-tier(claim.predicate), -claim.certainty))
        claims = [*learned, *_left_of_main_objects(scene)]
        return scene.replace(relations=tuple(self._take(claims, scene))).less_idle_weak()

    def _may_stand(self, claim: Relation, scene: Scene) -> bool:
        """A weak box takes a sure fact, however low the floor is set."""
        sure = max(_SURE, self.thresholds.get(claim.predicate, 0))
        is_borne_out = claim.certainty >= sure or not scene.objects[claim.object].weak
        return is_borne_out and claim.predicate not in self.unsaid

    def _take(self, claims: Iterable[Relation], scene: Scene) -> Iterator[Relation]:
        """Those that say something new, are consistent and within budget, and close no cycle.

        Whether a claim is taken never depends on those after it.
        """
        ontology = self.ontology
        classes = [class_term(thing.label, ontology, DEFAULT_BASE) for thing in scene.objects]
        facts = ConsistentFacts(ontology, classes)
        successors: defaultdict[tuple[str, int], set[int]] = defaultdict(set)
        said: defaultdict[frozenset[int], set[str]] = defaultdict(set)  # of each pair
        spent: Counter[int] = Counter()
        carried: set[int] = set()  # where such a thing is, its bearer's facts say

        def take(claim: Relation) -> bool:
            name = relation_term(claim.predicate, ontology, DEFAULT_BASE).name
            fact, pair = (claim.subject, name, claim.object), frozenset(claim.fact[::2])
            is_bystander = tier(name) < SPECIFIC and not said[pair] and bool(pair & carried)
            if fact in facts.true or is_bystander or _says_less(name, said[pair]):
                return False
            ordered = [f for f in facts.entailed(fact) if f[1] in ontology.rules.asymmetric]
            if any(_reaches(successors, p, o, s) for s, p, o in ordered) or not facts.add(fact):
                return False
            said[pair].update(other for _, other, _ in facts.entailed(fact))
            carried.update([claim.object] if name in ("holds", "wears") else [])
            for subject, predicate, target in ordered:
                successors[predicate, subject].add(target)
            return True

        for claim in claims:
            if spent[claim.subject] < FACTS_EACH and take(claim):
                spent[claim.subject] += 1
                yield claim
                is_on = claim.predicate == "rides" and self._is_ridden_on(classes[claim.object])
                if is_on and take(on := claim.replace(predicate="on")):
                    yield on

    def _is_ridden_on(self, kind: Term) -> bool:
        """A rider is on a horse or a board, but not on a bus."""
        mounts = self.ontology.annotations(self.ontology.relations["rides"], "kg:riddenOn")
        return any(term.iri in mounts for term in self.ontology.types(kind))

    def _with_floor_recorded(self, scene: Scene) -> Scene:
        if scene.extraction is None:
            return scene
        floor = str(float(self.min_confidence or 0))
        return scene.replace(extraction=scene.extraction.with_setting("min_confidence", floor))


def _says_less(name: str, said: set[str]) -> bool:
    """Whether a pair already has a more specific built-in relation than this one.

    One who holds an umbrella is also below it, which is news. That a cup is above its table is not.
    """
    if name in HEIGHT_ORDER:
        return not said.isdisjoint(("on", "inside"))
    return any(tier(other) > tier(name) for other in said & relation_names())


def _left_of_main_objects(scene: Scene) -> Iterator[Relation]:
    main = [at for at, is_minor in enumerate(minor_objects(scene)) if not is_minor]
    for claim in left_of([scene.objects[at].box for at in main]):
        yield claim.replace(subject=main[claim.subject], object=main[claim.object])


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
