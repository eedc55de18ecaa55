"""`img2kg ablate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from img2kg.cli import _options
from img2kg.cli._messages import messages


@click.command()
@click.option(
    "--scenes",
    type=click.Path(exists=True, path_type=Path),
    help="Labelled pictures, as for `train deictic`.  [default: 300 scenes of drawn shapes]",
)
@click.option("--model", type=_options.INPUT_FILE, help="A classifier from `train deictic`.")
@click.option(
    "--split", type=click.Choice(["train", "val", "test"]), default="train", show_default=True
)
@click.option("--count", type=click.IntRange(1), metavar="N", help="Use the first N pictures.")
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32),
    default=0,
    show_default=True,
    help="Draws the random groups.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="ablation.png",
    show_default=True,
    help="The figure: .png, .jpg or .svg. It replaces no file but an earlier figure.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every node's influence.")
@_options.device
def ablate(output: Path, as_json: bool, **options: Any) -> None:
    """Find the nodes of the whole-image classifier that each relation needs.

    For each hidden layer and relation, the quarter of the nodes with the most influence is
    zeroed. The tables give the accuracy that is left, beside that of random groups.
    """
    from img2kg.diagnostics import ablation
    from img2kg.diagnostics.ablation_figure import draw_ablation
    from img2kg.diagnostics.drawing import check_figure_path

    click.get_current_context().with_resource(messages())
    check_figure_path(output)
    found = ablation.ablate(**options)
    click.echo(json.dumps(asdict(found)) if as_json else found.tables())
    draw_ablation(found, output)
    click.echo(f"Wrote {click.format_filename(output)}", err=True)
