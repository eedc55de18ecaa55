"""Which facts about a photo's objects can hold together, by an ontology's axioms."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from img2kg.knowledge.ontology import ROOT, Ontology, Term
from img2kg.scene import Fact


class ConsistentFacts:
    """A growing set of facts about objects of these classes. Predicates are relations' names."""

    def __init__(self, ontology: Ontology, classes: Sequence[Term]) -> None:
        self._ontology, self._classes = ontology, classes
        self._false: set[Fact] = set()
        self.true: set[Fact] = set()  # with all that they entail
        self.roles: dict[int, set[Term]] = {}  # by object: the classes that its relations give it

    def entailed(self, fact: Fact) -> set[Fact]:
        """The fact, and all that follows from it."""
        return _between(fact, _consequences(fact[1], self._ontology).true)

    def add(self, fact: Fact) -> bool:
        """Add the fact, unless it contradicts the others. Returns whether it was added."""
        subject, name, target = fact
        ontology, entailed = self._ontology, self.entailed(fact)
        consequences = _consequences(name, ontology)
        roles = {
            number: kinds | self.roles.get(number, set())
            for number, kinds in zip((subject, target), consequences.roles, strict=True)
            if kinds
        }
        clash = any(ontology.clash([*ontology.types(self._classes[n]), *roles[n]]) for n in roles)
        if subject == target or clash or not self._false.isdisjoint(entailed):
            return False
        self.true |= entailed
        self._false |= _between(fact, consequences.false)
        self.roles |= roles
        return True


class _Consequences(NamedTuple):
    """Of a relation from object 0 to object 1."""

    true: set[Fact]
    false: set[Fact]
    roles: tuple[set[Term], set[Term]]  # from domains and ranges


@lru_cache(4096)
def _consequences(name: str, ontology: Ontology) -> _Consequences:
    true = ontology.rules.entailed(0, name, 1)
    roles: tuple[set[Term], set[Term]] = set(), set()
    for subject, other, target in true if name in ontology.relations else ():
        domain, range_ = ontology.domain_and_range(ontology.relations[other])
        for number, kinds in (subject, domain), (target, range_):
            roles[number].update(*(ontology.types(kind) for kind in kinds if kind.name != ROOT))
    return _Consequences(true, ontology.rules.excluded(0, name, 1), roles)


def _between(fact: Fact, pattern: set[Fact]) -> set[Fact]:
    """Facts about objects 0 and 1, said of this fact's subject and object."""
    pair = fact[0], fact[2]
    return {(pair[subject], name, pair[target]) for subject, name, target in pattern}
