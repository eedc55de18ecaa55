"""Reading a folder of cut-outs: pictures of single objects, with transparent surroundings."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from PIL import Image

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.photos.decode import decode
from img2kg.photos.formats import Kind, kind_of, reading

LONGEST_SIDE = 512  # cut-outs are shrunk to this on reading


def read_cutouts(folder: StrPath, split: str) -> dict[str, list[Callable[[], Image.Image]]]:
    """What loads the RGBA pictures of each class of "train" or "test". The two share no class.

    A class is a subfolder, or a loose file. `train/` and `test/` subfolders give the split;
    without them, every third class in name order is a test class. A picture is read when it is
    first drawn, so a few scenes from a large folder come quickly.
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
    return {label: [cache(partial(_open, p)) for p in paths] for label, paths in chosen.items()}


def _classes(folder: Path) -> dict[str, list[Path]]:
    classes = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith(".") for part in parts)
        if not hidden and path.is_file() and kind_of(path) is Kind.PHOTO:
            classes[(parts[0] if parts[1:] else path.stem).replace("_", " ")].append(path)
    return dict(classes)


def _open(path: Path) -> Image.Image:
    with reading(path) as stream:
        decoded = decode(stream, lambda *_: (LONGEST_SIDE,) * 2, keep_alpha=True)
        picture = decoded.image.convert("RGBA")
        solid = picture.getchannel("A").point(lambda alpha: alpha > 127)
        if solid.getbbox() is None:
            raise ValueError("this cut-out is all but transparent")
    if max(picture.size) > LONGEST_SIDE:
        picture = picture.crop(solid.getbbox())
        picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return picture
