"""`img2kg train`: one subcommand a model."""

import click

from img2kg.cli._group import PackageGroup
from img2kg.cli._messages import messages


@click.group(cls=PackageGroup)
def train() -> None:
    """Train a model on labelled data."""
    click.get_current_context().with_resource(messages())
