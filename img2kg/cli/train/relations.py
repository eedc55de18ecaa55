"""`img2kg train relations`."""

from pathlib import Path
from typing import Any

import click

from img2kg.cli import _options
from img2kg.cli.train import _epochs


@click.command()
@_options.data
@_options.negatives
@_options.model_output("relations")
@click.option(
    "--start",
    metavar="shipped|FILE",
    help="Build on this model: keep its relations, and add or replace those of DATA.",
)
@_options.epochs(default=12)
@_options.seed()
@click.option(
    "--loss",
    type=click.Choice(["sigmoid", "margin"]),
    default="sigmoid",
    help="One masked sigmoid a relation, or the paper's multi-label margin loss.",
)
@click.option(
    "--without",
    type=click.Choice(["labels", "masks", "boxes", "context", "pixels"]),
    multiple=True,
    help="Leave a branch out. May be repeated.",
)
@click.option(
    "--as-spelled",
    is_flag=True,
    help="Learn the data's own predicates, instead of mapping them onto the ontology.",
)
@click.option(
    "--cutouts",
    type=_options.INPUT_FOLDER,
    help="Cut-outs for the deictic MLP's synthetic scenes.  [default: drawn shapes]",
)
@click.option(
    "--synthetic",
    type=click.IntRange(0),
    default=900,
    help="How many synthetic scenes the deictic MLP learns from.",
)
@click.option(
    "--rooms",
    type=click.IntRange(0),
    default=0,
    help="How many simulated rooms teach on, inside, above, in front of, beside and near.",
)
@_options.device
def relations(
    data: tuple[Path, ...],
    negatives: Any,
    output: Path,
    start: str | None,
    without: tuple[str, ...],
    cutouts: Path | None,
    device: str,
    **recipe: Any,
) -> None:
    """Train the relationship network, for `extract --relations`.

    DATA is scene files, folders of them, or a folder of VRD's or Visual Genome's official files.
    If it is interrupted, the same command goes on from the last epoch.
    """
    from img2kg.training.relations import RelationsRecipe, train_relations
    from img2kg.training.sources import find_sources
    from img2kg.vision.configs import BRANCHES
    from img2kg.vision.settings import RELATIONS

    sources = find_sources(data, negatives)
    for source in sources:
        click.echo(f"{source.path}: --negatives {source.negatives}", err=True)
    branches = tuple(name for name in BRANCHES if name not in without)
    about = train_relations(
        sources,
        output,
        RelationsRecipe(branches=branches, **recipe),
        start=RELATIONS if start == "shipped" else start,
        cutouts=cutouts,
        device=device,
        report=_epochs.report,
    )
    asserted = ", ".join(f"{name} {at}" for name, at in sorted(about["thresholds"].items()))
    tried = about["training"]["relations"]
    left_out = ", ".join(name for name in tried if name not in about["thresholds"])
    click.echo(f"Relations and their thresholds: {asserted or 'none'}", err=True)
    click.echo(f"Never asserted: {left_out or 'none'}", err=True)
    _epochs.finish(about, output)
