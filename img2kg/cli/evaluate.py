"""`img2kg evaluate`."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from img2kg.cli import _options
from img2kg.cli._messages import messages

if TYPE_CHECKING:
    from img2kg.training.evaluation import Score

_LINE = "{:40} {:>6} {:>14} {:>9} {:>7}"


@click.command()
@_options.data
@_options.negatives
@click.option(
    "--split",
    type=_options.SPLIT,
    help="The rows to score; those that name no split always count.  "
    "[default: test, or val with --calibrate]",
)
@click.option(
    "--only",
    metavar="RELATION,...",
    default="",
    show_default=False,
    help="Count only these relations.",
)
@click.option("--format", "style", type=click.Choice(["table", "json"]), default="table")
@click.option(
    "--calibrate",
    is_flag=True,
    help="Instead, fit the detector's object threshold. Every object must be labelled in DATA.",
)
@click.option(
    "--patterns",
    type=_options.INPUT_FILE,
    help="Instead, score concepts by the captions in DATA. This JSON gives each a pattern.",
)
@_options.models
def evaluate(
    data: tuple[Path, ...],
    negatives: Any,
    split: str | None,
    only: str,
    style: str,
    calibrate: bool,
    patterns: Path | None,
    **models: Any,
) -> None:
    """Score the models on labelled data, beside the frequency baseline.

    DATA is scene files, folders of them, or a folder of VRD's or Visual Genome's official files.
    """
    from img2kg.training import calibration, evaluation
    from img2kg.training.sources import find_sources
    from img2kg.vision.settings import Settings

    click.get_current_context().with_resource(messages())
    sources, settings = find_sources(data, negatives), Settings(**models)
    if patterns and (calibrate or only):
        raise click.UsageError("--patterns goes with neither --calibrate nor --only")
    if calibrate:
        fitted = calibration.fit_object_threshold(sources, settings, split or "val")
        as_json = json.dumps({"object_threshold": fitted})
        click.echo(as_json if style == "json" else f"--object-threshold {fitted}")
        return
    if patterns:
        scores = evaluation.evaluate_captions(data, patterns, settings, split or "test")
    else:
        names = only.replace(",", " ").split()
        scores = evaluation.evaluate(sources, settings, split or "test", names)
    if style == "json":
        click.echo(json.dumps([score._asdict() for score in scores], indent=1))
    else:
        _print_tables(scores)


def _print_tables(scores: Sequence["Score"]) -> None:
    def percent(value: float | None) -> str:
        return "-" if value is None else f"{100 * value:.1f}"

    for (data, task), rows in groupby(scores, key=lambda score: (score.data, score.task)):
        click.secho(
            _LINE.format(f"{data}: {task} (%)", "model", "95% interval", "baseline", "count"),
            bold=True,
        )
        for row in rows:
            name = row.measure if row.relation == "all" else f"  {row.relation} {row.measure}"
            span = f"{percent(row.low)} to {percent(row.high)}" if row.items else "-"
            click.echo(
                _LINE.format(name, percent(row.model), span, percent(row.baseline), row.items)
            )
        click.echo()
