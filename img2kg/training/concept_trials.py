"""The confidences of concepts beside the verdicts of captions or people."""

from collections.abc import Sequence

import numpy as np

from img2kg.knowledge.ontology import builtin
from img2kg.photos.decode import open_photo
from img2kg.progress import track
from img2kg.training.captions import JudgedPhoto
from img2kg.training.features import in_threads
from img2kg.training.trials import TRIAL, Trials
from img2kg.vision.encoders.base import PhotoRegions
from img2kg.vision.naming.namer import Namer


def concept_trials(namer: Namer, photos: Sequence[JudgedPhoto], labels: Sequence[str]) -> Trials:
    """Each verdict on one of `labels`. As in a graph, a narrower concept entails a broader one."""
    ontology = builtin()

    def confidences(photo: JudgedPhoto) -> dict[str, float]:
        (regions,) = PhotoRegions.of([open_photo(photo.image)])
        found: dict[str, float] = {}
        for concept in namer.concepts_of(regions):  # the surest first
            term = ontology.concept_for(concept.label)
            assert term
            for entailed in term, *ontology.broader(term):
                found.setdefault(entailed.label, concept.certainty)
        return found

    scored = in_threads(confidences, photos, namer.encoder.workers)
    rows = [
        (at, number, found.get(label, 0), photos[at].verdicts[label])
        for at, found in enumerate(track(scored, "Scoring concepts", "photos", len(photos)))
        for number, label in enumerate(labels)
        if label in photos[at].verdicts
    ]
    return np.array(rows, TRIAL)
