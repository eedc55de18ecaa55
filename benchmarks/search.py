"""`search` beside the embedding alone, and its speed. docs/search.md holds the figures.

    python benchmarks/search.py accuracy DATA [--split test]
    python benchmarks/search.py tune DATA
    python benchmarks/search.py write PHOTOS graph.ttl --photos 100000
    python benchmarks/search.py speed graph.ttl

DATA has `scenes/vcoco.jsonl` and `captions.jsonl`. The embedding is SigLIP 2's, of the same photo
vectors as `search` has, with its text tower in fp32.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from graphs import graph_argument, time_command, timed, varied

import img2kg
from img2kg import Scene
from img2kg.knowledge.ontology import builtin
from img2kg.pipeline.entries import interaction_prompt
from img2kg.pipeline.own_words import prompt_vectors
from img2kg.retrieval import evidence
from img2kg.retrieval.language.request import read_loosely
from img2kg.retrieval.tables import Tables
from img2kg.training.captions import caption_rows
from img2kg.training.spellings import relations_spelled
from img2kg.vision.analysis import Analysis, Embedding
from img2kg.vision.hub import SIGLIP_SCALE

TEXTS = [
    "woman reading in bed",
    "person holding umbrella",
    "rust",
    "two people and a dog near a car, without bicycles, before 1990",
    "A man in a red shirt sits on a bench beside two women holding cups in a park at night.",
]
PHRASES = [
    "person",
    "two people",
    "object near object",
    "person near person near object",
    "person without dog",
    "no people",
    "exactly one person",
    "cat or dog or person",
]

data_argument = click.argument("data", type=click.Path(exists=True, path_type=Path))


class Task(NamedTuple):
    graph: Path
    relevant: list[tuple[str, set[str]]]  # each query, and the names of its photos
    prompts: list[str] | None = None  # the queries in the words that suit SigLIP


@click.group(help=__doc__)
@click.pass_context
def main(context: click.Context) -> None:
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))


def extracted(photos: list[Path], graph: Path) -> Path:
    img2kg.write(img2kg.extract([photo.resolve() for photo in photos], progress=True), graph)
    return graph


def interactions(data: Path, split: str, folder: Path, least: int = 2) -> Task:
    """Each "person VERB class" that is true of at least `least` photos."""
    ontology, photos_of = builtin(), defaultdict(set)
    scenes = img2kg.read_scenes(data / "scenes/vcoco.jsonl")
    scenes = [scene for scene in scenes if scene.image and scene.split == split]
    for scene in scenes:
        for claim in scene.relations:
            for name in ontology.relations.keys() & relations_spelled(claim.predicate, "true"):
                if claim.subject != claim.object:
                    photos_of[name, scene.objects[claim.object].label].add(scene.image.name)
    queries = sorted(query for query, photos in photos_of.items() if len(photos) >= least)
    verbs = {
        name: ontology.annotations(term, "kg:prompt") for name, term in ontology.relations.items()
    }
    return Task(
        extracted([scene.image for scene in scenes], folder / f"vcoco-{split}.ttl"),
        [(f"person {verbs[name][0]} {label}", photos_of[name, label]) for name, label in queries],
        [interaction_prompt(name, label, ontology) for name, label in queries],
    )


def captions(data: Path, split: str, folder: Path) -> Task:
    rows = [row for row in caption_rows(data / "captions.jsonl") if row.split == split]
    graph = extracted([data / row.image for row in rows], folder / f"captions-{split}.ttl")
    return Task(graph, [(text, {Path(row.image).name}) for row in rows for text in row.captions])


def average_precision(ranked: list[str], relevant: set[str]) -> float:
    """With one relevant photo, this is its reciprocal rank."""
    places = [place for place, name in enumerate(ranked, 1) if Path(name).name in relevant]
    return sum(found / place for found, place in enumerate(places, 1)) / len(relevant)


def precisions(scores: np.ndarray, task: Task, names: list[str]) -> np.ndarray:
    """Each query's average precision, from the scores [queries, photos]."""
    column = {name: at for at, name in enumerate(names)}
    averages = []
    for row, (_, photos) in zip(scores, task.relevant, strict=True):
        places = sorted(np.count_nonzero(row >= row[column[name]]) for name in photos)
        averages.append(sum(n / place for n, place in enumerate(places, 1)) / len(places))
    return np.array(averages)


def likeness(texts: list[str], searcher: img2kg.Searcher) -> tuple[np.ndarray, list[str]]:
    """[texts, photos], and the photos' names."""
    columns = searcher.index.columns
    names = [Path(names[0]).name for names in columns.names_of(np.arange(len(columns)))]
    return prompt_vectors(texts).numpy() @ searcher.index.vectors.T, names


