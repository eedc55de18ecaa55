"""`img2kg train`: one subcommand a model."""

import click

from img2kg.cli._group import PackageGroup


@click.group(cls=PackageGroup)
def train() -> None:
    """Train a model on labelled data."""
