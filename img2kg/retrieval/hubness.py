"""Hubs: photos that are close to many a text, and so crowd out the one that a text is about.

The cure is nearest-neighbour normalisation: a photo loses part of its usual likeness to the
queries that suit it best, in a bank of typical ones.
"""

from functools import cache

import numpy as np
from safetensors.numpy import load_file

from img2kg.retrieval.columns import Column
from img2kg.vision.modelfile import QUERY_BANK

_NEIGHBOURS = 10
_SHARE = 0.5


def hubness(vectors: Column) -> Column:
    """For photos' vectors [N, 768], what to take off their likeness to any text."""
    likeness = vectors.astype(np.float32) @ _bank().T
    nearest = np.partition(likeness, -_NEIGHBOURS)[:, -_NEIGHBOURS:]
    penalties: Column = _SHARE * nearest.mean(1)
    return penalties


@cache
def _bank() -> Column:
    return load_file(QUERY_BANK)["queries"].astype(np.float32)
