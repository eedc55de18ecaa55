"""The picture of `explain`: the photo with its boxes, the scene graph, and the heatmap."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle
from PIL import Image, ImageOps

from img2kg.diagnostics.drawing import ACCENT, FAINT, INK, MUTED, PALETTE, figure_at
from img2kg.diagnostics.explanation import Explanation, FactExplanation, ImageExplanation
from img2kg.diagnostics.scene_graph import draw_scene_graph
from img2kg.files import StrPath
from img2kg.knowledge.logic import formula
from img2kg.scene import Box

LEAST_SCALE = 0.05  # nats: the colour scale never narrows further, so a weak map looks weak
_HEAT = LinearSegmentedColormap.from_list(
    "heat",
    [
        *((0, "#1650c8e6"), (0.25, "#4b9bf0a0"), (0.5, "#4b9bf000")),
        *((0.5, "#ff8c3200"), (0.75, "#ff8c32a0"), (1, "#d01010e6")),
    ],
    N=255,
)
_PANEL, _GAP, _HEAD, _FOOT = 4.0, 0.3, 1.55, 0.85  # inches


def draw_explanation(why: Explanation, path: StrPath) -> None:
    """Write the picture as .png, .jpg or .svg. It replaces no file but an earlier figure."""
    tall = min(max(_PANEL * why.size[1] / why.size[0], 3.2), 5.0)
    width, height = 3 * _PANEL + 4 * _GAP, _HEAD + tall + _FOOT
    with figure_at(path, width, height) as figure:

        def panel(column: int, bottom: float = _FOOT, rise: float = tall) -> Axes:
            left = _GAP + column * (_PANEL + _GAP)
            place = left / width, bottom / height, _PANEL / width, rise / height
            return figure.add_axes(place, anchor="N")

        def write(top: float, text: str, size: float, colour: str, weight: str = "normal") -> None:
            place = _GAP / width, 1 - top / height
            figure.text(*place, text, size=size, color=colour, weight=weight, va="top")

        write(0.25, why.headline, 17, INK, "bold")
        write(0.68, "\n".join(why.findings()), 10.5, MUTED)
        first, middle, last = panel(0), panel(1), panel(2)
        photo = ImageOps.contain(why.image, (900, 900)) if min(why.size) > 900 else why.image
        _photo(first, photo, why.size, why.name[:40] + "…" * (len(why.name) > 40))
        _photo(last, _faded(photo), why.size, "What a grey mask changes")
        if isinstance(why, FactExplanation):
            _boxes(first, why)
            draw_scene_graph(middle, why)
            lines = textwrap.wrap(formula(why.scene), 108, max_lines=3, placeholder=" …")
            write(_HEAD + tall + 0.17, "\n".join(lines), 9.5, INK)
            for end in (why.fact.subject, why.fact.object) if why.fact else ():
                _outline(last, why.scene.objects[end].box, PALETTE[end % len(PALETTE)], 1.5)
        elif isinstance(why, ImageExplanation):
            _probabilities(middle, why)
        _heatmap(last, why)
        if last.images[1:]:
            bar = figure.colorbar(last.images[1], panel(2, 0.55, 0.12), orientation="horizontal")
            bar.set_label("against the claim  ←  E (nats)  →  for the claim", size=9)
            bar.ax.tick_params(labelsize=8, length=2)
            bar.ax.locator_params(nbins=5)


def _faded(photo: Image.Image) -> Image.Image:
    """Pale and colourless, so that every colour over it is data."""
    return photo.convert("L").point(lambda value: 80 + value * 0.62).convert("RGB")


def _photo(axes: Axes, photo: Image.Image, size: tuple[int, int], title: str) -> None:
    axes.imshow(photo, extent=(0, size[0], size[1], 0))
    axes.set_title(title)
    axes.set_axis_off()


def _outline(axes: Axes, box: Box, colour: str, width: float) -> None:
    corner = box.x1, box.y1
    axes.add_patch(Rectangle(corner, box.width, box.height, fill=False, ec=colour, lw=width))


def _boxes(axes: Axes, why: FactExplanation) -> None:
    """Labelled boxes, with the fact's two on top. A label takes the first corner that is free."""
    ends = (why.fact.subject, why.fact.object) if why.fact else ()
    taken = []
    axes.apply_aspect()
    for node, name in sorted(enumerate(why.names), key=lambda item: item[0] not in ends):
        box, colour = why.scene.objects[node].box, PALETTE[node % len(PALETTE)]
        _outline(axes, box, colour, 2.4 if node in ends else 1.1)
        tag = {"facecolor": colour, "edgecolor": "none", "pad": 1.5}
        label = axes.annotate(name, box[:2], (2, 0), textcoords="offset points", bbox=tag)
        label.set(color="white", size=8, weight="bold", zorder=5 if node in ends else 4)
        label.set_annotation_clip(False)
        for y, side in ((box.y1, "top"), (box.y2, "bottom"), (box.y1, "bottom"), (box.y2, "top")):
            label.xy = box.x1, y
            label.set(verticalalignment=side, y=-2 if side == "top" else 2)
            if not label.get_window_extent().count_overlaps(taken):
                break
        taken.append(label.get_window_extent().padded(2))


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
                _outline(axes, region.box, "white", 0.6)
    if not why.heatmap or why.heatmap.flat:
        note = "Flat: no region matters" if why.heatmap else "Nothing to explain"
        box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": "none", "alpha": 0.9}
        axes.text(0.5, 0.5, note, ha="center", va="center", transform=axes.transAxes, bbox=box)
