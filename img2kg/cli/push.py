from pathlib import Path
from typing import Any

import click

from img2kg.cli import _store
from img2kg.cli._options import INPUT_FILE


@click.command()
@click.argument("file", type=INPUT_FILE)
@click.argument("url")
@click.option("--dry-run", is_flag=True, help="Only read the store, and say what would change.")
@click.option(
    "--batch-size",
    type=click.IntRange(1),
    default=2000,
    help="Triples in a request. A photo is never split.",
)
@_store.push_options
def push(file: Path, url: str, batch_size: int, **options: Any) -> None:
    """Load a graph FILE into the triple store whose update endpoint is URL.

    A photo's earlier facts are replaced, and what others added stays. Safe to repeat.

    \b
      img2kg push graph.ttl http://localhost:7878/update
    """
    _store.pusher(url, **options)(file, batch_size=batch_size)
