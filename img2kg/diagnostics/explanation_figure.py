"""The picture of `explain`: the photo with its boxes, the scene graph, and the heatmap."""

import textwrap
from functools import partial

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from img2kg.diagnostics.drawing import (
    ACCENT,
    FAINT,
    INK,
    MUTED,
    PanelRow,
    colour_of,
    render,
    save_figure,
    short,
)
from img2kg.diagnostics.explanation import Explanation, FactExplanation, ImageExplanation
from img2kg.diagnostics.scene_figure import draw_boxes, draw_photo, outline
from img2kg.diagnostics.scene_graph import draw_scene_graph
from img2kg.files import StrPath
from img2kg.knowledge.logic import formula

LEAST_SCALE = 0.05  # nats: the colour scale never narrows further, so a weak map looks weak
_HEAT = LinearSegmentedColormap.from_list(
    "heat",
    [
        *((0, "#1650c8e6"), (0.25, "#4b9bf0a0"), (0.5, "#4b9bf000")),
        *((0.5, "#ff8c3200"), (0.75, "#ff8c32a0"), (1, "#d01010e6")),
    ],
    N=255,
)


def draw_explanation(why: Explanation, path: StrPath) -> None:
    """Write the picture as .png, .jpg or .svg. It replaces no file but an earlier figure."""
    save_figure(partial(_paint, why), path)


def heatmap_png(why: Explanation) -> bytes:
    """The picture's last panel alone: the heatmap over the photo, with its colour scale."""

    def paint(figure: Figure) -> None:
        _heat_panel(PanelRow(figure, why.size, 1, head=0.45, foot=0.85, panel=5.5), 0, why)

    return render(paint)


def _paint(why: Explanation, figure: Figure) -> None:
    panels = PanelRow(figure, why.size, 3, head=1.55, foot=0.85)
    panels.write(0.25, why.headline, 17, INK, "bold")
    panels.write(0.68, "\n".join(textwrap.wrap(" ".join(why.findings()), 150)), 10.5, MUTED)
    first, middle = panels.axes(0), panels.axes(1)
    draw_photo(first, why.image, why.size, short(why.name, 40))
    if isinstance(why, FactExplanation):
        draw_boxes(first, why.scene, why.pair)
        draw_scene_graph(middle, why.scene, why.number)
        lines = textwrap.wrap(formula(why.scene), 108, max_lines=3, placeholder=" …")
        panels.write(panels.height - panels.foot + 0.17, "\n".join(lines), 9.5, INK)
    elif isinstance(why, ImageExplanation):
        _probabilities(middle, why)
    _heat_panel(panels, 2, why)


def _heat_panel(panels: PanelRow, column: int, why: Explanation) -> None:
    """The photo is pale and colourless here, so that every colour over it is data."""
    axes, faded = panels.axes(column), why.image.convert("L").point(lambda grey: 80 + grey * 0.62)
    draw_photo(axes, faded.convert("RGB"), why.size, "What it rests on")
    if isinstance(why, FactExplanation):
        for end in why.pair:
            outline(axes, why.scene.objects[end].box, colour_of(end), 1.5)
    _heatmap(axes, why)
    if why.heatmap:
        strip = panels.axes(column, 0.55, 0.12)
        bar = panels.figure.colorbar(axes.images[1], strip, orientation="horizontal")
        bar.set_label("against  ←  E: the rise in loss when covered (nats)  →  for", size=9)
        strip.tick_params(labelsize=8, length=2)
        strip.locator_params(nbins=5)


def _probabilities(axes: Axes, why: ImageExplanation) -> None:
    ranked = sorted(why.probabilities.items(), key=lambda item: -item[1])[:8]
    for row, (relation, probability) in enumerate(ranked):
        axes.barh(row, 1, 0.3, color="#f4f6f9")
        axes.barh(row, probability, 0.3, color=ACCENT if relation == why.relation else FAINT)
        axes.text(0, row - 0.2, relation, va="bottom", size=11)
        axes.text(1, row - 0.2, f"{probability:.3f}", ha="right", va="bottom", size=11)
    axes.set(title="Whole-image classifier", xlim=(0, 1), ylim=(max(len(ranked), 5) - 0.6, -0.7))
    axes.set_axis_off()


def _heatmap(axes: Axes, why: Explanation) -> None:
    if why.heatmap:
        scale, (width, height) = max(why.heatmap.peak, LEAST_SCALE), why.size
        heat, extent = why.heatmap.by_pixel(), (0, width, height, 0)
        axes.imshow(heat, _HEAT, vmin=-scale, vmax=scale, extent=extent, interpolation="nearest")
        if why.heatmap.mask.stride == why.heatmap.mask.size:  # overlapping outlines would hide it
            for region in why.regions:
                outline(axes, region.box, "white", 1.2)
    if not why.heatmap or why.heatmap.flat:
        note = "No one part matters" if why.heatmap else "Nothing to explain"
        box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": "none", "alpha": 0.9}
        axes.text(0.5, 0.5, note, ha="center", va="center", transform=axes.transAxes, bbox=box)
