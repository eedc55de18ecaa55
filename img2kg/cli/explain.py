"""`img2kg explain`."""

import json
from pathlib import Path
from typing import Any

import click

from img2kg.cli import _options
from img2kg.cli._messages import messages

_FOR_BOTH = {"mask_size", "stride", "threshold", "device"}
_FOR_IMAGES = {"model", "relation"}


@click.command()
@click.argument("photo", type=_options.INPUT_FILE)
@_options.output(
    default="why.png",
    help="The picture: .png, .jpg or .svg. It replaces no file but an earlier figure.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the grid and its regions.")
@click.option("--fact", type=click.IntRange(1), metavar="N", help="Which fact.  [default: 1]")
@click.option("--concept", metavar="NAME", help="Explain this concept instead.")
@click.option("--label", metavar="NAME", help="Explain this object's label instead.")
@click.option("--whole-image", is_flag=True, help="Explain the whole-image classifier instead.")
@_options.classifier
@click.option("--relation", help="The classifier's label to explain.  [default: its answer]")
@click.option(
    "--mask-size",
    type=int,
    help="The mask's side, in 224ths of the photo's.  "
    "[default: to suit the claim's boxes, or 16 with --whole-image]",
)
@click.option("--stride", type=int, help="The mask's step.  [default: its size]")
@click.option(
    "--threshold",
    type=float,
    help="Regions whose E is above this many nats are outlined and listed.  "
    "[default: half the greatest E, or 0.01 with --whole-image]",
)
@_options.models
@_options.concepts
@_options.ontology
@_options.probability("--min-confidence", help="As in extract.")
@click.option(
    "--no-cache", "cache", flag_value=False, default=True, show_default=False, help="As in extract."
)
def explain(photo: Path, output: Path, as_json: bool, whole_image: bool, **options: Any) -> None:
    """List what is claimed of a photo, and say and draw what one claim rests on.

    A mask covers each part of the photo in turn, and E is how much that weakens the claim.
    The claims are those of `extract` with the same options.
    """
    others = options.keys() - _FOR_IMAGES - _FOR_BOTH if whole_image else _FOR_IMAGES
    for option in click.get_current_context().command.params:
        if option.name in others:
            if _options.is_given(option.name):
                clash = "does not go with" if whole_image else "needs"
                raise click.UsageError(f"{option.opts[0]} {clash} --whole-image")
            del options[option.name]

    from img2kg.diagnostics import explaining
    from img2kg.diagnostics.drawing import check_figure_path
    from img2kg.diagnostics.explanation_figure import draw_explanation
    from img2kg.knowledge.extension import load_ontology

    check_figure_path(output, [photo])
    click.get_current_context().with_resource(messages())
    if not whole_image:
        options["ontology"] = load_ontology(*options["ontology"])
    why = (explaining.explain_image if whole_image else explaining.explain)(photo, **options)
    draw_explanation(why, output)
    click.echo(json.dumps(why.to_json()) if as_json else why.text())
    click.echo(f"Wrote {click.format_filename(output)}", err=True)
