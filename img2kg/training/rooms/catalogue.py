"""What the simulated rooms hold: kinds of things at their usual sizes, and kinds of places."""

from typing import Literal, NamedTuple

Span = tuple[float, float]
# What a thing can bear: nothing, things on top, a sitter, a rider who stands, contents, a
# passenger, or what a person carries. One that is overhead bears nothing, and is off the floor.
Role = Literal["plain", "surface", "seat", "board", "container", "vehicle", "person", "overhead"]


class Prop(NamedTuple):
    """A kind of thing, as an upright cuboid or cylinder. Heights in it are shares of its own."""

    label: str
    size: tuple[float, float, float]  # width, depth and height, in metres
    role: Role = "plain"
    solid: Span = (0, 1)  # the part that hides what is behind. Things rest on its top
    round: bool = False
    hang: float = 0  # how far below its support it reaches, as a sitter's legs do


class Setting(NamedTuple):
    """A kind of place, and how it is photographed."""

    share: float  # of all rooms
    kinds: tuple[Prop, ...]  # none means nameless things of any proportions
    radius: Span  # of the floor that they stand on, in metres
    elevation: Span  # of the camera, in degrees above what it aims at
    aim: float  # the height that it aims at
    small: tuple[Prop, ...] = ()  # what goes on and in the others
    centrepiece: Prop | None = None
    depth: float = 1  # how many times further the floor reaches back than sideways


PERSON = Prop("person", (0.55, 0.35, 1.7), "person", round=True)
SITTER = Prop("person", (0.55, 0.6, 1.3), "person", round=True, hang=0.33)
TABLE = Prop("dining table", (1.4, 0.95, 0.75), "surface", (0.93, 1))
CHAIR = Prop("chair", (0.48, 0.48, 0.9), "seat", (0.42, 0.5))
DOG = Prop("dog", (0.8, 0.3, 0.55), round=True)

