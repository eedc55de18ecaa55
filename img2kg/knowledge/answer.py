"""The answer to a SPARQL query as plain data, and its forms as text."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyoxigraph as ox

from img2kg.knowledge.namespaces import PREFIXES, expand, shorten
from img2kg.knowledge.terms import one_line

Node = ox.NamedNode | ox.BlankNode | ox.Literal | ox.Triple
PythonValue = str | int | float | bool | None

_STRING = expand("xsd:string")
_CONVERTERS: dict[str, Any] = {
    **{expand(f"xsd:{name}"): int for name in ("integer", "int", "long")},
    **{expand(f"xsd:{name}"): float for name in ("decimal", "double", "float")},
    expand("xsd:boolean"): lambda text: text in ("true", "1"),
}
_WIDEST_COLUMN = 100  # a longer cell is printed whole, but doesn't widen the other rows


@dataclass(frozen=True)
class Answer:
    """Rows of RDF terms. Iterating gives a dict of Python values a row.

    An ASK query has only `boolean`. CONSTRUCT and DESCRIBE have `triples`, also given as rows.
    """

    columns: list[str] = field(default_factory=list)
    rows: list[tuple[Node | None, ...]] = field(default_factory=list)
    boolean: bool | None = None
    triples: list[ox.Triple] | None = None

    @classmethod
    def of(cls, result: ox.QuerySolutions | ox.QueryBoolean | Iterator[ox.Triple]) -> "Answer":
        if isinstance(result, ox.QueryBoolean):
            return cls(boolean=bool(result))
        if isinstance(result, ox.QuerySolutions):
            rows = [tuple(row) for row in result]
            return cls([variable.value for variable in result.variables], rows)
        triples = list(result)
        return cls(["subject", "predicate", "object"], list(map(tuple, triples)), triples=triples)

    def __iter__(self) -> Iterator[dict[str, PythonValue]]:
        return (dict(zip(self.columns, map(value_of, row), strict=True)) for row in self.rows)

    def __bool__(self) -> bool:
        return bool(self.boolean or self.rows)

    def to_table(self) -> str:
        """Aligned columns for a terminal; Turtle for triples."""
        if self.boolean is not None:
            return f"{json.dumps(self.boolean)}\n"
        if self.triples is not None:
            turtle = ox.serialize(self.triples, format=ox.RdfFormat.TURTLE, prefixes=PREFIXES)
            return (turtle or b"").decode()
        cells = [self.columns, *([_cell(node) for node in row] for row in self.rows)]
        widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells)

    def to_csv(self) -> str:
        """SPARQL's CSV format, with spreadsheet formulas escaped."""
        if self.boolean is not None:
            return csv_text([["boolean"], [json.dumps(self.boolean)]])
        return csv_text([self.columns, *(map(_field, row) for row in self.rows)])

    def to_json(self) -> str:
        """SPARQL's JSON results format."""
        if self.boolean is not None:
            return json.dumps({"head": {}, "boolean": self.boolean}) + "\n"
        bindings = [
            {c: _binding(node) for c, node in zip(self.columns, row, strict=True) if node}
            for row in self.rows
        ]
        results = {"head": {"vars": self.columns}, "results": {"bindings": bindings}}
        return json.dumps(results) + "\n"


def value_of(node: Node | None) -> PythonValue:
    """A number or a boolean where the term is one, and otherwise its IRI or its text."""
    if isinstance(node, ox.Literal):
        try:
            value: PythonValue = _CONVERTERS.get(node.datatype.value, str)(node.value)
        except ValueError:  # RDF allows "many"^^xsd:integer
            return node.value
        return value
    return None if node is None else _lexical(node)


def csv_text(rows: Iterable[Iterable[str]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


def escape_formula(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading '."""
    return f"'{text}" if text.startswith(tuple("=+-@\t\r")) else text


def _lexical(node: Node | None) -> str:
    if isinstance(node, ox.NamedNode | ox.Literal):
        return node.value
    return "" if node is None else str(node)


def _cell(node: Node | None) -> str:
    return shorten(node.value) if isinstance(node, ox.NamedNode) else one_line(_lexical(node))


def _field(node: Node | None) -> str:
    return escape_formula(_lexical(node)) if isinstance(value_of(node), str) else _lexical(node)


def _binding(node: Node) -> dict[str, Any]:
    if isinstance(node, ox.Triple):
        parts = zip(("subject", "predicate", "object"), map(_binding, node), strict=True)
        return {"type": "triple", "value": dict(parts)}
    if not isinstance(node, ox.Literal):
        return {"type": "uri" if isinstance(node, ox.NamedNode) else "bnode", "value": node.value}
    binding = {"type": "literal", "value": node.value}
    if node.language:
        return binding | {"xml:lang": node.language}
    return (
        binding if node.datatype.value == _STRING else binding | {"datatype": node.datatype.value}
    )
