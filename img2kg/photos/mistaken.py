"""Files for img2kg's other options and commands, and what to tell one who gives them as photos."""

import re
from pathlib import Path

from img2kg.photos.formats import UnreadablePhoto, reading

GRAPH_SUFFIXES = (".ttl", ".nt", ".nq", ".trig", ".jsonld", ".rdf")

_HEAD = 1 << 20  # bytes: a COCO file's photos or boxes begin well within them
_SCENE_KEYS = re.compile(rb'"(image|objects)"\s*:')
_COCO_KEYS = re.compile(rb'"images"\s*:\s*\[\s*\{[^\]]{0,2000}"file_name"|"image_id"\s*:')
_COCO_LISTS = re.compile(rb'"(images|annotations)"\s*:\s*\[')


def advice(path: Path) -> str | None:
    """What to do with a graph or a file of boxes. None for any other file, sidecars included."""
    suffix = path.suffix.lower()
    if suffix in GRAPH_SUFFIXES:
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
