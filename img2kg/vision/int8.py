"""The CPU runtime: the networks in int8, on OpenVINO.

Activations take 8 bits, within ranges that ship with the package. Weights take 7, because
processors without VNNI add two products in 16 bits, and full-range weights would saturate there.
"""

import hashlib
import os
import shutil
import sys
import threading
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from loky import cpu_count
from torch import Tensor, nn
from torch.nn.utils import parametrize

from img2kg import __version__
from img2kg.files import cache_dir
from img2kg.vision.backbones import Blueprint, Network

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # read when openvino is imported
import openvino

# OpenVINO builds its tables of NumPy types on first use, and two threads that get there at once
# deadlock over the GIL. So use them now, on one thread.
openvino.Tensor(np.zeros(1, openvino.Type.f32.to_dtype())).data  # noqa: B018

_MOST_STREAMS = 4  # each holds a photo's activations; further cores join a stream


class Int8Runtime:
    """Runs one photo on each core, which wastes less than splitting a photo between cores."""

    batch_size = 1

    def __init__(self) -> None:
        self._cores = cpu_count()  # within the affinity mask and a container's quota
        self.workers = min(self._cores, _MOST_STREAMS)

    def load(self, blueprint: Blueprint) -> Network:
        options = {
            "INFERENCE_NUM_THREADS": self._cores,
            "NUM_STREAMS": self.workers,
            "INFERENCE_PRECISION_HINT": "f32",  # Arm would choose fp16, and recent Xeons bf16
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": 500,  # kernels are kept for each shape of photo
        }
        compiled = openvino.Core().compile_model(_prepared(blueprint), "CPU", options)
        local = threading.local()

        def run(inputs: Tensor) -> Any:
            if not hasattr(local, "request"):
                local.request = compiled.create_infer_request()
            outputs = local.request.infer(inputs.contiguous().numpy(), share_inputs=True)
            tensors = [torch.from_numpy(output) for output in outputs.to_tuple()]
            return tensors if len(tensors) > 1 else tensors[0]

        return run


def _prepared(blueprint: Blueprint) -> Path:
    """The converted network. It appears whole, and a second process waits for the first."""
    name, _, shape, _, ranges = blueprint
    recipe = repr((__version__, openvino.__version__, shape, ranges)).encode()
    folder = cache_dir("models") / f"{name}-{hashlib.sha256(recipe).hexdigest()[:16]}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            print(f"Preparing {name} for this machine (once)", file=sys.stderr)
            building = folder.with_suffix(".part")
            shutil.rmtree(building, ignore_errors=True)
            building.mkdir()
            openvino.save_model(_convert(blueprint), building / "model.xml", False)
            building.rename(folder)
    return folder / "model.xml"


def _convert(blueprint: Blueprint) -> openvino.Model:
    _, build, shape, dtype, ranges = blueprint
    network = build()
    for at, (low, high) in ranges.items():
        network.get_submodule(at).register_forward_pre_hook(partial(_quantise_input, low, high))
    for at, part in list(network.named_modules()):
        if isinstance(part, nn.Conv2d) or (isinstance(part, nn.Linear) and at in ranges):
            _SevenBit.replace_weight(part)
    example = torch.zeros([length if length > 0 else 64 for length in shape], dtype=dtype)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        traced = torch.jit.trace(network, example, check_trace=False)
        return openvino.convert_model(traced, example_input=example, input=list(shape))


def _quantise_input(low: float, high: float, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    step = max(high - low, 1e-6) / 255
    return torch.fake_quantize_per_tensor_affine(inputs[0], step, round(-low / step), 0, 255)


class _SevenBit(nn.Module):
    """A weight as integers and a step for each output: OpenVINO keeps the integers."""

    step: Tensor

    @classmethod
    def replace_weight(cls, layer: nn.Conv2d | nn.Linear) -> None:
        weight, scaled = layer.weight, cls()
        inputs = list(range(1, weight.dim()))
        largest = weight.amax(inputs, True).maximum(-weight.amin(inputs, True))
        scaled.register_buffer("step", largest.clamp(min=1e-9) / 63)
        whole = (weight / scaled.step).round_().to(torch.int8).contiguous()
        layer.weight = nn.Parameter(whole, requires_grad=False)
        parametrize.register_parametrization(layer, "weight", scaled, unsafe=True)

    def forward(self, whole: Tensor) -> Tensor:
        return whole.float() * self.step
