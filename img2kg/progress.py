"""Progress bars on stderr, shown on a terminal only."""

from collections.abc import Iterable, Iterator

from tqdm import tqdm


def track[T](items: Iterable[T], doing: str, unit: str, total: int | None = None) -> Iterator[T]:
    """Yield the items under a bar with their rate and the time left."""
    yield from tqdm(items, doing, total, leave=False, unit=f" {unit}", disable=None)
