"""`img2kg train detector`."""

from pathlib import Path
from typing import Any

import click

from img2kg.cli import _options
from img2kg.cli.train import _epochs


@click.command()
@click.argument("data", type=_options.INPUT_FILE)
@_options.model_output("detector")
@click.option(
    "--photos", type=_options.INPUT_FOLDER, help="Where the photos are.  [default: near DATA]"
)
@click.option(
    "--start",
    metavar="NAME|FILE",
    default="resnet18",
    help="An ImageNet backbone (resnet18, resnet50), COCO weights (faster-rcnn, "
    "faster-rcnn-mobile), or a detector file.",
)
@_options.epochs(default=12)
@click.option(
    "--side",
    type=click.IntRange(64, 800),
    default=384,
    help="The shorter side at which photos are read. Small objects need more.",
)
@click.option("--batch", type=click.IntRange(1), default=4, help="Photos a step.")
@_options.seed()
@_options.device
def detector(data: Path, output: Path, photos: Path | None, device: str, **recipe: Any) -> None:
    """Train Faster R-CNN on your own classes, for `extract --detector`.

    DATA is COCO JSON (.json) or a scene file. If training is interrupted, the same command goes
    on from the last epoch.
    """
    from img2kg.training.detector import DetectorRecipe, train_detector

    about = train_detector(
        data, output, DetectorRecipe(**recipe), photos=photos, device=device, report=_epochs.report
    )
    scores, count = about["training"]["val"], about["training"]["photos"]["val"]
    click.echo(f"AP {scores['AP']:.3f}, AP50 {scores['AP50']:.3f} on {count} validation photos")
    click.echo(f"Object threshold: {about['threshold']}", err=True)
    if about["threshold"] == 0.99:
        click.echo("Few objects will pass it: train longer, or lower --object-threshold", err=True)
    _epochs.finish(about, output)
