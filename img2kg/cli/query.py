import signal
from pathlib import Path
from typing import Any

import click

from img2kg.cli import _store


@click.command()
@click.argument("source")
@click.argument("sparql")
@_store.answer_format
@click.option("--allow-service", is_flag=True, help="Let a SERVICE clause contact its server.")
@_store.connection_options
def query(source: str, sparql: str, form: str, allow_service: bool, **connection: Any) -> None:
    """Run SPARQL on a graph file or an endpoint URL.

    SPARQL is the query's text, a .rq file, or - for standard input. Our prefixes (kg: obj: rel:
    schema: foaf: and the others in the graph) need no declaration.

    \b
      img2kg query graph.ttl 'SELECT ?n { [] schema:name ?n ; foaf:depicts [a obj:Dog] }'
    """
    from img2kg.knowledge.query import query as answer_to

    if sparql == "-" or ("{" not in sparql and Path(sparql).suffix.lower() in (".rq", ".sparql")):
        with click.open_file(sparql, encoding="utf-8-sig", errors="surrogateescape") as file:
            sparql = file.read()
    graph = _store.source(source, **connection)
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)  # Oxigraph never checks for Ctrl-C
    try:
        answer = answer_to(graph, sparql, allow_service=allow_service)
    finally:
        signal.signal(signal.SIGINT, handler)
    click.echo(getattr(answer, f"to_{form}")().encode(), nl=False)
