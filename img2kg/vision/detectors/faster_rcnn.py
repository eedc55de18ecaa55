"""torchvision's Faster R-CNN: from a file of COCO weights, or from `train detector`."""

import pickle
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import get_model
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.ops import MultiScaleRoIAlign

from img2kg.errors import Img2kgError
from img2kg.vision import modelfile
from img2kg.vision.configs import DetectorConfig, Ranges
from img2kg.vision.detectors.base import Detections
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.runtimes.base import Runtime, on_first_use
from img2kg.vision.runtimes.half import HalfPrecision
from img2kg.vision.runtimes.spec import NetworkSpec
from img2kg.vision.sizes import FULL_SIDE, input_size

# A tensor that only this architecture has, tried in order.
_COCO_MODELS = {
    "backbone.body.0.0.weight": "fasterrcnn_mobilenet_v3_large_fpn",
    "rpn.head.conv.1.0.weight": "fasterrcnn_resnet50_fpn_v2",
    "backbone.body.conv1.weight": "fasterrcnn_resnet50_fpn",
}
_SECOND_STAGE = {"resnet18": 128, "resnet50": 512}  # its channels, in each ImageNet backbone
_PYRAMID, _POOLED, _HEAD = 128, 4, 512
HEAVY_PARTS = ("backbone", "rpn.head.conv", "roi_heads.box_head")


def build(architecture: str, classes: int, side: int) -> FasterRCNN:
    """An untrained model. `classes` counts the background."""
    sizes = {"min_size": side, "max_size": side * 5 // 3}
    if architecture in _COCO_MODELS.values():
        return get_model(architecture, weights_backbone=None, num_classes=classes, **sizes)
    channels = [_SECOND_STAGE[architecture] * 2**n for n in range(3)]
    stages = {"layer2": "0", "layer3": "1", "layer4": "2"}
    anchors = tuple((round(side * 2**n / 16), round(side * 2**n / 11)) for n in range(4))
    # The new layers are small and have batch norms, so that they learn within minutes on a CPU.
    return FasterRCNN(
        BackboneWithFPN(
            get_model(architecture), stages, channels, _PYRAMID, norm_layer=nn.BatchNorm2d
        ),
        rpn_anchor_generator=AnchorGenerator(anchors, ((0.5, 1.0, 2.0),) * 4),
        box_roi_pool=MultiScaleRoIAlign(
            list(stages.values()), _POOLED, 2, canonical_scale=side // 3
        ),
        box_head=nn.Sequential(
            nn.Flatten(), nn.Linear(_PYRAMID * _POOLED**2, _HEAD), nn.BatchNorm1d(_HEAD), nn.ReLU()
        ),
        box_predictor=FastRCNNPredictor(_HEAD, classes),
        rpn_pre_nms_top_n_train=300,
        rpn_post_nms_top_n_train=300,
        box_batch_size_per_image=32,
        box_positive_fraction=0.5,
        **sizes,
    )


def limit_proposals(model: FasterRCNN) -> None:
    """Score 200 proposals a photo, where torchvision scores 1,000."""
    model.rpn._pre_nms_top_n["testing"] = model.rpn._post_nms_top_n["testing"] = 200


def read(weights: Path) -> tuple[FasterRCNN, DetectorConfig]:
    """The model in a file, and what the file says of itself. No code in the file is run."""
    try:
        if modelfile.is_ours(weights):
            state, config = modelfile.load(weights, DetectorConfig)
            model = build(config.architecture, len(config.labels) + 1, config.side)
        else:
            safe = weights.suffix == ".safetensors"
            state = load_file(weights) if safe else torch.load(weights, "cpu", weights_only=True)
            name = next(name for key, name in _COCO_MODELS.items() if key in state)
            modelfile.check_finite(weights, state)
            model = build(name, 91, FULL_SIDE)
            config = DetectorConfig(architecture=name, side=FULL_SIDE)
        model.load_state_dict(state)
    except (
        EOFError,
        LookupError,
        pickle.UnpicklingError,
        RuntimeError,
        SafetensorError,
        StopIteration,
    ) as error:
        raise Img2kgError(
            f"{weights} is not the state dict of a Faster R-CNN with COCO's classes, nor a file "
            f"from `train detector`. Of torchvision's, these can be read: "
            f"{', '.join(_COCO_MODELS.values())}."
        ) from error
    return model, config


class FasterRcnn:
    """A detector."""

    workers = 1  # torch spreads one photo over the cores

    def __init__(self, model: FasterRCNN, config: DetectorConfig) -> None:
        self.model, self.config = model.eval(), config
        self.labels: Mapping[int, str] = dict(enumerate(config.labels, 1)) or CLASSES

    def run_on(self, runtime: Runtime, sha256: str) -> Self:
        """Take the runtime's device, and give the heavy parts its precision."""
        model = self.model.to(runtime.device)
        if runtime.precision == "fp16":
            for at in ("backbone", "rpn.head", "roi_heads.box_head"):
                half = HalfPrecision(model.get_submodule(at), f"the detector's {at}")
                model.set_submodule(at, half)
        elif runtime.precision == "int8" and self.config.ranges:
            self._quantise(runtime, sha256, self.config.ranges)
        return self

    def _quantise(self, runtime: Runtime, sha256: str, ranges: Ranges) -> None:
        self.workers, model = runtime.workers, self.model
        width, pooled = model.backbone.out_channels, model.roi_heads.box_roi_pool.output_size
        shapes = (1, 3, -1, -1), (1, width, -1, -1), (-1, width, *pooled)
        for at, shape in zip(HEAVY_PARTS, shapes, strict=True):
            spec = NetworkSpec(
                f"faster-rcnn-{sha256[:12]}-{at.replace('.', '-')}",
                partial(_Plain, model.get_submodule(at)),
                shape,
                "float32",
                {f"body.{name}": span for name, span in ranges[at].items()},
            )
            standin = _Delegate(on_first_use(runtime, spec), pyramid=at == "backbone")
            model.set_submodule(at, standin)
        limit_proposals(model)

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        return input_size(width, height, self.config.side)

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> list[Detections]:
        height, width = pixels.shape[2:]
        device = next(self.model.parameters()).device
        outputs = self.model(list(pixels.to(device) / 255))
        frame = torch.tensor([width, height, width, height])
        counts = [len(output["scores"]) for output in outputs]
        boxes, scores, classes = (
            torch.cat([output[key] for output in outputs]).cpu().split(counts)
            for key in ("boxes", "scores", "labels")
        )
        return [
            Detections(b.float() / frame, s.float(), c)
            for b, s, c in zip(boxes, scores, classes, strict=True)
        ]


class _Plain(nn.Module):
    """A part, with a pyramid's levels as a tuple."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body.requires_grad_(False)

    def forward(self, inputs: Tensor) -> Any:
        outputs = self.body(inputs)
        return tuple(outputs.values()) if isinstance(outputs, dict) else outputs


class _Delegate(nn.Module):
    def __init__(self, network: Callable[[Tensor], Any], pyramid: bool) -> None:
        super().__init__()
        self.network, self.pyramid = network, pyramid

    def forward(self, inputs: Tensor) -> Any:
        outputs = self.network(inputs)
        if not self.pyramid:
            return outputs
        return dict(zip([*map(str, range(len(outputs) - 1)), "pool"], outputs, strict=True))
