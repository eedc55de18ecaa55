"""Reading a store and a file into sets that can be compared, and changing a store by hand."""

import pyoxigraph as ox

from img2kg.knowledge.answer import value_of
from img2kg.knowledge.namespaces import PREFIXES

HEADER = "".join(f"PREFIX {prefix}: <{iri}>\n" for prefix, iri in PREFIXES.items())


def comparable(triples):
    """Stores keep a number's or a time's value, and not its spelling. Virtuoso rounds a point."""

    def plain(predicate, value):
        if predicate.endswith("asWKT"):
            return value[:10]
        return value.replace("+00:00", "Z") if predicate.endswith("dateCreated") else value

    rows = (tuple(map(value_of, triple)) for triple in triples)
    return {(s, p, plain(p, o)) for s, p, o in rows}


def held(store):
    rows = store.select("?s ?p ?o", "?s ?p ?o")
    assert len(set(rows)) == len(rows)
    return comparable(rows)


def stated(path):
    return comparable(quad.triple for quad in ox.parse(path=path))


def names(store):
    rows = store.select("?name", "[] a schema:ImageObject ; schema:name ?name")
    return sorted(name.value for (name,) in rows)


def by_hand(store, verb, turtle):
    """INSERT or DELETE triples as a user would, and return them."""
    store.update(f"{HEADER} {verb} DATA {{ GRAPH <{store.graph}> {{ {turtle} }} }}")
    return comparable(quad.triple for quad in ox.parse(HEADER + turtle, ox.RdfFormat.TURTLE))


def load(store, path):
    """Put a file in the store as it is, with no help from `push`."""
    lines = [f"{quad.triple} ." for quad in ox.parse(path=path)]
    for start in range(0, len(lines), 300):
        by_hand(store, "INSERT", "\n".join(lines[start : start + 300]))
