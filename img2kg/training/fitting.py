"""One seeded, resumable training loop that keeps the best epoch."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from img2kg.files import replacing
from img2kg.progress import track


class Epoch(NamedTuple):
    """One point of a learning curve. `score` is on `val`, and higher is better."""

    stage: str
    number: int
    loss: float
    score: float


@dataclass(frozen=True)
class Schedule:
    """AdamW under a one-cycle learning rate."""

    epochs: int
    batch: int
    rate: float
    decay: float


@dataclass(frozen=True)
class Run:
    """What the stages of one training share. Checkpoints go to `folder`."""

    folder: Path
    seed: int
    device: str
    report: Callable[[Epoch], None]

    def fit(
        self,
        stage: str,
        model: nn.Module,
        schedule: Schedule,
        count: int,
        loss_of: Callable[[NDArray[np.int64]], Tensor],
        score: Callable[[], float],
    ) -> None:
        """Train on batches of the numbers below `count`, and leave the best epoch in `model`.

        The state before training competes as epoch 0. A run that was stopped goes on from its
        last whole epoch, and ends with the weights of an unbroken one.
        """
        steps = -(-count // schedule.batch)
        optimiser = torch.optim.AdamW(model.parameters(), weight_decay=schedule.decay, fused=True)
        rates = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, schedule.rate, total_steps=schedule.epochs * steps + 10, pct_start=0.15
        )
        parts: dict[str, Any] = {"model": model, "optimiser": optimiser, "rates": rates}
        checkpoint = self.folder / f"{stage}.pt"
        curve: list[Epoch] = []
        best = model.state_dict()
        if checkpoint.exists():
            saved = torch.load(checkpoint, self.device, weights_only=True)
            for name, part in parts.items():
                part.load_state_dict(saved[name])
            curve, best = [Epoch(*point) for point in saved["curve"]], saved["best"]
        for point in curve:
            self.report(point)

        for number in range(len(curve), schedule.epochs + 1):
            torch.manual_seed(self.seed * 1000 + number)
            batches = np.array_split(torch.randperm(count).numpy(), steps) if number else []
            model.train()
            total = torch.zeros((), device=self.device)
            for batch in track(batches, f"{stage}, epoch {number}", "batches"):
                optimiser.zero_grad()
                loss = loss_of(np.sort(batch))
                loss.backward()
                optimiser.step()
                rates.step()
                total += loss.detach()
            model.eval()
            with torch.no_grad():
                point = Epoch(stage, number, total.item() / steps if number else np.nan, score())
            if all(point.score > earlier.score for earlier in curve):
                best = copy.deepcopy(model.state_dict())
            curve.append(point)
            with replacing(checkpoint) as stream:
                state = {name: part.state_dict() for name, part in parts.items()}
                torch.save(state | {"curve": [tuple(p) for p in curve], "best": best}, stream)
            self.report(point)
        model.load_state_dict(best)
        model.eval()
