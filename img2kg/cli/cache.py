"""`img2kg cache`"""

import click

from img2kg.pipeline.cache import PARTS


@click.group(invoke_without_command=True)
@click.pass_context
def cache(context: click.Context) -> None:
    """Show or clear what img2kg keeps between runs.

    Set IMG2KG_CACHE to keep it in another folder.
    """
    if context.invoked_subcommand is None:
        from img2kg.files import cache_root
        from img2kg.pipeline.cache import cache_usage

        click.echo(click.format_filename(cache_root()))
        for part in cache_usage():
            click.echo(f"  {part.name:<9}{part.size / 1e6:>10,.1f} MB  {part.holds}")


@cache.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def clear(parts: tuple[str, ...]) -> None:
    """Delete the named parts, or the whole cache. What is needed again is computed again."""
    from img2kg.pipeline.cache import clear_cache

    for part in clear_cache(*parts):
        click.echo(f"Cleared {part.name}: {part.size / 1e6:,.1f} MB", err=True)