SMALL = (
    Prop("cup", (0.1, 0.09, 0.11), round=True),
    Prop("bottle", (0.07, 0.07, 0.24), round=True),
    Prop("wine glass", (0.08, 0.08, 0.2), round=True),
    Prop("vase", (0.13, 0.13, 0.26), round=True),
    Prop("bowl", (0.2, 0.2, 0.08), "container", round=True),
    Prop("bowl", (0.26, 0.26, 0.09), "container", round=True),
    Prop("plate", (0.26, 0.26, 0.02), "surface", round=True),
    Prop("basket", (0.35, 0.28, 0.18), "container"),
    Prop("box", (0.25, 0.18, 0.15), "surface"),
    Prop("book", (0.24, 0.18, 0.035), "surface"),
    Prop("book", (0.17, 0.04, 0.24)),
    Prop("laptop", (0.33, 0.25, 0.22), solid=(0, 0.5)),
    Prop("keyboard", (0.42, 0.15, 0.03)),
    Prop("mouse", (0.1, 0.06, 0.04), round=True),
    Prop("remote", (0.18, 0.05, 0.025)),
    Prop("cell phone", (0.13, 0.065, 0.015)),
    Prop("fork", (0.19, 0.025, 0.015)),
    Prop("knife", (0.22, 0.025, 0.015)),
    Prop("spoon", (0.17, 0.035, 0.015)),
    Prop("apple", (0.08, 0.08, 0.08), round=True),
    Prop("orange", (0.08, 0.08, 0.08), round=True),
    Prop("banana", (0.19, 0.07, 0.04), round=True),
    Prop("donut", (0.1, 0.1, 0.04), round=True),
    Prop("sandwich", (0.16, 0.1, 0.06)),
    Prop("pizza", (0.28, 0.28, 0.025), round=True),
    Prop("cake", (0.2, 0.2, 0.1), round=True),
)
CARRIED = (
    *SMALL[:3],
    Prop("cell phone", (0.07, 0.02, 0.13)),
    Prop("book", (0.25, 0.06, 0.22)),
    Prop("handbag", (0.3, 0.14, 0.35)),
    Prop("backpack", (0.33, 0.24, 0.45), round=True),
    Prop("tie", (0.08, 0.02, 0.42)),
    Prop("tennis racket", (0.45, 0.08, 0.45), round=True),
    Prop("baseball glove", (0.22, 0.15, 0.24), round=True),
    Prop("frisbee", (0.26, 0.26, 0.12), round=True),
    Prop("umbrella", (1.1, 1.1, 0.5), "overhead", round=True),
    Prop("", (0.2, 0.1, 0.2)),
)
HOUSEHOLD = (
    *SMALL[:11],
    Prop("laptop", (0.33, 0.25, 0.22), solid=(0, 0.5)),
    Prop("tv", (0.7, 0.12, 0.48)),
    Prop("microwave", (0.5, 0.38, 0.3), "surface"),
    Prop("potted plant", (0.35, 0.35, 0.5), round=True),
    Prop("cat", (0.48, 0.22, 0.26), round=True),
    Prop("teddy bear", (0.25, 0.2, 0.32), round=True),
    Prop("backpack", (0.33, 0.24, 0.45), round=True),
)
FURNITURE = (
    *(PERSON, PERSON, TABLE, CHAIR, CHAIR, DOG),
    Prop("couch", (2, 0.9, 0.85), "seat", (0, 0.52)),
    Prop("bed", (2, 1.5, 0.85), "seat", (0, 0.7)),
    Prop("desk", (1.3, 0.65, 0.75), "surface", (0.9, 1)),
    Prop("cabinet", (1, 0.5, 0.9), "surface"),
    Prop("oven", (0.7, 0.62, 0.9), "surface"),
    Prop("refrigerator", (0.75, 0.7, 1.75), "surface"),
    Prop("refrigerator", (0.75, 0.6, 1.75), "container", (0, 0.05)),  # with its door open
    Prop("sink", (0.6, 0.45, 0.25), "container"),
    Prop("suitcase", (0.65, 0.45, 0.28), "container"),
    Prop("suitcase", (0.45, 0.26, 0.68), "surface"),
    Prop("potted plant", (0.55, 0.55, 1), round=True),
    Prop("lamp", (0.4, 0.4, 0.35), "overhead", round=True),
    Prop("clock", (0.3, 0.06, 0.3), "overhead"),
)
STREET = (
    *(PERSON, PERSON, PERSON, DOG),
    Prop("car", (4.3, 1.8, 1.45), "vehicle", (0, 0.65)),
    Prop("car", (4.3, 1.8, 1.45)),
    Prop("truck", (6, 2.2, 2.5)),
    Prop("bus", (11, 2.5, 3.1), "vehicle", (0, 0.5)),
    Prop("bicycle", (1.7, 0.45, 1.05), "seat", (0.7, 0.85)),
    Prop("motorcycle", (2.1, 0.7, 1.15), "seat", (0, 0.7)),
    Prop("bench", (1.7, 0.6, 0.85), "seat", (0.42, 0.52)),
    Prop("skateboard", (0.8, 0.22, 0.13), "board"),
    Prop("fire hydrant", (0.35, 0.35, 0.75), round=True),
    Prop("traffic light", (0.4, 0.35, 1), "overhead"),
    Prop("umbrella", (1.2, 1.2, 0.45), "overhead", round=True),
)
FIELD = (
    *(PERSON, PERSON, PERSON, DOG),
    Prop("horse", (2.3, 0.6, 1.95), "seat", (0.4, 0.76)),
    Prop("cow", (2.2, 0.75, 1.45), solid=(0.35, 1), round=True),
    Prop("sheep", (1.2, 0.5, 0.85), solid=(0.3, 1), round=True),
    Prop("zebra", (2.1, 0.6, 1.6), solid=(0.4, 0.8), round=True),
    Prop("giraffe", (2.8, 0.8, 4.6), solid=(0.35, 0.6), round=True),
    Prop("elephant", (4, 1.7, 2.8), solid=(0.2, 1), round=True),
    Prop("skis", (1.6, 0.35, 0.1), "board"),
    Prop("surfboard", (2, 0.5, 0.12), "board", round=True),
    Prop("kite", (1.1, 0.8, 0.7), "overhead"),
    Prop("bird", (0.45, 0.4, 0.25), "overhead", round=True),
    Prop("bird", (0.45, 0.2, 0.35), round=True),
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
