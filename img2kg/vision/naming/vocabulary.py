"""The shipped concepts and classes as vectors, so that a run needs no text model."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from img2kg.files import StrPath
from img2kg.vision import hub, modelfile
from img2kg.vision.configs import PromptedTerm, VocabularyConfig

SCALE = hub.SIGLIP_SCALE


class VocabularyVectors(NamedTuple):
    """C concepts, of which F are fitted, and K classes with P prompts among them."""

    config: VocabularyConfig
    concepts: Tensor  # [C, 768] the mean of each one's prompts
    photograph: Tensor  # [768] of the medium that no concept stands for
    medium_bars: Tensor  # [C] the logits over that which a medium needs
    usual_photo: Tensor  # [768] the mean of the training photos
    probes: Tensor  # [F, 768]
    probe_biases: Tensor  # [F]
    prompts: Tensor  # [P, 768] class by class
    guesser: Tensor  # [80, 768 + 2] from a region's vector and size to COCO's classes
    guesser_biases: Tensor  # [80]
    label_vectors: Tensor  # [K, 384] the classes, as the relation model reads them

    @classmethod
    def load(cls, path: StrPath) -> Self:
        state, config = modelfile.load(path, VocabularyConfig)
        return cls(config, **state)

    def save(self, path: StrPath) -> None:
        tensors = self._asdict()
        modelfile.save(path, tensors, tensors.pop("config"))


def mean_of_prompts(entries: Sequence[PromptedTerm], vectors: Tensor) -> Tensor:
    """One unit vector an entry, from those of all their prompts in turn."""
    sums = vectors.new_zeros(len(entries), vectors.shape[1])
    return F.normalize(sums.index_add(0, prompt_owners(entries), vectors))


def hierarchy_of(entries: Sequence[PromptedTerm]) -> tuple[dict[str, int], Tensor]:
    """Each entry's column by its key, and [a, b]: whether a is b, or is under it."""
    columns = {entry.key: column for column, entry in enumerate(entries)}
    under = torch.eye(len(entries), dtype=torch.bool)
    for column, entry in enumerate(entries):
        under[column, [columns[key] for key in entry.above if key in columns]] = True
    return columns, under


def prompt_owners(entries: Sequence[PromptedTerm]) -> Tensor:
    """[P]: for each prompt, the place of its entry."""
    counts = torch.tensor([len(entry.prompts) for entry in entries], dtype=torch.long)
    return torch.repeat_interleave(counts)


@cache
def shipped_vocabulary() -> VocabularyVectors:
    return VocabularyVectors.load(modelfile.VOCABULARY)
