import click

from img2kg.cli import _store


@click.command()
@click.argument("source", metavar="GRAPH")
@click.argument("words", nargs=-1)
@click.option(
    "--like",
    metavar="PHOTO",
    help="An example in place of words: a file, or the name or IRI of one of the graph's photos.",
)
@click.option(
    "--limit", type=click.IntRange(1), default=20, metavar="N", help="Show the best N photos."
)
@_store.answer_format
def search(source: str, words: tuple[str, ...], like: str | None, limit: int, form: str) -> None:
    """Rank a graph's photos for any words, the best first.

    GRAPH is a file that `extract` wrote, with its index beside it. Each line says what it rests
    on: "stated" is what the graph says, and "guess" is what only the index holds. A photo
    is "stated" only if the graph says all that you asked. The score only orders one search.

    \b
      img2kg search graph.ttl 'woman reading in bed'
      img2kg search graph.ttl --like photos/barn.jpg
    """
    if bool(words) == (like is not None):
        raise click.UsageError("Give either some words or --like PHOTO.")

    from img2kg.knowledge.terms import one_line
    from img2kg.retrieval.searcher import search as hits_of

    hits = hits_of(source, " ".join(words) if words else None, like=like, limit=limit)
    click.echo(getattr(hits, f"to_{form}")().encode(), nl=False)
    if hits.reading:
        click.echo(one_line(f"Read as: {hits.reading}."), err=True)
    if hits.reading and hits.unread:
        click.echo(one_line(f"Only likeness answers for: {', '.join(hits.unread)}"), err=True)
    click.echo(f"The best {len(hits):,} of {hits.total:,} photos", err=True)
