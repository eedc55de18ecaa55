"""What a labelled scene says is true and false, in a model's relations."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from img2kg.knowledge.ontology import builtin
from img2kg.rules import BY_BOXES, RelationRules
from img2kg.scene import Fact, Relation, Scene
from img2kg.tally import say_count, say_kinds
from img2kg.training.sources import Negatives, Source
from img2kg.training.spellings import SECTIONS, relation_reversed, relations_spelled
from img2kg.words import plain

LEAST_EXAMPLES = 10
MOST_RELATIONS = 200


@dataclass(frozen=True)
class PredicateMap:
    """How predicates map to relations, and the axioms between those.

    With `as_spelled`, each predicate is a relation of its own and no axiom holds. With `open`,
    so is each that has no known meaning.
    """

    rules: RelationRules = field(default_factory=RelationRules)
    as_spelled: bool = False
    open: bool = False

    def meanings(self, predicate: str, section: str = "true") -> tuple[str, ...]:
        """The relations that list a predicate in this section of their spellings."""
        if self.as_spelled:
            return (predicate.strip(),) if section == "true" else ()
        known = relations_spelled(predicate, section)
        if self.open and section == "true" and not known:
            term = builtin().relation_for(predicate)
            return (term.name if term else plain(predicate),)
        return known

    def active(self, relations: Iterable[Relation]) -> list[Relation]:
        """The relations, with "hat worn by man" turned into "man wears hat"."""
        return [
            row.replace(subject=row.object, predicate=name, object=row.subject)
            if not self.as_spelled and (name := relation_reversed(row.predicate))
            else row
            for row in relations
        ]


@dataclass(frozen=True)
class Labelling:
    """How one source labels its scenes: which relations it names, and what its silence means."""

    predicates: PredicateMap
    negatives: Negatives
    named: Mapping[str, int]  # how often the source names each relation
    denies: bool  # whether it labels some relations as false

    @classmethod
    def of(
        cls,
        source: Source,
        predicates: PredicateMap,
        scenes: Iterable[Scene],
        only: Collection[str] = (),
        *,
        val: Iterable[Scene] = (),
    ) -> "Labelling":
        """A source speaks only of relations that it names in `scenes`, and that are in `only`.

        Warns of the relations in `scenes` and `val` that will be of no use.
        """
        predicates = replace(predicates, open=not source.public)
        census = _Census(predicates)
        census.add(scenes)
        named, denies = census.named(), census.denies
        census.add(val)
        census.say_unused(source.path, named)
        wanted = (set(only) or set(named)) - set(BY_BOXES)
        named = Counter({name: count for name, count in named.items() if name in wanted})
        # With no axioms to give negatives, a pair's predicates compete with each other.
        compete = predicates.as_spelled and source.negatives == "none"
        return cls(predicates, "pairs" if compete else source.negatives, named, denies)

    @property
    def whole(self) -> bool:
        """Whether it judges a subject's pairs with every object, and so a detector's facts too."""
        return self.negatives in ("all", "subjects")

    @property
    def is_quiz(self) -> bool:
        """Whether it is a public set of single statements, which people judged true or false."""
        return self.denies and self.negatives == "none" and not self.predicates.open

    def named_facts(self, scene: Scene) -> list[Fact]:
        """The scene's true relations in our words, with any repeats that the source has."""
        return [
            (row.subject, relation, row.object)
            for row in self.predicates.active(scene.relations)
            for relation in self.predicates.meanings(row.predicate)
            if relation in self.named
        ]

    def stated(self, scene: Scene) -> dict[Fact, bool]:
        """What the scene says in so many words."""
        meanings, active = self.predicates.meanings, self.predicates.active
        said: dict[Fact, bool] = {}
        for row in active(scene.false_relations):
            said |= {(row.subject, name, row.object): False for name in meanings(row.predicate)}
        for row, section in product(active(scene.relations), SECTIONS):
            for name in meanings(row.predicate, section):
                said[row.subject, name, row.object] = section != "false"
        return {fact: truth for fact, truth in said.items() if fact[0] != fact[2]}

    def closed_pairs(self, scene: Scene) -> set[tuple[int, int]]:
        """The pairs for which a relation that the source names, but not here, is false."""
        relations = self.predicates.active(scene.relations)
        if self.negatives in ("pairs", "none"):
            labelled = {(r.subject, r.object) for r in relations if r.subject != r.object}
            return labelled if self.negatives == "pairs" else set()
        everything = range(len(scene.objects))
        subjects = everything if self.negatives == "all" else {r.subject for r in relations}
        return {(s, o) for s in subjects for o in everything if s != o}

    def reworded(self, stated: Mapping[Fact, bool]) -> dict[Fact, bool]:
        """The statements, in each of their wordings."""
        wordings = self.predicates.rules.equivalent
        return {same: truth for fact, truth in stated.items() for same in wordings(*fact)}

    def implied(self, stated: Mapping[Fact, bool]) -> dict[Fact, bool]:
        """The statements, with all that the axioms then make true or false."""
        rules = self.predicates.rules
        true = {fact for fact, truth in stated.items() if truth}
        false = {fact for fact, truth in stated.items() if not truth}
        false = false.union(*(rules.excluded(*fact) for fact in true))
        known = dict.fromkeys(set().union(*(rules.equivalent(*fact) for fact in false)), False)
        return known | dict.fromkeys(set().union(*(rules.entailed(*f) for f in true)), True)

    def verdicts(self, scene: Scene, relations: Sequence[str]) -> dict[Fact, bool]:
        """The facts that people judged: stated ones, and all those of closed pairs."""
        stated = self.stated(scene)
        implied = self.implied(stated)
        relations = [relation for relation in relations if relation in self.named]
        closed = {
            (s, relation, o): implied.get((s, relation, o), False)
            for s, o in sorted(self.closed_pairs(scene))
            for relation in relations
        }
        return closed | {fact: truth for fact, truth in stated.items() if fact[1] in relations}


