"""The `img2kg` command. Each public module here is one command, a thin layer over the library.

Commands import the library inside their bodies, so that `--help` answers at once.
"""

import click

from img2kg.cli._group import PackageGroup
from img2kg.version import __version__


@click.group(
    cls=PackageGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__)
def main() -> None:
    """Turn photos into an RDF knowledge graph, then search it or load it into a store."""
