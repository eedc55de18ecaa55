"""The vocabulary and its axioms as a value, read from the Turtle files in ontologies/."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.namespaces import OURS, PREFIXES, ending_of, expand
from img2kg.knowledge.release_0_1.vocabulary import builtin_ontology
from img2kg.rules import RelationRules
from img2kg.words import plurals, spelling_key, tidy, words_of

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folder inside the package, and a checkout holds it beside the package.
FOLDER = next(p for p in (_PACKAGE / "ontologies", _PACKAGE.parent / "ontologies") if p.is_dir())
_NAMES = ("core", "objects", "animals", "things", "relations", "concepts")
FILES = tuple(FOLDER / f"{name}.ttl" for name in _NAMES)
SHAPES = FOLDER / "shapes.ttl"

ROOT = "Object"  # the name of kg:Object, the class of everything that a photo depicts
MAX_ENTAILED = 200  # the classes, relations or concepts that follow from one
_DOMAIN_AND_RANGE = ("rdfs:domain", "rdfs:range")
_PREF_LABEL = ox.NamedNode(expand("skos:prefLabel"))


@dataclass(frozen=True, slots=True)
class Term:
    """A class of object, a relation or a concept. Its wording is not its identity."""

    iri: str
    name: str  # the IRI's last part: "DiningTable", "inFrontOf". A user's concept has its label's
    label: str = field(compare=False)
    # Exact words, which a scene may use.
    synonyms: tuple[str, ...] = field(default=(), compare=False)
    # Looser words, which a search may use.
    search_words: tuple[str, ...] = field(default=(), compare=False)
    # Those of the search words that name only members of the class, so a scene may too: "puppy".
    kind_words: tuple[str, ...] = field(default=(), compare=False)
    # Words with subject and object swapped: "ridden by".
    reverse_words: tuple[str, ...] = field(default=(), compare=False)


def identifier(text: str, letters_below: int = 0xD800) -> str:
    """A name that is safe in an IRI, Turtle, XML and a formula. "c++" gives "c_2b__2b_"."""

    def safe(char: str) -> bool:
        if char.isascii():
            return char.isalnum() or char == "_"
        return char.isalpha() and 0xC0 <= ord(char) < letters_below

    name = "".join(char if safe(char) else f"_{ord(char):x}_" for char in text)
    return name if name and not name[0].isdigit() else f"_{name}"


def named_nodes(names: str) -> list[ox.NamedNode]:
    """The nodes of prefixed names, such as "rdf:type owl:Class"."""
    return [ox.NamedNode(expand(name)) for name in names.split()]


def name_from(label: str) -> str:
    """The name of a class or concept that has only a label: "DiningTable"."""
    return identifier("".join(word.capitalize() for word in words_of(label)))


def upper_first(name: str) -> str:
    """A class or relation as a formula writes it: "DiningTable", "InFrontOf"."""
    return name[0].upper() + name[1:]


class Ontology:
    """The built-in classes, relations and concepts, and those that `additions` declare, by name."""

    def __init__(self, additions: Iterable[ox.Triple] = ()) -> None:
        self.additions = tuple(sorted(set(additions).difference(builtin_triples()), key=str))
        self._values: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._preferred: dict[str, list[ox.Literal]] = defaultdict(list)
        for subject, predicate, value in (*builtin_triples(), *self.additions):
            if isinstance(subject, ox.NamedNode) and isinstance(value, ox.NamedNode | ox.Literal):
                self._values[subject.value, predicate.value].append(value.value)
                if predicate == _PREF_LABEL and isinstance(value, ox.Literal):
                    self._preferred[subject.value].append(value)
        root = expand(f"kg:{ROOT}")
        relations = [
            p for p in self._typed("owl:ObjectProperty") if not p.startswith(PREFIXES["kg"])
        ]
        kinds = [c for c in self._typed("owl:Class") if root in self._superclasses(c)]
        kinds += [c for p in relations for end in _DOMAIN_AND_RANGE for c in self._get(p, end)]
        kinds += [c for kind in kinds for c in self._superclasses(kind)]
        if self.additions:
            kinds.sort(key=gives_way)
            relations.sort(key=gives_way)
        self._class_at = self._terms(kinds)
        self._relation_at = self._terms(relations)
        self.classes = {term.name: term for term in self._class_at.values()}
        self.relations = {term.name: term for term in self._relation_at.values()}
        self.rules = self._rules()
        for name, term in self.relations.items():
            _check_entailed(term.iri, len(self.rules.entailed(0, name, 1)))
        self.irreflexive = self._relations_typed("owl:IrreflexiveProperty")
        self.disjoint_classes = _grouped(
            _both_ways(self._links(self._class_at, "owl:disjointWith"))
        )
        self._relation_spellings = self._spellings(self.relations.values(), exact_words)

    def extended(self, triples: Iterable[ox.Triple]) -> "Ontology":
        """This ontology with more statements, such as the SKOS that `read_subjects` gives."""
        if not (more := tuple(triples)):
            return self
        ontology = Ontology([*self.additions, *more])
        ontology.check_concepts()
        return ontology

    def check_concepts(self) -> None:
        """Refuse now a concept that entails too many, and not at the first photo that has it."""
        for term in self.own_concepts:
            self.broader(term)

    @cached_property
    def concepts(self) -> dict[str, Term]:
        """What a whole photo can be about: the built-in concepts, and then the user's."""
        return {term.name: term for term in self._concept_at.values()}

    @cached_property
    def own_classes(self) -> list[Term]:
        """The classes that the user added under kg:Object."""
        root = self.classes[ROOT].iri
        added = (term for term in self.classes.values() if not term.iri.startswith(OURS))
        return [term for term in added if root in self._superclasses(term.iri)]

    @cached_property
    def own_concepts(self) -> list[Term]:
        """The concepts that the user added."""
        return [term for term in self.concepts.values() if not term.iri.startswith(OURS)]

    @cached_property
    def displaced_relations(self) -> frozenset[str]:
        """The built-in relations' names that here mean a user's relation, which does not follow.

        A model that has learned rel:cuts knows nothing of ex:cuts, unless an axiom joins the two.
        """
        displaced = set()
        for ours in self.relations.values():
            meant = self.relation_for(name := ending_of(ours.iri))
            follows = self.rules.entailed(0, ours.name, 1)
            if gives_way(ours.iri) and meant and (0, meant.name, 1) not in follows:
                displaced.add(name)
        return frozenset(displaced)

    def class_for(self, label: str) -> Term | None:
        """The class that a scene's label names, or names a kind of: obj:Person for "Men"."""
        return self._named(label, self.classes) or self._class_spellings.get(spelling_key(label))

    def concept_for(self, label: str) -> Term | None:
        """The concept that a label names. Where two share a label, the built-in one has it."""
        return self._concept_spellings.get(spelling_key(label))

    def concept_at(self, iri: str) -> Term | None:
        """The concept that has this IRI, if any."""
        return self._concept_at.get(iri)

    def broader(self, term: Term) -> list[Term]:
        """All the concepts above a concept, the nearest first."""
        above = self._above(term.iri, "skos:broader")[1:]
        return [self._concept_at[iri] for iri in above if iri in self._concept_at]

    def directly_broader(self, term: Term) -> list[Term]:
        """The concepts one step above a concept."""
        above = self._get(term.iri, "skos:broader")
        return [self._concept_at[iri] for iri in above if iri in self._concept_at]

    def facet(self, term: Term) -> str | None:
        """The collection, such as "places", that holds the concept or its nearest broader one."""
        iris = self._above(term.iri, "skos:broader")
        return next((self._facets[iri] for iri in iris if iri in self._facets), None)

    def preferred_label(self, iri: str) -> ox.Literal | None:
        """A concept's skos:prefLabel: in English or with no language, if there is such a one."""
        return min(self._preferred.get(iri, ()), key=_language_rank, default=None)

    def relation_for(self, predicate: str) -> Term | None:
        """The relation that a scene's predicate names, if any."""
        named = self._named(predicate, self.relations)
        return named or self._relation_spellings.get(spelling_key(predicate))

    def parents(self, term: Term) -> list[Term]:
        """The direct super-classes of a class."""
        return [self._class_at[iri] for iri in self._get(term.iri, "rdfs:subClassOf")]

    def types(self, term: Term) -> list[Term]:
        """A class and all its super-classes, the nearest first and kg:Object last."""
        root = self.classes[ROOT]
        above = [self._class_at[iri] for iri in self._superclasses(term.iri)[1:] if iri != root.iri]
        top = [self._class_at[iri] for iri in self._superclasses(root.iri)]
        return list(dict.fromkeys([term, *above, *top]))

    def domain_and_range(self, relation: Term) -> list[list[Term]]:
        """The classes that a relation gives its subject, and those that it gives its object."""
        return [
            [self._class_at[iri] for iri in self._get(relation.iri, end)]
            for end in _DOMAIN_AND_RANGE
        ]

    def annotations(self, term: Term, name: str) -> list[str]:
        """The values of a property such as "kg:impliedBy"."""
        return self._get(term.iri, name)

    def clash(self, types: Iterable[Term]) -> bool:
        """Whether two of these classes are disjoint."""
        names = {term.name for term in types}
        return any(names.intersection(self.disjoint_classes.get(name, ())) for name in names)

    @cached_property
    def _class_spellings(self) -> dict[str, Term]:
        return self._spellings(self.classes.values(), _class_words)

    def _named(self, name: str, terms: Mapping[str, Term]) -> Term | None:
        """The term with exactly this name, unless a user's term may have that as a word."""
        term = terms.get(name)
        return None if term and self.additions and gives_way(term.iri) else term

    def _spellings(
        self,
        terms: Collection[Term],
        words_for: Callable[[Collection[Term]], list[tuple[str, Term]]],
    ) -> dict[str, Term]:
        """Terms by spelling. Any word of a user's term outranks those of a term that gives way."""
        spellings = _by_spelling(words_for(terms))
        if self.additions:
            words = _by_spelling(words_for([term for term in terms if not gives_way(term.iri)]))
            spellings |= {key: term for key, term in words.items() if not term.iri.startswith(OURS)}
        return spellings

    @cached_property
    def _concept_spellings(self) -> dict[str, Term]:
        terms = self.concepts.values()
        exact = [(term.label, term) for term in terms] + exact_words(terms)
        return _by_spelling([*exact, *_in_plural(exact)])

    @cached_property
    def _concept_at(self) -> dict[str, Term]:
        terms = {}
        uses: Counter[str] = Counter()
        for iri in sorted(self._typed("skos:Concept"), key=lambda iri: not iri.startswith(OURS)):
            preferred = self.preferred_label(iri)
            labels = [preferred.value] if preferred else self._get(iri, "rdfs:label")
            label = tidy(labels[0]) if labels else " ".join(words_of(ending_of(iri)))
            name = identifier(ending_of(iri)) if iri.startswith(OURS) else name_from(label)
            uses[name] += 1
            others = [word for word in self._get(iri, "skos:prefLabel") if tidy(word) != label]
            terms[iri] = Term(
                iri,
                name if uses[name] == 1 else f"{name}_{uses[name]}",
                label,
                (*others, *self._get(iri, "skos:altLabel")),
                search_words=tuple(self._get(iri, "skos:hiddenLabel")),
            )
        return terms

    @cached_property
    def _facets(self) -> dict[str, str]:
        ours = (iri for iri in self._typed("skos:Collection") if iri.startswith(OURS))
        return {member: ending_of(iri) for iri in ours for member in self._get(iri, "skos:member")}

    def _get(self, subject: str, predicate: str) -> list[str]:
        return self._values.get((subject, expand(predicate)), [])

    def _typed(self, kind: str) -> list[str]:
        subjects = dict.fromkeys(subject for subject, _ in self._values)
        a, wanted = expand("rdf:type"), expand(kind)
        return [subject for subject in subjects if wanted in self._values.get((subject, a), ())]

    def _relations_typed(self, kind: str) -> frozenset[str]:
        known = self._relation_at
        return frozenset(known[iri].name for iri in self._typed(kind) if iri in known)

    def _superclasses(self, iri: str) -> list[str]:
        """A class, and all those above it."""
        return self._above(iri, "rdfs:subClassOf")

    def _above(self, iri: str, step: str) -> list[str]:
        """A term, and all that steps along one property reach, the nearest first."""
        found = [iri]
        for member in found:
            found += [c for c in self._get(member, step) if c not in found]
            _check_entailed(iri, len(found))
        return found

    def _terms(self, iris: Iterable[str]) -> dict[str, Term]:
        """Terms by IRI. Where two IRIs end alike, the later name gets a number: "Person_2"."""
        terms: dict[str, Term] = {}
        uses: Counter[str] = Counter()
        for iri in dict.fromkeys(iris):
            ending = ending_of(iri)
            name = identifier(ending)
            uses[key := upper_first(name)] += 1
            label, *more = self._get(iri, "rdfs:label") or [" ".join(words_of(ending))]
            kind_words = tuple(self._get(iri, "kg:kindLabel"))
            terms[iri] = Term(
                iri,
                name if uses[key] == 1 else f"{name}_{uses[key]}",
                label,
                (*more, *self._get(iri, "skos:prefLabel"), *self._get(iri, "skos:altLabel")),
                search_words=(*kind_words, *self._get(iri, "skos:hiddenLabel")),
                kind_words=kind_words,
                reverse_words=tuple(self._get(iri, "kg:reverseLabel")),
            )
        return terms

    def _links(self, terms: Mapping[str, Term], predicate: str) -> Iterator[tuple[str, str]]:
        for iri, term in terms.items():
            yield from ((term.name, terms[o].name) for o in self._get(iri, predicate) if o in terms)

    def _rules(self) -> RelationRules:
        links = partial(self._links, self._relation_at)
        return RelationRules(
            inverse=dict(_both_ways(links("owl:inverseOf"))),
            symmetric=self._relations_typed("owl:SymmetricProperty"),
            asymmetric=self._relations_typed("owl:AsymmetricProperty"),
            parents=_grouped(links("rdfs:subPropertyOf")),
            disjoint=_grouped(_both_ways(links("owl:propertyDisjointWith"))),
            class_label=self._class_label,
        )

    def _class_label(self, label: str) -> str:
        term = self.class_for(label)
        return term.label if term else label


