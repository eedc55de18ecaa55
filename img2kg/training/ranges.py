"""Measuring int8 ranges. `python -m img2kg.training.ranges DATA` renews the shipped ones."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from img2kg.photos.decode import open_photo
from img2kg.progress import track
from img2kg.scene import Scene
from img2kg.training.sources import find_sources
from img2kg.vision import geometry
from img2kg.vision.configs import Ranges
from img2kg.vision.detectors.detr import DETR
from img2kg.vision.encoders.vgg16 import CONVOLUTIONS, FC, Vgg16Encoder
from img2kg.vision.modelfile import INT8_RANGES
from img2kg.vision.pixels import to_pixels
from img2kg.vision.runtimes.registry import runtime_for
from img2kg.vision.sizes import input_size

PHOTOS = 32
# The modules whose input is quantised. A residual block's serves its shortcut too.
QUANTISED = {
    "detr": r"body\.backbone\.(conv1|pool|layer\d\.\d(\.conv[23])?|layer\d\.0\.shortcut)"
    r"|body\.(input_projection|encoder\.\d\.fc\d)",
    "convolutions": r"body\.(0|2|4|7|9|12|14|16|19|21|23|26|28)",
    "fc": r"fc[67]",
}


@contextmanager
def measuring(
    networks: Mapping[str, nn.Module], wanted: Callable[[str, str, nn.Module], object]
) -> Iterator[Ranges]:
    """Watch the modules for which `wanted(network, place, module)` holds, as the block runs them.

    When it ends, the result has the mean over the calls of each input's least and greatest value.
    """
    seen: defaultdict[tuple[str, str], list[Tensor]] = defaultdict(list)

    def record(key: tuple[str, str], _: nn.Module, inputs: tuple[Tensor]) -> None:
        if inputs[0].numel():
            seen[key].append(torch.stack([inputs[0].min().clamp(max=0), inputs[0].max()]))

    ranges: Ranges = {name: {} for name in networks}
    with ExitStack() as hooks:
        for name, network in networks.items():
            for at, part in network.named_modules():
                if wanted(name, at, part):
                    hooks.enter_context(part.register_forward_pre_hook(partial(record, (name, at))))
        yield ranges
    for (name, at), extremes in seen.items():
        ranges[name][at] = torch.stack(extremes).cpu().double().mean(0).round(decimals=4).tolist()


@torch.no_grad()
def shipped_ranges(scenes: Sequence[Scene]) -> Ranges:
    networks = {spec.name: spec.build() for spec in (DETR, CONVOLUTIONS, FC)}
    encoder = Vgg16Encoder(runtime_for("cpu"))
    encoder.convolutions, encoder.fully_connected = networks["convolutions"], networks["fc"]
    with measuring(networks, lambda name, at, _: re.fullmatch(QUANTISED[name], at)) as ranges:
        for scene in track(scenes, "Measuring", "photos"):
            assert scene.image
            image = open_photo(scene.image)
            networks["detr"](to_pixels(image, input_size(*image.size))[None])
            maps = encoder.encode(to_pixels(image, (encoder.side, encoder.side))[None])
            encoder.describe(maps, geometry.unit_boxes(scene)[0])
    return ranges


if __name__ == "__main__":
    rows = (scene for source in find_sources(sys.argv[1:]) for scene in source.scenes("train"))
    sharp = [scene for scene in rows if scene.image and (scene.width or 0) >= 480]
    ranges = shipped_ranges(sharp[:: len(sharp) // PHOTOS][:PHOTOS])
    INT8_RANGES.write_text(json.dumps(ranges, indent=1) + "\n")
