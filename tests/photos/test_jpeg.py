"""A JPEG without its end marker is read if, and only if, all its pixels are there."""

import io
import re

import pytest
from photos.pictures import difference, saved, turned

from img2kg.photos.decode import decode

KINDS = {
    "baseline": {},
    "restarts": {"restart_marker_rows": 1},
    "progressive": {"progressive": True},
    "progressive with restarts": {"progressive": True, "restart_marker_rows": 1},
}
TRAILER = b"\0\0\0\x18ftypmp42" + b"\xff\x19" * 40 + b"SEFT"  # a phone's own data


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("ending", [b"", b"\xff", TRAILER, b"\xff\xd8\xff\xe0"], ids=len)
def test_a_missing_end_marker_costs_nothing(clean, options, mode, ending):
    whole = saved(clean.convert(mode), "JPEG", **options)
    mended = decode(io.BytesIO(whole.getvalue()[:-2] + ending))
    assert difference(mended.image, decode(whole).image) == 0


def test_it_is_still_reduced_and_turned(clean):
    whole = turned(clean, 6, "JPEG", progressive=True)
    mended, expected = (
        decode(stream, lambda *_: (20, 20)) for stream in (io.BytesIO(whole.getvalue()[:-2]), whole)
    )
    assert mended == expected
    assert (mended.size, mended.image.size) == ((150, 100), (38, 25))


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_missing_pixels_are_never_made_up(clean, options):
    data = saved(clean, "JPEG", **options).getvalue()
    first_scan = data.index(b"\xff\xda")
    markers = [found.start() for found in re.finditer(rb"\xff[\xc4\xd0-\xd7\xda]", data)]
    at_markers = [place + step for place in markers if place > first_scan for step in (0, 1, 2)]
    for cut in *range(first_scan + 20, len(data) - 4, 97), *at_markers, len(data) - 4:
        for ending in b"", b"\xff\x19":
            with pytest.raises(OSError, match=r"truncated|broken"):
                decode(io.BytesIO(data[:cut] + ending))


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_zeros_are_not_taken_for_pixels(clean, options):
    whole = saved(clean, "JPEG", **options)
    data, expected = whole.getvalue(), decode(whole).image
    for padded in data + bytes(5000), data + TRAILER + bytes(5000):
        assert difference(decode(io.BytesIO(padded)).image, expected) == 0
    with pytest.raises(OSError, match="only partly copied"):
        decode(io.BytesIO(data[: len(data) * 3 // 4] + bytes(100_000)))
