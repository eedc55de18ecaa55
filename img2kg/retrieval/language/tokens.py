"""A phrase's words as nouns, verbs, concepts, dates, file names and the words that join them."""

import re
from contextlib import suppress
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.retrieval.language import counts, dates
from img2kg.retrieval.language.counts import Count
from img2kg.retrieval.language.dates import Period
from img2kg.retrieval.language.pattern import Meaning
from img2kg.retrieval.language.words import Lexicon, Topic, Verb, quoted, unknown

QUOTES = "\"'`‘’“”«»"
FILE_NAME = re.compile(r".+\.[a-zA-Z][a-zA-Z0-9]{1,4}")

_WORD = re.compile(r'[,;]|"[^"]{1,255}\.\w{2,5}"|[^\s,;]+')
_MINUS = re.compile(r"(?<!\S)-(?=[^\W\d])")  # "street -cars"
_PUNCTUATION = f"{QUOTES}.?!"
_JOINERS = {
    **dict.fromkeys((",", ";", "but"), ","),
    **dict.fromkeys(("and", "&"), "and"),
    **dict.fromkeys(("or", "nor", "and/or"), "or"),
    **dict.fromkeys(("no", "not", "neither", "never"), "not"),
    **dict.fromkeys((f"{verb}n{mark}t" for verb in ("is", "are") for mark in "'’"), "not"),
    **dict.fromkeys(("without", "except"), "without"),
    **dict.fromkeys(("that", "which", "who"), "that"),
    "with": "with",
}
_GRAMMAR = {"a", "an", "the", "some", "is", "are", "during", *_JOINERS}
# Passed over, unless the graph has a term of that name.
_IDLE = re.compile(
    "(photo|photograph|picture|image)s?|of|showing|taken|there|was|were|being|while|both|either"
    "|any|other|his|her|its|their|"
)
_NOBODY = ("nobody", "no one", "no-one")


class Noun(NamedTuple):
    kind: Meaning
    number: Count | None = None  # with none, it may be an object that was named before
    topic: Topic | None = None  # the word's other meaning
    is_plural: bool = False
    narrower: str = ""  # the word, if it says more than its class: "woman"
    is_implied: bool = False  # as the food of "people eating" is
    is_pronoun: bool = False  # the "it" of "table with a cup on it"


class NamedFile(NamedTuple):
    name: str


Condition = Topic | Period | NamedFile  # what holds of a whole photo
Token = Noun | Verb | Condition | str


def words_in(text: str) -> list[str]:
    return _WORD.findall(_MINUS.sub("without ", text))


