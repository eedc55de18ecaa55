"""Which true facts are most worth stating: the specific ones, about the photo's main objects."""

from collections.abc import Sequence

from img2kg.scene import Box

# From the vaguest. A relation that is not listed, such as `on` or an interaction, outranks all.
_TIERS = (("near",), ("beside", "leftOf", "rightOf"), ("inFrontOf", "behind", "above", "below"))
VAGUE, SPECIFIC = 1, len(_TIERS)  # the highest tier that a speck goes without, and the top one
_SPECK = 0.04  # of the area of the photo's largest object


def tier(relation: str) -> int:
    """How much the relation says of a pair, from 0 to SPECIFIC."""
    return next((rank for rank, names in enumerate(_TIERS) if relation in names), SPECIFIC)


def specks(boxes: Sequence[Box], size: tuple[int, int]) -> list[bool]:
    """Whether each box is tiny, both in the photo and beside its largest object."""
    areas = [box.width * box.height for box in boxes]
    least = _SPECK * min(max(areas, default=0), size[0] * size[1] / 4)
    return [area < least for area in areas]
