"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda", "mps"]),
    default="auto",
    show_default=True,
    help="Where the models run. auto takes a CUDA GPU if there is one.",
)

exact = click.option("--exact", is_flag=True, help="Run in plain fp32 PyTorch: slower.")
seed = click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)


def model_output(kind: str) -> Callable[[Command], Command]:
    def named(_: click.Context, __: click.Parameter, path: Path) -> Path:
        if path.suffix != ".safetensors":
            raise click.BadParameter(f"{path} must end in .safetensors")
        return path

    return click.option(
        "-o",
        "--output",
        type=click.Path(dir_okay=False, path_type=Path),
        default=f"{kind}.safetensors",
        show_default=True,
        callback=named,
        help="The model file. Its learning curve goes beside it, as NAME.curve.png.",
    )


def models(command: Command) -> Command:
    """The options that fill `Settings`, under the names of its fields."""
    for option in (
        exact,
        device,
        click.option(
            "--deictic",
            type=click.Choice(["both", "boxes", "mlp"]),
            default="both",
            show_default=True,
            help="What decides above, beside and in front: the relationship network (boxes), "
            "the FC-7 MLP, or both.",
        ),
        click.option(
            "--object-threshold",
            type=click.FloatRange(0, 1),
            metavar="P",
            help="The least detector score of an object; `evaluate --calibrate` fits one.",
        ),
        click.option("--relations", type=INPUT_FILE, help="A model from `train relations`."),
        click.option(
            "--detector",
            metavar="NAME|FILE",
            help="detr, faster-rcnn, faster-rcnn-mobile, or a Faster R-CNN weights file.  "
            "[default: faster-rcnn on a CUDA GPU, otherwise detr]",
        ),
    ):
        command = option(command)
    return command


def data(command: Command) -> Command:
    """Labelled data: the argument `data` and the option `negatives`."""
    paths = click.argument(
        "data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
    )
    negatives = click.option(
        "--negatives",
        type=click.Choice(["all", "subjects", "pairs", "none"]),
        help="Where an unlisted relation is false: for all pairs, for the pairs of labelled "
        "subjects, for labelled pairs, or nowhere.  [default: all; vcoco, hico, vrd, vg and vsr "
        "are known by name]",
    )
    return paths(negatives(command))
