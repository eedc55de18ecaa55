"""Which true facts are most worth stating: the specific ones, about the photo's main objects."""

from img2kg.scene import Scene, SceneObject
from img2kg.vision.detectors.coco import CLASSES

VAGUE = ("near", "beside", "leftOf", "rightOf")
DEPTH_ORDER = ("inFrontOf", "behind")
HEIGHT_ORDER = ("above", "below")
# From the vaguest. A relation that is not listed, such as `on` or an interaction, outranks all.
_TIERS = (VAGUE[:1], VAGUE[1:], DEPTH_ORDER + HEIGHT_ORDER)
SPECIFIC = len(_TIERS)

_SPECK = 0.04  # of the area of the photo's largest object, or of a quarter of the photo if less
_DOUBTFUL = 0.96  # under this score, over a third of DETR's boxes are wrong, the largest apart


def tier(relation: str) -> int:
    """How much the relation says of a pair, from 0 to SPECIFIC."""
    return next((rank for rank, names in enumerate(_TIERS) if relation in names), SPECIFIC)


def minor_objects(scene: Scene) -> list[bool]:
    """Whether each is a speck, or weak, or doubtful and not large. A person's box never is."""
    width, height = scene.size
    largest = max((_area(thing) for thing in scene.objects if not thing.weak), default=0)
    unit = min(largest, width * height / 4)

    def is_minor(thing: SceneObject) -> bool:
        is_doubtful = thing.certainty < _DOUBTFUL and thing.label in CLASSES.values()
        least = 1 if is_doubtful else _SPECK
        return thing.weak or (thing.author == "model" and _area(thing) < least * unit)

    return list(map(is_minor, scene.objects))


def _area(thing: SceneObject) -> float:
    return thing.box.width * thing.box.height
