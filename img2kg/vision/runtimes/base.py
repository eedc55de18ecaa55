"""The protocol of what runs a heavy network, and PyTorch as one such runtime."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor

from img2kg.vision.runtimes.half import HalfPrecision
from img2kg.vision.runtimes.spec import NetworkSpec

Network = Callable[[Tensor], Any]


class Runtime(Protocol):
    """Runs networks. It may be called from `workers` threads at once."""

    device: str
    precision: str
    workers: int
    batch_size: int

    def load(self, spec: NetworkSpec) -> Network: ...


class TorchRuntime:
    """Plain PyTorch: fp32, or half precision on a GPU."""

    workers = 1

    def __init__(self, device: str, precision: str) -> None:
        self.device, self.precision = device, precision
        self.batch_size = 1 if device == "cpu" else 32
        if device == "cuda" and precision == "fp32":
            torch.backends.cudnn.allow_tf32 = False

    def load(self, spec: NetworkSpec) -> Network:
        network = spec.build().to(self.device)
        if self.precision == "fp16":
            network = HalfPrecision(network, spec.name)
        return lambda inputs: network(inputs.to(self.device))


def on_first_use(runtime: Runtime, spec: NetworkSpec) -> Network:
    """The network, loaded when it is first called: some photos never need it."""
    lock = threading.Lock()
    loaded: list[Network] = []

    def run(inputs: Tensor) -> Any:
        with lock:
            if not loaded:
                loaded.append(runtime.load(spec))
        return loaded[0](inputs)

    return run
