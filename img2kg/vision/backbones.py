"""The three heavy networks, each with tensors in and out, and the runtimes that run them."""

import json
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from img2kg import __version__
from img2kg.vision import hub
from img2kg.vision.detr import Detr
from img2kg.vision.half import HalfPrecision
from img2kg.vision.pixels import normalise
from img2kg.vision.settings import INT8_RANGES
from img2kg.vision.vgg import Vgg16

Network = Callable[[Tensor], Any]


class FromPixels(nn.Module):
    """A network that reads uint8 pixels [B, 3, H, W]."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, pixels: Tensor) -> Any:
        return self.body(normalise(pixels).contiguous(memory_format=torch.channels_last))


class Blueprint(NamedTuple):
    """A network that a runtime can load. It can be pickled."""

    name: str  # with the hash of its weights, unless they are `pretrained`
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]  # of its input, with -1 where a length varies
    dtype: torch.dtype
    ranges: Mapping[str, list[float]]  # in int8: by module, the least and greatest of its input
    pretrained: hub.Pretrained | None = None

    def identity(self, precision: str) -> str:
        """All that decides the network's output, for the key of anything cached from it."""
        ranges = self.ranges if precision == "int8" else None
        return repr((__version__, self.name, self.pretrained, self.shape, precision, ranges))


def _detr() -> nn.Module:
    return FromPixels(Detr.pretrained())


def _convolutions() -> nn.Module:
    return FromPixels(Vgg16.pretrained().convolutions)


def _fully_connected() -> nn.Module:
    return Vgg16.pretrained().describe


_RANGES = json.loads(INT8_RANGES.read_bytes())
_PIXELS = (1, 3, -1, -1), torch.uint8
_POOLED = (-1, 512, 7, 7), torch.float32
DETR = Blueprint("detr", _detr, *_PIXELS, _RANGES["detr"], hub.DETR)
CONVOLUTIONS = Blueprint(
    "convolutions", _convolutions, *_PIXELS, _RANGES["convolutions"], hub.VGG16
)
FC = Blueprint("fc", _fully_connected, *_POOLED, _RANGES["fc"], hub.VGG16)


class Runtime(Protocol):
    """Runs networks. It may be called from `workers` threads at once."""

    workers: int
    batch_size: int

    def load(self, blueprint: Blueprint) -> Network: ...


class TorchRuntime:
    """Plain PyTorch: fp32, or half precision on a GPU."""

    workers = 1

    def __init__(self, device: str, half: bool) -> None:
        self.device, self.half = device, half
        self.batch_size = 1 if device == "cpu" else 32
        if device == "cuda" and not half:
            torch.backends.cudnn.allow_tf32 = False

    def load(self, blueprint: Blueprint) -> Network:
        network = blueprint.build().to(self.device)
        if self.half:
            network = HalfPrecision(network, blueprint.name)
        return lambda inputs: network(inputs.to(self.device))


def runtime_for(device: str, precision: str) -> Runtime:
    if precision != "int8":
        return TorchRuntime(device, precision == "fp16")
    from img2kg.vision.int8 import Int8Runtime

    return Int8Runtime()


def on_first_use(runtime: Runtime, blueprint: Blueprint) -> Network:
    """The network, loaded when it is first called: some photos never need it."""
    lock = threading.Lock()
    loaded: list[Network] = []

    def run(inputs: Tensor) -> Any:
        with lock:
            if not loaded:
                loaded.append(runtime.load(blueprint))
        return loaded[0](inputs)

    return run
