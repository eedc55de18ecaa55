"""The three heavy networks, each with tensors in and out, and the runtimes that run them."""

import json
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from img2kg.vision.detr import Detr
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
    """A network that a runtime can load."""

    name: str
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]  # of its input, with -1 where a length varies
    dtype: torch.dtype
    ranges: Mapping[str, list[float]]  # in int8: by module, the least and greatest of its input


_RANGES = json.loads(INT8_RANGES.read_bytes())
_PIXELS = (1, 3, -1, -1), torch.uint8
DETR = Blueprint("detr", lambda: FromPixels(Detr.pretrained()), *_PIXELS, _RANGES["detr"])
CONVOLUTIONS = Blueprint(
    "convolutions",
    lambda: FromPixels(Vgg16.pretrained().convolutions),
    *_PIXELS,
    _RANGES["convolutions"],
)
FC = Blueprint(
    "fc", lambda: Vgg16.pretrained().describe, (-1, 512, 7, 7), torch.float32, _RANGES["fc"]
)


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

        def run(inputs: Tensor) -> Any:
            with torch.autocast(self.device, torch.float16, enabled=self.half):
                return network(inputs.to(self.device))

        return run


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
