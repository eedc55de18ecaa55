"""Which true facts are most worth stating: the specific ones, about the photo's main objects."""

from img2kg.scene import Scene, SceneObject

VAGUE = ("near", "beside", "leftOf", "rightOf")
DEPTH_ORDER = ("inFrontOf", "behind")
HEIGHT_ORDER = ("above", "below")
# From the vaguest. A relation that is not listed, such as `on` or an interaction, outranks all.
_TIERS = (VAGUE[:1], VAGUE[1:], DEPTH_ORDER + HEIGHT_ORDER)
SPECIFIC = len(_TIERS)

# Shares of the area of the photo's largest object, or of a quarter of the photo if that is less.
_SPECK, _SMALL = 0.04, 0.2
_DOUBTFUL = 0.96  # under this score, only half of DETR's small boxes are right


def tier(relation: str) -> int:
    """How much the relation says of a pair, from 0 to SPECIFIC."""
    return next((rank for rank, names in enumerate(_TIERS) if relation in names), SPECIFIC)


def minor_objects(scene: Scene) -> list[bool]:
    """Whether each is a speck, or small and doubtful, or weak. What a person boxed never is."""
    width, height = scene.size
    largest = max((_area(thing) for thing in scene.objects if not thing.weak), default=0)
    unit = min(largest, width * height / 4)

    def is_minor(thing: SceneObject) -> bool:
        least = _SMALL if thing.certainty < _DOUBTFUL else _SPECK
        return thing.weak or (thing.author == "model" and _area(thing) < least * unit)

    return list(map(is_minor, scene.objects))


def _area(thing: SceneObject) -> float:
    return thing.box.width * thing.box.height
