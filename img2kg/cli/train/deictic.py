"""`img2kg train deictic`."""

from pathlib import Path
from typing import Any

import click

from img2kg.cli import _options
from img2kg.cli.train import _epochs


@click.command()
@_options.data
@_options.model_output("deictic")
@click.option("--paper", is_flag=True, help="Follow the paper: FC-7 alone, in batches of 10.")
@_options.epochs(default=30)
@_options.seed()
@_options.device
@_options.exact
def deictic(data: tuple[Path, ...], output: Path, device: str, exact: bool, **recipe: Any) -> None:
    """Train the whole-image classifier, for `explain --whole-image` and `ablate`.

    DATA is folders from `synth`, scene files, or .csv tables with the columns image and relation.
    """
    from img2kg.training.deictic import DeicticRecipe, train_deictic

    about = train_deictic(
        data, output, DeicticRecipe(**recipe), device=device, exact=exact, report=_epochs.report
    )
    for row in about["training"]["accuracy"]:
        click.echo("{data}, {split}: {right:.1%} of {count:,}".format_map(row))
    _epochs.finish(about, output)
