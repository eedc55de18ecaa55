"""A heavy network as a value, which needs no torch until it is built."""

import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from img2kg.version import __version__
from img2kg.vision import hub
from img2kg.vision.modelfile import INT8_RANGES

if TYPE_CHECKING:
    from torch import nn

SHIPPED_RANGES = json.loads(INT8_RANGES.read_bytes())


class NetworkSpec(NamedTuple):
    """A network that a runtime can load. It can be pickled."""

    name: str  # with the hash of its weights, unless they are `pretrained`
    build: Callable[[], "nn.Module"]
    shape: tuple[int, ...]  # of its input, with -1 where a length varies
    dtype: str  # of its input, such as "uint8"
    ranges: Mapping[str, list[float]]  # in int8: by module, the least and greatest of its input
    pretrained: hub.Pretrained | None = None
    by_token: str | None = None  # in int8: the module whose Linears find each token's own range

    @classmethod
    def of_pixels(
        cls, name: str, build: Callable[[], "nn.Module"], pretrained: hub.Pretrained
    ) -> "NetworkSpec":
        """A pretrained network that reads one picture of any size, in uint8."""
        return cls(name, build, (1, 3, -1, -1), "uint8", SHIPPED_RANGES[name], pretrained)

    def identity(self, precision: str) -> str:
        """All that decides the network's output, for the key of anything cached from it."""
        ranges = self.ranges if precision == "int8" else None
        return repr((__version__, self.name, self.pretrained, self.shape, precision, ranges))
