"""What we need to know about a query's text before an engine gets it, and parts of ours."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, batched

import pyoxigraph as ox

from img2kg.errors import Img2kgError
from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.terms import one_line

MAX_LENGTH = 100_000
MAX_NESTING = 50
NODES_A_QUERY = 100


# A string that is never closed matches too, or each of its quotes would start a scan to the end.
_NOT_CODE = re.compile(
    r"""<[^<>"{}|^`\\\s]*> | \#[^\n\r]* | \\['\#]
      | \"\"\"(?:\\.?|[^\\])*?(?:\"\"\"|\Z) | '''(?:\\.?|[^\\])*?(?:'''|\Z)
      | "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n])*'?""",
    re.VERBOSE | re.DOTALL,
)
_DECLARED = re.compile(r"(?<![\w-])PREFIX\s*+([\w-]*):", re.IGNORECASE)
_FORM = re.compile(
    r"(?<![\w:?$-])(SELECT|ASK|CONSTRUCT|DESCRIBE|INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD)"
    r"(?![\w:-])",
    re.IGNORECASE,
)


def gives_triples(query: str) -> bool:
    return _form_of(query) in ("CONSTRUCT", "DESCRIBE")


def with_prefixes(query: str) -> str:
    """The query with those of our prefixes that it leaves undeclared. Its lines don't move."""
    code = _code(query)
    used = set(re.findall(r"\b(\w+):", code)) - set(_DECLARED.findall(code))
    return "".join(f"PREFIX {p}: <{iri}> " for p, iri in PREFIXES.items() if p in used) + query


def check_is_query(query: str) -> None:
    """Refuse an update, and a query past our limits."""
    if not isinstance(query, str):
        raise Img2kgError(f"a query is text, not {type(query).__name__}")
    if not query.strip():
        raise Img2kgError("the query is empty")
    if len(query) > MAX_LENGTH:
        raise Img2kgError(f"the query is longer than {MAX_LENGTH:,} characters")
    if re.search("[\ud800-\udfff]", query):
        raise Img2kgError("the query is not UTF-8 text")
    steps = (1 if bracket in "{([" else -1 for bracket in re.findall(r"[][(){}]", _code(query)))
    if max(accumulate(steps), default=0) > MAX_NESTING:
        raise Img2kgError(f"the query's brackets nest more than {MAX_NESTING} deep")
    form = _form_of(query)
    if form not in ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE", ""):
        raise Img2kgError(f"{form} starts an update, and a query only reads")


def check_plan(query: str, allow_service: bool) -> None:
    """Parse and plan the query on an empty store, with no network call.

    Unless it is allowed, refuse a SERVICE clause, which would send data to another server.
    """
    # Misspelling the word everywhere leaves names and strings valid, and breaks only the keyword.
    try:
        ox.Store().query(re.sub(r"(?i)(?<=s)e(?=rvice)", "x", query), prefixes=PREFIXES)
    except SyntaxError as error:
        if allow_service:
            return  # any other mistake comes up again when the query runs
        if re.search(r"(?i)(?<![\w?$:])SERVICE\s", _code(query)):
            raise Img2kgError(
                "the query has a SERVICE clause, which would contact another server: "
                "pass --allow-service (allow_service=True) to let it"
            ) from None
        raise syntax_error(query, error) from error


def syntax_error(query: str, error: SyntaxError) -> Img2kgError:
    """Oxigraph's complaint, cut to what helps, with the line that it is about."""
    found = re.match(r"error at (\d+):(\d+): (.*)", str(error), re.DOTALL)
    if not found:
        return Img2kgError(f"the query is not valid SPARQL: {one_line(str(error))}")
    line, column, cause = int(found[1]), int(found[2]), found[3]
    code = _code(query)
    declared = {*PREFIXES, *_DECLARED.findall(code)}
    unknown = [p for p in re.findall(r"(?<![\w?$:-])([A-Za-z][\w-]*|):", code) if p not in declared]
    if stray := re.search(r"[^\t\n\r -~\xa1-\U0010ffff]", code):
        cause = f"the invisible character {stray[0]!a} is not allowed"
    elif unknown:
        cause = f"the prefix {unknown[0]}: is not declared"
    elif code.count("{") > code.count("}"):
        cause = "a { is never closed"
    else:
        cause = one_line(re.sub(r",? (\[|').*", "", cause, flags=re.DOTALL))
        cause = "unexpected text" if cause in ("expected", "expected one of") else cause[:200]
    start = max(0, column - 70)
    text = query.split("\n")[line - 1].rstrip().replace("\t", " ")[start : column + 30]
    pointer = " " * (column - 1 - start) + "^"
    return Img2kgError(
        f"query, line {line}, column {column}: {cause}\n  {one_line(text)}\n  {pointer}"
    )


def groups[T](items: Iterable[T], size: int = NODES_A_QUERY) -> Iterator[list[T]]:
    return map(list, batched(items, size))


def values(nodes: Iterable[str], size: int = NODES_A_QUERY) -> Iterator[str]:
    """VALUES clauses that bind ?node to each of the IRIs, a query's worth at a time."""
    for group in groups(sorted(nodes), size):
        yield f"VALUES ?node {{ <{'> <'.join(group)}> }}"


def _form_of(query: str) -> str:
    """SELECT, ASK, CONSTRUCT, DESCRIBE, or an update's first keyword; "" if there is none."""
    keyword = _FORM.search(_code(query))
    return keyword[1].upper() if keyword else ""


def _code(query: str) -> str:
    """The query without its IRIs, strings and comments."""
    return _NOT_CODE.sub(" ", query)
