"""Frozen SigLIP 2: its image tower runs once a photo, and its pooling head describes any region.

The vectors share a space with those of its text tower, so words can name what they show.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.vision.encoders.base import Encoder
from img2kg.vision.hub import SIGLIP, SIGLIP_TOKENIZER
from img2kg.vision.runtimes.base import Runtime, on_first_use
from img2kg.vision.runtimes.spec import NetworkSpec

WIDTH = 768
SIDE = 224
_PATCH = 16
_CELLS = SIDE // _PATCH
_HEADS = 12
LAYERS = 12


class _Mlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc1 = nn.Linear(WIDTH, 4 * WIDTH)
        self.fc2 = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        outputs: Tensor = self.fc2(F.gelu(self.fc1(x), approximate="tanh"))
        return outputs


class Layer(nn.Module):
    """One transformer layer of either tower, on tokens [B, T, 768]."""

    def __init__(self) -> None:
        super().__init__()
        self.layer_norm1 = nn.LayerNorm(WIDTH, 1e-6)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out_proj = nn.Linear(WIDTH, WIDTH)
        self.layer_norm2 = nn.LayerNorm(WIDTH, 1e-6)
        self.mlp = _Mlp()

    def forward(self, x: Tensor) -> Tensor:
        heads = self.qkv(self.layer_norm1(x)).unflatten(2, (3 * _HEADS, -1)).transpose(1, 2)
        attended = F.scaled_dot_product_attention(*heads.chunk(3, 1))
        x = x + self.out_proj(attended.transpose(1, 2).flatten(2))
        outputs: Tensor = x + self.mlp(self.layer_norm2(x))
        return outputs


class ImageTower(nn.Module):
    """uint8 pixels [B, 3, 224, 224] to cells [B, 768, 14, 14]."""

    def __init__(self) -> None:
        super().__init__()
        self.patch_embedding = nn.Linear(3 * _PATCH**2, WIDTH)
        self.position_embedding = nn.Parameter(torch.empty(_CELLS**2, WIDTH))
        self.layers = nn.Sequential(*(Layer() for _ in range(LAYERS)))
        self.post_layernorm = nn.LayerNorm(WIDTH, 1e-6)

    def forward(self, pixels: Tensor) -> Tensor:
        patches = F.pixel_unshuffle(pixels.float() / 127.5 - 1, _PATCH).flatten(2).transpose(1, 2)
        x = self.patch_embedding(patches) + self.position_embedding
        cells: Tensor = self.post_layernorm(self.layers(x))
        return torch.unflatten(cells.transpose(1, 2), 2, (_CELLS, _CELLS))


class PoolingHead(nn.Module):
    """SigLIP's attention pooling, which a box's own weights can stand in for."""

    def __init__(self) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.empty(1, 1, WIDTH))
        self.attention = nn.MultiheadAttention(WIDTH, _HEADS, batch_first=True)
        self.layernorm = nn.LayerNorm(WIDTH, 1e-6)
        self.mlp = _Mlp()

    def of_photos(self, cells: Tensor) -> Tensor:
        """Cells [B, T, 768] to SigLIP's own vector of each photo, [B, 768]."""
        probe = self.probe.expand(len(cells), -1, -1)
        pooled, _ = self.attention(probe, cells, cells, need_weights=False)
        return self._finished(pooled[:, 0])

    def of_regions(self, cells: Tensor, weights: Tensor) -> Tensor:
        """[B, N, 768], where each of the weights [N, T] takes the place of the attention."""
        weight, bias = self.attention.in_proj_weight, self.attention.in_proj_bias
        values = F.linear(weights @ cells, weight[-WIDTH:], bias[-WIDTH:])
        return self._finished(self.attention.out_proj(values))

    def _finished(self, pooled: Tensor) -> Tensor:
        return F.normalize(pooled + self.mlp(self.layernorm(pooled)), dim=-1)


def tower_weights(prefix: str) -> dict[str, Tensor]:
    """The stored tensors under `prefix`, by our names. They stay memory-mapped until used."""
    SIGLIP.file(SIGLIP_TOKENIZER)  # fetched with the weights, so that a search needs no network
    with safe_open(SIGLIP.file(), "pt") as file:
        keys = [key for key in file.keys() if key.startswith(prefix)]  # noqa: SIM118
        state = {_our_name(key.removeprefix(prefix)): file.get_tensor(key) for key in keys}
    for query in [key for key in state if "q_proj" in key]:
        parts = [state.pop(query.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        state[query.replace("q_proj", "qkv")] = torch.cat(parts)
    return state


def _our_name(key: str) -> str:
    for theirs in ("embeddings.", "encoder.", "self_attn."):
        key = key.replace(theirs, "")
    return key.replace("position_embedding.weight", "position_embedding")


def _image_tower() -> nn.Module:
    state = tower_weights("vision_model.")
    state = {key: value for key, value in state.items() if not key.startswith("head.")}
    state["patch_embedding.weight"] = state["patch_embedding.weight"].flatten(1)
    with torch.device("meta"):
        tower = ImageTower()
    tower.load_state_dict(state, assign=True)
    return tower.eval().requires_grad_(False)


@cache
def _pooling_head(device: str) -> PoolingHead:
    head = PoolingHead()  # not on the meta device, whose first use imports for half a second
    head.load_state_dict(tower_weights("vision_model.head."), assign=True)
    return head.to(device).eval().requires_grad_(False)


IMAGE_TOWER = NetworkSpec(
    "siglip", _image_tower, (1, 3, SIDE, SIDE), "uint8", {}, SIGLIP, by_token="layers"
)


class SiglipEncoder(Encoder):
    """The feature map is the last layer's cells. Every vector has a length of 1."""

    name, side = "siglip2", SIDE

    def __init__(self, runtime: Runtime) -> None:
        self.workers, self._device = runtime.workers, runtime.device
        self._batch_size = runtime.batch_size
        self.identity = repr((self.name, IMAGE_TOWER.identity(runtime.precision)))
        self.tower = on_first_use(runtime, IMAGE_TOWER)

    def encode(self, pixels: Tensor) -> Tensor:
        first, *others = batches = pixels.split(self._batch_size)
        if not others:
            maps: Tensor = self.tower(first)
            return maps
        with ThreadPoolExecutor(self.workers) as pool:  # occlusion brings many at once
            return torch.cat(list(pool.map(self.tower, batches)))

    def describe(self, maps: Tensor, boxes: Tensor) -> Tensor:
        """Each cell counts by how much of it the box covers."""
        return _pooling_head(self._device).of_regions(_cells(maps), coverage(boxes).to(maps.device))

    def describe_photos(self, maps: Tensor) -> Tensor:
        """SigLIP's own pooling, which attends to what matters most."""
        return _pooling_head(self._device).of_photos(_cells(maps))


def coverage(boxes: Tensor) -> Tensor:
    """Each cell's share [N, 196] of the boxes [N, 4], which are fractions of the photo."""
    edges = torch.arange(_CELLS, device=boxes.device)
    starts = (boxes[:, :2, None] * _CELLS).clamp(0, _CELLS - 0.01)  # [N, 2, 1]
    ends = (boxes[:, 2:, None] * _CELLS).maximum(starts + 0.01)  # an empty box has its one cell
    columns, rows = (ends.minimum(edges + 1) - starts.maximum(edges)).clamp(min=0).unbind(1)
    return F.normalize((rows[:, :, None] * columns[:, None]).flatten(1), p=1)


def _cells(maps: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2)