@cache
def builtin_triples() -> tuple[ox.Triple, ...]:
    return tuple(dict.fromkeys(quad.triple for file in FILES for quad in ox.parse(path=file)))


@cache
def builtin() -> Ontology:
    """The ontology that ships with img2kg."""
    return Ontology()


def relation_rules() -> RelationRules:
    """The axioms of the built-in relations."""
    return builtin().rules


def relation_names() -> frozenset[str]:
    """The names of the built-in relations, such as "inFrontOf"."""
    return frozenset(builtin().relations)


def gives_way(iri: str) -> bool:
    """Whether it is a built-in class or relation that leaves its name and words to a user's.

    Those of 0.1.0 don't, so a user's ontology means what it did, however ours grows.
    """
    return iri.startswith((PREFIXES["obj"], PREFIXES["rel"])) and iri not in _first_terms()


@cache
def _first_terms() -> frozenset[str]:
    subjects = (quad.subject for quad in ox.parse(builtin_ontology(), ox.RdfFormat.TURTLE))
    return frozenset(node.value for node in subjects if isinstance(node, ox.NamedNode))


def _language_rank(label: ox.Literal) -> tuple[bool, str]:
    language = label.language or "en"
    return language.partition("-")[0] != "en", language


def _check_entailed(iri: str, count: int) -> None:
    if count > MAX_ENTAILED:
        raise Img2kgError(f"the hierarchy is too deep: <{iri}> entails over {MAX_ENTAILED} terms")


def exact_words(terms: Collection[Term]) -> list[tuple[str, Term]]:
    """The words that name each term exactly: all labels and names, then all synonyms."""
    names = [(word, term) for term in terms for word in (term.label, term.name)]
    return names + [(word, term) for term in terms for word in term.synonyms]


def _class_words(classes: Collection[Term]) -> list[tuple[str, Term]]:
    """The words that a box may have. Exact ones come first, so a user's own "man" is theirs."""
    exact = exact_words(classes)
    kinds = [(word, term) for term in classes for word in term.kind_words]
    return [*exact, *_in_plural(exact), *kinds, *_in_plural(kinds)]


def _in_plural(words: list[tuple[str, Term]]) -> list[tuple[str, Term]]:
    return [(plural, term) for word, term in words for plural in plurals(word)]


def _by_spelling(words: list[tuple[str, Term]]) -> dict[str, Term]:
    """Of two words that are spelt alike, the first counts."""
    return {spelling_key(word): term for word, term in reversed(words)}


def _both_ways(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [pair for a, b in pairs for pair in ((a, b), (b, a))]


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, frozenset[str]]:
    groups = defaultdict(set)
    for key, value in pairs:
        groups[key].add(value)
    return {key: frozenset(values) for key, values in groups.items()}
