"""The three heavy networks, each with tensors in and out, and the runtimes that run them."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from img2kg.vision.detr import Detr
from img2kg.vision.pixels import normalise
from img2kg.vision.vgg import SIDE, Vgg16

Network = Callable[[Tensor], Any]


class FromPixels(nn.Module):
    """A network that reads uint8 pixels [B, 3, H, W]."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, pixels: Tensor) -> Any:
        return self.body(normalise(pixels).contiguous(memory_format=torch.channels_last))


# Each network's builder, and its input's shape and type, with -1 where a length varies.
NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...], torch.dtype]] = {
    "detr": (lambda: FromPixels(Detr.pretrained()), (1, 3, -1, -1), torch.uint8),
    "convolutions": (
        lambda: FromPixels(Vgg16.pretrained().convolutions),
        (1, 3, SIDE, SIDE),
        torch.uint8,
    ),
    "fc": (lambda: Vgg16.pretrained().describe, (-1, 512, 7, 7), torch.float32),
}


class Runtime(Protocol):
    """Runs the networks of NETWORKS. It may be called from `workers` threads at once."""

    workers: int
    batch_size: int

    def load(self, name: str) -> Network: ...


class TorchRuntime:
    """Plain PyTorch: fp32, or half precision on a GPU."""

    workers = 1

    def __init__(self, device: str, half: bool) -> None:
        self.device, self.half = device, half
        self.batch_size = 1 if device == "cpu" else 32
        if device == "cuda" and not half:
            torch.backends.cudnn.allow_tf32 = False

    def load(self, name: str) -> Network:
        network = NETWORKS[name][0]().to(self.device)

        def run(inputs: Tensor) -> Any:
            with torch.autocast(self.device, torch.float16, enabled=self.half):
                return network(inputs.to(self.device))

        return run


def on_first_use(runtime: Runtime, name: str) -> Network:
    """The network, loaded when it is first called: some photos never need it."""
    lock = threading.Lock()
    loaded: list[Network] = []

    def run(inputs: Tensor) -> Any:
        with lock:
            if not loaded:
                loaded.append(runtime.load(name))
        return loaded[0](inputs)

    return run
