"""Learning curves as a picture."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from img2kg.files import StrPath, replacing
from img2kg.training.fitting import Epoch


def plot_curve(curve: Sequence[Epoch], path: StrPath) -> None:
    """A column for each stage: its training loss above, and its score on `val` below."""
    stages = list(dict.fromkeys(point.stage for point in curve))
    figure = Figure(figsize=(4 * len(stages), 5), layout="constrained")
    panels = figure.subplots(2, len(stages), sharex="col", squeeze=False)
    for stage, (above, below) in zip(stages, panels.T, strict=True):
        epochs = [epoch for epoch in curve if epoch.stage == stage]
        numbers = [epoch.number for epoch in epochs]
        above.plot(numbers, [epoch.loss for epoch in epochs], marker="o")
        above.set(title=stage, ylabel="training loss")
        below.plot(numbers, [epoch.score for epoch in epochs], marker="o", color="tab:orange")
        below.set(xlabel="epoch", ylabel="val score (higher is better)")
        below.xaxis.set_major_locator(MaxNLocator(integer=True))
    with replacing(path) as stream:
        figure.savefig(stream, format="png", dpi=110)
