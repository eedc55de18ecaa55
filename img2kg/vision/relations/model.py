"""The relation model: raw logits for ordered pairs of objects."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.vision.configs import DEICTIC, RelationConfig
from img2kg.vision.encoders.registry import find_encoder
from img2kg.vision.layers import DeicticMlp, standardise
from img2kg.vision.relations.network import Head, PairLogits
from img2kg.vision.relations.pairs import TEXT_WIDTH, Pairs
from img2kg.vision.relations.rescoring import Rescorer

SWAPPED = [1, 0, 2]  # a pair's regions, with its subject and object exchanged
_CONVERSE = [DEICTIC.index(name) for name in ("below", "above", "beside", "behind", "inFrontOf")]


class RelationModel(nn.Module):
    """The relationship network's heads, and the deictic MLP for pairs."""

    text: Tensor  # [L, 384] the vectors of `config.labels`

    def __init__(self, config: RelationConfig) -> None:
        super().__init__()
        self.config = config
        self.names = list(config.outputs)
        self.columns = {name: column for column, name in enumerate(self.names)}
        self._outputs = list(config.outputs.values())
        width = find_encoder(config.encoder).width
        self.heads = [Head(head, width) for head in config.heads]
        self.network = nn.ModuleList(self.heads)
        # Of each relation that is rescored: its head's rescorer, and its column there.
        self.rescored: dict[str, tuple[Rescorer, int]] = {}
        for head, own in zip(self.heads, config.heads, strict=True):
            self.rescored = {n: r for n, r in self.rescored.items() if n not in own.relations}
            if rescorer := head.rescorer:
                served = (name for name in rescorer.relations if name in own.relations)
                self.rescored |= {n: (rescorer, rescorer.relations.index(n)) for n in served}
        self.mlp = DeicticMlp(3 * width, len(DEICTIC)) if config.deictic else None
        self.register_buffer("text", torch.zeros(len(config.labels), TEXT_WIDTH))

    def forward(self, pairs: Pairs, text: Tensor, regions: Tensor | None = None) -> PairLogits:
        """`regions` [P, 3, width] has the vectors of each pair's subject, object and union."""
        by_head = [head(pairs, text, regions) for head in self.heads]
        joined = (torch.cat(parts, 1) for parts in zip(*by_head, strict=True))
        return PairLogits(*(logits[:, self._outputs] for logits in joined))

    def deictic_votes(self, regions: Tensor) -> Tensor:
        """The MLP's log-probabilities [P, 5], from each pair read both ways round."""
        assert self.mlp is not None
        both_ways = torch.cat([regions, regions[:, SWAPPED]])
        forward, backward = self.mlp(standardise(both_ways).flatten(1)).chunk(2)
        return F.log_softmax((forward + backward[:, _CONVERSE]) / 2, 1)
