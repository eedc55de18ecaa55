"""What someone typed, as patterns: exactly for `find`, and as far as it goes for `search`."""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.retrieval.language.formulas import is_formula, read_formula
from img2kg.retrieval.language.operators import Phrase, token_at
from img2kg.retrieval.language.pattern import Pattern
from img2kg.retrieval.language.phrases import patterns_of
from img2kg.retrieval.language.tokens import (
    FILE_NAME,
    QUOTES,
    Condition,
    Noun,
    Token,
    Tokenizer,
    words_in,
)
from img2kg.retrieval.language.words import Lexicon, Verb

MAX_LENGTH = 100_000
MAX_WORDS = 2000
_MOST_READ_LOOSELY = 64  # words: the embedding reads no further

IsName = Callable[[str], bool]  # whether some photo has this name


class Request(NamedTuple):
    patterns: tuple[Pattern, ...]  # a photo needs to match one
    widened: dict[str, str]  # the words that say more than their class, such as "woman", with it
    unread: tuple[str, ...] = ()  # the words that the patterns leave out
    is_whole: bool = True  # False if they also leave out how the words are joined
    is_phrase: bool = True


def tidied(text: str) -> str:
    if not isinstance(text, str):
        raise Img2kgError(f"a search is text, not {type(text).__name__}")
    if len(text) > MAX_LENGTH:
        raise Img2kgError(f"the search is longer than {MAX_LENGTH:,} characters")
    return unicodedata.normalize("NFC", text).removeprefix("\ufeff").strip()


def read_exactly(text: str, lexicon: Lexicon, is_name: IsName) -> Request:
    """A phrase, a formula or a photo's name. Anything else is an error that says why."""
    name = text.strip(QUOTES)
    if FILE_NAME.fullmatch(name) and "#" not in name and is_name(name):
        return _named(name)
    try:
        if is_formula(text):
            return Request(read_formula(text, lexicon), {}, is_phrase=False)
        words = words_in(text)
        if len(words) > MAX_WORDS:
            raise Img2kgError(f"a phrase can have at most {MAX_WORDS:,} words and commas")
        tokens = Tokenizer(words, lexicon).tokens
        return Request(patterns_of(tokens, lexicon), _widened(tokens))
    except Img2kgError:
        if name and is_name(name):
            return _named(name)
        raise


def read_loosely(text: str, lexicon: Lexicon, is_name: IsName) -> Request:
    """Any text. There are no patterns if it names nothing that a graph can state."""
    name, words = text.strip(QUOTES), words_in(text)
    read = Tokenizer(words[:_MOST_READ_LOOSELY], lexicon, lenient=True)
    if name and (read.unread or FILE_NAME.fullmatch(name)) and is_name(name):
        return _named(name)
    unread = (*read.unread, *words[_MOST_READ_LOOSELY:])
    with suppress(Img2kgError):
        patterns = patterns_of(tokens := _less_loose_ends(read.tokens), lexicon)
        return Request(patterns, _widened(tokens), unread, is_whole=tokens == read.tokens)
    with suppress(Img2kgError):
        patterns = patterns_of(_as_a_list(read.tokens), lexicon)
        return Request(patterns, _widened(read.tokens), unread, is_whole=False)
    return Request((), {}, unread, is_whole=False)


def _named(name: str) -> Request:
    return Request((Pattern(names=(name,)),), {})


def _widened(tokens: Phrase) -> dict[str, str]:
    return {t.narrower: t.kind.label for t in tokens if isinstance(t, Noun) and t.narrower}


def _less_loose_ends(tokens: Phrase) -> Phrase:
    """Less each preposition, "or" and negation that led to an unread word: "dog in the air"."""
    kept: Phrase = []
    for token in reversed(tokens):
        if _leads_on(token, token_at(kept, 0)):
            kept.insert(0, token)
    return kept


def _leads_on(token: Token, following: Token) -> bool:
    if isinstance(token, Verb) and token.is_spatial:
        return isinstance(following, Noun | Condition) or following in ("or", "not")
    if token in ("or", "not", "without"):
        return following == "not" or not isinstance(following, str)
    return True


def _as_a_list(tokens: Phrase) -> Phrase:
    """The things that are named, each in a clause of its own, up to any negation."""
    listed: Phrase = []
    for token in tokens:
        if token in ("not", "without"):
            break
        if isinstance(token, Noun):
            listed += [Noun(token.kind), ","]
        elif isinstance(token, Condition):
            listed += [token, ","]
    return listed
