import hashlib
import os
import shutil
import threading
import time
from itertools import count, islice

import numpy as np
import pytest
from PIL import Image

from img2kg.errors import Img2kgError
from img2kg.pipeline import engine, results, store
from img2kg.pipeline.extractor import Extractor, extract

CPU = {"device": "cpu"}


def facts(scene):
    return scene.width, scene.height, scene.objects, scene.relations


def test_a_photo_gives_the_same_facts_however_it_comes(models, examples, folder):
    shutil.copy(examples / "coffee.jpg", folder / "a.jpg")
    clean = Image.open(folder / "a.jpg")
    exif = Image.Exif()
    exif[0x112] = 6
    clean.transpose(Image.Transpose.ROTATE_90).save(folder / "b.TIF", "PNG", exif=exif)
    plain, sideways, image = extract([folder, clean], **CPU)
    assert "cup" in [thing.label for thing in plain.objects]
    assert plain.relations
    assert facts(plain) == facts(sideways) == facts(image)
    assert plain.sha256 == hashlib.sha256((folder / "a.jpg").read_bytes()).hexdigest()
    assert (plain.image, plain.name, image.name) == (folder / "a.jpg", "a.jpg", None)


def test_boxes_of_a_large_jpeg_are_in_its_own_pixels(models, examples, folder):
    small = Image.open(examples / "coffee.jpg")
    small.resize((4800, 3200), Image.Resampling.BILINEAR).save(folder / "large.jpg", quality=90)
    scenes = extract([small, folder], **CPU)
    cup, large_cup = (next(o.box for o in s.objects if o.label == "cup") for s in scenes)
    assert [value / 8 for value in large_cup] == pytest.approx(cup, abs=10)


def test_odd_shapes_are_normal_results(models, folder):
    sizes = [(1, 1), (20000, 1), (30, 9000)]
    for number, size in enumerate(sizes):
        Image.new("RGB", size, "white").save(folder / f"{number}.png")
    assert [facts(scene) for scene in extract(folder, **CPU)] == [(*s, (), ()) for s in sizes]


@pytest.mark.parametrize("cache", [True, False])
def test_copies_cost_one_inference(models, add_strips, folder, cache, cache_folder):
    first, _ = add_strips([0, 1])
    shutil.copy(first, folder / "000 copy.jpg")
    shutil.copy(first, folder / "z.jpg")
    scenes = list(extract(folder, cache=cache, **CPU))
    assert [s.name for s in scenes if s.sha256 == scenes[0].sha256] == [
        *("000 copy.jpg", "000.jpg", "z.jpg")
    ]
    assert models.inferences == 2
    assert (cache_folder / "results").exists() == cache


def test_only_new_content_is_analysed(models, add_strips, folder):
    first, *_ = add_strips(range(3))
    before = list(extract(folder, **CPU))
    assert list(extract(folder, **CPU)) == before
    assert models.loads == 1
    first.rename(folder / "renamed.jpg")
    add_strips([3, 4])
    run = extract(folder, **CPU)
    assert len(list(run)) == run.report.photos == 5
    assert (run.report.analysed, models.inferences) == (2, 5)


def test_which_options_need_inference(models, add_strips, folder):
    add_strips([0])
    for options, inferences in [
        ({}, 1),
        ({"min_confidence": 0.2}, 1),
        ({"gps": True}, 1),
        ({"cache": False}, 2),
        ({"exact": True}, 3),
        ({"deictic": "boxes"}, 4),
    ]:
        list(extract(folder, **options, **CPU))
        assert models.inferences == inferences, options


def test_min_confidence_filters_and_is_recorded(models, examples):
    [low] = extract(examples / "coffee.jpg", min_confidence=0, **CPU)
    floor = max(thing.score for thing in low.objects)
    [high] = extract(examples / "coffee.jpg", min_confidence=floor, **CPU)
    assert 1 <= len(high.objects) < len(low.objects)
    assert ("min_confidence", str(floor)) in high.extraction.settings.items()
    assert models.inferences == 1
    with pytest.raises(Img2kgError, match="between 0 and 1"):
        Extractor(min_confidence=float("nan"))


