"""Training the whole-image classifier: the paper's recipe, or one that also reads the layout."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, check_writable
from img2kg.photos.decode import read_picture
from img2kg.progress import track
from img2kg.training.features import in_threads, picture_vector
from img2kg.training.fitting import Epoch, Schedule, resumable
from img2kg.training.labelled import Example, read_examples, respelled
from img2kg.training.splits import tenth_as_val
from img2kg.vision.configs import DeicticConfig
from img2kg.vision.deictic import IMAGE_SIDE, DeicticClassifier
from img2kg.vision.device import choose_device
from img2kg.vision.encoders.base import Encoder
from img2kg.vision.encoders.registry import load_encoder
from img2kg.vision.pixels import to_pixels


@dataclass(frozen=True)
class DeicticRecipe:
    """With `paper`: no layout, Adam at a steady 0.001, and batches of 10."""

    paper: bool = False
    epochs: int = 30
    seed: int = 0


def train_deictic(
    data: Sequence[StrPath],
    output: StrPath,
    recipe: DeicticRecipe = DeicticRecipe(),
    *,
    device: str = "auto",
    exact: bool = False,
    report: Callable[[Epoch], None] = lambda _: None,
) -> dict[str, Any]:
    """Learn one relation a picture, and return what the file says of itself.

    That includes the accuracy on each split of each of `data`. With no `val` pictures, a tenth of
    the `train` ones choose the best epoch.
    """
    check_writable(output)
    device = choose_device(device)
    sets = [read_examples(path) for path in data]
    examples = respelled([example for part in sets for example in part])
    relations = sorted({example.relation for example in examples})
    train, val = _split(examples)
    if len(relations) < 2 or not train or not val:
        paths = ", ".join(map(str, data))
        raise Img2kgError(f"{paths}: training needs at least two relations and two pictures")
    config = DeicticConfig(relations=relations, layout=not recipe.paper)
    features = picture_features(load_encoder(config.encoder, device, exact), examples).to(device)
    labels = torch.tensor([relations.index(e.relation) for e in examples], device=device)

    def right(model: DeicticClassifier, rows: Sequence[int]) -> float:
        guesses: Tensor = model(features[list(rows)]).argmax(1)
        return (guesses == labels[list(rows)]).float().mean().item()

    with resumable(map(Path, data), (recipe, exact), recipe.seed, device, report) as run:
        torch.manual_seed(recipe.seed)
        model = DeicticClassifier(config).to(device)
        rows = torch.tensor(train, device=device)
        run.fit(
            "deictic",
            model,
            Schedule(recipe.epochs, batch=10, rate=1e-3, decay=0, steady=True)
            if recipe.paper
            else Schedule(recipe.epochs, batch=64, rate=1e-3, decay=0.1),
            len(train),
            lambda at: F.cross_entropy(model(features[rows[at]]), labels[rows[at]]),
            lambda: right(model, val),
        )
        model.save(run.folder / "draft.safetensors")
        model = DeicticClassifier.load(run.folder / "draft.safetensors", device)
        owners = [number for number, part in enumerate(sets) for _ in part]
        test = [row for row, example in enumerate(examples) if example.split == "test"]
        accuracy = [
            {"data": Path(path).name, "split": split, "count": len(own), "right": right(model, own)}
            for number, path in enumerate(data)
            for split, chosen in (("train", train), ("val", val), ("test", test))
            if (own := [row for row in chosen if owners[row] == number])
        ]
        model.config.training = {**asdict(recipe), "accuracy": accuracy, "curve": run.curve()}
        model.save(output)
    return model.config.as_dict()


def picture_features(encoder: Encoder, examples: Sequence[Example]) -> Tensor:
    """What the classifier reads of each example, in fp16."""

    def describe(image: Path | Image.Image) -> Tensor:
        size = IMAGE_SIDE, IMAGE_SIDE
        return picture_vector(encoder, to_pixels(read_picture(image, lambda *_: size).image, size))

    described = in_threads(describe, (example.image for example in examples), encoder.workers)
    return torch.cat(list(track(described, "Encoding", "pictures", len(examples))))


def _split(examples: Sequence[Example]) -> tuple[list[int], list[int]]:
    """The rows of `train` and of `val`. The examples of one picture stay together."""
    splits = {example.image: example.split for example in examples}
    train, val = map(set, tenth_as_val(list(splits), list(splits.values())))
    return (
        [row for row, example in enumerate(examples) if example.image in train],
        [row for row, example in enumerate(examples) if example.image in val],
    )
