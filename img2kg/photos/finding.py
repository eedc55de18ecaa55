"""The photos among a user's files and folders, in a fixed order and with their names."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.photos.formats import Kind, UnreadablePhoto, explain, kind_of, reading

# Folders of thumbnails, previews, caches and deleted files: those of Synology, QNAP, Windows,
# macOS and Linux.
_SYSTEM_FOLDERS = frozenset(
    {
        *("@eadir", "#recycle", "#snapshot", "@recycle", "@__thumb", "@recently-snapshot"),
        *("$recycle.bin", "system volume information", "__macosx", "lost+found"),
    }
)

# How the path of a photo manager's folder ends. Where a library is a package that only its
# program writes to, that is any folder but the one with the originals.
_APPLE = r"\.(photoslibrary|(migrated)?(photo|ap)library)"  # Photos, iPhoto and Aperture
_ENDINGS = (
    _APPLE + r"/(?!(originals|masters|scopes)$)[^/]+",
    _APPLE + r"/scopes/[^/]+/(?!originals$)[^/]+",
    r"/iphoto library/((data|modified)(\.noindex)?|thumbnails|previews|ipod photo cache)",
    r"\.lrlibrary/[^/]+/(?!originals$)[^/]+",  # Lightroom
    r"(?<!/mobile downloads)\.lrdata",  # Lightroom Classic, which keeps synced originals there
    r"\.lrdata/downloaded-smart-previews",
    r"\.lrcat-data",
    r"\.cocatalog/(?!originals$)[^/]+",  # Capture One
    r"/captureone/(cache|settings\d+)",
)
_MANAGERS_FOLDER = re.compile(f"({'|'.join(_ENDINGS)})$")
_IMMICH_FOLDERS = ("thumbs", "profile")

# Files for img2kg's other options and commands, which people give as photos by mistake.
_GRAPH_SUFFIXES = (".ttl", ".nt", ".nq", ".trig", ".jsonld", ".rdf")
_HEAD = 1 << 20  # bytes: a COCO file's photos or boxes begin well within them
_SCENE_KEYS = re.compile(rb'"(image|objects)"\s*:')
_COCO_KEYS = re.compile(rb'"images"\s*:\s*\[\s*\{[^\]]{0,2000}"file_name"|"image_id"\s*:')
_COCO_LISTS = re.compile(rb'"(images|annotations)"\s*:\s*\[')


class Found(NamedTuple):
    """A file to read, by absolute path, and its name in the graph."""

    path: Path
    name: str


def find_photos(inputs: Iterable[StrPath]) -> Iterator[Found | UnreadablePhoto]:
    """Each photo once: inputs in the order given, folders depth first and sorted by name.

    What looks like a picture but cannot be one to us, a folder that cannot be listed, or a link
    that leads nowhere, comes as an UnreadablePhoto with its name. Memory holds the listings on the
    way down, and a key for each folder.
    """
    paths = [_absolute(path) for path in inputs]
    folders = {path: path if _is_folder(path) else path.parent for path in paths}
    if paths and all(path != folder and _advice(path) for path, folder in folders.items()):
        raise Img2kgError(f"{paths[0]}: {_advice(paths[0])}")
    prefixes = name_prefixes(folders.values())
    walk = _Walk([path for path, folder in folders.items() if path == folder])
    found = chain.from_iterable(
        walk.below(path, prefixes[folder])
        if path == folder
        else walk.given(path, prefixes[folder] + path.name)
        for path, folder in folders.items()
    )
    if first := next(found, None):
        yield from chain([first], found)
    elif paths:
        others = " or the other inputs" if len(paths) > 1 else ""
        raise Img2kgError(f"found no photos in {paths[0]}{others}")


def _absolute(given: StrPath) -> Path:
    if not os.path.lexists(given):
        raise Img2kgError(f"{given}: no such file or folder")
    path = Path(given).absolute()
    if ".." not in path.parts:
        return path
    last = len(path.parts) - path.parts[::-1].index("..")  # ".." after a link leaves its target
    return Path(*path.parts[:last]).resolve().joinpath(*path.parts[last:])


def _is_folder(path: Path) -> bool:
    """Also true of a broken link that may stand for one, so that no name depends on a mount."""
    if _broken_link(path):
        return kind_of(path) is Kind.OTHER
    return os.path.isdir(path)  # noqa: PTH112, as Path.is_dir raises without permission


def _broken_link(path: Path) -> str | None:
    """Why it leads nowhere, if it is a link that does."""
    try:
        path.stat()
    except OSError as error:
        if os.path.islink(path):  # noqa: PTH114, as for isdir
            return f"cannot follow this link to {str(path.readlink())!r}: {explain(error)}"
    return None


def name_prefixes(folders: Iterable[Path]) -> dict[Path, str]:
    """How the names of each folder's files begin: its path below the folder common to all."""
    folders = list(dict.fromkeys(folders))
    paths = [folder.parts for folder in folders]
    common = os.path.commonprefix(paths)  # noqa: RUF071, as these are tuples of whole names
    home = Path(os.path.expanduser("~")).parts  # noqa: PTH111, as Path.home can fail
    tails = [parts[len(common) :] for parts in paths]
    if all(tails) and (len(common) <= 1 or home[:-1][: len(common)] == common):
        # That would be an absolute path, or show the user's name. Keep what tells them apart.
        paths = [("~", *p[len(home) :]) if p[: len(home)] == home else p[1:] for p in paths]
        for depth in range(1, max(map(len, paths), default=0) + 1):
            tails = [parts[-depth:] for parts in paths]
            if len(set(tails)) == len(tails):
                break
    names = ("".join(f"{part}/" for part in tail) for tail in tails)
    return dict(zip(folders, names, strict=True))


