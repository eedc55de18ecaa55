"""What every trainer shows of its epochs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from img2kg.training.fitting import Epoch


def report(point: "Epoch") -> None:
    if point.number:
        figures = f"loss {point.loss:.4f}, val score {point.score:.4f}"
        click.echo(f"{point.stage}, epoch {point.number}: {figures}", err=True)


def finish(about: dict[str, Any], output: Path) -> None:
    """Draw the learning curve beside the model file."""
    from img2kg.training.curve import plot_curve
    from img2kg.training.fitting import Epoch

    picture = output.with_suffix(".curve.png")
    plot_curve([Epoch(**point) for point in about["training"]["curve"]], picture)
    click.echo(f"Wrote {output} and {picture}", err=True)
