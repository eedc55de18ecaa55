"""The CPU runtime: the networks in int8 on OpenVINO."""

import threading
from typing import Any

import torch
from torch import Tensor

from img2kg.vision.device import usable_cores
from img2kg.vision.runtimes.base import Network
from img2kg.vision.runtimes.prepared import compiled
from img2kg.vision.runtimes.spec import NetworkSpec

_MOST_STREAMS = 4  # each holds a photo's activations; further cores join a stream


class Int8Runtime:
    """Runs one photo on each core, which wastes less than splitting a photo between cores."""

    device, precision, batch_size = "cpu", "int8", 1

    def __init__(self) -> None:
        self.workers = min(usable_cores(), _MOST_STREAMS)

    def load(self, spec: NetworkSpec) -> Network:
        network = compiled(spec, self.workers)
        local = threading.local()

        def run(inputs: Tensor) -> Any:
            if not hasattr(local, "request"):
                local.request = network.create_infer_request()
            outputs = local.request.infer(inputs.contiguous().numpy(), share_inputs=True)
            tensors = [torch.from_numpy(output) for output in outputs.to_tuple()]
            return tensors if len(tensors) > 1 else tensors[0]

        return run
