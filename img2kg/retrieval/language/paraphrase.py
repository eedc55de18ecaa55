"""Patterns in plain words, so that people can see how their phrase was read."""

from collections import Counter
from datetime import date

from img2kg.retrieval.language.counts import NUMERALS
from img2kg.retrieval.language.dates import Period
from img2kg.retrieval.language.pattern import Pattern
from img2kg.retrieval.language.words import is_spatial, quoted
from img2kg.words import plural_of, with_article

_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def paraphrase(patterns: tuple[Pattern, ...]) -> str:
    """Such as "a person wears a tie, and the person holds a cup"."""
    return "; or else ".join(_listed(_statements(pattern)) for pattern in patterns)


def is_ambiguous(patterns: tuple[Pattern, ...]) -> bool:
    """Whether a phrase that was read like this could have been read another way."""
    first = patterns[0]
    is_compound = bool(first.links) and (len(first.links) > 1 or len(first.classes) > 2)
    return bool(patterns[1:] or first.absent or is_compound or _has_implied(first))


def counted(label: str, count: int, more: str = "") -> str:
    """Such as "two more dogs"."""
    numeral = NUMERALS[count] if count < len(NUMERALS) else str(count)
    return f"{numeral} {more}{label if count == 1 else plural_of(label)}"


def period_words(period: Period) -> str:
    first, last = period
    if first == last:
        return f"on {first}"
    if first == date.min:
        return f"on or before {last}"
    return f"on or after {first}" if last == date.max else f"from {first} to {last}"


def _has_implied(pattern: Pattern) -> bool:
    return bool(pattern.links) and "object" in _labels(pattern)


def _labels(pattern: Pattern) -> list[str]:
    return [" and ".join(kind.label for kind in kinds) for kinds in pattern.classes]


def _statements(pattern: Pattern) -> list[str]:
    labels = _labels(pattern)
    met: dict[str, list[int]] = {label: [] for label in labels}

    def mention(at: int) -> str:
        label, others = labels[at], met[labels[at]]
        if at not in others:
            others.append(at)
            if label == "object":
                return "something else" if others[1:] else "something"
            return f"another {label}" if others[1:] else with_article(label)
        if not others[1:]:
            return f"the {label}"
        place = others.index(at)
        return f"the {_ORDINALS[place]} {label}" if _ORDINALS[place:] else f"{label} {place + 1}"

    parts = [
        f"{mention(s)} {'is ' * (is_spatial(verb) and verb.name != 'contains')}{verb.label} "
        + mention(o)
        for s, verb, o in pattern.links
    ]
    unlinked = Counter(label for at, label in enumerate(labels) if at not in met[label])
    for label, count in unlinked.items():
        things = counted(label, count, "more " * bool(met[label]))
        parts.append(f"there {'is' if count == 1 else 'are'} at least {things}")
    parts += [f"the photo is about {quoted(topic.label)}" for topic in pattern.topics]
    if pattern.period:
        parts.append(f"the photo was taken {period_words(pattern.period)}")
    parts += [f"the file is named {quoted(name)}" for name in pattern.names]
    return [*parts, *map(denial, pattern.absent)] or ["any photo"]


def denial(pattern: Pattern) -> str:
    """Such as "the graph has no person"."""
    labels = _labels(pattern)
    if pattern != Pattern(pattern.classes) or len(set(labels)) != 1:
        return f"the graph does not say that {' and '.join(_statements(pattern))}"
    if labels[1:]:
        return f"the graph has fewer than {counted(labels[0], len(labels))}"
    return f"the graph has no {labels[0]}"


def _listed(parts: list[str]) -> str:
    return f"{', '.join(parts[:-1])}, and {parts[-1]}" if parts[1:] else parts[0]
