"""Training the visual branch and the deictic MLP, on the rows that have a picture."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from img2kg.training.features import cached, cached_map
from img2kg.training.fitting import Run, Schedule
from img2kg.training.pair_stage import PairStage, masked_loss
from img2kg.training.pairs import UNKNOWN, Rows, column, spill
from img2kg.vision.network import WIDTH, standardise
from img2kg.vision.pixels import to_pixels
from img2kg.vision.relations import DEICTIC, RelationModel, pair_features
from img2kg.vision.vgg import FC7_WIDTH, Vgg16

_MOST_VALIDATED = 5000
_WEIGHTS = [step / 20 for step in range(21)]


class Seen(NamedTuple):
    """Judged pairs with their FC-7 features and the trained pair network's outputs."""

    rows: Rows

    @classmethod
    def of(
        cls,
        pictured: Iterable[tuple[Image.Image, int, Rows]],
        vgg: Vgg16,
        stage: PairStage,
        path: Path,
    ) -> Self:
        """Each item is a picture, the side at which VGG16 reads it, and its rows."""
        relations = (stage.habits.shape[1],)
        dtype = np.dtype(
            [
                ("fc7", "f2", (3, FC7_WIDTH)),
                ("fused", "f2", WIDTH),
                ("logits", "f4", relations),
                ("truth", "i1", relations),
            ]
        )

        @torch.no_grad()
        def chunks() -> Iterator[Rows]:
            for image, side, rows in pictured:
                rows = rows[(rows["truth"] != UNKNOWN).any(1)]
                if len(rows):
                    logits, _, fused = stage(rows)
                    chunk = np.zeros(len(rows), dtype)
                    chunk["fc7"] = _features(vgg, to_pixels(image, (side, side)), rows).numpy()
                    chunk["fused"], chunk["logits"] = fused.cpu().numpy(), logits.cpu().numpy()
                    chunk["truth"] = rows["truth"]
                    yield chunk

        return cls(spill(chunks(), dtype, path))

    def sample(self) -> Rows:
        return self.rows[:: 1 + len(self.rows) // _MOST_VALIDATED]


def fit_visual(run: Run, model: RelationModel, train: Seen, val: Seen) -> None:
    """Learn what pixels add to the pair network's logits. The score is minus the loss on `val`."""
    assert model.visual is not None

    def loss_of(rows: Rows) -> Tensor:
        truth = column(rows, "truth", run.device)
        return masked_loss(_with_pixels(model, rows, run.device), truth).mean()

    run.fit(
        "pixels",
        model.visual,
        Schedule(epochs=6, batch=64, rate=3e-4, decay=1.0),
        len(train.rows),
        lambda batch: loss_of(train.rows[batch]),
        lambda: -loss_of(val.sample()).item(),
    )


def fit_deictic(run: Run, model: RelationModel, train: list[Seen], val: Seen) -> float:
    """Train the MLP on the pairs with a deictic label, and return its weight beside geometry."""
    mlp, columns = model.mlp, [model.columns[name] for name in DEICTIC]
    assert mlp is not None
    places = [
        (part, row)
        for part, seen in enumerate(train)
        for row in np.flatnonzero((seen.rows["truth"][:, columns] == 1).any(1))
    ]
    judged = val.sample()[(val.sample()["truth"][:, columns] != UNKNOWN).any(1)]
    truth = column(judged, "truth", run.device)[:, columns]

    def loss_of(batch: NDArray[np.int64]) -> Tensor:
        rows = np.stack([train[places[at][0]].rows[places[at][1]] for at in batch])
        fc7 = F.dropout(standardise(column(rows, "fc7", run.device)), 0.5)
        true = (column(rows, "truth", run.device)[:, columns] == 1).float()
        return F.cross_entropy(mlp(fc7.flatten(1)), true / true.sum(1, keepdim=True))

    def score() -> float:
        votes = model.deictic_votes(column(judged, "fc7", run.device))
        return votes[truth == 1].mean().item()

    run.fit(
        "deictic", mlp, Schedule(8, batch=64, rate=2e-4, decay=1.0), len(places), loss_of, score
    )
    with torch.no_grad():
        logits = _with_pixels(model, judged, run.device)[:, columns]
        votes = model.deictic_votes(column(judged, "fc7", run.device))
        votes = votes - votes.mean(1, keepdim=True)
        return min(_WEIGHTS, key=lambda w: masked_loss(logits + w * votes, truth).sum().item())


def _with_pixels(model: RelationModel, rows: Rows, device: str) -> Tensor:
    assert model.visual is not None
    added: Tensor = model.visual(column(rows, "fc7", device), column(rows, "fused", device).float())
    return column(rows, "logits", device) + added


def _features(vgg: Vgg16, pixels: Tensor, rows: Rows) -> Tensor:
    boxes = torch.from_numpy(rows["boxes"].copy()).flatten(0, 1)
    ends = torch.arange(len(boxes)).view(-1, 2)
    return cached(
        lambda: pair_features(vgg.describe, cached_map(vgg, pixels), boxes, ends).half(),
        pixels,
        boxes,
    )
