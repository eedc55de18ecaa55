"""Which runtime serves which precision. Only the chosen one is imported."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from img2kg.vision.runtimes.base import Runtime


def runtime_for(device: str, precision: str = "fp32") -> "Runtime":
    if precision == "int8":
        from img2kg.vision.runtimes.int8 import Int8Runtime

        return Int8Runtime()
    from img2kg.vision.runtimes.base import TorchRuntime

    return TorchRuntime(device, precision)
