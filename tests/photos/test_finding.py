import json
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from img2kg.errors import Img2kgError
from img2kg.knowledge.rdffile import SYNTAXES
from img2kg.photos.finding import Found, find_photos


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("some bytes")


def names(*inputs):
    """The names of photos, and for problems their name and reason."""
    return [
        item.name if isinstance(item, Found) else (item.name, item.reason)
        for item in find_photos(inputs)
    ]


def test_folders_are_searched_in_a_fixed_order():
    make("p/b.JPG", "p/2019/z.heic", "p/a.png", "p/2019/a/x.tif")
    assert names("p") == ["2019/a/x.tif", "2019/z.heic", "a.png", "b.JPG"]
    assert names("p/2019/../") == names(Path("p").absolute()) == names("p")


def test_names_start_below_the_common_folder():
    make("p/canon/IMG_0001.jpg", "p/phone/IMG_0001.jpg")
    assert names("p/phone/IMG_0001.jpg") == ["IMG_0001.jpg"]
    assert names("p/phone", "p/canon/IMG_0001.jpg") == ["phone/IMG_0001.jpg", "canon/IMG_0001.jpg"]


def test_names_never_show_the_way_to_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home/ann"))
    make("home/ann/pics/a.jpg", "media/ann/card/a.jpg", "nas/pics/a.jpg")
    assert names("home/ann/pics", "media/ann/card") == ["pics/a.jpg", "card/a.jpg"]
    assert names("home/ann/pics", "nas/pics") == ["~/pics/a.jpg", "nas/pics/a.jpg"]


def test_overlapping_inputs_give_each_photo_once():
    make("p/a.jpg", "p/q/b.jpg")
    assert names("p", "p/q", "p/a.jpg", "p") == ["a.jpg", "q/b.jpg"]
    assert names("p/q/b.jpg", "p/q", "p") == ["q/b.jpg", "a.jpg"]


def test_litter_is_passed_over_quietly(clean):
    make("p/a.jpg", "p/.DS_Store", "p/._a.jpg", "p/Thumbs.db", "p/@eaDir/a.jpg/THUMB.jpg")
    make("p/a.jpg.xmp", "p/clip.MOV", "p/.thumbnails/a.png", "p/$RECYCLE.BIN/a.jpg")
    clean.save("p/clip.THM", "JPEG")
    assert names("p") == names(*Path("p").glob("[!.]*"), "p/._a.jpg") == ["a.jpg"]


def test_other_files_are_judged_by_content(clean):
    make("p/notes.txt")
    clean.save("p/recovered.chk", "JPEG")
    clean.save("p/scan", "PNG")
    tifffile.imwrite("p/stack", np.zeros((8, 8, 3)), photometric="rgb")
    assert names("p") == ["recovered.chk", "scan", "stack"]
    assert names("p/notes.txt") == ["notes.txt"]  # asked for by name, so it will fail aloud


def test_pictures_that_we_cannot_read_are_named():
    make("p/a.CR2", "p/q/b.jxl")
    assert names("p") == [
        ("a.CR2", "camera RAW, which img2kg does not read"),
        ("q/b.jxl", "a picture format that img2kg does not read"),
    ]


def test_links_are_followed_but_never_round_or_up():
    make("p/z/a.jpg", "disk/b.jpg", "private.jpg")
    links = {
        "p/z/loop": "..",
        "p/up": "..",
        "p/alias": "z",
        "p/more": "../disk",
        "disk/back": "../p",
    }
    for link, target in (links | {"p/z/c.jpg": "a.jpg"}).items():
        Path(link).symlink_to(target)
    assert names("p") == ["more/b.jpg", "z/a.jpg", "z/c.jpg"]


@pytest.mark.parametrize("name", ["drive", "a.jpg", "a.cr2", "clip.mov", "2019.old", ".hidden"])
@pytest.mark.parametrize(
    ("target", "cause"),
    [("gone", "No such file or directory"), (None, "Too many levels of symbolic links")],
)
def test_a_link_that_leads_nowhere_is_named_once(name, target, cause):
    make("p/q/z.jpg")
    Path("p/q", name).symlink_to(target or name)
    expected = [(f"q/{name}", f"cannot follow this link to '{target or name}': {cause}"), "q/z.jpg"]
    assert names("p") == names("p", f"p/q/{name}") == names(f"p/q/{name}", "p") == expected


def test_an_unmounted_input_changes_no_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home/ann"))
    make("home/ann/pics/a.jpg", "drive/b.jpg", "media/x")
    Path("media/card").symlink_to("../drive")
    assert names("home/ann/pics", "media/card") == ["pics/a.jpg", "card/b.jpg"]
    Path("drive").rename("away")
    photo, (name, _) = names("home/ann/pics", "media/card")
    assert (photo, name, names("media/card")[0][0]) == ("pics/a.jpg", "card", "")


