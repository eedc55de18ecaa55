"""Reading a folder of cut-outs: pictures of single objects, with transparent surroundings."""

from collections import defaultdict
from pathlib import Path

from PIL import Image, ImageOps

from img2kg.errors import Img2kgError
from img2kg.files import StrPath

SUFFIXES = {".png", ".webp", ".gif", ".tif", ".tiff", ".avif", ".jpg", ".jpeg", ".bmp"}
LONGEST_SIDE = 512  # cut-outs are shrunk to this on reading


def read_cutouts(folder: StrPath, split: str) -> dict[str, list[Image.Image]]:
    """RGBA pictures of each class of "train" or "test". The two share no class.

    A class is a subfolder, or a loose file. `train/` and `test/` subfolders give the split;
    without them, every third class in name order is a test class.
    """
    root = Path(folder)
    if (root / "train").is_dir() and (root / "test").is_dir():
        train, test = _classes(root / "train"), _classes(root / "test")
        if shared := sorted(train.keys() & test.keys()):
            raise Img2kgError(f"{root}: train/ and test/ both hold {', '.join(shared)}")
    else:
        train = _classes(root)
        test = {label: train.pop(label) for label in list(train)[1::3]}
    if not train or not test:
        raise Img2kgError(
            f"{root} needs pictures of at least two classes: one to train, one to test"
        )
    chosen = train if split == "train" else test
    return {label: [_open(path) for path in paths] for label, paths in chosen.items()}


def _classes(folder: Path) -> dict[str, list[Path]]:
    classes = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).with_suffix("").parts
        if path.suffix.lower() in SUFFIXES and not any(part.startswith(".") for part in parts):
            classes[parts[0].replace("_", " ")].append(path)
    return dict(classes)


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path) as stored:
            picture = ImageOps.exif_transpose(stored).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise Img2kgError(f"cannot read the cut-out {path}: {error}") from error
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return picture
