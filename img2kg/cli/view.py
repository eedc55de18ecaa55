"""`img2kg view`."""

import logging
import threading
import webbrowser
from pathlib import Path
from typing import Any

import click

from img2kg.cli import _options


@click.command()
@click.argument("graph", type=_options.INPUT_FILE)
@click.option(
    "--photos", type=_options.INPUT_FOLDER, help="The folder that was given to `extract`."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    show_default=False,
    help="[default: a free one]",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=10,
    metavar="SECONDS",
    help="The longest that a SPARQL query may run.",
)
@click.option(
    "--relations", type=_options.INPUT_FILE, help="The model that `extract` was given, for Why?"
)
def view(graph: Path, port: int, no_browser: bool, **options: Any) -> None:
    """Browse a graph's facts on its photos, in a page that only this machine can reach."""
    from waitress.server import create_server

    from img2kg.viewer.app import viewer_app

    click.echo(f"Reading {click.format_filename(graph)}", err=True)
    app = viewer_app(graph, **options)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server: Any = create_server(app, host="127.0.0.1", port=port, threads=8)
    except OSError as error:
        raise click.ClickException(f"cannot listen on port {port}: {error.strerror}") from error
    address = f"http://127.0.0.1:{server.effective_port}/"
    click.echo(address)
    click.echo(f"SPARQL endpoint: {address}sparql. Ctrl-C stops the viewer.", err=True)
    if not no_browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.run()
