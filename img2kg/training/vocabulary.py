"""Rebuilding the shipped vocabulary: `python -m img2kg.training.vocabulary DATA`.

Run it after any change to the ontology's classes, concepts or prompts. DATA holds scenes/, things/,
captions.jsonl and concepts.json.
"""

import sys
from pathlib import Path

import torch

from img2kg.files import StrPath
from img2kg.pipeline.entries import shipped_classes, shipped_concepts
from img2kg.pipeline.own_words import prompt_vectors
from img2kg.training.captions import judged_by_captions, read_patterns
from img2kg.training.concepts import fit_concepts, fit_medium_bars
from img2kg.training.features import CachedEncoder
from img2kg.training.guesser import fit_guesser, photos_with_boxes
from img2kg.training.sources import find_sources
from img2kg.vision.configs import SharedCalibration, VocabularyConfig
from img2kg.vision.encoders.registry import SIGLIP, load_encoder
from img2kg.vision.modelfile import VOCABULARY
from img2kg.vision.naming.vocabulary import VocabularyVectors, mean_of_prompts
from img2kg.vision.text import embed
from img2kg.words import plain

_PHOTOGRAPH = "a photograph"


def train_vocabulary(data: Path, output: StrPath) -> VocabularyConfig:
    encoder = CachedEncoder(load_encoder(SIGLIP, "cpu"), "cpu")
    patterns = read_patterns(data / "concepts.json")
    vocabulary = fit_concepts(_unfitted(), encoder, data / "captions.jsonl", patterns)
    captioned = judged_by_captions(data / "captions.jsonl", {})
    photographs = [row.image for row in captioned if row.split == "train"]
    photographs += sorted(data.glob("things/*.jpg"))  # plain things pass most easily for diagrams
    vocabulary = vocabulary._replace(medium_bars=fit_medium_bars(vocabulary, encoder, photographs))
    photos = photos_with_boxes(encoder, find_sources([data / "scenes"]), "train")
    guesser, biases = fit_guesser(vocabulary, photos)
    vocabulary._replace(guesser=guesser, guesser_biases=biases).save(output)
    return vocabulary.config


def _unfitted() -> VocabularyVectors:
    """The ontology's words as vectors, with nothing learned yet."""
    concepts, classes, nothing = shipped_concepts(), shipped_classes(), torch.empty(0)
    of_concepts = prompt_vectors([prompt for entry in concepts for prompt in entry.prompts])
    of_classes = prompt_vectors([prompt for entry in classes for prompt in entry.prompts])
    (photograph,) = prompt_vectors([_PHOTOGRAPH])
    return VocabularyVectors(
        config=VocabularyConfig(
            concepts=concepts,
            classes=classes,
            fitted=[],
            shared=SharedCalibration(0.0, 0.0, 0.0, 0.0),
            threshold=1,
        ),
        concepts=mean_of_prompts(concepts, of_concepts),
        photograph=photograph,
        medium_bars=torch.zeros(len(concepts)),
        usual_photo=nothing,
        probes=nothing,
        probe_biases=nothing,
        prompts=of_classes,
        guesser=nothing,
        guesser_biases=nothing,
        label_vectors=embed([plain(entry.label) for entry in classes]),
    )


if __name__ == "__main__":
    fitted = train_vocabulary(Path(sys.argv[1]), VOCABULARY)
    print(f"Fitted: {', '.join(fitted.fitted)}")
    print(f"{fitted.shared}, threshold {fitted.threshold}")