class _Census:
    """Counts the predicates of some scenes."""

    def __init__(self, predicates: PredicateMap) -> None:
        self._predicates = predicates
        self._true: Counter[str] = Counter()
        self._false: Counter[str] = Counter()
        self._reflexive = 0

    @property
    def denies(self) -> bool:
        return bool(self._false)

    def add(self, scenes: Iterable[Scene]) -> None:
        active = self._predicates.active
        for scene in scenes:
            self._true.update(row.predicate for row in active(scene.relations))
            self._false.update(row.predicate for row in active(scene.false_relations))
            rows = scene.relations + scene.false_relations
            self._reflexive += sum(row.subject == row.object for row in rows)

    def named(self) -> Counter[str]:
        """How often each relation is said to be true."""
        named: Counter[str] = Counter()
        for predicate, count in self._true.items():
            named.update(dict.fromkeys(self._predicates.meanings(predicate), count))
        return named

    def say_unused(self, where: Path, named: Collection[str]) -> None:
        meanings = self._predicates.meanings
        unknown: Counter[str] = Counter()
        sideways = 0
        unnamed: Counter[str] = Counter()
        for counts, sections in (self._true, SECTIONS), (self._false, ["true"]):
            for predicate, count in counts.items():
                own = set(meanings(predicate))
                if not any(meanings(predicate, section) for section in sections):
                    unknown[predicate] += count
                elif own.intersection(BY_BOXES):
                    sideways += count
                elif own and own.isdisjoint(named):
                    unnamed[predicate] += count
        say_kinds(where, unknown, "relations left out, as their predicates have no known meaning")
        say_kinds(where, unnamed, "relations left out, as no row to learn from has them as true")
        say_count(where, sideways, "left and right relations left out, as boxes decide those")
        say_count(where, self._reflexive, "relations of an object to itself, which are not learned")


def learnable(labellings: Iterable[Labelling]) -> list[str]:
    """The commonest relations, and their inverses."""
    counts: Counter[str] = Counter()
    for labelling in labellings:
        counts.update(labelling.named)
        inverse = labelling.predicates.rules.inverse
        counts.update({inverse[name]: n for name, n in labelling.named.items() if name in inverse})
    ranked = counts.most_common()
    rare = Counter(dict(ranked[MOST_RELATIONS:]))
    say_kinds("All data", rare, f"relations left out, beyond the {MOST_RELATIONS} commonest kinds")
    return sorted(name for name, _ in ranked[:MOST_RELATIONS])


def reference_source(relation: str, labellings: Sequence[Labelling]) -> int:
    """Which source best says when a relation is false: its rows calibrate the relation."""

    def standing(labelling: Labelling) -> tuple[bool, bool, bool, bool, int]:
        converse = labelling.predicates.rules.converse(relation)
        examples = sum(labelling.named.get(name, 0) for name in {relation, converse or relation})
        return (
            examples >= LEAST_EXAMPLES,
            labelling.whole,
            labelling.denies,
            labelling.negatives == "pairs",
            examples,
        )

    return max(range(len(labellings)), key=lambda number: standing(labellings[number]))
