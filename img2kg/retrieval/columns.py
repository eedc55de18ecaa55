"""Many photos' objects, relations and concepts as NumPy columns, so that a search runs no loop.

They are stored as an .npz file. Rows are in the order of their photos and, within a photo, the
most confident first. A score is NaN where a person made the claim.
"""

import copy
import io
import json
import shutil
import tempfile
import zipfile
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]

LAYOUT = 1  # rises with any change to the columns or their meaning

# Each column's type, as the modules `array` and `numpy` both spell it.
TYPES = {
    "photo.first_day": "i",  # the ordinals of the days on which it may have been taken, or 0
    "photo.last_day": "i",
    "photo.vector": "H",  # the bits of 768 half-precision numbers a row. Only an index has them
    "photo.hubness": "f",  # likewise. See hubness.py
    "name.photo": "i",
    "object.photo": "i",
    "object.classes": "i",  # a place in the header's "classes"
    "object.label": "i",  # and in its "labels"
    "object.box": "d",  # four numbers a row
    "object.score": "d",
    "object.stated": "B",  # 0 for a guess, which the graph leaves out
    "link.subject": "i",  # a row of the objects
    "link.object": "i",
    "link.relation": "i",  # what holds of the two, as a place in the header's "terms"
    "link.claimed": "i",  # the relation of the best claim that entails it
    "link.reverse": "B",  # 1 if that claim has the two the other way round
    "link.score": "d",
    "link.stated": "B",
    "topic.photo": "i",
    "topic.concept": "i",
    "topic.claimed": "i",
    "topic.score": "d",
    "topic.stated": "B",
}
# Each is two columns: UTF-8 bytes, and where each row's end.
TEXTS = ("photo.iri", "photo.sha256", "name.text", "object.iri")
_HEADER = "header.json"
_BUFFERED = 1 << 16  # values of one column


class Texts:
    def __init__(self, data: bytes, starts: Column, ends: Column) -> None:
        self._data, self._starts, self._ends = data, starts, ends

    @classmethod
    def of(cls, data: Column, ends: Column) -> Self:
        return cls(data.tobytes(), np.concatenate([[0], ends])[:-1], ends)

    def __len__(self) -> int:
        return len(self._ends)

    def only(self, rows: Column) -> "Texts":
        return Texts(self._data, self._starts[rows], self._ends[rows])

    def at(self, rows: Column) -> list[str]:
        spans = zip(self._starts[rows].tolist(), self._ends[rows].tolist(), strict=True)
        return [self._data[start:end].decode() for start, end in spans]

    def rows_of(self, text: str) -> list[int]:
        return [row for row, other in enumerate(self.all()) if other == text]

    def all(self) -> list[str]:
        return self.at(np.arange(len(self)))


class Columns:
    """Threads may share it. A file that is damaged raises one of `DAMAGE`."""

    def __init__(self, source: Path | IO[bytes]) -> None:
        with np.load(source) as file:
            self.header: dict[str, Any] = json.loads(file[_HEADER])
            self._arrays: dict[str, Column] = {n: file[n] for n in file.files if n != _HEADER}
        self.photos, self.hashes, self.names, self.objects = (
            Texts.of(self._arrays.pop(f"{name}.bytes"), self._arrays.pop(f"{name}.ends"))
            for name in TEXTS
        )
        self._arrays["object.box"] = self["object.box"].reshape(-1, 4)
        self._folded_names: list[str] | None = None
        self.terms = {iri: place for place, iri in enumerate(self.header["terms"])}

    def __getitem__(self, name: str) -> Column:
        return self._arrays[name]

    def __len__(self) -> int:
        return len(self.photos)

    def pop(self, name: str) -> Column:
        return self._arrays.pop(name)

    def only(self, photos: Column) -> Self:
        """The columns of these sorted photos, which are numbered anew."""
        objects = _rows_between(self["object.photo"], photos, photos + 1)
        topics = _rows_between(self["topic.photo"], photos, photos + 1)
        starts, ends = (_places(self["object.photo"], edge) for edge in (photos, photos + 1))
        links = _rows_between(self["link.subject"], starts, ends)
        names = np.flatnonzero(np.isin(self["name.photo"], photos))
        rows = {"photo": photos, "name": names, "object": objects, "link": links, "topic": topics}
        part = copy.copy(self)
        part._arrays = {n: column[rows[n.partition(".")[0]]] for n, column in self._arrays.items()}
        for name in ("name.photo", "object.photo", "topic.photo"):
            part._arrays[name] = np.searchsorted(photos, part[name])
        for name in ("link.subject", "link.object"):
            part._arrays[name] = np.searchsorted(objects, part[name])
        part.photos, part.hashes = self.photos.only(photos), self.hashes.only(photos)
        part.names, part.objects = self.names.only(names), self.objects.only(objects)
        part._folded_names = None
        return part

    def names_of(self, photos: Column) -> list[tuple[str, ...]]:
        """Each photo's names, sorted."""
        rows = np.flatnonzero(np.isin(self["name.photo"], photos))
        names: dict[int, tuple[str, ...]] = defaultdict(tuple)
        for photo, name in zip(self["name.photo"][rows].tolist(), self.names.at(rows), strict=True):
            names[photo] = tuple(sorted({*names[photo], name})) if photo in names else (name,)
        return [names[photo] for photo in photos.tolist()]

    def named(self, name: str) -> Column:
        """The photos of this name, in any letter case. It may lack its folders and extension."""
        if self._folded_names is None:
            self._folded_names = list(map(_folded, self.names.all()))
        wanted = _folded(name).removeprefix("/.")
        alike = ((row, text) for row, text in enumerate(self._folded_names) if wanted in text)
        rows = [row for row, text in alike if wanted in _endings(text, len(wanted))]
        return np.unique(self["name.photo"][rows])


