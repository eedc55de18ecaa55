"""Choosing where the models run."""

import ctypes
import sys

from img2kg.errors import Img2kgError


def choose_device(asked: str = "auto") -> str:
    """One of cpu, cuda and mps. A device that is asked for and absent is an error."""
    if asked == "cpu" or (asked == "auto" and not _has_nvidia_driver()):
        return "cpu"
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if asked == "auto":
        return "cuda" if present["cuda"] else "cpu"
    if not present.get(asked):
        raise Img2kgError(f"PyTorch finds no {asked} device on this machine: use --device cpu")
    return asked


def choose_precision(device: str, exact: bool) -> str:
    return "fp32" if exact else "int8" if device == "cpu" else "fp16"


def _has_nvidia_driver() -> bool:
    """Asking torch takes a second, which a run that finds all in the cache should not spend."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
