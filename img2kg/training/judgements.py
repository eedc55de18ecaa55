"""What a labelled scene says is true and false, in a model's relations."""

import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from importlib.resources import files

from img2kg.knowledge.ontology import builtin
from img2kg.scene import RelationRules, Scene
from img2kg.training.sources import Negatives, Source
from img2kg.vision.decoding import BY_BOXES, Fact
from img2kg.vision.text import plain

LEAST_EXAMPLES = 10
MOST_RELATIONS = 200


@dataclass(frozen=True)
class Vocabulary:
    """How predicates map to relations, and the axioms between those.

    With `as_spelled`, each predicate is a relation of its own and no axiom holds. With `open`,
    so is each that has no known meaning.
    """

    rules: RelationRules = field(default_factory=RelationRules)
    as_spelled: bool = False
    open: bool = False

    def meanings(self, predicate: str, section: str = "true") -> tuple[str, ...]:
        """The relations that list a predicate in this section of predicates.toml."""
        if self.as_spelled:
            return (predicate.strip(),) if section == "true" else ()
        known = _meanings(predicate, section)
        if self.open and section == "true" and not known:
            term = builtin().relation_for(predicate)
            return (term.name if term else plain(predicate),)
        return known


@dataclass(frozen=True)
class Judge:
    """Reads one source's scenes."""

    vocabulary: Vocabulary
    negatives: Negatives
    named: Mapping[str, int]  # how often the source names each relation
    denies: bool  # whether it labels some relations as false

    @classmethod
    def of(
        cls,
        source: Source,
        vocabulary: Vocabulary,
        scenes: Iterable[Scene],
        only: Collection[str] = (),
    ) -> "Judge":
        """A source speaks only of relations that it names in `scenes`, and that are in `only`."""
        vocabulary = replace(vocabulary, open=not source.public)
        named: Counter[str] = Counter()
        denies = False
        for scene in scenes:
            named.update(r for row in scene.relations for r in vocabulary.meanings(row.predicate))
            denies |= bool(scene.false_relations)
        wanted = (set(only) or set(named)) - set(BY_BOXES)
        named = Counter({name: count for name, count in named.items() if name in wanted})
        # With no axioms to give negatives, a pair's predicates compete with each other.
        compete = vocabulary.as_spelled and source.negatives == "none"
        return cls(vocabulary, "pairs" if compete else source.negatives, named, denies)

    @property
    def whole(self) -> bool:
        """Whether it judges a subject's pairs with every object, and so a detector's facts too."""
        return self.negatives in ("all", "subjects")

    def named_facts(self, scene: Scene) -> list[Fact]:
        """The scene's true relations in our words, with any repeats that the source has."""
        return [
            (s, relation, o)
            for s, predicate, o, _ in scene.relations
            for relation in self.vocabulary.meanings(predicate)
            if relation in self.named
        ]

    def stated(self, scene: Scene) -> dict[Fact, bool]:
        """What the scene says in so many words."""
        meanings = self.vocabulary.meanings
        said = {(s, r, o): False for s, p, o, _ in scene.false_relations for r in meanings(p)}
        for s, p, o, _ in scene.relations:
            said |= {(s, r, o): part != "false" for part in _table() for r in meanings(p, part)}
        return {fact: truth for fact, truth in said.items() if fact[0] != fact[2]}

    def closed_pairs(self, scene: Scene) -> set[tuple[int, int]]:
        """The pairs for which a relation that the source names, but not here, is false."""
        if self.negatives in ("pairs", "none"):
            labelled = {(r.subject, r.object) for r in scene.relations if r.subject != r.object}
            return labelled if self.negatives == "pairs" else set()
        everything = range(len(scene.objects))
        subjects = everything if self.negatives == "all" else {r.subject for r in scene.relations}
        return {(s, o) for s in subjects for o in everything if s != o}

    def implied(self, stated: Mapping[Fact, bool]) -> dict[Fact, bool]:
        """The statements, with all that the axioms then make true or false."""
        rules = self.vocabulary.rules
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


def learnable(judges: Iterable[Judge]) -> list[str]:
    """The commonest relations, and their inverses."""
    counts: Counter[str] = Counter()
    for judge in judges:
        counts.update(judge.named)
        inverse = judge.vocabulary.rules.inverse
        counts.update({inverse[name]: n for name, n in judge.named.items() if name in inverse})
    return sorted(name for name, _ in counts.most_common(MOST_RELATIONS))


def authority(relation: str, judges: Sequence[Judge]) -> int:
    """Which source best says when a relation is false: its rows calibrate the relation."""

    def standing(judge: Judge) -> tuple[bool, bool, bool, bool, int]:
        converse = judge.vocabulary.rules.converse(relation)
        examples = sum(judge.named.get(name, 0) for name in {relation, converse or relation})
        return (
            examples >= LEAST_EXAMPLES,
            judge.whole,
            judge.denies,
            judge.negatives == "pairs",
            examples,
        )

    return max(range(len(judges)), key=lambda number: standing(judges[number]))


@lru_cache(4096)
def _meanings(predicate: str, section: str) -> tuple[str, ...]:
    return tuple(
        relation
        for relation, spellings in _table()[section].items()
        if plain(predicate) in spellings
        or (section == "true" and plain(predicate) == plain(relation))
    )


@cache
def _table() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(files(__package__).joinpath("predicates.toml").read_text("utf-8"))
