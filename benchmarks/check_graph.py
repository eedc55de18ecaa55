"""Independent checks of a real graph: `python benchmarks/check_graph.py scenes.jsonl`.

rdflib and Oxigraph read every syntax, pySHACL applies the shapes, owlrl looks for anything that
was left out or contradicts, and each photo must satisfy its own formula.
"""

import sys
import tempfile
from pathlib import Path

import owlrl
import pyoxigraph as ox
import pyshacl
import rdflib

import img2kg
from img2kg.knowledge.namespaces import PREFIXES
from img2kg.knowledge.output import ontology_text
from img2kg.knowledge.rdffile import SYNTAXES

scenes = list(img2kg.read_scenes(sys.argv[1]))
graph = img2kg.to_graph(scenes)
print(f"{len(scenes)} photos, {len(graph):,} triples")
with tempfile.TemporaryDirectory() as folder:
    for extension in SYNTAXES:
        img2kg.write(scenes, path := Path(folder, f"graph{extension}"))
        (dataset := rdflib.Dataset()).parse(path)
        lines = ox.serialize(ox.parse(path=path), format=ox.RdfFormat.N_TRIPLES)
        theirs = {quad[:3] for quad in dataset.quads()}, set(rdflib.Graph().parse(data=lines))
        print(f"{extension}: both parsers give those triples: {theirs == (set(graph),) * 2}")
    finder = img2kg.Finder(path)
    found = sum(s.name in [m.name for m in finder.find(img2kg.formula(s))] for s in scenes)
    print(f"Photos that satisfy their own formula: {found}")

shapes = rdflib.Graph().parse(data=ontology_text(shapes=True))
print(f"Conforms to the shapes: {pyshacl.validate(graph, shacl_graph=shapes)[0]}", flush=True)
closed = graph + rdflib.Graph().parse(data=ontology_text())
(reasoner := owlrl.OWLRL_Semantics(closed, False, False)).closure()
missing = [
    (s, p, o)
    for s, p, o in closed - graph
    if "/photo/" in s
    and str(o if p == rdflib.RDF.type else p).startswith((PREFIXES["obj"], PREFIXES["rel"]))
]
print(f"owlrl: {len(missing)} triples left out, {len(reasoner.error_messages)} contradictions")
