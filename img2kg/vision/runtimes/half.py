"""Running a network in half precision, where a value over 65,504 becomes infinite."""

from typing import Any

import torch
from torch import Tensor, nn

from img2kg.errors import Img2kgError


class HalfPrecision(nn.Module):
    """Runs `body` in fp16. What leaves it is finite and in fp32.

    So no later step meets mixed types, and a NaN never passes for a photo with nothing in it.
    """

    def __init__(self, body: nn.Module, name: str) -> None:
        super().__init__()
        self.body, self.name = body, name

    def forward(self, inputs: Any) -> Any:
        device = next(self.body.parameters()).device
        with torch.autocast(device.type, torch.float16):
            outputs = self.body(inputs)
        finite: list[Tensor] = []
        outputs = _in_fp32(outputs, finite)
        if not torch.stack(finite).all():
            raise Img2kgError(
                f"{self.name} gave NaN or infinity in half precision on {device.type}: "
                "use --exact, which runs in fp32, or --device cpu"
            )
        return outputs


def _in_fp32(outputs: Any, finite: list[Tensor]) -> Any:
    """The same nest of tensors. `finite` gets a flag for each, so that a GPU is asked just once."""
    if isinstance(outputs, Tensor):
        finite.append(outputs.isfinite().all())
        return outputs.float()
    if isinstance(outputs, dict):
        return {key: _in_fp32(part, finite) for key, part in outputs.items()}
    return [_in_fp32(part, finite) for part in outputs]
