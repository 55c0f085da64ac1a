"""The results that are stored with the book, by the names that `iclbook reproduce` takes."""

import importlib
import logging
import pkgutil
from pathlib import Path

import numpy as np

from iclbook import experiments, locations
from iclbook.experiments.stored import Experiment, StoredResult
from iclbook.runs import streams
from iclbook.runs.store import StoreError, find
from iclbook.runs.sweep import complete, unstored

_log = logging.getLogger(__name__)
_MODULES = {
    name: importlib.import_module(f"{experiments.__name__}.{name}")
    for _, name, _ in pkgutil.iter_modules(experiments.__path__)
    if name not in ("catalogue", "datasets", "tuned_methods")
}
CATALOGUE: dict[str, StoredResult] = {
    name.replace("_", "-"): module.STORED
    for name, module in _MODULES.items()
    if hasattr(module, "STORED")
}
EXPERIMENTS = {
    value.name: value
    for module in _MODULES.values()
    for value in vars(module).values()
    if isinstance(value, Experiment)
}


def status(result: StoredResult) -> str:
    """What the book's copy took to compute, from its own provenance."""
    pieces = result.pieces()
    records = [find(piece, [locations.BOOK_RESULTS]) for piece in pieces]
    seconds = [record.provenance["cpu_seconds"] for record in records if record]
    if len(seconds) < len(pieces):
        return f"incomplete: {len(seconds)} of {len(pieces)} pieces"
    return f"{sum(seconds) / 60:.0f} core-minutes in {len(pieces)} pieces"


def reproduce(
    result: StoredResult, store: Path, jobs: int | None, scheduler: str | None
) -> None:
    """Compute into `store` without looking at the book's copy, then compare the two."""
    pieces = result.pieces()
    if kept := len(pieces) - len(unstored(pieces, [store])):
        _log.info("%d pieces are already in %s, and are kept", kept, store)
    books = [find(piece, [locations.BOOK_RESULTS]) for piece in pieces]
    if cause := _changed_streams({book.provenance["numpy"] for book in books if book}):
        _log.warning("%s", cause)
    fresh = complete(pieces, [store], jobs, scheduler)
    if store.resolve() == locations.BOOK_RESULTS.resolve():
        return
    differing = [
        piece.file_name
        for piece, record, book in zip(pieces, fresh, books, strict=True)
        if not (book and EXPERIMENTS[piece.experiment].agree(record.arrays, book.arrays))
    ]
    if differing:
        raise StoreError(
            f"{len(differing)} of {len(pieces)} pieces in {store} differ from the book's "
            f"copy, or have none: {', '.join(differing)}\n{cause}".strip()
        )
    _log.info("All %d pieces in %s agree with the book's copy", len(pieces), store)


def _changed_streams(versions: set[str]) -> str:
    if not (versions and (changed := streams.changed())):
        return ""
    return (
        f"A random stream has changed: from the same seed, numpy {np.__version__} draws "
        f"other numbers than numpy {min(versions)}, which made the book's copy, in "
        f"{', '.join(changed)}. A run that uses those is a new sample, and will differ by "
        f"its sampling error. For the same numbers, install numpy=={min(versions)} and use "
        "an empty --store."
    )