LIBRARIES = {
    "Photos Library.photoslibrary": (
        "Masters/2015/a.jpg originals/0/a.heic scopes/syndication/originals/1/a.jpg",
        "resources/derivatives/masters/0/a.jpeg resources/renders/0/a.jpeg private/x/a.jpg "
        "scopes/syndication/resources/derivatives/1/a.jpeg Thumbnails/2015/a.jpg",
    ),
    "Old.photolibrary": ("Masters/Previews/a.jpg", "Previews/a.jpg Thumbnails/a.jpg"),
    "Old.migratedphotolibrary": ("Masters/a.jpg", "Previews/a.jpg"),
    "iPhoto Library": ("Originals/Data/a.jpg mine/a.jpg", "Data.noindex/a.jpg Modified/a.jpg"),
    "Work.aplibrary": ("Masters/a.jpg", "Previews/a.jpg Thumbnails/a.jpg"),
    "Lightroom Library.lrlibrary": ("0a1c/originals/2020/a.jpg", "0a1c/previews/a.jpg"),
    "Catalog Smart Previews.lrdata": ("", "0/0A1C/a.dng"),
    "Mobile Downloads.lrdata": ("0a1c/a.jpg", "downloaded-smart-previews/a.dng"),
    "Wedding.cocatalog": ("Originals/2020/a.jpg", "Cache/Previews/a.jpg Adjustments/a.png"),
    "session": ("CaptureOne/a.jpg", "CaptureOne/Cache/a.jpg CaptureOne/Settings120/a.png"),
    "immich": ("upload/a.jpg", "thumbs/.immich thumbs/0/a.webp upload/.immich"),
    "mine": ("Cache/a.jpg Previews/a.jpg resources/derivatives/a.jpg thumbs/a.jpg", ""),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_photo_managers_library_gives_only_its_originals(library):
    originals, derived = map(str.split, LIBRARIES[library])
    make("p/z.jpg", *(f"p/{library}/{name}" for name in originals + derived))
    assert names("p") == [f"{library}/{name}" for name in originals] + ["z.jpg"]
    if originals:
        Path("link").symlink_to(f"p/{library}")
        assert names(f"p/{library}") == names("link") == originals


def test_a_folder_deep_in_a_library_is_read_when_it_is_named():
    make("a.photoslibrary/resources/derivatives/0/a.jpeg")
    assert names("a.photoslibrary/resources/derivatives") == ["0/a.jpeg"]


COCO = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": []}
BOXES_FIRST = {"annotations": [{"image_id": 1, "bbox": [0, 0, 1, 1]}] * 50_000, **COCO}


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("scenes.jsonl", b'{"image": "a.jpg", "objects": []}', "a scene file.*--boxes"),
        ("boxes.json", json.dumps(COCO, indent=2).encode(), "a COCO file.*--boxes"),
        ("boxes.JSON", json.dumps(COCO).encode("utf-16"), "a COCO file.*--boxes"),
        ("large.json", json.dumps(BOXES_FIRST).encode(), "a COCO file.*--boxes"),
        *((f"graph{suffix}", b"", "an RDF file.*query") for suffix in SYNTAXES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_boxes_and_graphs_given_as_photos_get_advice(name, content, advice):
    make("p/a.jpg")
    Path("p", name).write_bytes(content)
    with pytest.raises(Img2kgError, match=f"{name}: {advice}"):
        names(f"p/{name}")
    photo, (skipped, reason) = names("p", f"p/{name}")
    assert (photo, skipped) == ("a.jpg", name)
    assert re.match(advice, reason)
    assert names("p") == ["a.jpg"]


def test_json_sidecars_get_no_advice():
    make("p/a.jpg")
    Path("p/a.jpg.json").write_text('{"title": "a.jpg", "imageViews": "3", "people": []}')
    Path("p/album.json").write_text('{"images": ["a.jpg"], "annotations": ["nice"]}')
    assert names(*Path("p").glob("*")) == ["a.jpg"]


def test_special_files_do_not_hang():
    make("p/a.jpg")
    os.mkfifo("p/pipe")
    os.mkfifo("p/pipe.jpg")
    assert names("p") == ["a.jpg", "pipe.jpg"]


def test_a_folder_that_cannot_be_listed_is_named(monkeypatch):
    make("p/a.jpg", "p/locked/b.jpg")
    listdir = os.listdir

    def refusing(folder):  # permissions would not stop the root user
        if Path(folder).name == "locked":
            raise PermissionError(13, "Permission denied")
        return listdir(folder)

    monkeypatch.setattr(os, "listdir", refusing)
    assert names("p") == ["a.jpg", ("locked", "cannot list this folder: Permission denied")]
    assert names("p/locked") == [("", "cannot list this folder: Permission denied")]


def test_nothing_to_find_is_an_error():
    make("p/clip.mov")
    with pytest.raises(Img2kgError, match="found no photos in"):
        names("p")
    with pytest.raises(Img2kgError, match="q: no such file"):
        names("p", "q")


FOLDERS = st.lists(st.sampled_from(["a", "b", "a b"]), max_size=3).map(lambda parts: Path(*parts))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sets(FOLDERS, min_size=1, max_size=5), st.data())
def test_any_inputs_give_each_photo_one_name_of_its_own(folders, data):
    with tempfile.TemporaryDirectory() as root:
        files = sorted(root / folder / "IMG_0001.jpg" for folder in folders)
        make(*files)
        choices = st.sampled_from(files + [file.parent for file in files])
        inputs = data.draw(st.lists(choices, min_size=1, max_size=4))
        found = list(find_photos(inputs))
    wanted = [file for file in files if any(map(file.is_relative_to, inputs))]
    assert sorted(photo.path for photo in found) == wanted
    assert len({str(path).removesuffix(name) for path, name in found}) == 1
