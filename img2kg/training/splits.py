"""Which rows are for training, for tuning and for testing."""

import re
import unicodedata
from collections.abc import Sequence

from img2kg.errors import Img2kgError

_SPELLINGS = {
    "train": ("train", "training", "trainval", "restval"),
    "val": ("val", "valid", "validate", "validation", "dev", "development"),
    "test": ("test", "testing", "testdev"),
}


def split_named(text: str | None, where: str) -> str | None:
    """One of "train", "val" and "test", or None for a blank. Raises Img2kgError.

    Case, punctuation, a year and the word "set" make no difference: "Val2017" is "val".
    """
    if not text or text.isspace():
        return None
    word = re.sub(r"[\W\d_]+", "", unicodedata.normalize("NFKC", text).lower()).removesuffix("set")
    for split, spellings in _SPELLINGS.items():
        if word in spellings:
            return split
    raise Img2kgError(f"{where}: the split {text[:50]!r} is not one of {', '.join(_SPELLINGS)}")


def role(number: int, split: str | None, has_val: bool) -> str:
    """A row with no split is `train`. Where no row is `val`, every tenth `train` row is."""
    split = split or "train"
    return "val" if split == "train" and not has_val and number % 10 == 1 else split


def tenth_as_val[T](rows: Sequence[T], splits: Sequence[str | None]) -> tuple[list[T], list[T]]:
    """The rows whose `role` is `train`, and those whose `role` is `val`."""
    has_val = "val" in splits
    roles = [role(number, split, has_val) for number, split in enumerate(splits)]
    train = [row for row, split in zip(rows, roles, strict=True) if split == "train"]
    return train, [row for row, split in zip(rows, roles, strict=True) if split == "val"]
