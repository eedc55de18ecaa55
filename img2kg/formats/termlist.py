"""A text file of subject terms, one a line."""

import json
import re
from pathlib import Path

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.words import spelling_key, tidy

MAX_TERMS = 5000
MAX_LENGTH = 200  # characters, as for any label of a scene
MAX_BYTES = 8_000_000
TOO_MANY = f"more than {MAX_TERMS:,} terms, which is the limit: keep those that a photo can show"

_LINE_END = re.compile("\r\n?|[\n\u2028\u2029]")
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u2060\xad]")  # left by pasting, or by `cat`
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')  # as a spreadsheet saves a cell that has a comma
_RDF = re.compile(
    r'@(prefix|base)\s|(?i:prefix)\s+[\w-]*:\s*<|<\?xml|<rdf:|<\w+:\S*>\s|.*"@(context|id)"'
)
_COLUMNS = "it has several columns. Save the column of terms alone, one term a line"


def read_terms(path: StrPath) -> list[str]:
    """The file's terms, each once. Blank lines, and those that start with #, are skipped."""
    lines = {}
    for number, raw in enumerate(_LINE_END.split(_text_of(path)), 1):
        line = _INVISIBLE.sub("", raw).strip()
        if line not in ("", '""') and not line.startswith("#"):  # the second: an empty cell
            lines[number] = line
    if not lines:
        raise Img2kgError(f"{path} has no terms: write one on each line")
    _check_layout(path, lines)
    terms: dict[str, str] = {}
    for number, line in lines.items():
        cell = _QUOTED.fullmatch(line)
        try:
            term = checked_term(cell[1].replace('""', '"') if cell else line)
        except ValueError as error:
            raise Img2kgError(f"{path}, line {number}: {error}") from error
        terms.setdefault(spelling_key(term), term)
        if len(terms) > MAX_TERMS:
            raise Img2kgError(f"{path}, line {number}: {TOO_MANY}")
    return list(terms.values())


def checked_term(text: str) -> str:
    """The term with its spacing tidied. Raises ValueError if it can't be a concept's label."""
    if control := _CONTROL.search(text):
        raise ValueError(f"{text[:40]!r} has the control character U+{ord(control[0]):04X}")
    term = tidy(text)
    if len(term) > MAX_LENGTH:
        raise ValueError(f"{term[:40]!r}... is longer than the limit of {MAX_LENGTH} characters")
    if not any(map(str.isalnum, term)):
        raise ValueError(f"{term[:40]!r} has no letter or digit")
    return term


def _text_of(path: StrPath) -> str:
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise Img2kgError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise Img2kgError(f"{path} is too large for a list of at most {MAX_TERMS:,} terms")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        raise Img2kgError(
            f"{path}, line {len(_LINE_END.split(before))}: not UTF-8 or UTF-16 text. "
            "Save it as plain text in UTF-8"
        ) from error


def _check_layout(path: StrPath, lines: dict[int, str]) -> None:
    """Refuse RDF and tables, whose lines would pass for terms."""
    for number, line in lines.items():
        if _RDF.match(line):
            raise Img2kgError(
                f"{path}, line {number}: this looks like RDF. To read it as SKOS, end the file's "
                "name in .ttl, .nt, .rdf or .jsonld, as its syntax is"
            )
        if line.startswith('"') and line.count('"') % 2:
            raise Img2kgError(f"{path}, line {number}: a quote is not closed. A term has one line")
    unquoted = {number: _QUOTED.sub("_", line) for number, line in lines.items()}
    is_csv = Path(path).suffix.lower() == ".csv"
    # Elsewhere a term may have a comma, as in "Paris, France", but few lack the space after it.
    separator = re.compile("[,;|]" if is_csv else r"[;|]|,(?!\s)")
    rows = [number for number, line in unquoted.items() if separator.search(line)]
    if not is_csv and len(rows) <= max(1, len(lines) // 2):
        rows = []
    rows += [number for number, line in unquoted.items() if "\t" in line]
    if rows:
        raise Img2kgError(f"{path}, line {min(rows)}: {_COLUMNS}")