def compare(title: str, task: Task) -> None:
    searcher, texts = img2kg.Searcher(task.graph), [text for text, _ in task.relevant]
    scores, names = likeness(texts, searcher)
    rows = {"the embedding": precisions(scores, task, names)}
    rankers = {"search": lambda text: searcher.search(text, limit=None)}
    if task.prompts:
        rows['the embedding of "a photo of..."'] = precisions(
            likeness(task.prompts, searcher)[0], task, names
        )
        rankers["find"] = img2kg.Finder(task.graph).find
    best = max(rows.values(), key=np.mean)
    for name, ranker in rankers.items():
        found = (([hit.name for hit in ranker(text)], photos) for text, photos in task.relevant)
        rows[name] = np.array([average_precision(*query) for query in found])
    print(f"{title}: {len(texts):,} queries, {len(names):,} photos")
    for name, values in rows.items():
        print(f"  {name:36} {values.mean():.3f}")
    gains = rows["search"] - best
    error = gains.std() / len(gains) ** 0.5
    print(f"  search gains {gains.mean():.3f} on the better embedding, standard error {error:.3f}")


@main.command()
@data_argument
@click.option("--split", default="test", show_default=True)
@click.pass_obj
def accuracy(folder: Path, data: Path, split: str) -> None:
    compare("Interactions, mAP", interactions(data, split, folder))
    compare("Caption to photo, mean reciprocal rank", captions(data, split, folder))


class Trial:
    """A task's score under the present weights, with all that does not depend on them kept."""

    def __init__(self, task: Task) -> None:
        searcher, texts = img2kg.Searcher(task.graph), [text for text, _ in task.relevant]
        self.task, tables = task, Tables(searcher.index.columns, with_guesses=True)
        self.likeness, self.names = likeness(texts, searcher)
        self.likeness -= searcher.index.columns["photo.hubness"]
        self.requests = [read_loosely(text, searcher.lexicon, lambda _: False) for text in texts]
        self.evidence = evidence.EvidenceScorer(tables)

    def score(self) -> float:
        logits = [self.evidence.logits(request).max(0) for request in self.requests]
        return precisions(SIGLIP_SCALE * self.likeness + logits, self.task, self.names).mean()


@main.command()
@data_argument
@click.pass_obj
def tune(folder: Path, data: Path) -> None:
    """Coordinate ascent on train and val. It prints the weights for retrieval/evidence.py."""
    tasks = product((interactions, captions), ("train", "val"))
    trials = [Trial(task(data, split, folder)) for task, split in tasks]

    def objective() -> float:
        scores = [trial.score() for trial in trials]
        return np.dot(scores, [1, 1, 5, 1])  # the captions' differences are smaller

    weights = evidence.WEIGHTS
    grid = product((0.5, 1, 1.5, 2, 3, 4, 6), (0.03, 0.1, 0.3), (0, 0.3, 1, 3))
    options = [evidence.Weight(*values) for values in grid]
    for kind in ("action", "class", "count", "concept"):
        scores = {}
        for weights[kind] in options:
            scores[weights[kind]] = objective()
        weights[kind] = max(scores, key=scores.get)
        print(kind, weights[kind], *(f"{trial.score():.4f}" for trial in trials), flush=True)


class Varied(Iterator[Scene]):
    """Real photos' candidates over and over, with other hashes, boxes, scores and vectors."""

    has_vectors = True

    def __init__(self, photos: Path, count: int) -> None:
        extractor = img2kg.Extractor()
        run = extractor.candidates(photos)
        real = [run.analysis() for _ in run]
        self._scenes = varied([analysis.scene for analysis in real], count)
        self._real, self._decoder = cycle(real), extractor.decoder
        self._noise = np.random.default_rng(0)

    def __next__(self) -> Scene:
        scene, (real, embedding, faint) = next(self._scenes), next(self._real)
        vector = np.frombuffer(embedding.vectors, np.float16, 768) + self._noise.normal(
            0, 0.01, 768
        )
        embedding = Embedding((vector / np.linalg.norm(vector)).astype(np.float16).tobytes())
        moved = dict(zip(real.objects, scene.objects, strict=True))
        faint = faint.replace(objects=tuple(moved.get(thing, thing) for thing in faint.objects))
        self._last = Analysis(scene, embedding, faint)
        return self._decoder(scene)

    def analysis(self) -> Analysis:
        return self._last


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@graph_argument
@click.option("--photos", default=100_000, show_default=True)
def write(folder: Path, graph: Path, photos: int) -> None:
    img2kg.write(Varied(folder, photos), graph)


@main.command()
@graph_argument
def speed(graph: Path) -> None:
    img2kg.search(graph, "to prepare the model")
    for text in TEXTS:
        time_command(f"process: search {text[:32]!r}", "search", graph, text)
    time_command("process: search --like", "search", graph, "--like", "0/1.jpg")
    searcher = img2kg.Searcher(graph)
    searcher.search("the first")
    for text in TEXTS:
        with timed(f"search {text[:40]!r}"):
            searcher.search(text)
    for _ in range(2):
        time_command("process: find", "find", graph, "object near object", "--limit", 3)
    finder = img2kg.Finder(graph)
    for phrase in PHRASES:
        with timed(f"find {phrase!r}, the first 50"):
            total = finder.find(phrase, limit=50).total
        with timed(f"  all {total:,}, afresh"):
            finder.find(phrase, min_confidence=0.001)


if __name__ == "__main__":
    main()
