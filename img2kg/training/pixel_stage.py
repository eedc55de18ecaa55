"""Training the visual branch and the deictic MLP, on the rows that have a picture."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from img2kg.training.features import in_threads, region_vectors
from img2kg.training.fitting import Schedule, TrainingRun
from img2kg.training.pair_stage import JITTER, PairStage, masked_loss
from img2kg.training.pairs import UNKNOWN, PairRows, column, spill
from img2kg.vision import geometry
from img2kg.vision.configs import DEICTIC
from img2kg.vision.encoders.base import Encoder
from img2kg.vision.encoders.registry import find_encoder
from img2kg.vision.layers import standardise
from img2kg.vision.pixels import to_pixels
from img2kg.vision.relations.model import RelationModel
from img2kg.vision.relations.network import WIDTH, VisualBranch

_MOST_VALIDATED = 5000
_WEIGHTS = [step / 20 for step in range(21)]


def pair_features(
    pictured: Iterable[tuple[Image.Image, PairRows]], encoder: Encoder, stage: PairStage, path: Path
) -> PairRows:
    """The labelled pairs of each picture, with their vectors and the pair network's outputs."""
    relations = (stage.source_heads.shape[1],)
    dtype = np.dtype(
        [
            ("regions", "f2", (3, find_encoder(encoder.name).width)),
            ("fused", "f2", WIDTH),
            ("logits", "f4", relations),
            ("truth", "i1", relations),
        ]
    )

    @torch.no_grad()
    def chunk_of(item: tuple[Image.Image, PairRows]) -> PairRows:
        image, rows = item
        rows = rows[(rows["truth"] != UNKNOWN).any(1)]
        chunk = np.zeros(len(rows), dtype)
        if len(rows):
            boxes = geometry.regions(column(rows, "boxes", "cpu")).flatten(0, 1)
            pixels = to_pixels(image, (encoder.side, encoder.side))
            regions = region_vectors(encoder, pixels, boxes).unflatten(0, (-1, 3))
            logits, _, fused = stage(rows)
            chunk["regions"], chunk["truth"] = regions.numpy(), rows["truth"]
            chunk["fused"], chunk["logits"] = fused.cpu().numpy(), logits.cpu().numpy()
        return chunk

    return spill(in_threads(chunk_of, pictured, encoder.workers), dtype, path)


def _sample(rows: PairRows) -> PairRows:
    return rows[:: 1 + len(rows) // _MOST_VALIDATED]


def mirrored(image: Image.Image, rows: PairRows) -> tuple[Image.Image, PairRows]:
    """A second view of a picture: flipped, and with its boxes as loose as a detector's."""
    rows = rows.copy()
    boxes = column(rows, "boxes", "cpu")
    _, first, places = np.unique(rows["objects"], return_index=True, return_inverse=True)
    noise = np.random.default_rng(len(rows)).normal(0, JITTER, (len(first), 4))  # one an object
    boxes += torch.from_numpy(noise[places]) * geometry.size(boxes).repeat(1, 1, 2)
    rows["boxes"] = geometry.mirrored(boxes.clamp(0, 1)).numpy()
    return ImageOps.mirror(image), rows


def fit_visual(run: TrainingRun, visual: VisualBranch, train: PairRows, val: PairRows) -> None:
    """Learn what pixels add to the pair network's logits. The score is minus the loss on `val`."""

    def loss_of(rows: PairRows) -> Tensor:
        truth = column(rows, "truth", run.device)
        return masked_loss(_with_pixels(visual, rows, run.device), truth).mean()

    run.fit(
        "pixels",
        visual,
        Schedule(epochs=5, batch=64, rate=2e-4, decay=1.0, may_keep_start=True),
        len(train),
        lambda batch: loss_of(train[batch]),
        lambda: -loss_of(_sample(val)).item(),
    )


def fit_deictic(
    run: TrainingRun, model: RelationModel, train: list[PairRows], val: PairRows
) -> float:
    """Train the MLP on the pairs with a deictic label, and return its weight beside geometry."""
    mlp, visual = model.mlp, model.heads[0].visual
    assert mlp is not None and visual is not None
    columns = [model.columns[name] for name in DEICTIC]
    places = [
        (part, row)
        for part, features in enumerate(train)
        for row in np.flatnonzero((features["truth"][:, columns] == 1).any(1))
    ]
    judged = _sample(val)[(_sample(val)["truth"][:, columns] != UNKNOWN).any(1)]
    truth = column(judged, "truth", run.device)[:, columns]

    def loss_of(batch: NDArray[np.int64]) -> Tensor:
        rows = np.stack([train[places[at][0]][places[at][1]] for at in batch])
        regions = F.dropout(standardise(column(rows, "regions", run.device)), 0.8)
        true = (column(rows, "truth", run.device)[:, columns] == 1).float()
        return F.cross_entropy(mlp(regions.flatten(1)), true / true.sum(1, keepdim=True))

    def score() -> float:
        votes = model.deictic_votes(column(judged, "regions", run.device))
        return votes[truth == 1].mean().item()

    run.fit("deictic", mlp, Schedule(8, batch=64, rate=1e-4, decay=10), len(places), loss_of, score)
    with torch.no_grad():
        logits = _with_pixels(visual, judged, run.device)[:, columns]
        votes = model.deictic_votes(column(judged, "regions", run.device))
        votes = votes - votes.mean(1, keepdim=True)
        return min(_WEIGHTS, key=lambda w: masked_loss(logits + w * votes, truth).sum().item())


def _with_pixels(visual: VisualBranch, rows: PairRows, device: str) -> Tensor:
    added: Tensor = visual(column(rows, "regions", device), column(rows, "fused", device).float())
    return column(rows, "logits", device) + added
