"""Model files: safetensors that say what they hold. Opening one never runs code from it."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from safetensors import SafetensorError, safe_open

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, replacing
from img2kg.vision.configs import Config

if TYPE_CHECKING:
    from torch import Tensor

SHIPPED = Path(__file__).parent.parent / "weights"
INT8_RANGES = SHIPPED / "int8-ranges.json"
VOCABULARY = SHIPPED / "vocabulary.safetensors"
QUERY_BANK = SHIPPED / "query-bank.safetensors"
FORMAT = 1
_LARGE = 1_000_000  # elements
_SCALE = ":scale"


def save(path: StrPath, state: Mapping[str, "Tensor"], config: Config) -> None:
    """Write whole or not at all.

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
    header = json.dumps(config.as_dict() | {"format": FORMAT, "kind": config.KIND}, sort_keys=True)
    with replacing(path) as stream:
        stream.write(safetensors.torch.save(stored, {"img2kg": header}))


def is_ours(path: StrPath) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return "img2kg" in (file.metadata() or {})
    except SafetensorError:
        return False


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_config[C: Config](path: StrPath, config: type[C]) -> C:
    """The file's config, without importing torch or reading the weights."""
    try:
        with safe_open(path, "numpy") as file:
            header: dict[str, Any] = json.loads((file.metadata() or {}).get("img2kg", "{}"))
    except (SafetensorError, ValueError) as error:
        raise Img2kgError(f"{path} is not a safetensors model file ({error})") from error
    if header.get("kind") != config.KIND:
        found = f"a {header['kind']} model" if "kind" in header else "no img2kg model"
        raise Img2kgError(f"{path} holds {found}, and a {config.KIND} model is needed here")
    if header["format"] > FORMAT:
        raise Img2kgError(f"{path} was written by a later img2kg: upgrade to read it")
    try:
        return msgspec.convert(header, config)
    except msgspec.ValidationError as error:
        raise Img2kgError(f"{path} is damaged: {error}") from error


def load[C: Config](path: StrPath, config: type[C]) -> tuple[dict[str, "Tensor"], C]:
    """The file's tensors, with matrices back in fp32, and its config."""
    import safetensors.torch

    found = read_config(path, config)
    stored = safetensors.torch.load_file(path)
    state = {
        name: tensor.float() * stored.get(name + _SCALE, 1) if tensor.dim() >= 2 else tensor
        for name, tensor in stored.items()
        if not name.endswith(_SCALE)
    }
    check_finite(path, state)
    return state, found


def check_finite(path: StrPath, state: Mapping[str, "Tensor"]) -> None:
    """Refuse weights that would score everything NaN, which passes no threshold."""
    for name, tensor in state.items():
        if not tensor.isfinite().all():
            raise Img2kgError(f"{path} is damaged: its {name} holds NaN or infinity")
