"""The ontology's axioms as plain data, for the parts of img2kg that know no RDF."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from img2kg.scene import Fact

BY_BOXES = ("leftOf", "rightOf")  # the relations that two boxes define, and that are never learned


@dataclass(frozen=True)
class RelationRules:
    """The ontology's relation axioms as plain data, keyed by local name ("inFrontOf")."""

    inverse: Mapping[str, str] = field(default_factory=dict)  # both directions are listed
    symmetric: frozenset[str] = frozenset()
    asymmetric: frozenset[str] = frozenset()
    parents: Mapping[str, frozenset[str]] = field(default_factory=dict)  # direct super-properties
    disjoint: Mapping[str, frozenset[str]] = field(default_factory=dict)  # both directions
    # The label of the class that a word names: "person" for "man". Other words stay as they are.
    class_label: Callable[[str], str] = field(default=str, compare=False)

    def converse(self, predicate: str) -> str | None:
        """The relation as seen from its object, if that has a name."""
        return predicate if predicate in self.symmetric else self.inverse.get(predicate)

    def equivalent(self, subject: int, predicate: str, target: int) -> set[Fact]:
        """The fact in each of its wordings."""
        fact, converse = (subject, predicate, target), self.converse(predicate)
        return {fact, (target, converse, subject)} if converse else {fact}

    def entailed(self, subject: int, predicate: str, target: int) -> set[Fact]:
        """The fact itself, and all that follows from it."""
        facts: set[Fact] = set()
        pending = [(subject, predicate, target)]
        while pending:
            fact = s, p, o = pending.pop()
            if fact not in facts:
                facts.add(fact)
                pending += [(s, parent, o) for parent in self.parents.get(p, ())]
                pending += self.equivalent(s, p, o)
        return facts

    def excluded(self, subject: int, predicate: str, target: int) -> set[Fact]:
        """Facts that cannot hold beside this one. Nor can any fact that entails one of them."""
        facts = set()
        for s, p, o in self.entailed(subject, predicate, target):
            facts |= {(s, other, o) for other in self.disjoint.get(p, ())}
            if p in self.asymmetric:
                facts.add((o, p, s))
        return facts
