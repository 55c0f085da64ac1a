"""Where the book and its stored results live, and where a reader's files go."""

import hashlib
import os
from pathlib import Path

import platformdirs

LIBRARY = Path(__file__).resolve().parent
_PACKAGED = LIBRARY / "source"  # a wheel carries the book inside the library
BOOK_ROOT = _PACKAGED if _PACKAGED.is_dir() else LIBRARY.parents[1]
BOOK_RESULTS = BOOK_ROOT / "results"
STORE_VARIABLE = "ICLBOOK_STORE"


def reader_store() -> Path:
    chosen = os.environ.get(STORE_VARIABLE)
    return Path(chosen) if chosen else platformdirs.user_data_path("iclbook") / "results"


def work_folder(root: Path) -> Path:
    """For the cache of the book at `root`. An installed package is never written to."""
    if root != _PACKAGED:
        return root / "_build"
    installation = hashlib.sha256(os.fsencode(root)).hexdigest()[:8]
    return platformdirs.user_cache_path("iclbook") / installation


def default_output() -> Path:
    return (Path() if BOOK_ROOT == _PACKAGED else BOOK_ROOT) / "_build"
