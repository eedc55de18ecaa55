"""Training the visual branch and the deictic MLP, on the rows that have a picture."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from img2kg.training.features import Features, in_threads
from img2kg.training.fitting import Run, Schedule
from img2kg.training.pair_stage import JITTER, PairStage, masked_loss
from img2kg.training.pairs import UNKNOWN, Rows, column, spill
from img2kg.vision import geometry
from img2kg.vision.network import WIDTH, VisualBranch, standardise
from img2kg.vision.pixels import to_pixels
from img2kg.vision.relations import DEICTIC, RelationModel
from img2kg.vision.vgg import FC7_WIDTH, SIDE

_MOST_VALIDATED = 5000
_WEIGHTS = [step / 20 for step in range(21)]


class Seen(NamedTuple):
    """Judged pairs with their FC-7 features and the trained pair network's outputs."""

    rows: Rows

    @classmethod
    def of(
        cls,
        pictured: Iterable[tuple[Image.Image, Rows]],
        features: Features,
        stage: PairStage,
        path: Path,
    ) -> Self:
        """Each item is a picture and its rows."""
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
        def chunk_of(item: tuple[Image.Image, Rows]) -> Rows:
            image, rows = item
            rows = rows[(rows["truth"] != UNKNOWN).any(1)]
            chunk = np.zeros(len(rows), dtype)
            if len(rows):
                regions = geometry.regions(column(rows, "boxes", "cpu")).flatten(0, 1)
                fc7 = features(to_pixels(image, (SIDE, SIDE)), regions)
                logits, _, fused = stage(rows)
                chunk["fc7"], chunk["truth"] = fc7.unflatten(0, (-1, 3)).numpy(), rows["truth"]
                chunk["fused"], chunk["logits"] = fused.cpu().numpy(), logits.cpu().numpy()
            return chunk

        return cls(spill(in_threads(chunk_of, pictured, features.workers), dtype, path))

    def sample(self) -> Rows:
        return self.rows[:: 1 + len(self.rows) // _MOST_VALIDATED]


def mirrored(image: Image.Image, rows: Rows) -> tuple[Image.Image, Rows]:
    """A second view of a picture: flipped, and with its boxes as loose as a detector's."""
    rows = rows.copy()
    boxes = column(rows, "boxes", "cpu")
    _, first, places = np.unique(rows["objects"], return_index=True, return_inverse=True)
    noise = np.random.default_rng(len(rows)).normal(0, JITTER, (len(first), 4))  # one an object
    boxes += torch.from_numpy(noise[places]) * geometry.size(boxes).repeat(1, 1, 2)
    rows["boxes"] = geometry.mirrored(boxes.clamp(0, 1)).numpy()
    return ImageOps.mirror(image), rows


def fit_visual(run: Run, visual: VisualBranch, train: Seen, val: Seen) -> None:
    """Learn what pixels add to the pair network's logits. The score is minus the loss on `val`."""

    def loss_of(rows: Rows) -> Tensor:
        truth = column(rows, "truth", run.device)
        return masked_loss(_with_pixels(visual, rows, run.device), truth).mean()

    run.fit(
        "pixels",
        visual,
        Schedule(epochs=5, batch=64, rate=2e-4, decay=1.0),
        len(train.rows),
        lambda batch: loss_of(train.rows[batch]),
        lambda: -loss_of(val.sample()).item(),
    )


def fit_deictic(run: Run, model: RelationModel, train: list[Seen], val: Seen) -> float:
    """Train the MLP on the pairs with a deictic label, and return its weight beside geometry."""
    mlp, visual = model.mlp, model.heads[0].visual
    assert mlp is not None and visual is not None
    columns = [model.columns[name] for name in DEICTIC]
    places = [
        (part, row)
        for part, seen in enumerate(train)
        for row in np.flatnonzero((seen.rows["truth"][:, columns] == 1).any(1))
    ]
    judged = val.sample()[(val.sample()["truth"][:, columns] != UNKNOWN).any(1)]
    truth = column(judged, "truth", run.device)[:, columns]

    def loss_of(batch: NDArray[np.int64]) -> Tensor:
        rows = np.stack([train[places[at][0]].rows[places[at][1]] for at in batch])
        fc7 = F.dropout(standardise(column(rows, "fc7", run.device)), 0.8)
        true = (column(rows, "truth", run.device)[:, columns] == 1).float()
        return F.cross_entropy(mlp(fc7.flatten(1)), true / true.sum(1, keepdim=True))

    def score() -> float:
        votes = model.deictic_votes(column(judged, "fc7", run.device))
        return votes[truth == 1].mean().item()

    run.fit("deictic", mlp, Schedule(8, batch=64, rate=1e-4, decay=10), len(places), loss_of, score)
    with torch.no_grad():
        logits = _with_pixels(visual, judged, run.device)[:, columns]
        votes = model.deictic_votes(column(judged, "fc7", run.device))
        votes = votes - votes.mean(1, keepdim=True)
        return min(_WEIGHTS, key=lambda w: masked_loss(logits + w * votes, truth).sum().item())


def _with_pixels(visual: VisualBranch, rows: Rows, device: str) -> Tensor:
    added: Tensor = visual(column(rows, "fc7", device), column(rows, "fused", device).float())
    return column(rows, "logits", device) + added
