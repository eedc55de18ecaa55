from pathlib import Path

import click

from img2kg.cli import _options


@click.command()
@_options.output(
    help="A .ttl .nt .nq .trig .jsonld or .rdf file.  [default: Turtle on standard output]",
)
@click.option("--shapes", is_flag=True, help="The SHACL shapes that every graph meets, instead.")
def ontology(output: Path | None, shapes: bool) -> None:
    """Print the ontology: OWL classes, relations and axioms, and SKOS concepts."""
    from img2kg.knowledge.output import ontology_text, write_ontology

    if output:
        write_ontology(output, shapes=shapes)
    else:
        click.echo(ontology_text(shapes=shapes), nl=False)
