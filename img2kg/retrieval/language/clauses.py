"""Which objects a reading names, and which of them each verb joins."""

from itertools import product

from img2kg.errors import Img2kgError
from img2kg.retrieval.language.operators import Phrase, token_at
from img2kg.retrieval.language.pattern import Meaning, check_size
from img2kg.retrieval.language.tokens import Noun, Token
from img2kg.retrieval.language.words import Lexicon, Verb, quoted

# A place that follows one of these is the subject's: "person wearing tie on bench".
_CARRYING = {"holds", "wears", "reads", "talksOn", "drinksFrom"}
# A person or an animal after "and" is not one more object of these: "dog on couch and cat".
_TO_THINGS = {"on", "inside", "sitsOn", "liesOn", "wears"}

Group = list[int]  # objects, by their positions


class Clauses:
    """A class named again in a later clause is the same object. Within a clause it is another.

    With `shared`, the subjects of "two people sitting" have one implied object between them.
    """

    def __init__(self, tokens: Phrase, lexicon: Lexicon, *, shared: bool) -> None:
        self.nouns: list[Noun] = []  # for each object, the one that first named it
        self.links: list[tuple[int, Meaning, int]] = []
        self._lexicon, self._shared = lexicon, shared
        self._subjects: Group = []  # of the last verb
        self._latest: Group = []  # what a place's preposition would be about
        self._actors: Group = []  # what an action would be about
        self._in_clause: set[int] = set()
        self._verb: Verb | None = None  # the last of this clause
        for at, token in enumerate(tokens):
            before, after, later = (token_at(tokens, at + n) for n in (-1, 1, 2))
            if isinstance(token, Noun):
                self._add_noun(token, before, after)
            elif isinstance(token, Verb):
                self._subjects, self._verb = self._subjects_of(token, before), token
            elif token != "that":
                self._add_joiner(token, after, later)

    def _add_noun(self, noun: Noun, before: Token, after: Token) -> None:
        verb = self._verb if isinstance(before, Verb) or before == "and" else None
        if verb:
            group = self._add_links(verb, noun)
        else:
            group = self._objects(noun, is_first=before == ",", is_bare=after == ",")
            group = [*self._latest, *group] if before == "and" else group
        self._in_clause.update(group)
        if noun.is_implied:
            self._latest = self._subjects
            return
        self._latest = group
        is_used = verb and (verb.is_action or verb.relation.name == "on")  # "on horse holding cup"
        is_animal = self._lexicon.is_a(noun.kind, "Animal")
        if self._lexicon.is_a(noun.kind, "Person") or (is_animal and not is_used):
            self._actors = group

    def _add_joiner(self, joiner: Token, after: Token, later: Token) -> None:
        if isinstance(after, Verb):  # "person wearing tie and holding cup"
            self._latest = self._actors = self._subjects or self._latest
            self._verb = None
        elif joiner == "and" and isinstance(after, Noun) and not self._begins_clause(after, later):
            return  # "cup and spoon on table", "person holding cup and fork"
        elif joiner == "with":  # "man with umbrella riding bike"
            self._in_clause = set(self._latest)
            self._latest, self._verb = [], None
        else:
            self._subjects, self._latest, self._actors = [], [], []
            self._in_clause, self._verb = set(), None

    def _begins_clause(self, noun: Noun, following: Token) -> bool:
        """Whether a noun after "and" does. No hat does in "wearing tie and hat holding cup"."""
        if not self._verb:
            return False
        can_act = any(self._lexicon.is_a(noun.kind, name) for name in ("Person", "Animal"))
        if not isinstance(following, Verb):
            return can_act and self._verb.relation.name in _TO_THINGS and not self._verb.reverse
        return can_act or not (following.is_action and self._actors)

    def _subjects_of(self, verb: Verb, before: Token) -> Group:
        subjects = self._latest
        if before != "that" and verb.is_action and not verb.reverse:
            subjects = self._actors = self._actors or subjects
        elif before != "that" and verb.is_spatial and self._is_carrying():
            subjects = self._subjects
        return subjects or self._new(Noun(self._lexicon.anything), 1)  # "riding horse"

    def _is_carrying(self) -> bool:
        verb = self._verb
        return bool(verb and verb.relation.name in _CARRYING and not verb.reverse)

    def _add_links(self, verb: Verb, noun: Noun) -> Group:
        """Join the subjects to the noun's objects, which it returns."""
        subjects = self._subjects
        one_each = not self._shared if noun.is_implied else noun.is_plural and not noun.number
        if one_each and subjects[1:]:  # "two people riding horses"
            group = self._new(noun, len(subjects))
        else:
            group = self._objects(noun, is_first=False, is_bare=False)
        if subjects[1:] and group[1:] and len(subjects) != len(group):
            raise Img2kgError(
                f"with a number on each side of {quoted(verb.relation.label)}, it is unclear which "
                "goes with which: write 'person on horse, another person on another horse'"
            )
        is_paired = len(subjects) == len(group)
        for s, o in zip(subjects, group, strict=True) if is_paired else product(subjects, group):
            self.links.append((o, verb.relation, s) if verb.reverse else (s, verb.relation, o))
        return group

    def _objects(self, noun: Noun, *, is_first: bool, is_bare: bool) -> Group:
        """Those that the noun names, of which some may be named already."""
        known = [at for at, earlier in enumerate(self.nouns) if _may_be_one(earlier, noun)]
        if noun.is_pronoun:
            return [at for at in known if at not in self._subjects][:1] or self._new(noun, 1)
        if not self._in_clause.isdisjoint(known) or not set(self._subjects).isdisjoint(known):
            known = []
        if not noun.number:
            return (known if noun.is_plural else known[:1]) or self._new(noun, 1)
        # A count at the start of a clause takes in others: "person on horse, two people" are two.
        linked = set() if is_bare else {end for s, _, o in self.links for end in (s, o)}
        known = [at for at in known if is_first and not noun.number.is_further and at not in linked]
        known = known[: noun.number.least]
        return known + self._new(noun, noun.number.least - len(known))

    def _new(self, noun: Noun, count: int) -> Group:
        check_size(len(self.nouns) + count)
        self.nouns += [noun] * count
        return list(range(len(self.nouns) - count, len(self.nouns)))


def _may_be_one(earlier: Noun, noun: Noun) -> bool:
    """The man is the person who was named before, but is not the woman."""
    if earlier.kind != noun.kind or earlier.is_implied or noun.is_implied:
        return False
    return earlier.narrower == noun.narrower or not (earlier.narrower and noun.narrower)
