"""Where the book and its stored results live, and where a reader's results go."""

import os
from pathlib import Path

import platformdirs

BOOK_ROOT = Path(__file__).resolve().parents[2]
BOOK_RESULTS = BOOK_ROOT / "results"
STORE_VARIABLE = "ICLBOOK_STORE"


def reader_store() -> Path:
    chosen = os.environ.get(STORE_VARIABLE)
    return Path(chosen) if chosen else platformdirs.user_data_path("iclbook") / "results"
