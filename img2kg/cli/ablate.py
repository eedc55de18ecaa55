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
    type=_options.INPUT_PATH,
    help="Labelled pictures, as for `train deictic`.  [default: 300 scenes of drawn shapes]",
)
@_options.classifier
@click.option("--split", type=_options.SPLIT, default="train")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Use the first N pictures.")
@_options.seed(help="Draws the random groups.")
@_options.output(
    default="ablation.png",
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
