"""A real `img2kg view` process, on a graph of real photos with known facts."""

import shutil
import subprocess
import sys

import pytest
from knowledge.samples import SCENES, concepts, scene
from PIL import Image
from support import PHOTOS, ROOT

import img2kg

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    root = tmp_path_factory.mktemp("archive")
    (photos := root / "photos").mkdir()
    shutil.copy(PHOTOS / "coffee.jpg", photos)
    shutil.copy(PHOTOS / "cat.jpg", photos / "ride.jpg")
    shutil.copy(PHOTOS / "cat.jpg", photos / "unnamed.jpg")
    shutil.copy(PHOTOS / "cat.jpg", root / "outside.jpg")
    shutil.copy(ROOT / "tests/photos/data/coffee-sideways.heic", photos / "phone.heic")
    (photos / "link.jpg").symlink_to(root / "outside.jpg")
    (exif := Image.Exif())[0x112] = 6
    Image.new("RGB", (80, 40)).save(photos / "turned\udce9.jpg", exif=exif)
    names = [
        "phone.heic",
        "turned\udce9.jpg",
        "../outside.jpg",
        str(root / "outside.jpg"),
        "link.jpg",
    ]
    odd = scene(f"{MARKUP}.jpg", f"{MARKUP}, dog, hat", (0, MARKUP, 1, 0.9))
    odd = odd.replace(concepts=concepts(f"beach:0.9, {MARKUP}:0.5"))
    many = [scene(f"many/{number}.jpg", "zebra:0.9") for number in range(60)]
    many[0] = many[0].replace(concepts=concepts("hat:0.9"))
    real = img2kg.extract(photos / "coffee.jpg")
    img2kg.write([*real, *SCENES, odd, *map(scene, names), *many], root / "graph.ttl")
    return root


@pytest.fixture(scope="session")
def site(archive):
    command = [sys.executable, "-m", "img2kg", "view", "graph.ttl", "--photos", "photos"]
    with subprocess.Popen(
        [*command, "--no-browser"], cwd=archive, stdout=subprocess.PIPE
    ) as server:
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
