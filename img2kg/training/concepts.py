"""Fitting the concepts: a shared calibration, probes where captions can judge, a threshold."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from img2kg.knowledge.ontology import Ontology
from img2kg.photos.decode import open_photo
from img2kg.progress import track
from img2kg.training.captions import JudgedPhoto, Patterns, judged_by_captions
from img2kg.training.concept_trials import concept_trials
from img2kg.training.features import in_threads
from img2kg.training.fitting import minimise
from img2kg.training.metrics import lowest_threshold
from img2kg.training.spellings import training_ontology
from img2kg.vision.configs import SharedCalibration
from img2kg.vision.encoders.base import Encoder, PhotoRegions
from img2kg.vision.naming.concepts import CLEAR_LEAD, MONOCHROME, ConceptScorer
from img2kg.vision.naming.namer import Namer
from img2kg.vision.naming.vocabulary import VocabularyVectors
from img2kg.vision.pixels import is_monochrome

PRECISION = 0.92  # on `val`, of the concepts that are asserted
CAUTION = 1.75  # in logits
_LEAST_TRUE = 5  # training photos, for a concept to get a probe
_GREYED = 4  # one training photo in this many is also shown in black and white
_PHOTOGRAPHS = 0.999  # the share of photographs that fall under each medium's bar
_PROBE_DECAY, _BIAS_DECAY = 0.01, 0.1


def fit_concepts(
    draft: VocabularyVectors, encoder: Encoder, captions: Path, patterns: Patterns
) -> VocabularyVectors:
    """Train on the `train` rows. `patterns` judge the calibration, and on `val` the threshold."""
    ontology = training_ontology()
    rows = list(judged_by_captions(captions, _own_patterns(ontology) | dict(patterns)))
    train = [_with_implied(row, ontology) for row in rows if row.split == "train"]
    greyed = train[::_GREYED]
    verdicts = [row.verdicts | {MONOCHROME: is_monochrome(open_photo(row.image))} for row in train]
    verdicts += [row.verdicts | {MONOCHROME: True} for row in greyed]
    images = chain((open_photo(row.image) for row in train), _in_monochrome(greyed))
    vectors = _photo_vectors(encoder, images, len(verdicts))

    config = draft.config
    draft = draft._replace(usual_photo=vectors[: len(train)].mean(0))
    scorer = ConceptScorer(draft)
    truth = torch.tensor([[float(v.get(e.label, -1)) for e in scorer.entries] for v in verdicts])
    match, lead = scorer.evidence(vectors)
    judged = [scorer.columns[label] for label in patterns]
    config.shared = _shared(match[:, judged], lead[:, judged], truth[:, judged])

    fitted = ((truth[: len(train)] == 1).sum(0) >= _LEAST_TRUE).nonzero()[:, 0]
    config.fitted = [scorer.entries[column].label for column in fitted]
    probes, biases = _probes(vectors, scorer.directions[fitted], truth[:, fitted])
    result = draft._replace(probes=probes, probe_biases=biases)

    val = [row for row in rows if row.split == "val"]
    trials = concept_trials(Namer(result, encoder), val, list(patterns))
    config.threshold = lowest_threshold(trials["confidence"], trials["true"], PRECISION)
    return result


def fit_medium_bars(
    vocabulary: VocabularyVectors, encoder: Encoder, photographs: Sequence[Path]
) -> Tensor:
    """[C]: how far over "a photograph" each medium must score, so that hardly any of these do."""
    vectors = _photo_vectors(encoder, map(open_photo, photographs), len(photographs))
    return ConceptScorer(vocabulary).over_photograph(vectors).quantile(_PHOTOGRAPHS, 0)


def _photo_vectors(encoder: Encoder, images: Iterable[Image.Image], count: int) -> Tensor:
    def vector(image: Image.Image) -> Tensor:
        return PhotoRegions.of([image])[0].whole(encoder)

    vectors = in_threads(vector, images, encoder.workers)
    return torch.stack(list(track(vectors, "Encoding", "photos", count)))


def _shared(match: Tensor, lead: Tensor, truth: Tensor) -> SharedCalibration:
    evidence = torch.stack([match, lead.clamp(max=CLEAR_LEAD), torch.ones_like(match)], -1)
    weights = torch.zeros(3, requires_grad=True)
    minimise(lambda: _loss(evidence @ weights, truth), [weights])
    of_match, of_lead, bias = (round(weight, 4) for weight in weights.tolist())
    return SharedCalibration(of_match, of_lead, bias, CAUTION)


def _probes(vectors: Tensor, directions: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Logistic regressions [F, 768] and [F], each held close to its concept's own direction."""
    mean = vectors.mean(0)
    change = torch.zeros_like(directions, requires_grad=True)
    biases = torch.zeros(len(directions), requires_grad=True)
    gain, level = torch.ones(1, requires_grad=True), torch.zeros(1, requires_grad=True)

    def probes() -> Tensor:
        return gain * directions + 10 * change  # at one scale, the optimiser needs fewer steps

    def loss() -> Tensor:
        logits = F.linear(vectors - mean, probes(), level + biases)
        decay = _PROBE_DECAY * (10 * change).square().sum() + _BIAS_DECAY * biases.square().sum()
        return _loss(logits, truth) + decay

    minimise(loss, [change, biases, gain, level])
    return probes().detach(), (level + biases - probes() @ mean).detach()


def _loss(logits: Tensor, truth: Tensor) -> Tensor:
    judged = truth >= 0
    return F.binary_cross_entropy_with_logits(logits[judged], truth[judged], reduction="sum")


def _own_patterns(ontology: Ontology) -> dict[str, re.Pattern[str]]:
    return {
        term.label: re.compile(pattern)
        for term in ontology.concepts.values()
        for pattern in ontology.annotations(term, "kg:captionPattern")
    }


def _with_implied(row: JudgedPhoto, ontology: Ontology) -> JudgedPhoto:
    """What a true concept entails is true. Indoors and outdoors are judged by that alone."""
    stated = (ontology.concept_for(label) for label, true in row.verdicts.items() if true)
    entailed = {broader for term in stated if term for broader in ontology.broader(term)}
    verdicts = row.verdicts | {term.label: True for term in entailed if term.label in row.verdicts}
    for term in entailed:
        for denied in map(ontology.concept_at, ontology.annotations(term, "kg:deniedBy")):
            if denied and denied not in entailed:
                verdicts |= {term.label: True, denied.label: False}
    return row._replace(verdicts=verdicts)


def _in_monochrome(rows: Sequence[JudgedPhoto]) -> Iterator[Image.Image]:
    """Each photo in grey, or toned as old prints are."""
    chance = random.Random(0)
    for row in rows:
        warmth = chance.choice([0, 0, 8, 20])
        tone = 128 + warmth, 128, 128 - warmth
        yield ImageOps.colorize(open_photo(row.image).convert("L"), "black", "white", tone)
