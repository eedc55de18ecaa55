"""The figure of `ablate`: the paper's Figure 5, over its Tables II and III."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from img2kg.diagnostics.ablation import Ablation, Effect
from img2kg.diagnostics.drawing import ACCENT, FAINT, INK, PALETTE, save_figure
from img2kg.files import StrPath


def draw_ablation(ablation: Ablation, path: StrPath) -> None:
    """Write the bars of cost and the accuracies, for each layer, as .png, .jpg or .svg."""
    save_figure(partial(_paint, ablation), path)


def _paint(ablation: Ablation, figure: Figure) -> None:
    count = len(ablation.baseline)
    figure.set_size_inches(max(11, 2 * count), 6 + 0.35 * count)
    figure.set_layout_engine("constrained", w_pad=0.2, h_pad=0.1)
    scenes = sum(ablation.scenes.values())
    title = f"Zeroing each relation's top 25% of nodes, over {scenes:,} scenes"
    figure.suptitle(title, x=0.02, ha="left", size=15, weight="bold")
    panels = figure.subplots(2, len(ablation.layers), sharey="row")
    for (bars, table), (name, layer) in zip(panels.T, ablation.layers.items(), strict=True):
        effects = {f"{relation}\ngroup": effect for relation, effect in layer.effects.items()}
        effects["random\ngroup"] = layer.control
        bars.set_title(f"{name}: change in cross entropy")
        _costs(bars, effects)
        table.set_title(f"{name}: accuracy on each relation")
        columns = {"nothing\nzeroed": ablation.baseline}
        _accuracies(table, columns | {group: e.accuracy for group, e in effects.items()})
    panels[0, 0].set_ylabel("mean over all scenes (nats)")
    panels[0, 0].legend(ncols=3, loc="upper left")


def _costs(axes: Axes, effects: dict[str, Effect]) -> None:
    places = np.arange(len(effects))
    kinds = {"absolute": FAINT, "positive": ACCENT, "negative": PALETTE[0]}
    for shift, (kind, colour) in enumerate(kinds.items(), -1):
        costs = [getattr(effect, f"{kind}_cost") for effect in effects.values()]
        bars = axes.bar(places + 0.28 * shift, costs, 0.26, color=colour, label=kind)
        axes.bar_label(bars, fmt="%.2f", size=8, padding=2)
    axes.set_xticks(places, list(effects))
    axes.margins(y=0.25)


def _accuracies(axes: Axes, columns: dict[str, dict[str, float]]) -> None:
    relations = list(next(iter(columns.values())))
    values = np.array([list(column.values()) for column in columns.values()]).T
    axes.pcolormesh(1 - values, cmap="Reds", vmin=0, vmax=1.25, edgecolors="white", linewidth=2)
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value < 0.35 else INK
        axes.text(column + 0.5, row + 0.5, f"{value:.2f}", ha="center", va="center", color=colour)
    axes.set_xticks(np.arange(len(columns)) + 0.5, list(columns))
    axes.set_yticks(np.arange(len(relations)) + 0.5, relations)
    axes.set_ylim(len(relations), 0)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
