"""Training the label, mask and box branches, on every row."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.training.fitting import Schedule, TrainingRun
from img2kg.training.metrics import average_precision
from img2kg.training.pairs import UNKNOWN, PairRows, as_pairs, column
from img2kg.vision import geometry
from img2kg.vision.relations.network import WIDTH, PairNetwork, Pairs

Loss = Literal["sigmoid", "margin"]
JITTER = 0.04  # of a box's side: about what a detector gets wrong
_TEXT_NOISE = 0.02
_MOST_VALIDATED = 200_000


class PairStage(nn.Module):
    """The network, and a last layer for each source that takes up its source_heads of labelling."""

    def __init__(self, network: PairNetwork, text: Tensor, sources: int, relations: int) -> None:
        super().__init__()
        self.network, self.text = network, text
        self.source_heads = nn.Parameter(torch.zeros(sources, relations, WIDTH))

    def forward(self, rows: PairRows, mirror: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        device = str(self.text.device)
        pairs, text = as_pairs(rows, device), self.text
        if self.training:
            used, labels = pairs.labels.unique(return_inverse=True)
            text = text[used] + _TEXT_NOISE * torch.randn_like(text[used])
            pairs = _disturbed(pairs._replace(labels=labels), mirror)
        truth, mention, fused = self.network(pairs, text)
        source_heads = torch.einsum("pw,srw->psr", fused, self.source_heads)
        own = source_heads[
            torch.arange(len(rows), device=device), column(rows, "source", device).long()
        ]
        return truth + own, mention, fused

    @torch.no_grad()
    def merge_source_heads(self, references: Sequence[int]) -> None:
        """Make the network score each relation as its given source does."""
        adopted = self.source_heads[list(references), range(len(references))]
        self.network.scores.weight[: len(adopted)] += adopted
        self.source_heads.sub_(adopted)

    def fit(
        self,
        run: TrainingRun,
        train: PairRows,
        val: PairRows,
        weights: Sequence[float],
        epochs: int,
        loss: Loss,
        mirror: bool,
    ) -> None:
        """`weights` has one entry a source. `mirror` suits relations that know no left or right."""
        weight_of = torch.tensor(weights, device=run.device)

        def loss_of(batch: NDArray[np.int64]) -> Tensor:
            rows = train[batch]
            truth, mention, _ = self(rows, mirror)
            judged = (masked_loss if loss == "sigmoid" else margin_loss)(
                truth, column(rows, "truth", run.device)
            )
            mentioned = masked_loss(mention, column(rows, "mention", run.device))
            weight = weight_of[column(rows, "source", run.device).long()]
            return (judged * weight + 0.5 * mentioned).mean()

        def score() -> float:
            rows = val[:: 1 + len(val) // _MOST_VALIDATED]
            logits = [self(rows[at : at + 4096])[0] for at in range(0, len(rows), 4096)]
            return mean_precision(torch.cat(logits), rows)

        batch = min(512, max(16, len(train) // 50))
        run.fit("pairs", self, Schedule(epochs, batch, 4e-3, 0.1), len(train), loss_of, score)


def masked_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross entropy of one sigmoid a relation, summed over a row's known targets."""
    known = (targets != UNKNOWN).float()
    return F.binary_cross_entropy_with_logits(
        logits, targets.clamp(min=0).float(), known, reduction="none"
    ).sum(1)


def margin_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The paper's loss: each true relation of a row is to outscore each other one by 1.

    This is ten times torch's multilabel_margin_loss, which has no kernel for MPS.
    """
    true = targets == 1
    rivals = true[:, :, None] & ~true[:, None]  # [P, true relation, other relation]
    shortfall = F.relu(1 - logits[:, :, None] + logits[:, None])
    return 10 * (shortfall * rivals).sum(1).mean(1)


def mean_precision(logits: Tensor, rows: PairRows) -> float:
    """Average precision over each source's known targets, averaged over the sources."""
    scores, truth = logits.cpu().numpy(), rows["truth"]
    cells = [(rows["source"] == s)[:, None] & (truth != UNKNOWN) for s in np.unique(rows["source"])]
    return float(np.mean([average_precision(scores[c], truth[c] == 1) for c in cells]))


def _disturbed(pairs: Pairs, mirror: bool) -> Pairs:
    boxes = pairs.boxes
    strength = 2 * JITTER * torch.rand_like(boxes[:, :1, :1])
    boxes = boxes + strength * torch.randn_like(boxes) * geometry.size(boxes).repeat(1, 1, 2)
    if mirror:
        boxes = geometry.mirrored(boxes).where(torch.rand_like(strength) < 0.5, boxes)
    return pairs._replace(boxes=boxes.clamp(0, 1))
