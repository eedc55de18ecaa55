"""Scenes as first-order logic: a formula a photo to read, and TPTP for a theorem prover."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations
from urllib.parse import quote

from img2kg.knowledge.facts import facts_of, title
from img2kg.knowledge.namespaces import OURS, PREFIXES, ending_of
from img2kg.knowledge.ontology import Ontology, Term, builtin, identifier, upper_first
from img2kg.knowledge.photos import photos_of
from img2kg.knowledge.terms import DEFAULT_BASE
from img2kg.scene import Scene

_IRI_MARKS = "%/:?#[]@!$&()*+,;="  # all but the quote, which would end a TPTP word


def formula(scene: Scene, *, ontology: Ontology | None = None) -> str:
    """The scene as `∃x∃y: Person(x) ∧ Dog(y) ∧ Beside(x,y) ∧ About(Beach)`, or `⊤` if it is empty.

    Different variables stand for different objects. What the claims entail is not repeated.
    """
    facts = facts_of(scene, ontology or builtin(), DEFAULT_BASE)
    links = [(fact.subject, fact.relation.name, fact.object) for fact in facts.statements]
    classes = [[thing.kind.name] for thing in facts.things]
    return conjunction(classes, links, [topic.concept.name for topic in facts.topics])


def formula_lines(scenes: Iterable[Scene], ontology: Ontology) -> Iterator[str]:
    """A .fol file: one line a scene, with the photo's name in a comment at its end."""
    for scene in scenes:
        yield f"{formula(scene, ontology=ontology)}  # {title(scene)}\n"


def tptp_lines(scenes: Iterable[Scene], ontology: Ontology, base: str) -> Iterator[str]:
    """A TPTP file of first-order axioms: the ontology's, then one a photo.

    A concept's axioms come before the first photo that is about it.
    """
    yield "% The ontology\n"
    yield from _class_axioms(ontology)
    yield from _relation_axioms(ontology)
    yield _axiom("depicts_objects", "P,X", "depicts(P,X) => object(X)")
    declared: set[Term] = set()
    for photo_id, scene, facts, _ in photos_of(scenes, ontology, base):
        photo = f"photo_{photo_id}"
        if facts is None:
            yield f"\n% {_ascii(title(scene))} is a copy of {photo}\n"
            continue
        yield f"\n% {_ascii(title(scene))}\n"
        for concept in facts.about:
            if concept not in declared:
                declared.add(concept)
                yield from _concept_axioms(concept, ontology, base)
        names = [f"o{number}_{photo_id}" for number in range(1, len(facts.things) + 1)]
        parts = [f"photo({photo})"]
        for name, thing in zip(names, facts.things, strict=True):
            parts.append(f"depicts({photo},{name}) & {_class(thing.kind)}({name})")
        for fact in facts.statements:
            parts.append(f"{_relation(fact.relation)}({names[fact.subject]},{names[fact.object]})")
        parts += [f"about({photo},{_concept(topic.concept, base)})" for topic in facts.topics]
        # Numbering the objects would be shorter, but provers treat numerals unevenly.
        parts += [f"{a} != {b}" for a, b in combinations(names, 2)]
        yield f"fof({photo}, axiom,\n    " + "\n  & ".join(parts) + ").\n"


def conjunction(
    classes: Sequence[Sequence[str]], links: Iterable[tuple[int, str, int]], concepts: Iterable[str]
) -> str:
    """The formula of a photo that has objects with these classes and relations, and concepts."""
    count = len(classes)
    about = [f"About({concept})" for concept in concepts]
    if not count:
        return " ∧ ".join(about) or "⊤"
    names = ["x", "y", "z"][:count] if count <= 3 else [f"x{n}" for n in range(1, count + 1)]
    atoms = [f"{upper_first(c)}({x})" for at, x in enumerate(names) for c in classes[at]]
    atoms += [f"{upper_first(r)}({names[s]},{names[o]})" for s, r, o in links]
    return "".join(f"∃{name}" for name in names) + ": " + " ∧ ".join(atoms + about)


def _class_axioms(ontology: Ontology) -> Iterator[str]:
    for name, term in ontology.classes.items():
        a = _class(term)
        for b in map(_class, ontology.parents(term)):
            yield _axiom(f"{a}_is_{b}", "X", f"{a}(X) => {b}(X)")
        for other in sorted(ontology.disjoint_classes.get(name, ())):
            if name < other:
                b = _class(ontology.classes[other])
                yield _axiom(f"{a}_excludes_{b}", "X", f"{a}(X) => ~ {b}(X)")


def _relation_axioms(ontology: Ontology) -> Iterator[str]:
    rules = ontology.rules
    symbols = {name: _relation(term) for name, term in ontology.relations.items()}
    for name, p in symbols.items():
        domain, range_ = ontology.domain_and_range(ontology.relations[name])
        for variable, kinds in ("X", domain), ("Y", range_):
            for a in map(_class, kinds):
                yield _axiom(f"{p}_{variable}_is_{a}", "X,Y", f"{p}(X,Y) => {a}({variable})")
        for q in sorted(symbols[other] for other in rules.parents.get(name, ())):
            yield _axiom(f"{p}_is_{q}", "X,Y", f"{p}(X,Y) => {q}(X,Y)")
        if name < rules.inverse.get(name, ""):
            q = symbols[rules.inverse[name]]
            yield _axiom(f"{p}_inverts_{q}", "X,Y", f"{p}(X,Y) <=> {q}(Y,X)")
        if name in rules.symmetric:
            yield _axiom(f"{p}_symmetric", "X,Y", f"{p}(X,Y) => {p}(Y,X)")
        if name in rules.asymmetric:
            yield _axiom(f"{p}_asymmetric", "X,Y", f"{p}(X,Y) => ~ {p}(Y,X)")
        if name in ontology.irreflexive:
            yield _axiom(f"{p}_irreflexive", "X", f"~ {p}(X,X)")
        for q in sorted(symbols[other] for other in rules.disjoint.get(name, ()) if name < other):
            yield _axiom(f"{p}_excludes_{q}", "X,Y", f"{p}(X,Y) => ~ {q}(X,Y)")


def _concept_axioms(concept: Term, ontology: Ontology, base: str) -> Iterator[str]:
    a = _concept(concept, base)
    for above in ontology.directly_broader(concept):
        name = identifier(f"about_{concept.name}_is_{above.name}", letters_below=0)
        yield _axiom(name, "P", f"about(P,{a}) => about(P,{_concept(above, base)})")


def _concept(term: Term, base: str) -> str:
    """A TPTP constant. Two of the user's own concepts may share a label, so each is its IRI."""
    if term.iri.startswith((PREFIXES["con"], f"{base}concept/")):
        prefix = "con_" if term.iri.startswith(OURS) else "concept_"
        return identifier(prefix + _lower_first(ending_of(term.iri)), letters_below=0)
    return f"'{quote(term.iri, safe=_IRI_MARKS)}'"


def _axiom(name: str, variables: str, body: str) -> str:
    return f"fof({name}, axiom, ! [{variables}] : ({body})).\n"


def _symbol(prefix: str, term: Term) -> str:
    """A TPTP word. The user's terms have a prefix, so that none is taken for one of ours."""
    if term.iri.startswith(OURS):
        return _lower_first(ending_of(term.iri))
    return identifier(prefix + _lower_first(term.name), letters_below=0)


def _lower_first(name: str) -> str:
    return name[:1].lower() + name[1:]


_class, _relation = partial(_symbol, "class_"), partial(_symbol, "relation_")


def _ascii(text: str) -> str:
    return text.encode("ascii", "backslashreplace").decode()
