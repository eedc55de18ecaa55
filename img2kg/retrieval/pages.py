"""What the results of `find` and of `search` share."""

from collections.abc import Iterator
from dataclasses import dataclass

from img2kg.errors import Img2kgError
from img2kg.knowledge.terms import one_line

_WIDEST_NAME = 60  # a longer one is printed whole, but does not widen the other rows


@dataclass(frozen=True, slots=True)
class Listed:
    photo: str  # its IRI
    names: tuple[str, ...]  # one for each copy of the file, sorted

    @property
    def name(self) -> str:
        return self.names[0] if self.names else self.photo


@dataclass(frozen=True)
class Paged[T: Listed]:
    page: tuple[T, ...]
    total: int  # on all pages

    def __iter__(self) -> Iterator[T]:
        return iter(self.page)

    def __len__(self) -> int:
        return len(self.page)

    def __getitem__(self, index: int) -> T:
        return self.page[index]

    def _with_names(self) -> Iterator[tuple[T, str]]:
        """Each photo, and its names as a table's column."""
        names = [one_line(", ".join(one.names or [one.photo])) for one in self]
        width = min(_WIDEST_NAME, max(map(len, names), default=0))
        return zip(self, (name.ljust(width) for name in names), strict=True)


def page_of(limit: int | None, offset: int) -> slice:
    if offset < 0 or (limit or 0) < 0:
        raise Img2kgError("the limit and the offset cannot be negative")
    return slice(offset, None if limit is None else offset + limit)
