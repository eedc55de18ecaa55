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
    help="A new or empty folder, for the scene file and any pictures.",
)
@click.option("--rooms", is_flag=True, help="Simulate rooms in three dimensions instead.")
@click.option("--train", type=int, default=2628, help="Training scenes.")
@click.option("--test", type=int, default=432, help="Test scenes.")
@click.option("--side", type=int, default=224, help="In pixels.")
@click.option("--seed", type=int, default=0)
def synth(output: Path, cutouts: str | None, rooms: bool, side: int, **options: Any) -> None:
    """Compose scenes of two objects, labelled above, beside or behind.

    CUTOUTS is a folder of pictures of single objects on transparent grounds, with a subfolder for
    each class. Without it, the objects are drawn shapes. Training and test scenes share no class
    and no background colour.

    With --rooms, a scene has the boxes of several things and no picture. Its pairs are labelled
    true or false for on, inside, above, in front of, beside and near.
    """
    if rooms and (cutouts or _options.is_given("side")):
        given = "CUTOUTS" if cutouts else "--side"
        raise click.UsageError(f"--rooms makes boxes and no pictures: leave out {given}")

    from img2kg.training.synth import write_rooms, write_synthetic

    if rooms:
        written = write_rooms(output, **options)
    else:
        written = write_synthetic(output, cutouts, side=side, **options)
    scenes = f"{options['train']:,} training and {options['test']:,} test scenes"
    click.echo(f"Wrote {scenes} to {click.format_filename(written)}", err=True)
