"""Drawing a scene as a graph: objects on a ring, and an arrow for each fact."""

import math
from collections import Counter
from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.text import Text

from img2kg.diagnostics.drawing import ACCENT, MUTED, colour_of, short
from img2kg.diagnostics.wording import names_of
from img2kg.scene import Scene

MOST = 8  # facts, and objects: more would not be legible


def draw_scene_graph(axes: Axes, scene: Scene, chosen: int | None = None) -> None:
    """Fact number `chosen` in red, and as many of the first facts and objects as fit."""
    names, (numbers, nodes) = names_of(scene), _selection(scene, chosen)
    cut = len(numbers) < len(scene.relations)
    axes.set_title("Scene graph" + f" ({len(numbers)} of {len(scene.relations)} facts)" * cut)
    axes.set(xlim=(-1.35, 1.35), ylim=(-1.2, 1.2), xticks=[], yticks=[], facecolor="#f4f6f9")
    axes.spines[:].set_visible(False)
    places = _ring(scene, nodes)
    pills = {
        node: _pill(axes, places[node], short(names[node]), "white", colour_of(node), 10)
        for node in nodes
    }
    for pill in pills.values():
        pill.set_zorder(2)  # an arrow can stop at a pill only once that is drawn
    taken = [pill.get_window_extent().padded(6) for pill in pills.values()]
    drawn: Counter[frozenset[int]] = Counter()
    for number in numbers:
        claim = scene.relations[number - 1]
        subject, target, score = claim.subject, claim.object, claim.score
        start, end = places[subject], places[target]
        earlier = drawn[pair := frozenset((subject, target))]
        drawn[pair] += 1
        bend = 0.45 * math.ceil(earlier / 2) * (-1) ** (earlier + (subject < target))
        colour = ACCENT if number == chosen else MUTED
        arrow = {
            "arrowstyle": "-|>,head_width=0.3,head_length=0.6",
            "connectionstyle": f"arc3,rad={bend}",
            "patchA": pills[subject].get_bbox_patch(),
            "patchB": pills[target].get_bbox_patch(),
            "color": colour,
            "linewidth": 2.2 if number == chosen else 1.1,
        }
        axes.annotate("", (end.real, end.imag), (start.real, start.imag), arrowprops=arrow)
        text = f"{number}. {short(claim.predicate)}" + ("" if score is None else f" {score:.2f}")
        label = _pill(axes, start, text, colour, "white", 8)
        clashes = {}
        for spot in _along(start, end, bend):
            label.set_position(spot)
            clashes[spot] = label.get_window_extent().count_overlaps(taken)
        label.set_position(min(clashes, key=lambda spot: clashes[spot]))
        taken.append(label.get_window_extent().padded(6))


def _selection(scene: Scene, chosen: int | None) -> tuple[list[int], list[int]]:
    """The numbers of the facts to show, and the positions of the objects."""
    numbers: list[int] = []
    nodes: set[int] = set()
    for number, fact in sorted(enumerate(scene.relations, 1), key=lambda f: f[0] != chosen):
        if len(numbers) < MOST and len(more := nodes | {fact.subject, fact.object}) <= MOST:
            numbers.append(number)
            nodes = more
    others = [node for node in range(len(scene.objects)) if node not in nodes]
    return numbers, [*sorted(nodes), *others][:MOST]


def _ring(scene: Scene, nodes: list[int]) -> dict[int, complex]:
    """Even places on the unit circle, in the order in which the boxes lie around their middle."""
    boxes = {node: scene.objects[node].box for node in nodes}
    centres = {node: complex(b.x1 + b.x2, -b.y1 - b.y2) for node, b in boxes.items()}
    middle = sum(centres.values()) / max(1, len(nodes))
    order = sorted(nodes, key=lambda n: math.atan2((z := centres[n] - middle).imag, z.real))
    radius = 0.98 if len(nodes) > 1 else 0
    return {node: radius * 1j ** (4 * (n + 0.35) / len(nodes) - 2) for n, node in enumerate(order)}


def _along(start: complex, end: complex, bend: float) -> Iterator[tuple[float, float]]:
    """Points on Matplotlib's arc3 curve, from its middle outward."""
    control = (start + end) / 2 - 1j * bend * (end - start)
    for t in (0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74):
        point = (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
        yield point.real, point.imag


def _pill(axes: Axes, at: complex, text: str, colour: str, fill: str, size: int) -> Text:
    box = {"boxstyle": "round,pad=0.35,rounding_size=0.6", "facecolor": fill, "edgecolor": "none"}
    pill = axes.text(at.real, at.imag, text, ha="center", va="center", size=size, bbox=box)
    pill.set(color=colour, weight="bold", zorder=4)
    return pill