def test_an_unchanged_file_is_not_read_but_a_disguised_edit_is(models, folder, monkeypatch):
    monkeypatch.setattr(results, "SETTLED_NS", 0)
    path = folder / "a.bmp"
    Image.new("L", (1333, 20), 0).save(path)
    [before], status = extract(path, **CPU), path.stat()
    with monkeypatch.context() as patch:
        patch.delattr(results, "digest")
        assert list(extract(path, **CPU)) == [before]
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        Image.new("L", (1333, 20), 255).save(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    [after] = extract(path, **CPU)
    assert after.sha256 != before.sha256


def test_a_file_that_changes_midway_is_not_cached_under_its_old_hash(
    models, add_strips, monkeypatch
):
    path, other = add_strips([0, 1])
    submit = engine.Engine.submit

    def swap_first(self, job):
        if job.file.path == path:
            shutil.copy(other, path)
        return submit(self, job)

    monkeypatch.setattr(engine.Engine, "submit", swap_first)
    run = extract([other, path], **CPU)
    assert [scene.name for scene in run] == [other.name]
    assert [problem.reason for problem in run.report.skipped] == ["the file changed during the run"]


def test_skipped_photos_are_reported_and_logged(models, add_strips, folder, caplog):
    good, cut = add_strips([0, 1])
    cut.write_bytes(cut.read_bytes()[:2000])
    shutil.copy(cut, folder / "copy.jpg")
    (folder / "raw.NEF").touch()
    for _ in range(2):
        run = extract(folder, **CPU)
        assert [scene.image for scene in run] == [good]
        assert [p.path.name for p in run.report.skipped] == ["001.jpg", "copy.jpg", "raw.NEF"]
    assert "001.jpg: image file is truncated" in caplog.text
    assert models.loads == 1  # the second run found nothing to analyse


def test_work_is_lazy_and_stops_with_its_reader(models):
    """The endless input reuses one image, as a video reader would."""
    frame, taken = Image.new("L", (1333, 20)), count()

    def frames():
        for number in taken:
            frame.putpixel((number, 0), 255)
            yield frame

    run = Extractor(**CPU).extract(frames())
    assert models.loads == 0
    assert len({scene.sha256 for scene in islice(run, 3)}) == 3
    run.close()
    assert next(taken) < 50
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("img2kg")]


def test_arrays_are_images_and_other_values_are_named_by_type(models, add_strips):
    (path,), extractor = add_strips([0]), Extractor(**CPU)
    pixels = np.asarray(Image.open(path).convert("RGB"))
    (expected,) = extractor.extract(Image.open(path))
    assert list(extractor.extract(pixels)) == [expected]
    assert list(extractor.extract(np.stack([pixels, pixels]))) == [expected] * 2
    with pytest.raises(Img2kgError, match=r"NumPy array, and this is a list$"):
        list(extractor.extract([pixels.tolist()]))


def test_an_extractor_loads_its_models_once(models, add_strips):
    extractor = Extractor(**CPU)
    assert [len(list(extractor.extract(path))) for path in add_strips([0, 1])] == [1, 1]
    assert (list(extractor.extract([])), models.loads) == ([], 1)


def test_photos_decode_into_a_batch_while_the_models_are_busy(models, add_strips, monkeypatch):
    """As on a GPU: one worker, and large batches."""
    models.workers, models.batch_size = 1, 4
    decoded, decode = [], engine.decode

    def noting(*arguments):
        decoded.append(decode(*arguments))
        return decoded[-1]

    def wait_for_decoders():
        deadline = time.monotonic() + 60
        while len(decoded) < 8 and time.monotonic() < deadline:
            time.sleep(0.01)

    monkeypatch.setattr(engine, "decode", noting)
    models.before_batch = wait_for_decoders
    scenes = list(extract(add_strips(range(8)), **CPU))
    assert [scene.width for scene in scenes] == list(range(1333, 1341))
    assert 1 < max(models.batches) <= 4


def test_a_failure_of_the_models_ends_the_run_and_keeps_what_was_done(models, add_strips, folder):
    add_strips(range(4))
    models.workers = 1

    def fail_the_third():
        if models.inferences == 2:
            raise Img2kgError("out of memory")

    models.before_batch = fail_the_third
    with pytest.raises(Img2kgError, match="out of memory"):
        list(extract(folder, **CPU))
    models.before_batch = lambda: None
    assert (len(list(extract(folder, **CPU))), models.inferences) == (4, 4)


def test_a_damaged_cache_is_rebuilt(models, add_strips, folder, cache_folder):
    add_strips([0])
    before = list(extract(folder, **CPU))
    (cache_folder / "results" / store.FILE_NAME).write_bytes(b"damaged" * 1000)
    assert list(extract(folder, **CPU)) == list(extract(folder, **CPU)) == before
    assert models.inferences == 2
