"""How 0.1.0 turned a label or a predicate into a term, and what it took to follow from that."""

import gzip
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pyoxigraph as ox

KG = "https://w3id.org/img2kg/core#"
OWL = "http://www.w3.org/2002/07/owl#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_ROOT = f"{KG}Object"


class OldTerm(NamedTuple):
    iri: str
    name: str
    new_label: str | None = None  # only a term that no ontology had was declared, with this label


def builtin_ontology() -> str:
    """The ontology that shipped with 0.1.0, as Turtle."""
    return gzip.decompress(Path(__file__).with_name("ontology.ttl.gz").read_bytes()).decode()


class Vocabulary:
    """0.1.0's ontology, and a user's `additions` to it in N-Triples."""

    def __init__(self, additions: str, base: str) -> None:
        self._base = base
        self._said: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for quad in ox.parse(builtin_ontology() + additions, ox.RdfFormat.TURTLE):
            subject, predicate, value = quad.triple
            self._said[subject.value].setdefault(predicate.value, []).append(value.value)
        self._relations = [p for p in self._typed("ObjectProperty") if not p.startswith(KG)]
        self._symmetric = self._typed("SymmetricProperty")
        self._inverse: dict[str, str] = {}
        for relation in self._relations:
            for other in self._related(relation, f"{OWL}inverseOf"):
                self._inverse |= {relation: other, other: relation}
        kinds = [kind for kind in self._typed("Class") if _ROOT in self._lineage(kind)]
        for relation in self._relations:
            kinds += self._get(relation, f"{RDFS}domain") + self._get(relation, f"{RDFS}range")
        above = [parent for kind in kinds for parent in self._lineage(kind)]
        self._class_names, self._class_spellings = self._index([*kinds, *above])
        self._relation_names, self._relation_spellings = self._index(self._relations)

    def kind(self, label: str) -> OldTerm:
        words = _words(unicodedata.normalize("NFC", label))
        if not words:
            return OldTerm(_ROOT, "Object")
        name = _identifier("".join(word.capitalize() for word in words))
        known = self._class_names.get(label) or self._class_spellings.get(_key(label))
        return known or OldTerm(f"{self._base}class/{name}", name, " ".join(words))

    def relation(self, predicate: str) -> OldTerm:
        known = self._relation_names.get(predicate) or self._relation_spellings.get(_key(predicate))
        if known:
            return known
        first, *rest = words = _words(unicodedata.normalize("NFC", predicate))
        name = _identifier(first + "".join(word.capitalize() for word in rest), letters_below=0)
        return OldTerm(f"{self._base}relation/{name}", name, " ".join(words))

    def types(self, kind: str) -> list[str]:
        return self._lineage(kind) + self._lineage(_ROOT)

    def roles(self, relation: str, end: str) -> list[str]:
        """The classes that a relation's "domain" or "range" gives to the object at that end."""
        kinds = self._get(relation, RDFS + end) if relation in self._relations else []
        return [parent for kind in kinds for parent in self._lineage(kind)]

    def entailed(self, subject: str, relation: str, target: str) -> list[tuple[str, str, str]]:
        facts = [(subject, relation, target)]
        for s, p, o in facts:
            follows = [(s, parent, o) for parent in self._related(p, f"{RDFS}subPropertyOf")]
            if converse := (p if p in self._symmetric else self._inverse.get(p)):
                follows.append((o, converse, s))
            facts += [fact for fact in follows if fact not in facts]
        return facts

    def _get(self, subject: str, predicate: str) -> list[str]:
        return self._said.get(subject, {}).get(predicate, [])

    def _typed(self, kind: str) -> list[str]:
        return [node for node in self._said if OWL + kind in self._get(node, f"{RDF}type")]

    def _related(self, relation: str, predicate: str) -> list[str]:
        return [other for other in self._get(relation, predicate) if other in self._relations]

    def _lineage(self, kind: str) -> list[str]:
        found = [kind]
        for member in found:
            found += [c for c in self._get(member, f"{RDFS}subClassOf") if c not in found]
        return found

    def _index(self, iris: Iterable[str]) -> tuple[dict[str, OldTerm], dict[str, OldTerm]]:
        """Terms by name and by spelling. Labels outrank synonyms, and earlier terms later ones."""
        names: dict[str, OldTerm] = {}
        labels: dict[str, OldTerm] = {}
        synonyms: dict[str, OldTerm] = {}
        uses: Counter[str] = Counter()
        for iri in dict.fromkeys(iris):
            ending = re.split(r"[#/:]", iri.rstrip("#/"))[-1]
            name = _identifier(ending)
            uses[key := name[0].upper() + name[1:]] += 1
            term = OldTerm(iri, name if uses[key] == 1 else f"{name}_{uses[key]}")
            names[term.name] = term
            label, *more = self._get(iri, f"{RDFS}label") or [" ".join(_words(ending))]
            more += self._get(iri, f"{_SKOS}prefLabel") + self._get(iri, f"{_SKOS}altLabel")
            for word in (label, term.name):
                labels.setdefault(_key(word), term)
            for word in more:
                synonyms.setdefault(_key(word), term)
        return names, synonyms | labels


def _key(spelling: str) -> str:
    return re.sub(r"[\s_-]+", "", spelling.casefold())


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.split(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", text) if word]


def _identifier(text: str, letters_below: int = 0xD800) -> str:
    def spelled(match: re.Match[str]) -> str:
        is_letter = match[0].isalpha() and 0xC0 <= ord(match[0]) < letters_below
        return match[0] if is_letter else f"_{ord(match[0]):x}_"

    name = re.sub("[^A-Za-z0-9_]", spelled, text)
    return name if name and not name[0].isdigit() else f"_{name}"
