"""Converting a PyTorch network to int8 for OpenVINO.

Activations take 8 bits, within ranges that ship with the package or, in a vision transformer,
within each token's own. Weights take 7, because processors without VNNI add two products in 16
bits, and full-range weights would saturate there.

This runs as a process of its own, with a pickled NetworkSpec on stdin and the path to write as its
argument: torch.export patches every nn.Module while it works, which would upset other threads.
"""

import pickle
import sys
from functools import partial
from typing import Any

import numpy as np
import openvino
import torch
from openvino import opset13
from openvino.frontend.pytorch import ConversionExtension
from torch import Tensor, nn
from torch.nn.utils import parametrize

from img2kg.vision.runtimes.spec import NetworkSpec

_EXAMPLE_LENGTH = 128  # of each axis that varies


def convert(spec: NetworkSpec) -> openvino.Model:
    network, shape = spec.build(), spec.shape
    for at, (low, high) in spec.ranges.items():
        network.get_submodule(at).register_forward_pre_hook(partial(_quantise_input, low, high))
    for at, part in list(network.named_modules()):
        if isinstance(part, nn.Conv2d) or (isinstance(part, nn.Linear) and at in spec.ranges):
            _SevenBit.replace_weight(part)
        elif isinstance(part, nn.Linear) and spec.by_token and at.startswith(spec.by_token):
            network.set_submodule(at, _ByToken(part))
    varying = {axis: torch.export.Dim.DYNAMIC for axis, length in enumerate(shape) if length < 0}
    lengths = [_EXAMPLE_LENGTH if length < 0 else length for length in shape]
    example = torch.zeros(lengths, dtype=getattr(torch, spec.dtype))
    exported = torch.export.export(network, (example,), dynamic_shapes=(varying,))
    extension = ConversionExtension("img2kg.quantise.default", _fake_quantize_node)
    return openvino.convert_model(exported, input=list(shape), extension=extension)


# torch.export cannot follow PyTorch's own fake_quantize, so this operator marks the place for it.
torch.library.define("img2kg::quantise", "(Tensor values, float low, float high) -> Tensor")
torch.library.register_fake("img2kg::quantise", lambda values, *_: torch.empty_like(values))


def _quantise_input(low: float, high: float, _: nn.Module, inputs: tuple[Tensor]) -> Any:
    """Round to 256 levels that span about this range, and that include zero."""
    step = max(high - low, 1e-6) / 255
    zero = round(-low / step)
    lowest, highest = np.array([-zero, 255 - zero], np.float32) * np.float32(step)
    return torch.ops.img2kg.quantise(inputs[0], float(lowest), float(highest))


def _fake_quantize_node(call: Any) -> Any:
    low, high = (opset13.constant(np.float32(call.get_values_from_const_input(n))) for n in (1, 2))
    return opset13.fake_quantize(call.get_input(0), low, high, low, high, 256).outputs()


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


class _ByToken(nn.Module):
    """A Linear whose input is quantised token by token.

    A few of a vision transformer's tokens are a thousand times the size of the others, so that
    one range for all would round the rest to nothing.
    """

    sums: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        # With AVX2 alone, OpenVINO's 1x1 convolution is twice as fast as its matrix product.
        self.product = nn.Conv2d(layer.in_features, layer.out_features, 1, bias=False)
        self.product.weight = nn.Parameter(layer.weight[..., None, None], requires_grad=False)
        _SevenBit.replace_weight(self.product)
        self.register_buffer("sums", self.product.weight.sum((1, 2, 3)))
        self.bias = layer.bias

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, T, inputs] to [B, T, outputs]."""
        low = tokens.amin(-1, keepdim=True)
        step = (tokens.amax(-1, keepdim=True) - low + 1e-6) / 255
        zero = (-low / step).round()  # exact, or the many zeros would all err the same way
        levels = torch.ops.img2kg.quantise(tokens * step.reciprocal() + zero, 0.0, 255.0)
        products = self.product(levels[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        outputs: Tensor = (products - zero * self.sums) * step + self.bias
        return outputs


if __name__ == "__main__":
    openvino.save_model(convert(pickle.load(sys.stdin.buffer)), sys.argv[1], False)
