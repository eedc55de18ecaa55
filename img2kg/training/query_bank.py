"""The bank of typical queries that `search` finds hubs by: the centres of the training captions.

python -m img2kg.training.query_bank DATA
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from img2kg.files import replacing
from img2kg.progress import track
from img2kg.training.captions import caption_rows
from img2kg.vision.encoders.queries import embed_text
from img2kg.vision.modelfile import QUERY_BANK

_CENTRES = 512
_STEPS = 20


def train_query_bank(data: Path, output: Path) -> None:
    rows = (row for row in caption_rows(data / "captions.jsonl") if row.split == "train")
    captions = sorted({caption.strip() for row in rows for caption in row.captions})
    vectors = np.stack([embed_text(text) for text in track(captions, "Reading", "captions")])
    with replacing(output) as stream:
        stream.write(save({"queries": k_means(vectors, _CENTRES).astype(np.float16)}))


def k_means(points: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    centres = points[np.random.default_rng(0).choice(len(points), count, replace=False)]
    for _ in range(_STEPS):
        nearest = (points @ centres.T - (centres**2).sum(1) / 2).argmax(1)
        for number in np.unique(nearest):
            centres[number] = points[nearest == number].mean(0)
    return centres


if __name__ == "__main__":
    train_query_bank(Path(sys.argv[1]), QUERY_BANK)
