import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from img2kg.errors import Img2kgError
from img2kg.photos.finding import Found, find_photos


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("some bytes")


def names(*inputs):
    """The names of photos, and for problems their file and reason."""
    return [
        item.name if isinstance(item, Found) else (item.path.name, item.reason)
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
    assert names("p") == ["recovered.chk", "scan"]
    assert names("p/notes.txt") == ["notes.txt"]  # asked for by name, so it will fail aloud


def test_pictures_that_we_cannot_read_are_named():
    make("p/a.CR2", "p/b.jxl")
    assert names("p") == [
        ("a.CR2", "camera RAW, which img2kg does not read"),
        ("b.jxl", "a picture format that img2kg does not read"),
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
    for link, target in (links | {"p/self": "self", "p/z/c.jpg": "a.jpg"}).items():
        Path(link).symlink_to(target)
    assert names("p") == ["more/b.jpg", "z/a.jpg", "z/c.jpg"]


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