class _Walk:
    """Remembers where it has been, so that links and overlapping inputs add no photo twice."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = {Path(os.path.realpath(root)) for root in roots}
        self._listed: set[str] = set()
        self._given: set[Path] = set()

    def given(self, path: Path, name: str) -> Iterator[Found | UnreadablePhoto]:
        """A file that the user named. A shell's `*` names sidecars too, so those stay quiet."""
        kind, broken = kind_of(path), _broken_link(path)
        met_in_folder = broken or (kind is not Kind.OTHER and not path.name.startswith("."))
        listed = self._listed and os.path.realpath(path.parent) in self._listed
        self._given.add(path)
        if not broken and (hint := _advice(path)):
            yield UnreadablePhoto(path, hint, name)
        elif met_in_folder and listed:
            return
        elif broken:
            yield UnreadablePhoto(path, broken, name)
        else:
            yield from _by_kind(path, name, Kind.PHOTO if kind is Kind.OTHER else kind)

    def below(self, root: Path, prefix: str) -> Iterator[Found | UnreadablePhoto]:
        if _broken_link(root):
            yield from self.given(root, prefix.removesuffix("/"))
            return
        stack = [self._list(root, prefix)]  # as folders can nest deeper than Python recurses
        while stack:
            match next(stack[-1], None):
                case None:
                    stack.pop()
                case Found() | UnreadablePhoto() as result:
                    yield result
                case (folder, folder_prefix):
                    stack.append(self._list(folder, folder_prefix))

    def _list(
        self, folder: Path, prefix: str
    ) -> Iterator[Found | UnreadablePhoto | tuple[Path, str]]:
        real = os.path.realpath(folder)
        if real in self._listed or _is_ignored(folder):
            return
        self._listed.add(real)
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208, names take less memory than paths
        except OSError as error:
            reason = f"cannot list this folder: {explain(error)}"
            yield UnreadablePhoto(folder, reason, prefix.removesuffix("/"))
            return
        for name in names:
            path = folder / name
            if path in self._given:
                continue
            if broken := _broken_link(path):
                yield UnreadablePhoto(path, broken, prefix + name)
            elif name.startswith("."):
                continue
            elif not os.path.isdir(path):  # noqa: PTH112, as Path.is_dir raises without permission
                yield from _by_kind(path, prefix + name, kind_of(path))
            elif not path.is_symlink() or self._leads_elsewhere(path):
                yield path, f"{prefix}{name}/"

    def _leads_elsewhere(self, link: Path) -> bool:
        """False for a link into the inputs, whose photos have a name already, or back up."""
        target = link.resolve()
        return self._roots.isdisjoint((target, *target.parents)) and not any(
            folder.resolve().is_relative_to(target) for folder in link.parents
        )


def _by_kind(path: Path, name: str, kind: Kind) -> Iterator[Found | UnreadablePhoto]:
    if kind is Kind.PHOTO:
        yield Found(path, name)
    elif kind in (Kind.RAW, Kind.UNSUPPORTED):
        yield UnreadablePhoto(path, kind.value, name)


def _is_ignored(folder: Path) -> bool:
    """Whether to pass over the folder. A link counts by its own name and by where it leads."""
    for path in folder, Path(os.path.realpath(folder)):
        if path.name.lower() in _SYSTEM_FOLDERS or _MANAGERS_FOLDER.search(path.as_posix().lower()):
            return True
    return folder.name in _IMMICH_FOLDERS and os.path.lexists(folder / ".immich")


def _advice(path: Path) -> str | None:
    """What to do with a graph or a file of boxes. None for any other file, sidecars included."""
    suffix = path.suffix.lower()
    if suffix in _GRAPH_SUFFIXES:
        return (
            "an RDF file, not a photo: give a graph to `img2kg find`, `query`, `view` or `push`, "
            "and your own classes to --ontology"
        )
    if suffix == ".jsonl" and _SCENE_KEYS.search(_head(path)):
        return "a scene file, not a photo: give it to `img2kg extract --boxes`"
    if suffix == ".json" and _COCO_LISTS.search(head := _head(path)) and _COCO_KEYS.search(head):
        return "a COCO file, not a photo: give it to `img2kg extract --boxes`"
    return None


def _head(path: Path) -> bytes:
    try:
        with reading(path) as stream:
            return stream.read(_HEAD).replace(b"\0", b"")  # the keys are ASCII, even in UTF-16
    except UnreadablePhoto:
        return b""
