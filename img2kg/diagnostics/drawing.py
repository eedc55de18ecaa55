"""What all figures share: their look, and how they are saved."""

import io
import threading
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing

INK, MUTED, FAINT, ACCENT = "#1c2430", "#5f6b7a", "#c9d0d9", "#d0342c"
PALETTE = (  # each dark enough for white text
    *("#1f6fb5", "#c96a0a", "#23855a", "#8048b0", "#0e8694"),
    *("#b8407f", "#75701a", "#8a5538", "#4a55c4", "#56626f"),
)
_GAP = 0.3
_MARK = "Drawn by img2kg"
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": _MARK}},
    "jpg": {"pil_kwargs": {"comment": _MARK, "quality": 88, "subsampling": 0}},
    "svg": {"metadata": {"Creator": _MARK, "Date": None}},
}
_STYLE = {
    "text.parse_math": False,  # a label with dollar signs is text
    "text.color": INK,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "svg.hashsalt": "img2kg",
}
_lock = threading.RLock()  # Matplotlib's style and font cache are shared by all threads

Painter = Callable[[Figure], None]  # sets the figure's size, and fills it


class PanelRow:
    """A figure as a row of panels, each shaped for a photo of `size`. Lengths are in inches."""

    def __init__(
        self,
        figure: Figure,
        size: tuple[int, int],
        columns: int,
        head: float,
        foot: float,
        panel: float = 4.0,
    ) -> None:
        self.figure, self.foot, self.panel = figure, foot, panel
        self.tall = panel * min(max(size[1] / size[0], 0.66), 1.25)
        self.width, self.height = columns * (panel + _GAP) + _GAP, head + self.tall + foot
        figure.set_size_inches(self.width, self.height)

    def axes(self, column: int, bottom: float | None = None, tall: float | None = None) -> Axes:
        """A column's panel, or a strip of that column."""
        left = (_GAP + column * (self.panel + _GAP)) / self.width
        bottom, tall = (bottom or self.foot) / self.height, (tall or self.tall) / self.height
        return self.figure.add_axes((left, bottom, self.panel / self.width, tall), anchor="N")

    def write(
        self, top: float, text: str, size: float, colour: str, weight: str = "normal"
    ) -> None:
        place = _GAP / self.width, 1 - top / self.height
        self.figure.text(*place, text, size=size, color=colour, weight=weight, va="top")


def colour_of(node: int) -> str:
    return PALETTE[node % len(PALETTE)]


def short(text: str, most: int = 24) -> str:
    return text if len(text) <= most else f"{text[: most - 11]}…{text[-10:]}"


def check_figure_path(path: StrPath, inputs: Iterable[StrPath | None] = ()) -> str:
    """The format to write. Refuses to replace an input, or any file but an earlier figure."""
    path = Path(path)
    suffix = path.suffix.lower().lstrip(".").replace("jpeg", "jpg")
    if suffix not in _FORMATS:
        raise Img2kgError(f"cannot write {path}: a figure is .png, .jpg or .svg")
    if not path.parent.is_dir():
        raise Img2kgError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_file() and path.stat().st_size:
        if any(given and path.samefile(given) for given in inputs):
            raise Img2kgError(f"will not write to {path}: it is also an input")
        with path.open("rb") as file:
            if _MARK.encode() not in file.read(4096):
                raise Img2kgError(f"will not replace {path}: img2kg did not draw it")
    return suffix


def save_figure(paint: Painter, path: StrPath) -> None:
    """Write the figure whole or not at all, in the format of the path's extension."""
    kind = check_figure_path(path)
    with replacing(path) as stream:
        stream.write(render(paint, kind))


def render(paint: Painter, kind: str = "png") -> bytes:
    stream = io.BytesIO()
    with _lock, matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(dpi=110)
        FigureCanvasAgg(figure)  # keeps one renderer for all the measuring of text
        paint(figure)
        figure.savefig(stream, format=kind, **_FORMATS[kind])
    return stream.getvalue()
