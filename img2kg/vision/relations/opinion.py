"""A small network whose log-odds are averaged with the pair network's.

That one has room to learn a few thousand judged statements by heart. This one knows a label only
by a few numbers, and trains under heavy noise, so the two make different mistakes.

The statements are about large things that are alone of their class. So it reads no rivalry, and
each input is held to the range that it has seen.
"""

import torch
from torch import Tensor, nn

from img2kg.vision import geometry
from img2kg.vision.relations.pairs import TEXT_WIDTH, Pairs

TRAITS = 8  # of a label: its leading principal components
_INPUTS = geometry.MEASURES + geometry.CONTEXT + 2 * TRAITS
_WIDTH = 256
_NOISE, _FURTHEST = 0.45, 2.5  # in standard deviations of an input


class SecondOpinion(nn.Module):
    components: Tensor  # [384, TRAITS]
    mean: Tensor  # of each input
    deviation: Tensor

    def __init__(self, relations: int) -> None:
        super().__init__()
        self.register_buffer("components", torch.zeros(TEXT_WIDTH, TRAITS))
        self.register_buffer("mean", torch.zeros(_INPUTS))
        self.register_buffer("deviation", torch.ones(_INPUTS))
        self.layers = nn.Sequential(
            *(nn.Linear(_INPUTS, _WIDTH), nn.SiLU(), nn.Dropout(0.2)),
            *(nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, relations)),
        )

    def forward(self, pairs: Pairs, text: Tensor) -> Tensor:
        """Logits [P, relations]."""
        x = (self.inputs(pairs, text) - self.mean) / self.deviation
        x = x.clamp(-_FURTHEST, _FURTHEST)
        if self.training:
            x = x + _NOISE * torch.randn_like(x)
        logits: Tensor = self.layers(x)
        return logits

    def inputs(self, pairs: Pairs, text: Tensor) -> Tensor:
        subject, target = pairs.boxes.unbind(1)
        measures = geometry.measures(subject, target, pairs.aspect)
        traits = (text @ self.components)[pairs.labels].flatten(1)
        return torch.cat([measures, pairs.context, traits], 1)
