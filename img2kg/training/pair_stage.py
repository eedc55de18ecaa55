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
from img2kg.training.pairs import STRANGERS, UNKNOWN, PairRows, as_pairs, column
from img2kg.vision import geometry
from img2kg.vision.relations.network import WIDTH, PairNetwork
from img2kg.vision.relations.pairs import Pairs
from img2kg.vision.relations.scorer import UNNAMED
from img2kg.vision.text import shipped_vectors, vector_of

Loss = Literal["sigmoid", "margin"]
JITTER = 0.04  # of a box's side: about what a detector gets wrong
_TEXT_NOISE = 0.02
_LABEL_DROPOUT = 0.06
_MOST_VALIDATED = 200_000


class PairStage(nn.Module):
    """The network, and a last layer for each source that takes up its own way of labelling.

    With `rooms`, the last source is the simulation, and the network's own layer serves it. Labels
    are then dropped at random, but for that of a subject who does one of the `interactions`.
    """

    def __init__(
        self,
        network: PairNetwork,
        text: Tensor,
        sources: int,
        relations: int,
        rooms: bool = False,
        interactions: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.network, self.text, self.rooms = network, text, rooms
        self.interactions = list(interactions)
        self.source_heads = nn.Parameter(torch.zeros(sources, relations, WIDTH))

    def forward(self, rows: PairRows, mirror: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        device = str(self.text.device)
        pairs, text = as_pairs(rows, device), self.text
        if self.training:
            labels = self._some_unknown(pairs.labels, rows) if self.rooms else pairs.labels
            used, labels = labels.unique(return_inverse=True)
            text = text[used] + _TEXT_NOISE * torch.randn_like(text[used])
            pairs = disturbed(pairs._replace(labels=labels), mirror)
        truth, mention, fused = self.network(pairs, text)
        by_source = torch.einsum("pw,srw->psr", fused, self.source_heads)
        by_source = F.pad(by_source, (0, 0, 0, 1))  # for the rooms
        sources = column(rows, "source", device).long()
        return truth + by_source[torch.arange(len(rows), device=device), sources], mention, fused

    def _some_unknown(self, labels: Tensor, rows: PairRows) -> Tensor:
        """So that a class which no data has falls back on geometry, yet is taken for no person."""
        dropped = torch.rand_like(labels.float()) < _LABEL_DROPOUT
        truth = column(rows, "truth", str(labels.device))
        dropped[:, 0] &= (truth[:, self.interactions] != 1).all(1)
        return torch.randint_like(labels, -STRANGERS, 0).where(dropped, labels)

    @torch.no_grad()
    def room_layer(self, columns: list[int]) -> dict[str, Tensor]:
        """The weights that score these relations as the rooms do. Take them before merging."""
        return {key: value[columns] for key, value in self.network.scores.state_dict().items()}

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
        schedule = Schedule(epochs, batch, rate=4e-3, decay=0.2 if self.rooms else 0.1)
        run.fit("pairs", self, schedule, len(train), loss_of, score)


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


def stranger_vectors(seed: int) -> Tensor:
    """[STRANGERS, 384]: some for a missing label, and the rest spread as the ontology's are."""
    known = torch.stack(list(shipped_vectors().values()))
    mixture = torch.randn(STRANGERS, len(known), generator=torch.Generator().manual_seed(seed))
    vectors = F.normalize(known.mean(0) + mixture @ (known - known.mean(0)) / len(known) ** 0.5)
    vectors[: STRANGERS // 6] = vector_of(UNNAMED)
    return vectors


def disturbed(pairs: Pairs, mirror: bool) -> Pairs:
    boxes = pairs.boxes
    strength = 2 * JITTER * torch.rand_like(boxes[:, :1, :1])
    boxes = boxes + strength * torch.randn_like(boxes) * geometry.size(boxes).repeat(1, 1, 2)
    if mirror:
        boxes = geometry.mirrored(boxes).where(torch.rand_like(strength) < 0.5, boxes)
    return pairs._replace(boxes=boxes.clamp(0, 1))
