"""`img2kg synth`."""

from pathlib import Path
from typing import Any

import click

from img2kg.cli import _options


@click.command()
@click.argument("cutouts", required=False, type=click.Path(exists=True, file_okay=False))
@_options.output(
    type=click.Path(file_okay=False, path_type=Path),
    default="synth",
    help="A new or empty folder, for the pictures and scenes.jsonl.",
)
@click.option("--train", type=int, default=2628, help="Training scenes.")
@click.option("--test", type=int, default=432, help="Test scenes.")
@click.option("--side", type=int, default=224, help="In pixels.")
@click.option("--seed", type=int, default=0)
def synth(output: Path, cutouts: str | None, **options: Any) -> None:
    """Compose scenes of two objects, labelled above, beside or behind.

    CUTOUTS is a folder of pictures of single objects on transparent grounds, with a subfolder for
    each class. Without it, the objects are drawn shapes. Training and test scenes share no class
    and no background colour.
    """
    from img2kg.training.synth import write_synthetic

    written = write_synthetic(output, cutouts, **options)
    scenes = f"{options['train']:,} training and {options['test']:,} test scenes"
    click.echo(f"Wrote {scenes} to {click.format_filename(written)}", err=True)
