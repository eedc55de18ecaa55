"""VGG16's convolutions for pictures that differ from a known one in a few places.

A changed pixel reaches only its neighbours in the next layer, so each layer computes just those
cells and reads the rest from the known picture's activations. Nothing is approximated.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_GATHERED = 4_000_000  # values gathered for one convolution, which bounds its memory


class IncrementalConvolutions:
    """`layers(variants)` for variants of `base` [3, H, W], whose activations it keeps.

    `layers` holds 3x3 convolutions with a padding of 1, each followed by a ReLU, and 2x2 max
    pools. Where `wanted` [h, w] is given, output cells outside it keep the base's values.
    """

    def __init__(self, layers: nn.Sequential, base: Tensor, wanted: Tensor | None = None) -> None:
        self._base = base
        self._layers = [layer for layer in layers if not isinstance(layer, nn.ReLU)]
        self._known = []  # the input of each layer, as [cells + 1, C]; the last row is padding
        values, everywhere = base.flatten(1).T, torch.ones_like(base[:1], dtype=torch.bool)
        for layer in self._layers:  # by the same arithmetic as the variants, so that errors cancel
            known = F.pad(values, (0, 0, 0, 1))
            self._known.append(known)
            values, everywhere = _step(layer, known, values, everywhere, everywhere.new_ones(()))
        self.base_map = values.T.unflatten(1, everywhere.shape[1:])

        needed = everywhere[0] if wanted is None else wanted.to(base.device)
        self._needed: list[Tensor] = []  # the cells of each layer's output that reach `wanted`
        for layer in reversed(self._layers):
            self._needed.insert(0, needed)
            if isinstance(layer, nn.Conv2d):
                needed = _grown(needed)
            else:
                needed = needed.repeat_interleave(2, 0).repeat_interleave(2, 1)
        self.reach = needed  # [H, W]: the pixels that can change the wanted cells

    def __call__(self, variants: Tensor) -> Tensor:
        """[B, 3, H, W] to [B, C, h, w]."""
        changed = (variants != self._base).any(1) & self.reach  # [B, H, W]
        values = variants.permute(0, 2, 3, 1)[changed]  # [changed cells, C]
        for layer, known, needed in zip(self._layers, self._known, self._needed, strict=True):
            values, changed = _step(layer, known, values, changed, needed)
        maps = self.base_map.permute(1, 2, 0).repeat(len(variants), 1, 1, 1)
        maps[changed] = values
        return torch.permute(maps, (0, 3, 1, 2))


def _step(
    layer: nn.Module, known: Tensor, values: Tensor, changed: Tensor, needed: Tensor
) -> tuple[Tensor, Tensor]:
    """From the changed cells [B, H, W] of a layer's input and their values, those of its output."""
    rows, table = _row_numbers(changed), torch.cat([known, values])
    if isinstance(layer, nn.Conv2d):
        changed = _grown(changed) & needed
        windows = F.pad(rows, (1, 1, 1, 1), value=len(known) - 1).unfold(1, 3, 1).unfold(2, 3, 1)
        return _convolve(layer, table, windows[changed]), changed
    changed = changed.unfold(1, 2, 2).unfold(2, 2, 2).any((3, 4)) & needed
    windows = rows.unfold(1, 2, 2).unfold(2, 2, 2)
    return F.embedding(windows[changed], table).amax((1, 2)), changed


def _grown(cells: Tensor) -> Tensor:
    """A mask [..., H, W] with the eight neighbours of each true cell set too."""
    padded = F.pad(cells, (1, 1, 1, 1))
    tall = padded[..., :-2, :] | padded[..., 1:-1, :] | padded[..., 2:, :]
    return tall[..., :-2] | tall[..., 1:-1] | tall[..., 2:]


def _row_numbers(changed: Tensor) -> Tensor:
    """Where each cell [B, H, W] lies in the table of known cells, padding and changed cells."""
    count, height, width = changed.shape
    total = height * width + 1 + int(changed.count_nonzero())
    numbers = torch.arange(total, dtype=torch.int32, device=changed.device)
    rows = numbers[: height * width].view(height, width).repeat(count, 1, 1)
    return rows.masked_scatter_(changed, numbers[height * width + 1 :])


def _convolve(layer: nn.Conv2d, table: Tensor, windows: Tensor) -> Tensor:
    """The layer and its ReLU, [N, C'], at the centres of windows [N, 3, 3] of the table's rows.

    The windows are laid end to end and convolved with a stride of 9. A matrix product would do
    the same sums, but PyTorch's takes twice as long on AMD processors.
    """
    kernel = layer.weight.flatten(2)[:, :, None]  # [C', C, 1, 9]
    outputs = table.new_empty(len(windows), len(kernel))
    step = _GATHERED // kernel[0].numel()
    for start in range(0, len(windows), step):
        strip = F.embedding(windows[start : start + step].view(1, 1, -1), table)
        sums = F.conv2d(strip.permute(0, 3, 1, 2), kernel, layer.bias, stride=(1, 9))
        torch.clamp(sums[0, :, 0].T, min=0, out=outputs[start : start + step])
    return outputs
