"""Choosing where the models run."""

from img2kg.errors import Img2kgError


def choose_device(asked: str = "auto") -> str:
    """ "cpu", "cuda" or "mps". A device that is asked for and absent is an error."""
    if asked == "cpu":
        return asked
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if asked == "auto":
        return "cuda" if present["cuda"] else "cpu"
    if not present.get(asked):
        raise Img2kgError(f"PyTorch finds no {asked} device on this machine: use --device cpu")
    return asked
