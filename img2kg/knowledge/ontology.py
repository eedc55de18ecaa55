"""The vocabulary and its axioms as a value, read from the Turtle files in ontologies/."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyoxigraph as ox

from img2kg.knowledge.namespaces import PREFIXES, expand
from img2kg.scene import RelationRules

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folder inside the package, and a checkout holds it beside the package.
FOLDER = next(p for p in (_PACKAGE / "ontologies", _PACKAGE.parent / "ontologies") if p.is_dir())
FILES = tuple(FOLDER / name for name in ("core.ttl", "objects.ttl", "relations.ttl"))
SHAPES = FOLDER / "shapes.ttl"

ROOT = "Object"  # the name of kg:Object, the class of everything that a photo depicts


@dataclass(frozen=True, slots=True)
class Term:
    """A class of object, or a relation between two objects."""

    iri: str
    name: str  # the IRI's last part: "DiningTable", "inFrontOf"
    label: str
    synonyms: tuple[str, ...] = ()  # exact, so a scene may use them
    search_words: tuple[str, ...] = ()  # loose, so only a search may
    reverse_words: tuple[str, ...] = ()  # with subject and object swapped: "ridden by"


def spelling_key(words: str) -> str:
    """What stays the same across "dining table", "Dining-Table" and "DiningTable"."""
    return re.sub(r"[\s_-]+", "", words.casefold())


class Ontology:
    """The classes under kg:Object and the relations between them, each keyed by its name."""

    def __init__(self, triples: Iterable[ox.Triple]) -> None:
        self.triples = tuple(dict.fromkeys(triples))
        self._values: dict[tuple[str, str], list[str]] = defaultdict(list)
        for triple in self.triples:
            if isinstance(triple.subject, ox.NamedNode) and isinstance(
                triple.object, ox.NamedNode | ox.Literal
            ):
                key = triple.subject.value, triple.predicate.value
                self._values[key].append(triple.object.value)
        root = expand(f"kg:{ROOT}")
        self.classes = self._terms(c for c in self._typed("owl:Class") if root in self._lineage(c))
        self.relations = self._terms(
            p for p in self._typed("owl:ObjectProperty") if not p.startswith(PREFIXES["kg"])
        )
        self.rules = self._rules()
        self.irreflexive = frozenset(map(_name, self._typed("owl:IrreflexiveProperty")))
        self._class_spellings = _spellings(self.classes)
        self._relation_spellings = _spellings(self.relations)

    @classmethod
    def read(cls, files: Iterable[Path]) -> "Ontology":
        """The ontology that these RDF files state together."""
        return cls(quad.triple for file in files for quad in ox.parse(path=file))

    def class_for(self, label: str) -> Term | None:
        """The class that a scene's label names, if any."""
        return self._class_spellings.get(spelling_key(label))

    def relation_for(self, predicate: str) -> Term | None:
        """The relation that a scene's predicate names, if any."""
        return self._relation_spellings.get(spelling_key(predicate))

    def parents(self, term: Term) -> list[Term]:
        """The direct super-classes of a class."""
        names = map(_name, self._get(term.iri, "rdfs:subClassOf"))
        return [self.classes[name] for name in names if name in self.classes]

    def types(self, term: Term) -> list[Term]:
        """A class and all its super-classes, the nearest first and kg:Object last."""
        names = [name for name in map(_name, self._lineage(term.iri)[1:]) if name != ROOT]
        above = [self.classes[name] for name in [*names, ROOT] if name in self.classes]
        return list(dict.fromkeys([term, *above]))

    def _get(self, subject: str, predicate: str) -> list[str]:
        return self._values.get((subject, expand(predicate)), [])

    def _typed(self, kind: str) -> list[str]:
        subjects = dict.fromkeys(subject for subject, _ in self._values)
        return [subject for subject in subjects if expand(kind) in self._get(subject, "rdf:type")]

    def _lineage(self, iri: str) -> list[str]:
        found = [iri]
        for member in found:
            found += [c for c in self._get(member, "rdfs:subClassOf") if c not in found]
        return found

    def _terms(self, iris: Iterable[str]) -> dict[str, Term]:
        terms: dict[str, Term] = {}
        for iri in iris:
            label, *more = self._get(iri, "rdfs:label") or [_name(iri)]
            term = Term(
                iri,
                _name(iri),
                label,
                (*more, *self._get(iri, "skos:altLabel")),
                tuple(self._get(iri, "skos:hiddenLabel")),
                tuple(self._get(iri, "kg:reverseLabel")),
            )
            terms.setdefault(term.name, term)
        return terms

    def _links(self, predicate: str) -> Iterator[tuple[str, str]]:
        for name, term in self.relations.items():
            others = map(_name, self._get(term.iri, predicate))
            yield from ((name, other) for other in others if other in self.relations)

    def _rules(self) -> RelationRules:
        def both_ways(predicate: str) -> list[tuple[str, str]]:
            return [pair for a, b in self._links(predicate) for pair in ((a, b), (b, a))]

        return RelationRules(
            inverse=dict(both_ways("owl:inverseOf")),
            symmetric=frozenset(map(_name, self._typed("owl:SymmetricProperty"))),
            asymmetric=frozenset(map(_name, self._typed("owl:AsymmetricProperty"))),
            parents=_grouped(self._links("rdfs:subPropertyOf")),
            disjoint=_grouped(both_ways("owl:propertyDisjointWith")),
        )


@cache
def builtin() -> Ontology:
    """The ontology that ships with img2kg."""
    return Ontology.read(FILES)


def relation_rules() -> RelationRules:
    """The axioms of the built-in relations."""
    return builtin().rules


def relation_names() -> frozenset[str]:
    """The names of the built-in relations, such as "inFrontOf"."""
    return frozenset(builtin().relations)


def _name(iri: str) -> str:
    return re.split(r"[#/:]", iri)[-1]


def _spellings(terms: Mapping[str, Term]) -> dict[str, Term]:
    spellings = {spelling_key(word): term for term in terms.values() for word in term.synonyms}
    return spellings | {
        spelling_key(word): term for term in terms.values() for word in (term.label, term.name)
    }


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, frozenset[str]]:
    groups = defaultdict(set)
    for key, value in pairs:
        groups[key].add(value)
    return {key: frozenset(values) for key, values in groups.items()}
