"""From what a caller gives to photos known by their content, and keeping work in order."""

import hashlib
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any, cast

from PIL import Image

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.formats.cocofile import Row
from img2kg.photos.arrays import ImageLike, as_image
from img2kg.photos.decode import from_image
from img2kg.photos.finding import Found, find_photos
from img2kg.photos.formats import Kind, UnreadablePhoto, explain, kind_of
from img2kg.pipeline.engine import Job
from img2kg.pipeline.given import Boxed, row_problem
from img2kg.pipeline.results import Results, without_position
from img2kg.vision.sizes import input_size

Input = StrPath | ImageLike
FoundInput = Found | Boxed | Image.Image | UnreadablePhoto

_READERS = 8  # enough to hide a network drive's latency


def skipped(file: Found, reason: str, row: Row | None) -> UnreadablePhoto:
    return UnreadablePhoto(file.path, f"{reason} ({row.where})" if row else reason, file.name)


def is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def as_inputs(given: Input | Iterable[Input]) -> Iterable[Input]:
    """One input alone becomes a list. An array with four axes is a series of images."""
    several = isinstance(given, Iterable) and getattr(given, "ndim", 4) == 4
    return cast(Iterable[Input], given if several and not isinstance(given, str) else [given])


def sources(inputs: Iterable[Input]) -> Iterator[FoundInput]:
    """Paths that follow each other are searched and named together. Images pass one by one."""
    for are_paths, group in groupby(inputs, is_path):
        items: Iterator[Any] = group
        yield from find_photos(items) if are_paths else map(as_image, items)


def identify(
    found: Iterable[FoundInput], results: Results, *, gps: bool
) -> Iterator[Job | UnreadablePhoto]:
    """Each source with its hash, in order. Only new and changed files are read, on threads."""

    def read(file: Found, row: Row | None, sha256: str | None) -> Job | UnreadablePhoto:
        try:
            sha256 = sha256 or results.sha256(file.path)
            metadata = results.full_metadata(file.path, sha256) if gps else None
        except UnreadablePhoto as problem:
            return skipped(file, problem.reason, row)
        return Job(sha256, file=file, row=row, metadata=metadata)

    def start(source: FoundInput) -> Future[Job | UnreadablePhoto]:
        if isinstance(source, UnreadablePhoto):
            return finished(source)
        if isinstance(source, Image.Image):
            return finished(_identify_image(source, gps=gps))
        file, row = (source, None) if isinstance(source, Found) else source
        if sha256 := results.known_sha256(file.path):
            return finished(read(file, row, sha256))
        return readers.submit(read, file, row, None)

    first_rows: dict[str, Row] = {}
    readers = ThreadPoolExecutor(_READERS, "img2kg-read")
    try:
        for _, future in in_order(((None, start(source)) for source in found), 4 * _READERS):
            job = future.result()
            if isinstance(job, Job) and job.file and job.row:
                problem = row_problem(job.row, job.sha256, first_rows)
                job = skipped(job.file, problem, job.row) if problem else job
            yield job
    finally:
        readers.shutdown(cancel_futures=True)


def _identify_image(image: Image.Image, *, gps: bool) -> Job:
    """Copies the pixels at once, as a caller may reuse one image for each frame of a video."""
    try:
        picture = from_image(image, input_size)
    except Exception as error:
        raise Img2kgError(f"cannot read the image {image!r}: {explain(error)}") from error
    content = hashlib.sha256(f"{picture.size}{picture.image.size}".encode())
    content.update(picture.image.tobytes())
    metadata = picture.metadata if gps else without_position(picture.metadata)
    return Job(content.hexdigest(), picture=picture, metadata=metadata)


def finished[T](value: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(value)
    return future


def in_order[Tag, T](
    started: Iterable[tuple[Tag, Future[T]]], ahead: int
) -> Iterator[tuple[Tag, Future[T]]]:
    """The same pairs, each held back until it is done or `ahead` more have been started."""
    window: deque[tuple[Tag, Future[T]]] = deque()
    for pair in started:
        window.append(pair)
        while window and (len(window) > ahead or window[0][1].done()):
            yield window.popleft()
    yield from window


def check_output(output: StrPath, inputs: Iterable[StrPath]) -> None:
    """Raise Img2kgError if writing `output` would replace a picture, or one of these files."""
    if not Path(output).is_file():
        return
    kinds = {kind_of(Path(output)), kind_of(Path(output).resolve())}
    if not kinds <= {Kind.OTHER, Kind.IGNORED}:
        raise Img2kgError(f"will not write to {output}: it is a picture")
    for path in map(Path, inputs):
        if path.is_file() and path.samefile(output):
            raise Img2kgError(f"will not write to {output}: it is also an input")
