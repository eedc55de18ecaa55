"""What a store holds now."""

from collections import defaultdict
from collections.abc import Iterable

from img2kg.knowledge.answer import value_of
from img2kg.knowledge.lines import subject_of
from img2kg.knowledge.records import Records
from img2kg.knowledge.sparql import values
from img2kg.knowledge.stores.endpoint import Endpoint


def records_where(store: Endpoint, *patterns: str) -> Records:
    """The ?record of each ?node that matches one of the patterns."""
    found: Records = defaultdict(set)
    for pattern in patterns:
        for node, record in store.select("?node ?record", pattern):
            found[str(value_of(node))].add(str(value_of(record)))
    return found


def records_of(store: Endpoint, nodes: Iterable[str]) -> Records:
    return records_where(store, *(f"{v} ?node kg:record ?record" for v in values(nodes)))


def lines_about(store: Endpoint, lines: Iterable[str]) -> set[str]:
    """All that the store says about the subjects of these lines."""
    clauses = values(set(map(subject_of, lines)))
    return set().union(*(store.triples(f"{clause} ?node ?p ?o") for clause in clauses))
