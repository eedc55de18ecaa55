"""The papers' pipeline in stock PyTorch: the baseline of speed.py and gpu.py."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
import torchvision
from PIL import Image
from torchvision.transforms.functional import normalize, to_tensor

from img2kg.scene import SceneObject
from img2kg.vision.pixels import MEAN, STD


def seeded_detector(name: str, sample: Image.Image) -> torch.nn.Module:
    """Random weights with fitted batch norms, so that it makes as many proposals as a real one."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None, weights_backbone=None)
    for part in model.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = None
    with torch.no_grad():
        model.backbone.train()(normalize(to_tensor(sample), MEAN, STD)[None])
    return model.eval()


class PapersPipeline:
    """Faster R-CNN at torchvision's defaults, VGG16 at 800x600, and FC-6/7 on every pair."""

    def __init__(self, sample: Image.Image, device: str) -> None:
        self.device, self.seconds = device, Counter[str]()
        self.detector = seeded_detector("fasterrcnn_resnet50_fpn", sample).to(device)
        self.vgg = torchvision.models.vgg16().eval().to(device)

    @torch.inference_mode()
    def __call__(self, image: Image.Image, objects: Sequence[SceneObject]) -> None:
        with self._timing("detector"):
            self.detector([to_tensor(image).to(self.device)])
        with self._timing("convolutions"):
            pixels = normalize(to_tensor(image.resize((800, 600))), MEAN, STD)
            maps = self.vgg.features[:-1](pixels[None].to(self.device))
        with self._timing("fc"):
            boxes = torch.tensor([thing.box for thing in objects], dtype=torch.float32).view(-1, 4)
            boxes *= torch.tensor([800 / image.width, 600 / image.height] * 2)
            a, b = boxes[(~torch.eye(len(boxes), dtype=torch.bool)).nonzero()].unbind(1)
            unions = torch.cat([a[:, :2].minimum(b[:, :2]), a[:, 2:].maximum(b[:, 2:])], 1)
            pooled = torchvision.ops.roi_pool(maps, [unions.to(self.device)], 7, 1 / 16)
            self.vgg.classifier[:5](pooled.flatten(1))

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        if self.device == "cuda":
            torch.cuda.synchronize()
        self.seconds[stage] += time.perf_counter() - started
