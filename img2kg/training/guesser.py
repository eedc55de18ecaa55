"""Fitting the layer that guesses at unlabelled boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from img2kg.photos.decode import open_photo
from img2kg.progress import track
from img2kg.scene import Scene
from img2kg.training.features import in_threads
from img2kg.training.fitting import minimise
from img2kg.training.sources import Source
from img2kg.vision.encoders.base import Encoder, PhotoRegions
from img2kg.vision.naming.guessing import GUESSED, guesser_inputs
from img2kg.vision.naming.labels import Regions
from img2kg.vision.naming.namer import regions_of
from img2kg.vision.naming.vocabulary import SCALE, VocabularyVectors, mean_of_prompts

_DECAY, _BIAS_DECAY, _SIZE_DECAY = 10, 2, 1


class BoxedPhoto(NamedTuple):
    labels: list[str]
    regions: Regions


def photos_with_boxes(encoder: Encoder, sources: Sequence[Source], split: str) -> list[BoxedPhoto]:
    """Each photo of the split once, if all its labels are COCO's."""
    scenes: dict[object, Scene] = {}
    for source in sources:
        for scene in source.scenes(split):
            labels = {thing.label for thing in scene.objects}
            if scene.image and labels and labels <= set(GUESSED):
                scenes[scene.image] = max(scenes.get(scene.image, scene), scene, key=_object_count)

    def boxed(scene: Scene) -> BoxedPhoto:
        assert scene.image
        (photo,) = PhotoRegions.of([open_photo(scene.image)])
        return BoxedPhoto([o.label for o in scene.objects], regions_of(scene, photo, encoder))

    photos = in_threads(boxed, scenes.values(), encoder.workers)
    return list(track(photos, f"Encoding {split}", "photos", len(scenes)))


def fit_guesser(
    vocabulary: VocabularyVectors, photos: Sequence[BoxedPhoto]
) -> tuple[Tensor, Tensor]:
    """Weights [80, 770] and biases [80], held close to the classes' text vectors."""
    inputs = torch.cat([guesser_inputs(r.vectors, r.boxes) for _, r in photos])
    classes = torch.tensor([GUESSED.index(label) for labels, _ in photos for label in labels])
    entries = vocabulary.config.classes
    means = mean_of_prompts(entries, vocabulary.prompts)
    by_label = dict(zip((entry.label for entry in entries), means, strict=True))
    text = SCALE * torch.stack([by_label[label] for label in GUESSED])
    change = torch.zeros_like(text, requires_grad=True)
    by_size = torch.zeros(len(GUESSED), 2, requires_grad=True)
    biases, gain = torch.zeros(len(GUESSED), requires_grad=True), torch.ones(1, requires_grad=True)
    mean = inputs.mean(0)

    def layer() -> tuple[Tensor, Tensor]:
        learned = torch.cat([10 * change, by_size], 1)
        return learned + F.pad(gain * text, (0, 2)), biases - learned @ mean

    def loss() -> Tensor:
        total = F.cross_entropy(F.linear(inputs, *layer()), classes, reduction="sum")
        total = total + _DECAY * change.square().sum() + _SIZE_DECAY * by_size.square().sum()
        return total + _BIAS_DECAY * biases.square().sum()

    minimise(loss, [change, by_size, biases, gain])
    weights, offsets = layer()
    return weights.detach(), offsets.detach()


def _object_count(scene: Scene) -> int:
    return len(scene.objects)
