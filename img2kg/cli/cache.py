"""`img2kg cache`"""

import click

from img2kg import cache as kept


@click.group(invoke_without_command=True)
@click.pass_context
def cache(context: click.Context) -> None:
    """Show or clear what img2kg keeps between runs.

    Set IMG2KG_CACHE to keep it in another folder.
    """
    if context.invoked_subcommand is None:
        click.echo(click.format_filename(kept.cache_root()))
        for name, part in kept.PARTS.items():
            click.echo(f"  {name:<9}{kept.part_size(name) / 1e6:>10,.1f} MB  {part.holds}")


@cache.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(kept.PARTS)))
def clear(parts: tuple[str, ...]) -> None:
    """Delete the named parts, or the whole cache. What is needed again is computed again."""
    sizes = {name: kept.part_size(name) for name in parts or kept.PARTS}
    kept.clear(*sizes)
    for name, size in sizes.items():
        click.echo(f"Cleared {name}: {size / 1e6:,.1f} MB", err=True)
