"""Drawing a scene on its photo. Nothing here imports torch."""

from collections.abc import Collection

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox
from PIL import Image

from img2kg.diagnostics.drawing import PanelRow, colour_of, render, short
from img2kg.diagnostics.scene_graph import draw_scene_graph
from img2kg.diagnostics.wording import names_of
from img2kg.files import StrPath
from img2kg.knowledge.terms import one_line
from img2kg.photos.arrays import ImageLike
from img2kg.photos.decode import read_picture
from img2kg.scene import Box, Scene
from img2kg.vision.sizes import input_size

_SHOWN = 900  # pixels: more than any panel has
_MOST_LABELS = 40  # further boxes get an outline only


def scene_png(scene: Scene, photo: StrPath | ImageLike | None = None) -> bytes:
    """The scene's labelled boxes on its photo, beside a graph of its facts.

    `photo` defaults to `scene.image`. With neither, the boxes are drawn on a blank.
    """
    scene = scene.reviewed()
    source = scene.image if photo is None else photo
    if source is None:
        image, (width, height) = Image.new("RGB", (1, 1), "#f4f6f9"), scene.size
    else:
        image, (width, height), _ = read_picture(source, input_size)
    size = scene.width or width, scene.height or height

    def paint(figure: Figure) -> None:
        panels = PanelRow(figure, size, 2, head=0.45, foot=0.2, panel=4.8)
        axes = panels.axes(0)
        draw_photo(axes, image, size, short(one_line(scene.name or ""), 48))
        draw_boxes(axes, scene)
        draw_scene_graph(panels.axes(1), scene)

    return render(paint)


def draw_photo(axes: Axes, photo: Image.Image, size: tuple[int, int], title: str) -> None:
    """The photo at any scale, on axes that count the pixels of its full `size`."""
    shown = photo.resize((min(photo.width, _SHOWN), min(photo.height, _SHOWN)))
    axes.imshow(shown, extent=(0, size[0], size[1], 0))
    axes.set_title(title)
    axes.set_axis_off()


def outline(axes: Axes, box: Box, colour: str, width: float) -> None:
    corner = box.x1, box.y1
    axes.add_artist(Rectangle(corner, box.width, box.height, fill=False, ec=colour, lw=width))


def draw_boxes(axes: Axes, scene: Scene, pair: Collection[int] = ()) -> None:
    """Labelled boxes, with those in `pair` on top. A label takes the first corner that is free."""
    taken: list[Bbox] = []
    axes.apply_aspect()
    for node, name in sorted(enumerate(names_of(scene)), key=lambda item: item[0] not in pair):
        box, colour = scene.objects[node].box, colour_of(node)
        outline(axes, box, colour, 2.4 if node in pair else 1.2)
        if len(taken) == _MOST_LABELS:
            continue
        tag = {"facecolor": colour, "edgecolor": "none", "pad": 1.5}
        corner = box.x1, box.y1
        label = axes.annotate(short(name), corner, (2, 0), textcoords="offset points", bbox=tag)
        label.set(color="white", size=8, weight="bold", zorder=5 if node in pair else 4)
        label.set_annotation_clip(False)
        inside = [(box.y1, "top"), (box.y2, "bottom")]
        outside = [(box.y1, "bottom"), (box.y2, "top")]
        small = box.height < axes.get_ylim()[0] / 6  # a label inside would hide the object
        for y, side in outside + inside if small else inside + outside:
            label.xy = box.x1, y
            label.set(verticalalignment=side, y=-2 if side == "top" else 2)
            if not label.get_window_extent().count_overlaps(taken):
                break
        taken.append(label.get_window_extent().padded(2))
