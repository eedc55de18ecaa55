"""What all figures share: their look, and how they are saved."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing

INK, MUTED, FAINT, ACCENT = "#1c2430", "#5f6b7a", "#c9d0d9", "#d0342c"
PALETTE = (  # each dark enough for white text
    *("#1f6fb5", "#c96a0a", "#23855a", "#8048b0", "#0e8694"),
    *("#b8407f", "#75701a", "#8a5538", "#4a55c4", "#56626f"),
)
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


@contextmanager
def figure_at(path: StrPath, width: float, height: float) -> Iterator[Figure]:
    """A figure of so many inches, written whole when the block ends."""
    kind = check_figure_path(path)
    with replacing(path) as stream, matplotlib.style.context(_STYLE, after_reset=True):
        figure = Figure((width, height), dpi=110)
        yield figure
        figure.savefig(stream, format=kind, **_FORMATS[kind])
