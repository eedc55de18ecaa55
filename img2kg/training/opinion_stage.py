"""Training the second opinion, on the statements that people judged true or false."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from img2kg.training.fitting import Schedule, TrainingRun
from img2kg.training.pair_stage import disturbed, masked_loss
from img2kg.training.pairs import UNKNOWN, PairRows, as_pairs, column
from img2kg.vision.relations.opinion import TRAITS, SecondOpinion

LEAST_ROWS = 2000  # of judged pairs, for a second opinion to be worth having
_SCHEDULE = Schedule(epochs=60, batch=256, rate=4e-3, decay=0.3)


def judged_rows(rows: PairRows, sources: list[int], columns: list[int]) -> PairRows:
    """Those of these sources that have a verdict in one of the `columns`."""
    rows = rows[np.isin(rows["source"], sources)]
    return rows.compress((rows["truth"][:, columns] != UNKNOWN).any(1))


def fit_opinion(
    run: TrainingRun, columns: list[int], text: Tensor, train: PairRows, val: PairRows
) -> SecondOpinion:
    """On the relations in these `columns`. The rows' labels have their vectors in `text`."""
    torch.manual_seed(run.seed)
    opinion = SecondOpinion(len(columns)).to(run.device)
    pairs = as_pairs(train, run.device)
    vectors = text[pairs.labels.unique()].cpu()
    _, _, directions = torch.linalg.svd(vectors - vectors.mean(0))
    opinion.components.copy_(directions[:TRAITS].T)
    deviation, mean = torch.std_mean(opinion.inputs(pairs, text), 0)
    opinion.mean.copy_(mean)
    opinion.deviation.copy_(deviation + 1e-3)

    def loss_on(rows: PairRows) -> Tensor:
        pairs = as_pairs(rows, run.device)
        logits = opinion(disturbed(pairs, mirror=True) if opinion.training else pairs, text)
        return masked_loss(logits, column(rows, "truth", run.device)[:, columns]).mean()

    def loss_of(batch: NDArray[np.int64]) -> Tensor:
        return loss_on(train[batch])

    run.fit("opinion", opinion, _SCHEDULE, len(train), loss_of, lambda: -loss_on(val).item())
    return opinion
