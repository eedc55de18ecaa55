from pathlib import Path
from typing import Any

import click

from img2kg.cli import _options, _store
from img2kg.errors import Img2kgError


@click.command()
@click.argument("source")
@click.argument("sparql")
@_store.answer_format
@click.option("--allow-service", is_flag=True, help="Let a SERVICE clause contact its server.")
@_store.connection_options
def query(source: str, sparql: str, form: str, allow_service: bool, **connection: Any) -> None:
    """Run SPARQL on a graph file or an endpoint URL.

    SPARQL is the query's text, a .rq file, or - for standard input. Our prefixes (kg: obj: rel:
    schema: foaf: and the others in the graph) need no declaration. A query on a file has no time
    limit unless you give --timeout.

    \b
      img2kg query graph.ttl 'SELECT ?n { [] schema:name ?n ; foaf:depicts [a obj:Dog] }'
    """
    from img2kg.knowledge.query import query as answer_to
    from img2kg.knowledge.sparql import MAX_LENGTH

    where = ""
    if sparql == "-" or ("{" not in sparql and Path(sparql).suffix.lower() in (".rq", ".sparql")):
        where = "" if sparql == "-" else f"{click.format_filename(sparql)}: "
        with click.open_file(sparql, encoding="utf-8-sig", errors="surrogateescape") as file:
            sparql = file.read(MAX_LENGTH + 1)
    graph = _store.source(source, **connection)
    timeout = connection["timeout"] if _options.is_given("timeout") else None
    try:
        answer = answer_to(graph, sparql, allow_service=allow_service, timeout=timeout)
    except Img2kgError as error:
        raise Img2kgError(f"{where}{error}") from error
    click.echo(getattr(answer, f"to_{form}")().encode(), nl=False)
