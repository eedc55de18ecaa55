"""One seeded, resumable training loop that keeps the best epoch."""

import copy
import hashlib
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.lr_scheduler import ConstantLR, OneCycleLR

from img2kg.cache import cache_dir
from img2kg.files import replacing
from img2kg.progress import track
from img2kg.version import __version__


class Epoch(NamedTuple):
    """One point of a learning curve. `score` is on `val`, and higher is better."""

    stage: str
    number: int
    loss: float
    score: float


@dataclass(frozen=True)
class Schedule:
    """AdamW, under a one-cycle learning rate or a `steady` one.

    Parameters whose names begin with `pretrained` learn at a quarter of the rate. With
    `may_keep_start`, the model is of use before it trains, and stays so unless an epoch beats it.
    """

    epochs: int
    batch: int
    rate: float
    decay: float
    steady: bool = False
    pretrained: tuple[str, ...] = ()
    may_keep_start: bool = False


@dataclass(frozen=True)
class TrainingRun:
    """What the stages of one training share. Checkpoints go to `folder`."""

    folder: Path
    seed: int
    device: str
    report: Callable[[Epoch], None]
    _points: list[Epoch] = field(default_factory=list)

    def curve(self) -> list[dict[str, Any]]:
        """The epochs of the finished stages, as JSON."""
        return [point._asdict() for point in self._points if point.number]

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

        Of equally good epochs, the later wins. A run that was stopped goes on from its last whole
        epoch, and ends with the weights of an unbroken one.
        """
        steps = -(-count // schedule.batch)
        by_rate = defaultdict(list)
        for name, parameter in model.named_parameters():
            by_rate[schedule.rate / (4 if name.startswith(schedule.pretrained) else 1)].append(
                parameter
            )
        groups = [{"params": parameters, "lr": rate} for rate, parameters in by_rate.items()]
        optimiser = torch.optim.AdamW(groups, weight_decay=schedule.decay, fused=True)
        rates = (
            ConstantLR(optimiser, 1)
            if schedule.steady
            else OneCycleLR(optimiser, list(by_rate), schedule.epochs * steps + 10, pct_start=0.15)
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
            rivals = curve if schedule.may_keep_start else curve[1:]
            if all(point.score >= earlier.score for earlier in rivals):
                best = copy.deepcopy(model.state_dict())
            curve.append(point)
            with replacing(checkpoint) as stream:
                state = {name: part.state_dict() for name, part in parts.items()}
                torch.save(state | {"curve": [tuple(p) for p in curve], "best": best}, stream)
            self.report(point)
        model.load_state_dict(best)
        model.eval()
        self._points.extend(curve)


@contextmanager
def resumable(
    data: Iterable[Path], settings: object, seed: int, device: str, report: Callable[[Epoch], None]
) -> Iterator[TrainingRun]:
    """A run that keeps its checkpoints until the block ends well.

    They are found again by the same files, unchanged, and the same settings.
    """
    files = [
        (file.resolve(), file.stat().st_size, file.stat().st_mtime_ns)
        for path in data
        for file in (sorted(path.glob("*.json*")) or [path])
    ]
    identity = ascii((__version__, files, settings, device)).encode()
    folder = cache_dir("training") / hashlib.sha256(identity).hexdigest()[:16]
    with FileLock(folder.with_suffix(".lock")):
        folder.mkdir(exist_ok=True)
        yield TrainingRun(folder, seed, device, report)
        shutil.rmtree(folder)


def minimise(loss: Callable[[], Tensor], parameters: list[Tensor], steps: int = 150) -> None:
    """Fit a few parameters to all the data at once, by L-BFGS."""
    optimiser = torch.optim.LBFGS(parameters, max_iter=steps, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        total = loss()
        total.backward()
        return total

    optimiser.step(step)
