"""What the simulated rooms hold: kinds of things at their usual sizes, and kinds of places."""

from typing import Literal, NamedTuple

Span = tuple[float, float]


class Kind(NamedTuple):
    """An upright cuboid or cylinder. Heights within it are shares of its own."""

    label: str
    size: tuple[float, float, float]  # width, depth and height, in metres
    role: Literal["plain", "surface", "seat", "container", "vehicle", "overhead"] = "plain"
    solid: Span = (0, 1)  # the part that hides what is behind. Things rest on its top
    round: bool = False
    hang: float = 0  # how far below its support it reaches, as a sitter's legs do


class Setting(NamedTuple):
    """A kind of place, and how it is photographed."""

    share: float  # of all rooms
    kinds: tuple[Kind, ...]  # none means nameless things of any proportions
    radius: Span  # of the floor that they stand on, in metres
    elevation: Span  # of the camera, in degrees above what it aims at
    aim: float  # the height that it aims at
    small: tuple[Kind, ...] = ()  # what goes on and in the others
    centrepiece: Kind | None = None
    depth: float = 1  # how many times further the floor reaches back than sideways


PERSON = Kind("person", (0.55, 0.35, 1.7), round=True)
SITTER = Kind("person", (0.55, 0.6, 1.3), round=True, hang=0.33)
TABLE = Kind("dining table", (1.4, 0.95, 0.75), "surface", (0.93, 1))
CHAIR = Kind("chair", (0.48, 0.48, 0.9), "seat", (0.42, 0.5))
DOG = Kind("dog", (0.8, 0.3, 0.55), round=True)

SMALL = (
    Kind("cup", (0.1, 0.09, 0.11), round=True),
    Kind("bottle", (0.07, 0.07, 0.24), round=True),
    Kind("wine glass", (0.08, 0.08, 0.2), round=True),
    Kind("vase", (0.13, 0.13, 0.26), round=True),
    Kind("bowl", (0.2, 0.2, 0.08), "container", round=True),
    Kind("plate", (0.26, 0.26, 0.02), "surface", round=True),
    Kind("basket", (0.35, 0.28, 0.18), "container"),
    Kind("box", (0.25, 0.18, 0.15), "surface"),
    Kind("book", (0.24, 0.18, 0.035), "surface"),
    Kind("book", (0.17, 0.04, 0.24)),
    Kind("laptop", (0.33, 0.25, 0.22), solid=(0, 0.5)),
    Kind("keyboard", (0.42, 0.15, 0.03)),
    Kind("mouse", (0.1, 0.06, 0.04), round=True),
    Kind("remote", (0.18, 0.05, 0.025)),
    Kind("cell phone", (0.13, 0.065, 0.015)),
    Kind("fork", (0.19, 0.025, 0.015)),
    Kind("knife", (0.22, 0.025, 0.015)),
    Kind("spoon", (0.17, 0.035, 0.015)),
    Kind("apple", (0.08, 0.08, 0.08), round=True),
    Kind("orange", (0.08, 0.08, 0.08), round=True),
    Kind("banana", (0.19, 0.07, 0.04), round=True),
    Kind("donut", (0.1, 0.1, 0.04), round=True),
    Kind("sandwich", (0.16, 0.1, 0.06)),
    Kind("pizza", (0.28, 0.28, 0.025), round=True),
    Kind("cake", (0.2, 0.2, 0.1), round=True),
)
HOUSEHOLD = (
    *SMALL[:10],
    Kind("laptop", (0.33, 0.25, 0.22), solid=(0, 0.5)),
    Kind("tv", (0.7, 0.12, 0.48)),
    Kind("microwave", (0.5, 0.38, 0.3), "surface"),
    Kind("potted plant", (0.35, 0.35, 0.5), round=True),
    Kind("cat", (0.48, 0.22, 0.26), round=True),
    Kind("teddy bear", (0.25, 0.2, 0.32), round=True),
    Kind("backpack", (0.33, 0.24, 0.45), round=True),
)
FURNITURE = (
    *(PERSON, PERSON, TABLE, CHAIR, CHAIR, DOG),
    Kind("couch", (2, 0.9, 0.85), "seat", (0, 0.52)),
    Kind("bed", (2, 1.5, 0.85), "seat", (0, 0.7)),
    Kind("desk", (1.3, 0.65, 0.75), "surface", (0.9, 1)),
    Kind("cabinet", (1, 0.5, 0.9), "surface"),
    Kind("oven", (0.7, 0.62, 0.9), "surface"),
    Kind("refrigerator", (0.75, 0.7, 1.75), "surface"),
    Kind("suitcase", (0.65, 0.45, 0.28), "container"),
    Kind("suitcase", (0.45, 0.26, 0.68), "surface"),
    Kind("potted plant", (0.55, 0.55, 1), round=True),
    Kind("lamp", (0.4, 0.4, 0.35), "overhead", round=True),
    Kind("clock", (0.3, 0.06, 0.3), "overhead"),
)
STREET = (
    *(PERSON, PERSON, PERSON, DOG),
    Kind("car", (4.3, 1.8, 1.45), "vehicle", (0, 0.65)),
    Kind("car", (4.3, 1.8, 1.45)),
    Kind("truck", (6, 2.2, 2.5)),
    Kind("bus", (11, 2.5, 3.1), "vehicle", (0, 0.5)),
    Kind("bicycle", (1.7, 0.45, 1.05), "seat", (0.7, 0.85)),
    Kind("motorcycle", (2.1, 0.7, 1.15), "seat", (0, 0.7)),
    Kind("bench", (1.7, 0.6, 0.85), "seat", (0.42, 0.52)),
    Kind("fire hydrant", (0.35, 0.35, 0.75), round=True),
    Kind("traffic light", (0.4, 0.35, 1), "overhead"),
    Kind("umbrella", (1.2, 1.2, 0.45), "overhead", round=True),
)
FIELD = (
    *(PERSON, PERSON, PERSON, DOG),
    Kind("horse", (2.3, 0.6, 1.95), "seat", (0.4, 0.76)),
    Kind("cow", (2.2, 0.75, 1.45), solid=(0.35, 1), round=True),
    Kind("sheep", (1.2, 0.5, 0.85), solid=(0.3, 1), round=True),
    Kind("zebra", (2.1, 0.6, 1.6), solid=(0.4, 0.8), round=True),
    Kind("giraffe", (2.8, 0.8, 4.6), solid=(0.35, 0.6), round=True),
    Kind("elephant", (4, 1.7, 2.8), solid=(0.2, 1), round=True),
    Kind("kite", (1.1, 0.8, 0.7), "overhead"),
    Kind("bird", (0.45, 0.4, 0.25), "overhead", round=True),
    Kind("bird", (0.45, 0.2, 0.35), round=True),
)

SETTINGS = (
    Setting(0.30, (), (0.3, 1.1), (3, 50), aim=0.08),
    Setting(0.12, SMALL, (0.25, 0.8), (5, 55), aim=0.05, small=SMALL),
    Setting(0.14, (PERSON, CHAIR), (0.35, 1.1), (8, 65), 0.8, small=SMALL, centrepiece=TABLE),
    Setting(0.16, FURNITURE, (1.2, 3), (2, 28), aim=0.8, small=HOUSEHOLD),
    Setting(0.12, STREET, (2.5, 9), (0, 12), aim=1.2, depth=3),
    Setting(0.08, FIELD, (2, 8), (0, 12), aim=1.1, depth=3),
    Setting(0.08, (PERSON,), (0.6, 4), (0, 14), aim=1.2, depth=3),
)