DAMAGE = (zipfile.BadZipFile, EOFError, LookupError, NotImplementedError, TypeError, ValueError)


def header_of(path: Path) -> dict[str, Any]:
    """That of a file of columns, in any format version."""
    with zipfile.ZipFile(path) as file:
        return dict(json.loads(file.read(_HEADER)))


class ColumnSpool:
    """Columns that grow in temporary files, so that memory does not."""

    def __init__(self, folder: Path | None = None) -> None:
        types = TYPES | {f"{name}.bytes": "B" for name in TEXTS}
        types |= {f"{name}.ends": "q" for name in TEXTS}
        self.values: dict[str, array[Any]] = {name: array(code) for name, code in types.items()}
        self._text_sizes = dict.fromkeys(TEXTS, 0)
        self._files: dict[str, IO[bytes]] = {}
        self._folder = folder

    def add_texts(self, name: str, texts: Iterable[str]) -> None:
        data, ends = self.values[f"{name}.bytes"], self.values[f"{name}.ends"]
        for text in texts:
            data.frombytes(encoded := text.encode())
            self._text_sizes[name] += len(encoded)
            ends.append(self._text_sizes[name])

    def spill(self) -> None:
        """Move the long columns to disk."""
        for name, values in self.values.items():
            if len(values) > _BUFFERED:
                if name not in self._files:
                    self._files[name] = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                self._files[name].write(values)
                del values[:]

    def write(self, stream: IO[bytes], header: dict[str, Any]) -> None:
        with zipfile.ZipFile(stream, "w") as file:
            file.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
            for name, values in self.values.items():
                spilled = self._files.get(name) or io.BytesIO()
                length = spilled.tell() // values.itemsize + len(values)
                with _npy(file, name, values.typecode, length) as member:
                    spilled.seek(0)
                    shutil.copyfileobj(spilled, member)
                    member.write(values.tobytes())

    def close(self) -> None:
        for file in self._files.values():
            file.close()


@contextmanager
def _npy(file: zipfile.ZipFile, name: str, code: str, length: int) -> Iterator[IO[bytes]]:
    with file.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
        about = {"descr": np.dtype(code).str, "fortran_order": False, "shape": (length,)}
        np.lib.format.write_array_header_1_0(member, about)
        yield member


def _places(column: Column, values: Column) -> Column:
    return np.searchsorted(column, values.astype(column.dtype))  # or NumPy converts the column


def _rows_between(column: Column, lows: Column, highs: Column) -> Column:
    """The rows whose value is in one of these ranges. The column has each range's rows together."""
    starts = _places(column, lows)
    counts = _places(column, highs) - starts
    rows: Column = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
    return rows


def _folded(name: str) -> str:
    return "/" + normalize("NFC", name.replace("\\", "/").casefold())


def _endings(name: str, length: int) -> tuple[str, str]:
    """The end of a name, with its extension and without."""
    return name[-length:], name.rpartition(".")[0][-length:]
