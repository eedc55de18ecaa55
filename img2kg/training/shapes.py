"""Drawn shapes, which stand in for cut-outs: 10 classes to train on and 5 others to test on."""

import colorsys
import math
import random
from collections.abc import Callable
from functools import cache, partial

from PIL import Image, ImageDraw

Outline = list[tuple[float, float]]  # corners within -1 to 1

VARIANTS = 12  # of each class, differing in proportions, colours and pattern
_SIDE = 192


def _radial(corners: int, radius: Callable[[int], float] = lambda _: 1) -> Outline:
    turn = math.tau / corners
    return [
        (radius(n) * math.sin(n * turn), radius(n) * math.cos(n * turn)) for n in range(corners)
    ]


def _mirrored(right_half: Outline) -> Outline:
    return right_half + [(-x, y) for x, y in reversed(right_half)]


OUTLINES: dict[str, dict[str, Outline]] = {
    "train": {
        "disc": _radial(48),
        "triangle": _radial(3),
        "block": _mirrored([(1, -1), (1, 1)]),
        "hexagon": _radial(6),
        "star": _radial(10, lambda n: 1 - n % 2 / 2),
        "flower": _radial(96, lambda n: 0.8 + 0.2 * math.cos(n * math.tau / 16)),
        "cross": _mirrored([(0.3, -1), (0.3, -0.3), (1, -0.3), (1, 0.3), (0.3, 0.3), (0.3, 1)]),
        "arrow": _mirrored([(0, -1), (1, 0), (0.35, 0), (0.35, 1)]),
        "arch": _mirrored([(0, -1), (1, -1), (1, 1), (0.5, 1), (0.5, -0.2)]),
        "flask": _mirrored([(0.25, -1), (0.25, -0.3), (0.9, 0.7), (0.7, 1)]),
    },
    "test": {
        "pentagon": _radial(5),
        "gear": _radial(32, lambda n: 1 - n // 2 % 2 / 4),
        "heart": _mirrored([(0, -0.5), (0.3, -0.95), (0.75, -0.95), (1, -0.5), (0.9, 0), (0, 1)]),
        "hourglass": _mirrored([(0.9, -1), (0.2, 0), (0.9, 1)]),
        "tee": _mirrored([(1, -1), (1, -0.4), (0.3, -0.4), (0.3, 1)]),
    },
}


def draw_shapes(split: str) -> dict[str, list[Callable[[], Image.Image]]]:
    """What draws the RGBA pictures of each class of "train" or "test", the same on every call."""
    return {
        label: [cache(partial(_draw, outline, f"{label}/{n}")) for n in range(VARIANTS)]
        for label, outline in OUTLINES[split].items()
    }


def _draw(outline: Outline, seed: str) -> Image.Image:
    rng = random.Random(seed)
    squeeze, half = rng.uniform(0.55, 1), _SIDE / 2
    corners = [(half + (half - 4) * squeeze * x, half + (half - 4) * y) for x, y in outline]
    picture = Image.new("RGB", (_SIDE, _SIDE), _colour(rng))
    pen, ink, step = ImageDraw.Draw(picture), _colour(rng), rng.randrange(24, 56)
    pattern = rng.choice(("plain", "stripes", "dots"))
    for y in range(0, _SIDE, step):
        if pattern == "stripes":
            pen.rectangle((0, y, _SIDE, y + step / 3), ink)
        elif pattern == "dots":
            for x in range(0, _SIDE, step):
                pen.circle((x, y), step / 4, ink)
    pen.polygon(corners, outline=(30, 30, 36), width=3)
    alpha = Image.new("L", picture.size)
    ImageDraw.Draw(alpha).polygon(corners, 255)
    picture.putalpha(alpha)
    return picture


def _colour(rng: random.Random) -> tuple[int, ...]:
    rgb = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.2, 1), rng.uniform(0.35, 1))
    return tuple(round(255 * value) for value in rgb)
