"""torchvision's Faster R-CNN, from a file of COCO weights."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torchvision.models import get_model

from img2kg.errors import Img2kgError
from img2kg.vision.coco import CLASSES
from img2kg.vision.detection import Detections
from img2kg.vision.settings import input_size

# A tensor that only this architecture has, tried in order.
_ARCHITECTURES = {
    "backbone.body.0.0.weight": "fasterrcnn_mobilenet_v3_large_fpn",
    "rpn.head.conv.1.0.weight": "fasterrcnn_resnet50_fpn_v2",
    "backbone.body.conv1.weight": "fasterrcnn_resnet50_fpn",
}


class FasterRcnn:
    """A detector. The file is a state dict, as .pth or .safetensors; no code in it is run."""

    labels: Mapping[int, str] = CLASSES
    workers = 1  # torch spreads one photo over the cores

    def __init__(self, weights: Path, device: str, half: bool) -> None:
        self.device, self.half = device, half
        try:
            if weights.suffix == ".safetensors":
                state = load_file(weights)
            else:
                state = torch.load(weights, "cpu", weights_only=True)
            name = next(name for key, name in _ARCHITECTURES.items() if key in state)
            self.model = get_model(name, weights=None, weights_backbone=None)
            self.model.load_state_dict(state)
        except (
            EOFError,
            LookupError,
            pickle.UnpicklingError,
            RuntimeError,
            SafetensorError,
            StopIteration,
        ) as error:
            raise Img2kgError(
                f"{weights} is not the state dict of a Faster R-CNN with COCO's classes. "
                f"These of torchvision's models can be read: {', '.join(_ARCHITECTURES.values())}."
            ) from error
        self.model.to(device).eval().requires_grad_(False)

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        return input_size(width, height)

    def __call__(self, pixels: Tensor) -> list[Detections]:
        height, width = pixels.shape[2:]
        with torch.autocast(self.device, torch.float16, enabled=self.half):
            outputs = self.model(list(pixels.to(self.device) / 255))
        frame = torch.tensor([width, height, width, height])
        return [
            Detections(
                o["boxes"].float().cpu() / frame, o["scores"].float().cpu(), o["labels"].cpu()
            )
            for o in outputs
        ]
