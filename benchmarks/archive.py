"""How `extract` scales with the number and size of photos. docs/scale.md holds the figures.

    python benchmarks/archive.py growth PHOTOS    # 3,000 photos through the models
    python benchmarks/archive.py cached PHOTOS    # 100,000 photos from the cache
    python benchmarks/archive.py large PHOTOS     # 24-megapixel JPEGs against small ones

PHOTOS is a folder of small JPEGs. Each part works in a temporary folder, with a result cache of
its own. Memory is read as Linux reports it.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path

import click
import numpy as np
from PIL import Image

from img2kg.cache import cache_dir
from img2kg.formats.scenefile import read_scenes
from img2kg.knowledge.output import write
from img2kg.photos.decode import open_photo
from img2kg.pipeline.extractor import Extractor
from img2kg.pipeline.results import SETTLED_NS, Results
from img2kg.scene import Scene
from img2kg.vision.analysis import Analysis, Embedding

photos_argument = click.argument(
    "photos",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    callback=lambda context, _, folder: sorted(folder.glob("*.jpg")) or context.fail("no *.jpg"),
)


@click.group(help=__doc__)
@click.pass_context
def main(context: click.Context) -> None:
    context.obj = work = Path(context.with_resource(tempfile.TemporaryDirectory()))
    (work / "cache").mkdir()
    (work / "cache/models").symlink_to(cache_dir("models").absolute())
    os.environ["IMG2KG_CACHE"] = str(work / "cache")


def run_command(*arguments: object) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes of one whole `img2kg extract` process."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "img2kg", "extract", *map(str, arguments)]
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise click.ClickException("extract failed")
    peak = usage.ru_maxrss * 1024 / 1e6
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak


def make_archive(root: Path, contents: Iterable[bytes], count: int) -> Iterator[Path]:
    """Files of distinct content, 1,000 to a folder. Decoders ignore bytes after a JPEG's end."""
    for number, content in zip(range(count), contents, strict=False):
        path = root / f"{number // 1000:04}" / f"IMG_{number % 1000:04}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content + b"%d" % number)
        yield path


@main.command()
@photos_argument
@click.option("--marks", nargs=2, default=(300, 3000), show_default=True)
@click.pass_obj
def growth(work: Path, photos: list[Path], marks: tuple[int, int]) -> None:
    """One run with the real models, to Turtle: time and memory at both marks."""
    list(make_archive(work / "photos", map(Path.read_bytes, cycle(photos)), max(marks)))
    run_command(*photos[:2], "--no-cache", "-o", work / "warm.ttl")  # prepares the models

    def watched(scenes: Iterable[Scene]) -> Iterator[Scene]:
        for number, scene in enumerate(scenes, 1):
            yield scene
            if number in marks:
                seconds = time.process_time() - started
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                print(
                    f"{number:>7,} photos {seconds:8.1f} s of CPU, {seconds / number:.3f} s each   "
                    f"memory {pages * resource.getpagesize() / 1e6:,.0f} MB, "
                    f"peak {peak * 1024 / 1e6:,.0f} MB",
                    flush=True,
                )

    started = time.process_time()
    write(watched(Extractor(progress=True).extract(work / "photos")), work / "graph.ttl")


@main.command()
@photos_argument
@click.option("--count", default=100_000, show_default=True)
@click.option("--sample", default=20, show_default=True, help="Photos to analyse for real.")
@click.pass_obj
def cached(work: Path, photos: list[Path], count: int, sample: int) -> None:
    """Unchanged reruns of a tenth of the archive, and of all of it, as whole processes.

    The cache is filled with the sample's real scenes, over and over. The files are a few bytes
    each: an unchanged rerun opens none of them.
    """
    cpu = "--device", "cpu"
    run_command(*photos[:sample], *cpu, "--min-confidence", 0, "-o", work / "sample.jsonl")
    scenes = [s.replace(image=None, name=None) for s in read_scenes(work / "sample.jsonl")]
    root, tenth = work / "photos", count // 10
    for part, size in ("a", tenth), ("b", count - tenth):
        sum(1 for _ in make_archive(root / part, cycle([part.encode()]), size))
    time.sleep(SETTLED_NS / 1e9)
    extractor = Extractor(device="cpu")
    embedding = Embedding(os.urandom(2 * 768 * 7))  # as large as a usual photo's
    with closing(Results(extractor.plan.extraction, extractor.decoder, lasting=True)) as results:
        for path, scene in zip(root.glob("*/*/*.jpg"), cycle(scenes)):
            results.keep(results.sha256(path), Analysis(scene, embedding))
    stored = sum(path.stat().st_size for path in cache_dir("results").iterdir())
    print(f"cache: {stored / count:,.0f} bytes a photo")
    for folder, size, suffix in (
        (root / "a", tenth, ".ttl"),
        (root, count, ".ttl"),
        (root / "a", tenth, ".jsonl"),
    ):
        output = work / f"graph{suffix}"
        seconds, busy, peak = run_command(folder, *cpu, "-o", output)
        print(
            f"{size:>7,} photos to {suffix:<6} {seconds:6.1f} s ({busy:.1f} s of CPU) "
            f"{size / seconds:,.0f} photos/s   peak {peak:,.0f} MB   "
            f"output {output.stat().st_size / size:,.0f} bytes a photo",
            flush=True,
        )


@main.command()
@photos_argument
@click.option("--count", default=20, show_default=True)
@click.option("--rounds", default=3, show_default=True)
@click.pass_obj
def large(work: Path, photos: list[Path], count: int, rounds: int) -> None:
    """The same pictures as they are, and enlarged to 24 megapixels with a sensor's noise."""
    small, enlarged = photos[:count], []
    chance = np.random.default_rng(0)
    for path in small:
        image = open_photo(path)
        scale = (24e6 / (image.width * image.height)) ** 0.5
        pixels = np.asarray(image.resize((round(image.width * scale), round(image.height * scale))))
        noise = chance.integers(-7, 8, (*pixels.shape[:2], 1), np.int16)  # gives a camera's size
        enlarged.append(work / path.name)
        noisy = Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))
        noisy.save(enlarged[-1], quality=92)
    extractor = Extractor(cache=False)
    list(extractor.extract(small))  # loads the models, and shows them each shape
    times: dict[str, list[tuple[float, float]]] = {"small": [], "24 MP": []}
    for _ in range(rounds):
        for name, paths in zip(times, (small, enlarged), strict=True):
            wall, busy = time.perf_counter(), time.process_time()
            list(extractor.extract(paths))
            times[name].append((time.perf_counter() - wall, time.process_time() - busy))
    each = {name: np.median(runs, axis=0) * 1000 / len(small) for name, runs in times.items()}
    for (name, (wall, busy)), paths in zip(each.items(), (small, enlarged), strict=True):
        size = np.mean([path.stat().st_size for path in paths]) / 1e6
        print(f"{name}: {size:.2f} MB, {wall:,.0f} ms a photo ({busy:,.0f} ms of CPU)")
    print("ratio: {:.2f} ({:.2f} in CPU time)".format(*each["24 MP"] / each["small"]))


if __name__ == "__main__":
    main()
