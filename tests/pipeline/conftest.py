"""Real models, loaded once. Most tests give them thin strips, which cost a tenth of a photo."""

import random
from pathlib import Path

import pytest
from PIL import Image

from img2kg.pipeline import extractor
from img2kg.pipeline.engine import load_models
from img2kg.vision.settings import Settings, plan


class Watched:
    """The real analyser, with a record of what was asked of it."""

    def __init__(self, analyser):
        self.analyser, self.loads, self.batches = analyser, 0, []
        self.workers, self.batch_size = 2, 1
        self.before_batch = lambda: None

    @property
    def inferences(self):
        return sum(self.batches)

    def load(self, _):
        self.loads += 1
        return self

    def analyse(self, photos, given):
        self.before_batch()
        self.batches.append(len(photos))
        return self.analyser.analyse(photos, given)


@pytest.fixture(scope="session")
def analyser(session_cache):
    return load_models(plan(Settings(device="cpu", detector="detr")))


@pytest.fixture
def models(analyser, monkeypatch):
    watched = Watched(analyser)
    monkeypatch.setattr(extractor, "load_models", watched.load)
    return watched


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples/photos"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


@pytest.fixture
def add_strips(folder):
    """Makes numbered pictures in `folder`, each of its own content and width."""

    def add(numbers, **options):
        paths = [folder / f"{number:03}.jpg" for number in numbers]
        for number, path in zip(numbers, paths, strict=True):
            size = 1333 + number, 20
            pixels = random.Random(number).randbytes(size[0] * size[1])
            Image.frombytes("L", size, pixels).save(path, **options)
        return paths

    return add
