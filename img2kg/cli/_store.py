"""Options and steps shared by the commands that talk to a triple store."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from img2kg.cli._options import together

if TYPE_CHECKING:
    from img2kg.knowledge.query import OpenGraph
    from img2kg.knowledge.stores.endpoint import Endpoint
    from img2kg.knowledge.stores.push import PushReport

answer_format = click.option(
    "--format", "form", type=click.Choice(["table", "csv", "json"]), default="table"
)


# The options that `source` and `pusher` take as keywords.
connection_options = together(
    click.option("--graph", metavar="IRI", help="A named graph.  [default: the default graph]"),
    click.option(
        "--user", metavar="NAME", help="Log in, with $IMG2KG_PASSWORD or a password asked for."
    ),
    click.option(
        "--auth",
        type=click.Choice(["basic", "digest", "bearer"]),
        help="bearer sends $IMG2KG_TOKEN, or asks for it.  [default: what the store asks for]",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 86400, min_open=True),
        default=60,
        metavar="SECONDS",
        help="How long to wait for the store.",
    ),
    click.option(
        "--retries",
        type=click.IntRange(0, 20),
        default=4,
        help="Further tries when the store is busy or out of reach.",
    ),
)

# The options that `pusher` takes as keywords.
push_options = together(
    connection_options,
    click.option(
        "--prune",
        is_flag=True,
        help="Also remove from the store our photos and names that the graph no longer has.",
    ),
    click.option(
        "--yes", is_flag=True, help="Do not ask before pruning over a tenth of the photos."
    ),
    click.option(
        "--query-url",
        metavar="URL",
        help="Where the store answers queries.  [default: worked out from the update URL]",
    ),
    click.option("--with-ontology", is_flag=True, help="Push the ontology too."),
)


def source(name: str, **connection: Any) -> "OpenGraph":
    """The file or the endpoint that a command's argument names."""
    from img2kg.knowledge.query import is_url, open_graph

    if is_url(name):
        return _endpoint(name, **connection)
    return open_graph(name, graph=connection["graph"])


def pusher(
    url: str,
    *,
    with_ontology: bool,
    prune: bool,
    yes: bool,
    dry_run: bool = False,
    **connection: Any,
) -> Callable[..., None]:
    """Log in and check the store now. The result pushes an RDF file and prints a summary."""
    from img2kg.knowledge.stores.push import check_store, push
    from img2kg.knowledge.terms import one_line

    store = _endpoint(url, **connection)
    if not dry_run:
        check_store(store)

    def run(path: Path, **options: Any) -> None:
        options |= {"with_ontology": with_ontology, "prune": prune, "yes": yes, "dry_run": dry_run}
        done = push(path, store, ask=_confirm, **options)
        for name in done.pruned_names if dry_run else ():
            click.echo(f"Would prune {one_line(name)}")
        click.echo(("Dry run, nothing sent. " if dry_run else "") + _summary(done, prune), err=True)

    return run


def _confirm(warning: str) -> bool:
    return sys.stdin.isatty() and click.confirm(f"{warning}\nGo ahead?", err=True)


def _summary(done: "PushReport", prune: bool) -> str:
    counts = [f"{done.added:,} added", f"{done.replaced:,} replaced"]
    if done.amended:
        counts.append(f"{done.amended:,} amended")
    counts.append(f"{done.unchanged:,} unchanged")
    details = [f"{done.triples:,} triples", f"{done.requests:,} requests"]
    if prune:
        counts.append(f"{done.pruned:,} pruned")
        details.append(f"{len(done.pruned_names):,} names removed")
    return f"Photos: {', '.join(counts)} ({', '.join(details)})."


def _endpoint(
    url: str, user: str | None, auth: Literal["basic", "digest", "bearer"] | None, **options: Any
) -> "Endpoint":
    from img2kg.knowledge.stores.connection import Login
    from img2kg.knowledge.stores.endpoint import Endpoint

    login = None
    if auth == "bearer":
        login = Login(secret=_secret("IMG2KG_TOKEN", "Token"), scheme=auth)
    elif user:
        login = Login(user, _secret("IMG2KG_PASSWORD", f"Password for {user}"), auth)
    elif auth:
        raise click.UsageError(f"--auth {auth} needs --user")
    return Endpoint(url, login=login, **options)


def _secret(variable: str, prompt: str) -> str:
    if variable in os.environ:
        return os.environ[variable]
    if not sys.stdin.isatty():
        raise click.ClickException(f"set {variable}: there is no terminal to ask on")
    return str(click.prompt(prompt, hide_input=True, err=True))
