"""The executed chapters, kept until their code or the library changes."""

import hashlib
import importlib.metadata
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from nbformat import NotebookNode

from iclbook import locations
from iclbook.book.chapters import BookError
from iclbook.book.execution import CellError, execute, in_parallel, warnings_in

_NUMERICAL_PACKAGES = ("numpy", "scipy", "sympy", "matplotlib")


def cache_folder(root: Path) -> Path:
    """A folder named after all that a chapter's outputs depend on, besides its own cells."""
    digest = hashlib.sha256(sys.version.encode())
    for package in _NUMERICAL_PACKAGES:
        digest.update(importlib.metadata.version(package).encode())
    for folder, pattern in [(locations.LIBRARY, "*.py"), (root / "results", "*.*")]:
        for path in sorted(folder.rglob(pattern)):
            digest.update(
                path.relative_to(folder).as_posix().encode() + path.read_bytes()
            )
    return locations.work_folder(root) / "cache" / digest.hexdigest()[:16]


def fill(
    folder: Path,
    chapters: dict[str, NotebookNode],
    store: Path,
    jobs: int,
    report: Callable[[str], None],
) -> dict[str, NotebookNode]:
    """Every chapter with its outputs. One that raises or warns is never cached."""
    for stale in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(stale)
    cache = get_cache(folder)
    done = {}
    for name, notebook in chapters.items():
        try:
            done[name] = cache.merge_match_into_notebook(notebook)[1]
        except KeyError:
            continue
    pending = [name for name in chapters if name not in done]
    report(f"{len(done)} chapters unchanged, {len(pending)} to execute, {jobs} at a time")

    def attempt(name: str) -> tuple[list[str], float]:
        report(f"        started {name}")
        start = time.perf_counter()
        try:
            faults = warnings_in(execute(chapters[name], store))
        except CellError as error:
            faults = [str(error)]
        return faults, time.perf_counter() - start

    failures = []
    for count, (name, (faults, seconds)) in enumerate(
        in_parallel(attempt, pending, jobs), 1
    ):
        failures += [f"{name}: {fault}" for fault in faults]
        if not faults:
            done[name] = chapters[name]
            bundle = CacheBundleIn(done[name], name)
            cache.cache_notebook_bundle(bundle, check_validity=False, overwrite=True)
        verb = "FAILED" if faults else "executed"
        report(f"[{count:2}/{len(pending)}] {verb} {name} in {seconds:.0f} s")
    if failures:
        raise BookError("\n\n".join(failures))
    return {name: done[name] for name in chapters}
