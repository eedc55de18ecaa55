"""The relationship network: labels, masks and box measures, then pixels on top."""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.vision import geometry
from img2kg.vision.configs import BRANCHES, HeadConfig
from img2kg.vision.layers import standardise
from img2kg.vision.relations.opinion import SecondOpinion
from img2kg.vision.relations.pairs import TEXT_WIDTH, Pairs
from img2kg.vision.relations.rescoring import Rescorer

WIDTH = 256
_LABEL, _VISUAL = 64, 48


class PairLogits(NamedTuple):
    """[P, R] each."""

    truth: Tensor  # is the relation true?
    mention: Tensor  # would a person mention it?
    room: Tensor  # does it hold in three dimensions? NaN where no simulated room taught that


class PairNetwork(nn.Module):
    """Scores each relation of a pair from its labels and boxes.

    The score of mention keeps facts away from pairs unlike any that people judged, and picks the
    informative few. A branch that is left out contributes nothing.
    """

    def __init__(self, relations: int, branches: Collection[str] = BRANCHES) -> None:
        super().__init__()
        self.branches = branches
        self.word = nn.Sequential(nn.Linear(TEXT_WIDTH, _LABEL), nn.LayerNorm(_LABEL))
        self.labels = nn.Sequential(nn.Dropout(0.15), nn.Linear(3 * _LABEL, 2 * WIDTH))
        self.masks = nn.Sequential(
            *(nn.Conv2d(2, 16, 4, 4), nn.ReLU()),
            *(nn.Conv2d(16, 16, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(16, 16, 3, 2, 1), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(64, WIDTH)),
        )
        self.boxes = nn.Sequential(
            nn.Linear(geometry.MEASURES + geometry.RIVALRY, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, WIDTH),
        )
        if "context" in branches:  # the files of 0.1.0 have no such weights
            self.context = nn.Linear(geometry.CONTEXT, WIDTH, bias=False)
            nn.init.zeros_(self.context.weight)
        self.fusion = nn.Sequential(
            *(nn.LayerNorm(WIDTH), nn.SiLU(), nn.Dropout(0.1), nn.Linear(WIDTH, WIDTH)),
            *(nn.SiLU(), nn.Dropout(0.1)),
        )
        self.scores = nn.Linear(WIDTH, 2 * relations)
        nn.init.constant_(self.scores.bias, -3)

    def forward(self, pairs: Pairs, text: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of truth [P, R] and of mention [P, R], and the fused features [P, WIDTH]."""
        subject, target = pairs.boxes.unbind(1)
        x = subject.new_zeros(len(subject), WIDTH)
        if "boxes" in self.branches:
            measured = geometry.measures(subject, target, pairs.aspect)
            x = x + self.boxes(torch.cat([measured, pairs.rivalry], 1))
        if "context" in self.branches:
            x = x + self.context(pairs.context)
        if "masks" in self.branches:
            x = x + self.masks(geometry.masks(subject, target))
        if "labels" in self.branches:
            used, rows = pairs.labels.unique(return_inverse=True)
            a, b = F.embedding(rows, self.word(text[used])).unbind(1)
            gain, shift = self.labels(torch.cat([a, b, a * b], 1)).chunk(2, 1)
            x = x * (1 + gain) + shift
        fused = self.fusion(x)
        truth, mention = self.scores(fused).chunk(2, 1)
        return truth, mention, fused


class VisualBranch(nn.Module):
    """What pixels add to the truth logits, from the vectors of the subject, object and union.

    It starts at zero and trains after the rest, on the rows that have a photo.
    """

    def __init__(self, relations: int, region_width: int) -> None:
        super().__init__()
        self.region = nn.Sequential(nn.Dropout(0.5), nn.Linear(region_width, _VISUAL))
        self.context = nn.Linear(WIDTH, 3 * _VISUAL)
        self.scores = nn.Linear(3 * _VISUAL, relations, bias=False)
        nn.init.zeros_(self.scores.weight)

    def forward(self, regions: Tensor, fused: Tensor) -> Tensor:
        """Vectors [P, 3, width] and the pair network's fused features to [P, R]."""
        visual = self.region(standardise(regions)).flatten(1).tanh()
        added: Tensor = self.scores(visual * self.context(fused).sigmoid())
        return added


class Head(nn.Module):
    """A pair network, and whichever of the optional parts its training could fit."""

    def __init__(self, config: HeadConfig, region_width: int) -> None:
        super().__init__()
        count = len(config.relations)
        self.pairs = PairNetwork(count, config.branches)
        self.visual = VisualBranch(count, region_width) if "pixels" in config.branches else None
        self.room = nn.Linear(WIDTH, len(config.in_room)) if config.in_room else None
        self.room_columns = config.in_room
        self.opinion = SecondOpinion(len(config.averaged)) if config.averaged else None
        self.averaged = config.averaged
        self.rescorer = Rescorer(config.rescoring) if config.rescoring else None

    def forward(self, pairs: Pairs, text: Tensor, regions: Tensor | None) -> PairLogits:
        truth, mention, fused = self.pairs(pairs, text)
        room = torch.full_like(truth, torch.nan)
        if self.room is not None:
            room[:, self.room_columns] = self.room(fused)
        if self.visual is not None and regions is not None:
            truth = truth + self.visual(regions, fused)
        if self.opinion is not None:
            truth = truth.clone()
            truth[:, self.averaged] = (truth[:, self.averaged] + self.opinion(pairs, text)) / 2
        return PairLogits(truth, mention, room)
