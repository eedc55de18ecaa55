"""`img2kg extract`"""

import inspect
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from img2kg.cli import _options, _store
from img2kg.cli._messages import messages

if TYPE_CHECKING:
    from img2kg.pipeline.run import Report

SOME_SKIPPED = 3


@click.command()
@click.argument(
    "paths",
    nargs=-1,
    metavar="PATH...",
    type=click.Path(readable=False, path_type=Path),
)
@_options.output(
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="RDF (.ttl .nt .nq .trig .jsonld .rdf), scenes (.jsonl) or logic (.fol .p).  "
    "[default: Turtle on stdout, unless --push]",
)
@click.option(
    "--boxes",
    type=_options.INPUT_FILE,
    help="Your own boxes in place of the detector's: COCO JSON (.json) or a scene file. PATH is "
    "then optional, and says where their photos are.",
)
@_options.models
@_options.probability(
    "--min-confidence",
    help="Keep the objects, relations and concepts that score at least P, in place of their "
    "own thresholds.",
)
@_options.concepts
@_options.ontology
@click.option("--gps", is_flag=True, help="Record where each photo was taken.")
@click.option("--base", metavar="IRI", help="What the IRIs of photos and objects begin with.")
@click.option("--no-cache", is_flag=True, help="Neither use earlier results nor keep these.")
@click.option("--ray", metavar="ADDRESS", help="Run the models on this Ray cluster.")
@click.option("--push", metavar="URL", help="Load the graph into this update endpoint's store.")
@_store.push_options
def extract(
    paths: tuple[Path, ...],
    output: Path | None,
    base: str | None,
    ontology: tuple[Path, ...],
    no_cache: bool,
    push: str | None,
    **options: Any,
) -> None:
    """Turn photos, and folders of them, into a knowledge graph.

    Results are cached, so the same command resumes a run that was stopped. A photo that cannot
    be read is named and skipped, and the exit status is then 3. An RDF file gets an index for
    `img2kg search` beside it.
    """
    from img2kg.knowledge.extension import load_ontology
    from img2kg.knowledge.output import write as write_alone
    from img2kg.pipeline.extractor import Extractor
    from img2kg.pipeline.inputs import check_output
    from img2kg.retrieval.index import index_path
    from img2kg.retrieval.indexing import gets_index
    from img2kg.retrieval.indexing import write as write_with_index

    started = time.monotonic()
    keywords = inspect.signature(Extractor).parameters.keys() & options
    chosen = {name: options.pop(name) for name in keywords}  # the rest are the store's
    if not paths and not chosen["boxes"]:
        raise click.UsageError("Name some photos or folders, or give --boxes.")
    for given in paths:
        if not os.path.lexists(given):  # a link to an unmounted drive is only skipped
            raise click.UsageError(f"{click.format_filename(given)!r} does not exist.")
    if output:
        files = (chosen[name] for name in ("boxes", "detector", "relations"))
        check_output(output, [*paths, *ontology, *chosen["concepts"], *filter(None, files)])
    extended = load_ontology(*ontology)
    deliver = _delivery(output, push, options)
    context = click.get_current_context()
    # Ray prints its notices on stdout, which is for the graph alone.
    context.with_resource(redirect_stdout(sys.stderr))
    extractor = Extractor(cache=not no_cache, progress=True, ontology=extended, **chosen)
    click.echo(extractor.plan.summary, err=True)
    if (path := output) is None:  # a temporary file, so that stdout too gets all or nothing
        folder = context.with_resource(tempfile.TemporaryDirectory(prefix="img2kg-"))
        path = Path(folder, "graph.ttl")
    with messages(), closing(extractor.extract(paths)) as scenes:
        write = write_with_index if output else write_alone
        write(scenes, path, base=base, ontology=extractor.ontology)
    click.echo(_summary(scenes.report, output, time.monotonic() - started), err=True)
    if output and gets_index(scenes, output):
        click.echo(f"Wrote {click.format_filename(index_path(output))}, for `search`", err=True)
    deliver(path)
    if scenes.report.skipped:
        raise click.exceptions.Exit(SOME_SKIPPED)


def _delivery(
    output: Path | None, url: str | None, store: dict[str, Any]
) -> Callable[[Path], None]:
    """What becomes of the finished file. A store is checked now, before hours of work."""
    from img2kg.knowledge.rdffile import SYNTAXES

    if url is not None:
        if output and output.suffix.lower() not in SYNTAXES:
            raise click.UsageError(f"--push needs RDF: end -o in {', '.join(SYNTAXES)}")
        push = _store.pusher(url, **store)
        return partial(_push_or_keep, push, is_temporary=not output)
    for name in store:
        if _options.is_given(name):
            raise click.UsageError(f"--{name.replace('_', '-')} needs --push")
    return (lambda _: None) if output else partial(_print, click.open_file("-", "wb"))


def _push_or_keep(push: Callable[[Path], None], path: Path, is_temporary: bool) -> None:
    """A push that fails or is refused leaves the graph, so the photos need not be read again."""
    try:
        push(path)
    except BaseException:
        if is_temporary:
            path = Path(shutil.move(path, tempfile.mkdtemp(prefix="img2kg-")))
        kept = click.format_filename(path)
        click.echo(f"The graph is kept in {kept}, which `img2kg push` can load", err=True)
        raise


def _print(stdout: IO[bytes], path: Path) -> None:
    with path.open("rb") as graph:
        shutil.copyfileobj(graph, stdout)
    stdout.flush()


def _summary(report: "Report", output: Path | None, seconds: float) -> str:
    def count(number: int, noun: str) -> str:
        return f"{number:,} {noun}{'s' * (number != 1)}"

    lines = [
        f"{count(report.photos, 'photo')} in {seconds:,.1f} s "
        f"({report.analysed:,} analysed, {report.photos - report.analysed:,} already known): "
        f"{count(report.objects, 'object')}, {count(report.relations, 'relation')}, "
        f"{count(report.concepts, 'concept')}"
    ]
    if report.skipped:
        lines.append(f"Skipped {count(len(report.skipped), 'file')}, named above")
    if output:
        lines.append(f"Wrote {click.format_filename(output)}")
    return "\n".join(lines)
