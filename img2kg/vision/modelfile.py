"""Model files: safetensors that say what they hold. Opening one never runs code from it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing

if TYPE_CHECKING:
    from torch import Tensor

SHIPPED = Path(__file__).parent.parent / "weights"
FORMAT = 1
_LARGE = 1_000_000  # elements
_SCALE = ":scale"


def save(path: StrPath, kind: str, state: Mapping[str, "Tensor"], about: Mapping[str, Any]) -> None:
    """Write whole or not at all. `about` is any JSON.

    Matrices are stored in fp16, and large ones in int8 with a scale a row, so measure a model
    after reading it back.
    """
    import safetensors.torch
    import torch

    stored = {}
    for name, tensor in state.items():
        tensor = tensor.detach().cpu().contiguous()
        if tensor.dim() == 2 and tensor.numel() >= _LARGE:
            scale = stored[name + _SCALE] = tensor.abs().amax(1, keepdim=True).clamp(1e-12) / 127
            tensor = (tensor / scale).round().to(torch.int8)
        elif tensor.dim() >= 2:
            tensor = tensor.half()
        stored[name] = tensor
    header = json.dumps({**about, "format": FORMAT, "kind": kind}, sort_keys=True)
    with replacing(path) as stream:
        stream.write(safetensors.torch.save(stored, {"img2kg": header}))


def is_ours(path: StrPath) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return "img2kg" in (file.metadata() or {})
    except SafetensorError:
        return False


def describe(path: StrPath, kind: str) -> dict[str, Any]:
    """The file's `about`, without importing torch or reading the weights."""
    try:
        with safe_open(path, "numpy") as file:
            about: dict[str, Any] = json.loads((file.metadata() or {}).get("img2kg", "{}"))
    except (SafetensorError, ValueError) as error:
        raise Img2kgError(f"{path} is not a safetensors model file ({error})") from error
    if about.get("kind") != kind:
        found = f"a {about['kind']} model" if "kind" in about else "no img2kg model"
        raise Img2kgError(f"{path} holds {found}, and a {kind} model is needed here")
    if about["format"] > FORMAT:
        raise Img2kgError(f"{path} was written by a later img2kg: upgrade to read it")
    return about


def load(path: StrPath, kind: str) -> tuple[dict[str, "Tensor"], dict[str, Any]]:
    """The file's tensors, with matrices back in fp32, and its `about`."""
    import safetensors.torch

    about = describe(path, kind)
    stored = safetensors.torch.load_file(path)
    state = {
        name: tensor.float() * stored.get(name + _SCALE, 1) if tensor.dim() >= 2 else tensor
        for name, tensor in stored.items()
        if not name.endswith(_SCALE)
    }
    check_finite(path, state)
    return state, about


def check_finite(path: StrPath, state: Mapping[str, "Tensor"]) -> None:
    """Refuse weights that would score everything NaN, which passes no threshold."""
    for name, tensor in state.items():
        if not tensor.isfinite().all():
            raise Img2kgError(f"{path} is damaged: its {name} holds NaN or infinity")
