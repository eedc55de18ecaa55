from typing import Any

import click

from img2kg.cli import _options, _store


@click.command()
@click.argument("source")
@click.argument("search", nargs=-1, required=True)
@_options.probability(
    "--min-confidence",
    default=0,
    show_default=False,
    help="Count only the objects, relations and concepts that score at least P.",
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Show only the best N photos.")
@click.option("--sparql", is_flag=True, help="Also print the SPARQL that ran, on standard error.")
@_store.answer_format
@_store.connection_options
def find(
    source: str,
    search: tuple[str, ...],
    min_confidence: float,
    limit: int | None,
    sparql: bool,
    form: str,
    **connection: Any,
) -> None:
    """List the photos of which the graph states something, the most confident first.

    SOURCE is a graph file or an endpoint URL. SEARCH is a phrase or a first-order formula. The
    exit status is 1 if no photo matches. For any other words, use `img2kg search`.

    \b
      img2kg find graph.ttl 'person riding horse, dog near horse'
      img2kg find graph.ttl 'cat or dog on the beach, no people, before 1990'
      img2kg find graph.ttl 'exists x, y: Animal(x) & Furniture(y) & On(x,y)'
    """
    from img2kg.retrieval.finder import find as matches_of

    graph = _store.source(source, **connection)
    found = matches_of(graph, " ".join(search), min_confidence=min_confidence, limit=limit)
    for query in found.sparql if sparql else ():
        click.echo(f"{query}\n", err=True)
    click.echo(getattr(found, f"to_{form}")().encode(), nl=False)
    for photo in found.undecided:
        click.echo(f"Too crowded to decide, so left out: {photo}", err=True)
    for note in found.notes:
        click.echo(note, err=True)
    count = f"{found.total:,} photos match" if found.total != 1 else "1 photo matches"
    click.echo(f"{count} {found.formula}", err=True)
    if not found.total:
        raise click.exceptions.Exit(1)
