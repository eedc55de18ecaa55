"""Folders whose pictures are not photos: thumbnails, previews, caches and deleted files."""

import os
import re
from pathlib import Path

# Those of Synology, QNAP, Windows, macOS and Linux.
_SYSTEM_FOLDERS = frozenset(
    {
        *("@eadir", "#recycle", "#snapshot", "@recycle", "@__thumb", "@recently-snapshot"),
        *("$recycle.bin", "system volume information", "__macosx", "lost+found"),
    }
)

# How the path of a photo manager's folder ends. Where a library is a package that only its
# program writes to, that is any folder but the one with the originals.
_APPLE = r"\.(photoslibrary|(migrated)?(photo|ap)library)"  # Photos, iPhoto and Aperture
_ENDINGS = (
    _APPLE + r"/(?!(originals|masters|scopes)$)[^/]+",
    _APPLE + r"/scopes/[^/]+/(?!originals$)[^/]+",
    r"/iphoto library/((data|modified)(\.noindex)?|thumbnails|previews|ipod photo cache)",
    r"\.lrlibrary/[^/]+/(?!originals$)[^/]+",  # Lightroom
    r"(?<!/mobile downloads)\.lrdata",  # Lightroom Classic, which keeps synced originals there
    r"\.lrdata/downloaded-smart-previews",
    r"\.lrcat-data",
    r"\.cocatalog/(?!originals$)[^/]+",  # Capture One
    r"/captureone/(cache|settings\d+)",
)
_MANAGERS_FOLDER = re.compile(f"({'|'.join(_ENDINGS)})$")
_IMMICH_FOLDERS = ("thumbs", "profile")


def is_litter(folder: Path) -> bool:
    """Whether to pass over the folder. A link counts by its own name and by where it leads."""
    for path in folder, Path(os.path.realpath(folder)):
        if path.name.lower() in _SYSTEM_FOLDERS or _MANAGERS_FOLDER.search(path.as_posix().lower()):
            return True
    return folder.name in _IMMICH_FOLDERS and os.path.lexists(folder / ".immich")
