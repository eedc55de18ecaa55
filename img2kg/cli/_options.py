"""Options that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
INPUT_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
INPUT_PATH = click.Path(exists=True, path_type=Path)
SPLIT = click.Choice(["train", "val", "test"])

# These take further keywords of `click.option`.
output = partial(click.option, "-o", "--output", type=click.Path(dir_okay=False, path_type=Path))
probability = partial(click.option, type=click.FloatRange(0, 1), metavar="P")
epochs = partial(click.option, "--epochs", type=click.IntRange(1))
seed = partial(click.option, "--seed", type=click.IntRange(0, 2**32), default=0)

device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda", "mps"]),
    default="auto",
    help="Where the models run. auto takes a CUDA GPU if there is one.",
)

exact = click.option("--exact", is_flag=True, help="Run in plain fp32 PyTorch: slower.")
classifier = click.option("--model", type=INPUT_FILE, help="A classifier from `train deictic`.")
data = click.argument("data", nargs=-1, required=True, type=INPUT_PATH)
negatives = click.option(
    "--negatives",
    type=click.Choice(["all", "subjects", "pairs", "none"]),
    help="Where an unlisted relation is false: for all pairs, for the pairs of labelled "
    "subjects, for labelled pairs, or nowhere.  [default: all; vcoco, hico, vrd, vg, vsr "
    "and simulated-rooms are known by name]",
)

concepts = click.option(
    "--concepts",
    type=INPUT_FILE,
    multiple=True,
    help="Your own subject terms: one a line, or SKOS. May be repeated.",
)
ontology = click.option(
    "--ontology",
    type=INPUT_FILE,
    multiple=True,
    help="An RDF file with your own classes, relations and axioms. May be repeated.",
)


def is_given(name: str) -> bool:
    """Whether the user typed this option of the running command."""
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


def together[Command: Callable[..., Any]](
    *options: Callable[[Any], Any],
) -> Callable[[Command], Command]:
    """One decorator for these options, which --help lists in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def model_output[Command: Callable[..., Any]](kind: str) -> Callable[[Command], Command]:
    def named(_: click.Context, __: click.Parameter, path: Path) -> Path:
        if path.suffix != ".safetensors":
            raise click.BadParameter(f"{path} must end in .safetensors")
        return path

    return output(
        default=f"{kind}.safetensors",
        callback=named,
        help="The model file. Its learning curve goes beside it, as NAME.curve.png.",
    )


# The options that fill `Settings`, under the names of its fields.
models = together(
    click.option(
        "--papers",
        is_flag=True,
        help="Run the two papers' pipeline alone: Faster R-CNN, VGG16 and the FC-7 MLP.",
    ),
    click.option(
        "--detector",
        metavar="NAME|FILE",
        help="detr, faster-rcnn, faster-rcnn-mobile, or a Faster R-CNN weights file.  "
        "[default: faster-rcnn on a CUDA GPU or with --papers, otherwise detr]",
    ),
    click.option("--relations", type=INPUT_FILE, help="A model from `train relations`."),
    probability(
        "--object-threshold",
        help="The least detector score of an object; `evaluate --calibrate` fits one.",
    ),
    click.option(
        "--deictic",
        type=click.Choice(["both", "boxes", "mlp"]),
        help="What decides above, beside and in front: the relationship network (boxes), "
        "the FC-7 MLP, or both.  [default: both, or mlp with --papers]",
    ),
    device,
    exact,
)
