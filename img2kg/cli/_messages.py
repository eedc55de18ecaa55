"""The library's warnings, on stderr."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from img2kg.tally import log


@contextmanager
def messages() -> Iterator[None]:
    """Show warnings above any progress bar, and hide Pillow's remarks, which name no file."""
    from tqdm.contrib.logging import logging_redirect_tqdm

    log.addHandler(console := logging.StreamHandler())
    try:
        with warnings.catch_warnings(), logging_redirect_tqdm([log]):
            warnings.filterwarnings("ignore", module="PIL")
            yield
    finally:
        log.removeHandler(console)