class Tokenizer:
    """The longest wording wins, so "hot dog" is no dog.

    A word that it cannot place is an error or, if it is `lenient`, joins `unread`.
    """

    def __init__(self, words: list[str], lexicon: Lexicon, *, lenient: bool = False) -> None:
        self.tokens: list[Token] = []
        self.unread: list[str] = []
        self._lexicon, self._lenient = lexicon, lenient
        self._count: Count | None = None  # waits for its noun
        self._skipped: str | None = None  # an unread word straight after the last token
        longest = max(lexicon.longest + 1, dates.MOST_WORDS, counts.MOST_WORDS)
        at = 0
        while at < len(words):
            at += self._read(words[at : at + 2 * longest])
        self._add()

    def _read(self, words: list[str]) -> int:
        """Take a token from the start of the words. Returns how many words it has."""
        size, meaning = self._term(words)
        span, period = self._period(words)
        if period and span >= size:
            self._add(*([meaning, "or"] if meaning and span == size else []), period)
            return span
        if " ".join(words[:2]).casefold() in _NOBODY or _bare(words[0]) in _NOBODY:
            span = 2 if words[0].casefold() == "no" else 1
            if not isinstance(self._term(words[span:])[1], Noun):
                self._add("not", Noun(self._lexicon.person))
                return span
        span, count = counts.leading_count(words)
        if self._last_noun() and _bare(words[0]) in ("over", "under"):  # "lamp over two tables"
            count = None
        if count and (span > size or not self._is_a_term(words, size, meaning)):
            self._count = count
            return span
        if meaning and self._is_a_term(words, size, meaning):
            self._add_term(meaning, " ".join(words[:size]))
            return size
        self._add_word(words)
        return 1

    def _term(self, words: list[str]) -> tuple[int, Noun | Verb | Topic | None]:
        """The longest wording. Straight after a noun, a relation is likelier than a class."""
        lexicon = self._lexicon
        for size in range(min(len(words), lexicon.longest + 1), 0, -1):
            typed = " ".join(words[:size])
            for text in (typed, typed.strip(_PUNCTUATION)):
                kind, verb = lexicon.nouns.get(text), lexicon.verbs.get(text)
                topic = lexicon.topics.get(text)
                if verb and (self._last_noun() or not kind):
                    return size, verb._replace(topic=topic, wording=_bare(text))
                if kind:
                    is_plural, narrower = lexicon.is_plural(text), lexicon.narrower(text)
                    return size, Noun(kind, None, topic, is_plural, narrower)
                if alone := lexicon.verbs_alone.get(text):
                    return size, alone._replace(topic=topic, takes_object=False)
                if topic:
                    return size, topic
        return 0, None

    def _is_a_term(self, words: list[str], size: int, meaning: Token | None) -> bool:
        """A graph may have a class "a" or a relation "with". The grammar has the first claim."""
        wording = words[:size]
        if not meaning:
            return False
        if _bare(" ".join(wording)) not in _GRAMMAR and counts.leading_count(wording)[0] < size:
            return True
        _, following = self._term(words[size:])
        stands_alone = not (self._last_noun() or isinstance(following, Noun))
        return isinstance(meaning, Noun) and stands_alone

    def _period(self, words: list[str]) -> tuple[int, Period | None]:
        with suppress(*([Img2kgError] if self._lenient else [])):
            return dates.leading_period(words[: dates.MOST_WORDS])
        return 0, None

    def _add_term(self, meaning: Noun | Verb | Topic, wording: str) -> None:
        if not isinstance(meaning, Noun):
            if self._count and isinstance(meaning, Topic):
                label = quoted(_bare(wording))
                self._refuse(f"{label} is a concept of a whole photo: it has no count")
            self._add(meaning)
            return
        count, self._count = self._count, None
        if (before := self._last_noun()) and not meaning.topic:
            between = f"{quoted(before.kind.label)} and {quoted(_bare(wording))}"
            if not self._lenient:
                raise Img2kgError(f"put a relation or a comma between {between}")
            self._add(",")
        verb = self.tokens[-1] if self.tokens else None
        if isinstance(verb, Verb) and verb.relation.name == "wears" and meaning.topic:
            if self._lexicon.is_a(meaning.kind, "Tableware"):  # "glasses"
                self._add(meaning.topic)
                return
        elif isinstance(verb, Verb) and (other := self._lexicon.other_sense(verb, meaning.kind)):
            self._add("or", other)
        if count and not count.least:  # "at most two" is "not three"
            self._add("not", meaning._replace(number=Count(count.most + 1) if count.most else None))
        else:
            self._add(meaning._replace(number=count))

    def _add_word(self, words: list[str]) -> None:
        word = _bare(words[0])
        if joiner := _JOINERS.get(word):
            self._add(joiner)
        elif FILE_NAME.fullmatch(name := words[0].strip(QUOTES).rstrip("?!.")):
            self._add(NamedFile(name))
        elif word in ("it", "them") and (noun := self._antecedent()):
            self._add(Noun(noun.kind, narrower=noun.narrower, is_pronoun=True))
        elif word in _GRAMMAR or _IDLE.fullmatch(word):
            return
        elif self._lenient:
            self.unread.append(word)
            self._skipped = word
        else:
            raise self._unknown(word, " ".join(words[:2]))

    def _add(self, *tokens: Token) -> None:
        if self._count:
            self._refuse("a count needs an object after it: 'two dogs'")
        skipped, self._skipped = self._skipped, None
        if skipped and self.tokens[-1:] in (["not"], ["without"]):
            if tokens == ("or",):  # "without tourists or cars"
                return
            # "No red umbrellas" denies umbrellas. "No parking sign" and "without a lead on the
            # beach" deny nothing that follows.
            if not (tokens and isinstance(tokens[0], Noun)) or skipped.endswith("ing"):
                self.tokens[-1] = ","
        self.tokens += tokens

    def _antecedent(self) -> Noun | None:
        """The noun before this clause's "with", if a verb is waiting for its object."""
        if not (self.tokens and isinstance(self.tokens[-1], Verb)):
            return None
        for after, token in pairwise(reversed(self.tokens)):
            if after in (",", "with", "without"):
                return token if after != "," and isinstance(token, Noun) else None
        return None

    def _refuse(self, message: str) -> None:
        """The waiting count has no use."""
        if not self._lenient:
            raise Img2kgError(message)
        self.unread.append(str(self._count and self._count.least))
        self._count = None

    def _last_noun(self) -> Noun | None:
        last = self.tokens[-1] if self.tokens else None
        return last if isinstance(last, Noun) else None

    def _unknown(self, word: str, with_next: str) -> Img2kgError:
        lexicon, after_noun = self._lexicon, bool(self._last_noun())
        like = lexicon.verbs.like if after_noun else lexicon.nouns.like
        hints = like(word) or [hint for hint in like(with_next) if " " in hint]
        if others := [
            *lexicon.topics.like(word),
            *([] if after_noun else lexicon.verbs.like(word)),
        ]:
            hints = get_close_matches(word, {*hints, *others}, cutoff=0)
        return unknown(word, "relation" if after_noun else "object or concept", hints)


def _bare(text: str) -> str:
    return text.strip(_PUNCTUATION).casefold()
