from pathlib import Path

import pytest
from PIL import Image


@pytest.fixture(scope="session")
def clean():
    """A small photo that looks different under every turn and flip."""
    with Image.open(Path(__file__).parents[2] / "examples/photos/coffee.jpg") as image:
        return image.resize((150, 100), Image.Resampling.LANCZOS)
