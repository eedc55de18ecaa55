"""Scenes as first-order logic: a formula a photo to read, and TPTP for a theorem prover."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations

from img2kg.knowledge.facts import facts_of, title
from img2kg.knowledge.namespaces import OURS
from img2kg.knowledge.ontology import Ontology, Term, builtin, identifier, upper_first
from img2kg.knowledge.photos import photos_of
from img2kg.knowledge.terms import DEFAULT_BASE
from img2kg.scene import Scene


def formula(scene: Scene, *, ontology: Ontology | None = None) -> str:
    """The scene as `∃x∃y: Person(x) ∧ Dog(y) ∧ Beside(x,y)`, or `⊤` if it has no objects.

    Different variables stand for different objects. What the claims entail is not repeated.
    """
    facts = facts_of(scene, ontology or builtin(), DEFAULT_BASE)
    links = [(fact.subject, fact.relation.name, fact.object) for fact in facts.statements]
    return conjunction([[thing.kind.name] for thing in facts.things], links)


def formula_lines(scenes: Iterable[Scene], ontology: Ontology) -> Iterator[str]:
    """A .fol file: one line a scene, with the photo's name in a comment at its end."""
    for scene in scenes:
        yield f"{formula(scene, ontology=ontology)}  # {title(scene)}\n"


def tptp_lines(scenes: Iterable[Scene], ontology: Ontology, base: str) -> Iterator[str]:
    """A TPTP file of first-order axioms: the ontology's, then one a photo."""
    yield "% The ontology\n"
    yield from _class_axioms(ontology)
    yield from _relation_axioms(ontology)
    yield _axiom("depicts_objects", "P,X", "depicts(P,X) => object(X)")
    for photo_id, scene, facts in photos_of(scenes, ontology, base):
        photo = f"photo_{photo_id}"
        if facts is None:
            yield f"\n% {_ascii(title(scene))} is a copy of {photo}\n"
            continue
        yield f"\n% {_ascii(title(scene))}\n"
        names = [f"o{number}_{photo_id}" for number in range(1, len(facts.things) + 1)]
        parts = [f"photo({photo})"]
        for name, thing in zip(names, facts.things, strict=True):
            parts.append(f"depicts({photo},{name}) & {_class(thing.kind)}({name})")
        for fact in facts.statements:
            parts.append(f"{_relation(fact.relation)}({names[fact.subject]},{names[fact.object]})")
        # Numbering the objects would be shorter, but provers treat numerals unevenly.
        parts += [f"{a} != {b}" for a, b in combinations(names, 2)]
        yield f"fof({photo}, axiom,\n    " + "\n  & ".join(parts) + ").\n"


def conjunction(classes: Sequence[Sequence[str]], links: Iterable[tuple[int, str, int]]) -> str:
    """The formula which says that there are objects with these classes and relations."""
    count = len(classes)
    if not count:
        return "⊤"
    names = ["x", "y", "z"][:count] if count <= 3 else [f"x{n}" for n in range(1, count + 1)]
    atoms = [f"{upper_first(c)}({x})" for at, x in enumerate(names) for c in classes[at]]
    atoms += [f"{upper_first(r)}({names[s]},{names[o]})" for s, r, o in links]
    return "".join(f"∃{name}" for name in names) + ": " + " ∧ ".join(atoms)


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


def _axiom(name: str, variables: str, body: str) -> str:
    return f"fof({name}, axiom, ! [{variables}] : ({body})).\n"


def _symbol(prefix: str, term: Term) -> str:
    """A TPTP word. The user's terms have a prefix, so that none is taken for one of ours."""
    name = term.name[0].lower() + term.name[1:]
    return identifier(name if term.iri.startswith(OURS) else prefix + name, letters_below=0)


_class, _relation = partial(_symbol, "class_"), partial(_symbol, "relation_")


def _ascii(text: str) -> str:
    return text.encode("ascii", "backslashreplace").decode()
