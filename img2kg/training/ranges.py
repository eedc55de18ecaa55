"""Measuring the int8 ranges that ship with the package: `python -m img2kg.training.ranges DATA`."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from img2kg.photos.decode import open_photo
from img2kg.progress import track
from img2kg.scene import Scene
from img2kg.training.sources import find_sources
from img2kg.vision import geometry
from img2kg.vision.backbones import NETWORKS
from img2kg.vision.pixels import to_pixels
from img2kg.vision.settings import INT8_RANGES, input_size
from img2kg.vision.vgg import SIDE, roi_pool

PHOTOS = 32
# The modules whose input is quantised. A residual block's serves its shortcut too.
QUANTISED = {
    "detr": r"body\.backbone\.(conv1|pool|layer\d\.\d(\.conv[23])?|layer\d\.0\.shortcut)"
    r"|body\.(input_projection|encoder\.\d\.fc\d|..coder\.\d\.\w+_attn\.\w+_proj)",
    "convolutions": r"body\.(0|2|4|7|9|12|14|16|19|21|23|26|28)",
    "fc": r"fc[67]",
}


@torch.no_grad()
def measure_ranges(scenes: Sequence[Scene]) -> dict[str, dict[str, list[float]]]:
    """For each quantised input, the mean over the photos of its least and greatest value."""
    networks = {name: build() for name, (build, _, _) in NETWORKS.items()}
    seen: dict[str, dict[str, list[Tensor]]] = {name: defaultdict(list) for name in networks}

    def record(extremes: list[Tensor], _: nn.Module, inputs: tuple[Tensor]) -> None:
        extremes.append(torch.stack([inputs[0].min().clamp(max=0), inputs[0].max()]))

    for name, network in networks.items():
        for at, part in network.named_modules():
            if re.fullmatch(QUANTISED[name], at):
                part.register_forward_pre_hook(partial(record, seen[name][at]))
    for scene in track(scenes, "Measuring", "photos"):
        assert scene.image
        image = open_photo(scene.image)
        networks["detr"](to_pixels(image, input_size(*image.size))[None])
        maps = networks["convolutions"](to_pixels(image, (SIDE, SIDE))[None])
        networks["fc"](roi_pool(maps[0], geometry.unit_boxes(scene)[0]))
    return {
        name: {
            at: torch.stack(e).double().mean(0).round(decimals=4).tolist()
            for at, e in points.items()
        }
        for name, points in seen.items()
    }


if __name__ == "__main__":
    rows = (scene for source in find_sources(sys.argv[1:]) for scene in source.scenes("train"))
    sharp = [scene for scene in rows if scene.image and (scene.width or 0) >= 480]
    ranges = measure_ranges(sharp[:: len(sharp) // PHOTOS][:PHOTOS])
    INT8_RANGES.write_text(json.dumps(ranges, indent=1) + "\n")
