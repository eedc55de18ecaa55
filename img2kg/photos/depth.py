"""From samples of any depth to 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def eight_bit(samples: NDArray[Any]) -> NDArray[np.uint8]:
    """The samples, scaled so that white is 255."""
    white = np.iinfo(samples.dtype).max if samples.dtype.kind == "u" else 1
    return (samples * np.float32(255 / white) + 0.5).clip(0, 255).astype(np.uint8)
