"""The classes as a tree with vectors: which of them a region shows, and how surely."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from img2kg.scene import SceneObject
from img2kg.vision.configs import PromptedTerm
from img2kg.vision.naming.vocabulary import SCALE, VocabularyVectors, hierarchy_of, prompt_owners

SURE = 0.75  # the chance that a class needs, or else its super-class is named
_SUREST = 0.97  # a region may always show something that has no class
_GENERAL = 3.0  # in logits: "reptile" fits a snake almost as well as "snake", yet says less


class ClassTree:
    """The shipped classes, and after them any of the user's `own`, with their prompts' vectors."""

    def __init__(
        self,
        vocabulary: VocabularyVectors,
        own: Sequence[PromptedTerm] = (),
        prompts: Tensor | None = None,
    ) -> None:
        self.entries = [*vocabulary.config.classes, *own]
        self.columns, self.under = hierarchy_of(self.entries)
        shipped = vocabulary.prompts
        self._prompts = shipped if prompts is None else torch.cat([shipped, prompts])
        self._owners = prompt_owners(self.entries)
        self._depths = self.under.sum(1)
        self._is_general = self.under.sum(0) > 1

    def kinds_of(self, labels: Collection[str]) -> Tensor:
        """[K]: whether each class is one of these, or a kind of one."""
        return self.under[:, [self.columns[label] for label in labels]].any(1)

    def related(self, a: str, b: str) -> bool:
        """Whether one of the two classes is the other, or a kind of it."""
        first, second = self.columns[a], self.columns[b]
        return bool(self.under[first, second] or self.under[second, first])

    def family(self, label: str) -> str:
        """The topmost class above a shipped one: "animal" for "lion"."""
        return [label, *self.entries[self.columns[label]].above][-1]

    def prompts_of(self, label: str) -> Tensor:
        return self._prompts[self._owners == self.columns[label]]

    def logits(self, vectors: Tensor) -> Tensor:
        """[N, K], by the best of each class's prompts."""
        by_prompt = SCALE * vectors @ self._prompts.T
        logits = by_prompt.new_full((len(vectors), len(self.entries)), -torch.inf)
        return logits.scatter_reduce(1, self._owners.expand_as(by_prompt), by_prompt, "amax")

    def chances(self, logits: Tensor) -> Tensor:
        """[..., K]: the chance of each class, that of its kinds included."""
        return (logits - _GENERAL * self._is_general).softmax(-1) @ self.under.float()

    def named(self, thing: SceneObject, chances: Tensor) -> SceneObject | None:
        """The box with the narrowest class that is sure, if any is."""
        sure = chances >= SURE
        if not sure.any():
            return None
        column = int((self._depths * sure).argmax())
        score = round(min(chances[column].item(), _SUREST), 3)
        return SceneObject(self.entries[column].label, thing.box, score=score)
