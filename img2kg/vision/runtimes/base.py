"""A heavy network as a value, and the protocol of what runs it."""

import json
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from img2kg.version import __version__
from img2kg.vision import hub
from img2kg.vision.modelfile import INT8_RANGES
from img2kg.vision.runtimes.half import HalfPrecision

Network = Callable[[Tensor], Any]

SHIPPED_RANGES = json.loads(INT8_RANGES.read_bytes())


class NetworkSpec(NamedTuple):
    """A network that a runtime can load. It can be pickled."""

    name: str  # with the hash of its weights, unless they are `pretrained`
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]  # of its input, with -1 where a length varies
    dtype: torch.dtype
    ranges: Mapping[str, list[float]]  # in int8: by module, the least and greatest of its input
    pretrained: hub.Pretrained | None = None
    by_token: str | None = None  # in int8: the module whose Linears find each token's own range

    @classmethod
    def of_pixels(
        cls, name: str, build: Callable[[], nn.Module], pretrained: hub.Pretrained
    ) -> "NetworkSpec":
        """A pretrained network that reads one picture of any size, in uint8."""
        return cls(name, build, (1, 3, -1, -1), torch.uint8, SHIPPED_RANGES[name], pretrained)

    def identity(self, precision: str) -> str:
        """All that decides the network's output, for the key of anything cached from it."""
        ranges = self.ranges if precision == "int8" else None
        return repr((__version__, self.name, self.pretrained, self.shape, precision, ranges))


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
