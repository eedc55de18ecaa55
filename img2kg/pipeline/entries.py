"""The ontology's classes and concepts as SigLIP is told of them: prompts, and what is above."""

import re
from collections.abc import Iterable, Iterator

from img2kg.knowledge.namespaces import OURS
from img2kg.knowledge.ontology import ROOT, Ontology, Term, builtin
from img2kg.tally import log
from img2kg.vision.configs import PromptedTerm
from img2kg.words import plain, with_article, words_of

_WHOLE_CAPTIONS = ("media", "genres")  # the facets whose prompts need no "a photo of"
_MOST_PROMPTS = 4  # of one term of the user's

_COLOURS = "red|orange|yellow|green|blue|purple|violet|pink|brown|black|white|gr[ae]y|colou?r(ed)?"
_PEOPLE = "people|persons?|faces?|skin|workers?|famil(y|ies)"
_ORIGINS = (
    "black|white|african|arab|asian|caucasian|european|hispanic|indian|indigenous|jewish|latin[oax]"
    "|native|roma|aboriginal|american|chinese|japanese|mexican|migrant|foreign"
)
_NEVER_ASSERTED = re.compile(
    r"\b((wo)?m[ae]n|(fe)?males?|boys?|girls?|lad(y|ies)|gentlem[ae]n|mothers?|fathers?|brides?"
    r"|child(ren)?|kids?|bab(y|ies)|infants?|toddlers?|teen(ager)?s?|youths?|adults?|elderly"
    r"|seniors?|transgender|gender|immigrants?|refugees?|ethnic(ity)?)\b"
    rf"|\b(old|older|young|{_ORIGINS}) (\w+ )?({_PEOPLE})\b"
    rf"|^(({_ORIGINS})s? ?)+$|^((light|dark|pale|bright) )?({_COLOURS})$"
)


def class_entry(term: Term, ontology: Ontology, iri: str | None = None) -> PromptedTerm:
    phrases = ontology.annotations(term, "kg:prompt")[:_MOST_PROMPTS] or [plain(term.label)]
    above = (t for t in ontology.types(term)[1:] if t.name != ROOT)
    return PromptedTerm(
        label=term.label,
        prompts=tuple(_photo_of(with_article(phrase)) for phrase in phrases),
        above=tuple(map(_key, above)),
        iri=iri,
    )


def label_prompts(label: str) -> list[str]:
    """For a class that has only a label."""
    return [_photo_of(with_article(plain(label)))]


def interaction_prompt(relation: str, label: str, ontology: Ontology) -> str:
    """For a person who does this to a thing of that class or, with no label, to anything."""
    term = ontology.relations.get(relation)
    phrases = [*ontology.annotations(term, "kg:prompt"), term.label] if term else [relation]
    return _photo_of(f"a person {phrases[0]} {with_article(label) if label else 'something'}")


def shipped_classes() -> list[PromptedTerm]:
    ontology = builtin()
    return [class_entry(term, ontology) for term in ontology.classes.values() if term.name != ROOT]


def shipped_concepts() -> list[PromptedTerm]:
    """Those that have a prompt. The others are only ever entailed."""
    ontology, entries = builtin(), []
    for term in ontology.concepts.values():
        facet, prompts = ontology.facet(term), ontology.annotations(term, "kg:prompt")
        if prompts:
            captions = prompts if facet in _WHOLE_CAPTIONS else map(_photo_of, prompts)
            above = tuple(broader.label for broader in ontology.broader(term))
            entries.append(PromptedTerm(term.label, tuple(captions), above, facet))
    return entries


def own_classes(ontology: Ontology) -> list[PromptedTerm]:
    """The user's classes that may name a box. No kind of person does."""
    person = ontology.classes["Person"]
    terms = (term for term in ontology.own_classes if person not in ontology.types(term))
    return list(_assertable(class_entry(term, ontology, term.iri) for term in terms))


def own_concepts(ontology: Ontology, terms: Iterable[str]) -> list[PromptedTerm]:
    """The user's SKOS concepts, and those of their plain terms that no concept has yet."""
    entries = []
    for term in ontology.own_concepts:
        phrases = ontology.annotations(term, "kg:prompt")[:_MOST_PROMPTS]
        shipped = builtin().concept_for(term.label)
        twin = shipped.label if shipped and not phrases else None
        prompts = () if twin else tuple(map(_photo_of, phrases)) or _captions_of(term.label)
        above = tuple(map(_key, ontology.broader(term)))
        entries.append(PromptedTerm(term.label, prompts, above, iri=term.iri, twin=twin))
    unknown = (term for term in terms if not ontology.concept_for(term))
    entries += [PromptedTerm(term, _captions_of(term)) for term in unknown]
    return list(_assertable(entries))


def _assertable(entries: Iterable[PromptedTerm]) -> Iterator[PromptedTerm]:
    refused = []
    for entry in entries:
        if _NEVER_ASSERTED.search(" ".join(words_of(entry.label))):
            refused.append(entry.label)
        else:
            yield entry
    if refused:
        log.warning(
            "No model will assert %s%s: img2kg tells no colour, and no one's gender, age or origin",
            ", ".join(map(repr, refused[:5])),
            f" or {len(refused) - 5} more" if len(refused) > 5 else "",
        )


def _key(term: Term) -> str:
    return term.label if term.iri.startswith(OURS) else term.iri


def _captions_of(term: str) -> tuple[str, ...]:
    """For a bare term, which after "a photo of" would read as a name: dogs are called Mud."""
    return f"a picture that shows {term}.", term


def _photo_of(phrase: str) -> str:
    return f"a photo of {phrase}."
