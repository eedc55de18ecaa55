"""The size at which detectors read a photo, and so the least at which it is decoded."""

FULL_SIDE = 800  # the shorter side at which the COCO detectors were trained


def input_size(width: int, height: int, side: int = FULL_SIDE) -> tuple[int, int]:
    """The size at which a detector reads a photo: `side` on its shorter side, 5/3 of it at most."""
    scale = min(side / min(width, height), side * 5 // 3 / max(width, height))
    return max(32, round(width * scale)), max(32, round(height * scale))
