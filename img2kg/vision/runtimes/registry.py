"""Which runtime serves which precision."""

from img2kg.vision.runtimes.base import Runtime, TorchRuntime


def runtime_for(device: str, precision: str = "fp32") -> Runtime:
    if precision != "int8":
        return TorchRuntime(device, precision)
    from img2kg.vision.runtimes.int8 import Int8Runtime

    return Int8Runtime()
