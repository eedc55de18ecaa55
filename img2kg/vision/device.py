"""Choosing where the models run."""

import ctypes
import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from img2kg.errors import Img2kgError
from img2kg.tally import log


def choose_device(asked: str = "auto") -> str:
    """One of cpu, cuda and mps. A device that is asked for and cannot be used is an error."""
    if asked == "cpu" or (asked == "auto" and not _has_nvidia_driver()):
        return "cpu"
    import torch

    device = "cuda" if asked == "auto" else asked
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if not present.get(device):
        if asked == "auto":
            return "cpu"
        raise Img2kgError(f"PyTorch finds no {asked} device on this machine: use --device cpu")
    if fault := _fault_of(device):
        problem = f"PyTorch {torch.__version__} cannot run on this GPU ({fault})"
        if asked != "auto":
            raise Img2kgError(f"{problem}: install a build that supports it, or use --device cpu")
        log.warning("%s, so the CPU is used", problem)
        return "cpu"
    return device


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA's allocator has a type for this: MPS and CUDA's own calls say it in words."""
    return type(error).__name__ == "OutOfMemoryError" or "out of memory" in str(error)


def choose_precision(device: str, exact: bool) -> str:
    return "fp32" if exact else "int8" if device == "cpu" else "fp16"


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores within this process's affinity mask and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for files in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:  # v2, and v1
        with suppress(OSError, ValueError):  # no quota is "max", or -1
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
            if int(quota) > 0:
                return min(cores, math.ceil(int(quota) / int(period)))
    return cores


def _has_nvidia_driver() -> bool:
    """Asking torch takes a second, which a run that finds all in the cache should not spend."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _fault_of(device: str) -> str | None:
    """Why a GPU cannot add two numbers. PyTorch lists even those that it has no kernels for."""
    import torch

    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None
