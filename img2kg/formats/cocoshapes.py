"""The box of one COCO annotation, from a rectangle, a polygon, a mask or keypoints."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from img2kg.scene import Box, Coordinate, Probability

Id = int | str

_NO_BOX: tuple[object, ...] = (None, [], [0, 0, 0, 0])
_A_MASK, _POLYGONS = {"counts": None}, [None]  # stand for an outline whose points are not needed
_MaskSide = Annotated[int, Meta(gt=0, lt=2**16)]


class _Mask(Struct):
    """Run lengths, as numbers or packed in text. pycocotools checks none of this itself."""

    size: tuple[_MaskSide, _MaskSide]
    counts: (
        list[Annotated[int, Meta(ge=0, lt=2**32)]]
        | Annotated[str, Meta(pattern=r"\A([P-o]{0,6}[0-O])+\Z")]
    )


class Annotation(Struct):
    image_id: Id
    category_id: Id | None = None
    score: Probability | None = None
    iscrowd: bool | int | None = None
    bbox: list[Coordinate] | None = None
    segmentation: Any = None
    keypoints: Any = None
    # CVAT writes these two under "attributes", and FiftyOne beside the other keys.
    occluded: Any = None
    rotation: Any = None

    @classmethod
    def of(cls, entry: object) -> "Annotation":
        """Raises ValueError."""
        if isinstance(entry, dict) and isinstance(more := entry.get("attributes"), dict):
            entry = entry | {key: more[key] for key in ("occluded", "rotation") if key in more}
        return msgspec.convert(entry, cls, strict=False)

    @property
    def is_crowd(self) -> bool:
        """CVAT sets `iscrowd` on each mask and ellipse, and gives all its shapes `occluded`."""
        cvat_mask = isinstance(self.segmentation, dict) and self.occluded is not None
        return bool(self.iscrowd) and not cvat_mask

    def box(self) -> Box:
        """The upright box around the shape. Raises ValueError if there is no shape."""
        if self.bbox and self.bbox not in _NO_BOX:
            return _rectangle(self.bbox, 0 if self.segmentation else self._degrees())
        if self.segmentation and isinstance(self.segmentation, dict):
            return _rectangle(_mask_bbox(self.segmentation))
        if self.segmentation:
            polygons = msgspec.convert(self.segmentation, list[list[Coordinate]], strict=False)
            xs, ys = ([value for p in polygons for value in p[axis::2]] for axis in (0, 1))
            return _around(xs, ys)
        points = msgspec.convert(self.keypoints or [], list[Coordinate], strict=False)
        marked = [start for start in range(0, len(points) - 2, 3) if points[start + 2]]
        return _around([points[at] for at in marked], [points[at + 1] for at in marked])

    def _degrees(self) -> float:
        if not self.rotation or isinstance(self.rotation, list | dict):  # such as a pose in 3D
            return 0
        try:
            degrees: float = msgspec.convert(self.rotation, Coordinate, strict=False)
        except msgspec.ValidationError:
            raise ValueError(f"its rotation {self.rotation!r} is not an angle") from None
        return degrees


def drop_outlines(entry: dict[str, Any]) -> dict[str, Any]:
    """A hook for the JSON parser that forgets unneeded points, which are most of a large file."""
    if entry.get("segmentation") and entry.get("bbox") not in _NO_BOX:
        entry["segmentation"] = _A_MASK if isinstance(entry["segmentation"], dict) else _POLYGONS
    return entry


def _rectangle(bbox: Sequence[float], degrees: float = 0) -> Box:
    """A rectangle turns about its centre. Label Studio gives a flipped one a negative size."""
    if len(bbox) != 4:
        raise ValueError(f"its bbox {list(bbox)} is not [x, y, width, height]")
    x, y, width, height = bbox
    if degrees:
        cos, sin = (abs(f(math.radians(degrees))) for f in (math.cos, math.sin))
        across = abs(width) * cos + abs(height) * sin
        down = abs(width) * sin + abs(height) * cos
        x, y, width, height = x + (width - across) / 2, y + (height - down) / 2, across, down
    return _around([x, x + width], [y, y + height])


def _mask_bbox(segmentation: dict[str, Any]) -> list[float]:
    from pycocotools import mask as masks

    mask = msgspec.convert(segmentation, _Mask, strict=False)
    runs = msgspec.structs.asdict(mask)
    if isinstance(mask.counts, list):
        runs = masks.frPyObjects(runs, *mask.size)
    bbox: list[float] = masks.toBbox(runs).tolist()
    return bbox


def _around(xs: Sequence[float], ys: Sequence[float]) -> Box:
    if not xs or not ys:
        raise ValueError("it has no bbox, outline or keypoints")
    return Box(*(round(value, 6) for value in (min(xs), min(ys), max(xs), max(ys))))
